"""Ids stay exactly as they are written, but for what an export is known to do to them."""

import polars as pl

from common.limits import MAX_ID_LENGTH
from training.data import columns
from training.data.table import Table

_NULL = r"\N"  # as PostgreSQL and MySQL write it
_EMPTY_LISTS = ["", "None", "null", "NULL", _NULL]
_BRACKETED = r"(?s)^(\[.*\]|\{[^:]*\})$"  # JSON's and Python's lists, and PostgreSQL's arrays
_MEMBER = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*"""
_LONGEST_EXACT_FLOAT = 15  # digits


def is_listed(column: pl.Series) -> bool:
    """Whether every cell is a list: a typed one, or one written in brackets."""
    if column.dtype == pl.List:
        return True
    bracketed = column.head(1_000).str.contains(_BRACKETED)
    return bool(bracketed.any() and (bracketed | column.head(1_000).is_in(_EMPTY_LISTS)).all())


def members(column: pl.Series, separators: str) -> pl.Series:
    """Each cell as a list. One without brackets is split at any of `separators`."""
    if column.dtype == pl.List:
        return column
    cell, member = pl.col(column.name), pl.element().str.strip_chars()
    inside = member.str.slice(1, member.str.len_chars().clip(2) - 2)
    as_json = ('"' + inside + '"').str.json_path_match("$").fill_null(inside)
    unquoted = (
        pl.when(member.str.contains(r"""(?s)^(".*"|'.*')$""")).then(as_json).otherwise(member)
    )
    bracketed = cell.str.slice(1, cell.str.len_chars().clip(2) - 2).str.extract_all(_MEMBER)
    lists = (
        pl.when(cell.str.contains(_BRACKETED))
        .then(bracketed.list.eval(unquoted))
        .otherwise(cell.str.extract_all(f"[^{separators}]+").list.eval(member))
    )
    return column.to_frame().select(lists).to_series().alias(column.name)


def clean_ids(table: Table, id_spaces: str | None) -> None:
    """Leaves the table with one id in each id cell, and without the rows that lack one."""
    roles = table.layout.ids
    for role in roles[1:]:
        header, column = columns.plain(table.headers[role]), table.frame[role]
        if is_listed(column) or header in (f"{role}s", f"{role}ids"):
            column = column if column.dtype == pl.List else column.replace(_EMPTY_LISTS, "")
            table.frame = table.frame.with_columns(members(column, ",;|")).explode(role)
            table.rules[role] = "each cell is a list"
    for role in (*roles, *table.columns_of("author")):
        if table.frame[role].dtype == pl.List:
            table.refuse(pl.lit(True), role, "is a list, where one id is needed")
        _mend_numbers(table, role)

    ids = pl.col(roles)
    complete = table.frame.filter(pl.all_horizontal(ids.str.strip_chars() != ""))
    table.counts["rows with an empty id"] = len(table.frame) - len(complete)
    table.frame = complete.with_columns(ids.str.strip_chars()) if id_spaces == "strip" else complete
    for role in roles:
        column = table.frame[role]
        table.refuse(column.str.len_chars() > MAX_ID_LENGTH, role, f"is over {MAX_ID_LENGTH} long")
        if table.format.startswith("JSON"):
            table.refuse(column.str.starts_with('{"'), role, "is a record, where one id is needed")
        stripped = column.str.strip_chars()
        if id_spaces is None and (stripped != column).any():
            peers = roles if table.layout is columns.FRIENDS else [role]
            table.refuse(
                (stripped != column) & stripped.is_in(pl.concat(table.frame[peers]).implode()),
                role,
                "differs from another id only by spaces: pass --id-spaces strip or keep",
            )


def _mend_numbers(table: Table, role: str) -> None:
    """`2.0` is `2` where a whole column is written so, and `1.23E+15` has lost its digits."""
    column = table.frame[role].fill_null("")
    table.frame = table.frame.with_columns(column := column.set(column == _NULL, ""))
    lost = "was saved as a float, and has lost digits: export the column as text"
    if table.format.startswith("Excel"):
        too_long = column.str.contains(rf"^\d{{{_LONGEST_EXACT_FLOAT + 1},}}$")
        as_float = column.cast(pl.Float64, strict=False).cast(pl.Int128, strict=False)
        if too_long.any() and (as_float.cast(pl.String) == column).filter(too_long).all():
            table.refuse(too_long, role, lost)
    if not column.str.contains(".", literal=True).any():
        return
    table.refuse(column.str.contains(r"^\d\.\d+[eE]\+\d\d$"), role, lost)
    if column.str.contains(r"^(-?\d+\.0+|nan|NaN|)$").all():
        whole = column.str.extract(r"^(-?\d+)").fill_null("")
        if not table.format.startswith(("Parquet", "PostgreSQL")):  # whose decimals are exact
            table.refuse(whole.cast(pl.Float64, strict=False).abs() >= 2**53, role, lost)
        table.frame = table.frame.with_columns(whole)
