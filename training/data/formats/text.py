"""Text with a separator between cells. polars splits it, so no row passes through Python."""

import re
from collections.abc import Mapping

import polars as pl

from training.data.columns import Layout
from training.data.formats import header
from training.data.formats.grid import Grid
from training.data.formats.header import Row

# In the order that they are tried.
_SEPARATORS = {
    "\t": "tabs",
    "::": "double colons",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
_SAMPLE = re.compile(rf"(?:[^\r\n]*[\r\n]+){{0,{header.SAMPLED_ROWS}}}")
_SAMPLED_CHARACTERS = 2**18
_DECIMAL_COMMAS = re.compile(r"(\s*\d+ +\d+ +[\d ,]+\n)+\s*")  # as in `1 10 3,5`


def read_text(text: str, layout: Layout, chosen: Mapping[str, str]) -> Grid:
    head = text[:_SAMPLED_CHARACTERS] + "\n"
    head = head[: found.end()] if (found := _SAMPLE.match(head)) else head
    samples = {name: header.sample_of(_split(head, name, padded=True)) for name in _SEPARATORS}
    headers = {n: header.find_header(rows, layout, chosen, n == " ") for n, rows in samples.items()}
    separator = next((name for name, row in headers.items() if row), None)
    if separator is None and _DECIMAL_COMMAS.fullmatch(head.replace("\r", "")):
        separator = " "
    separator = separator or next((n for n, rows in samples.items() if _is_table(rows)), ",")

    # Spaces around cells are dropped only where the whole file is typed that way.
    lines = re.split(r"\r\n?|\n", head)
    rows = [row] if (row := headers[separator]) else samples[separator]
    typed = [lines[row.line - 1] for row in rows if row.width > 1]
    padded = bool(typed) and all(f"{separator} " in t or f" {separator}" in t for t in typed)
    cells = _split(text, separator, padded)
    return header.below_header(cells, layout, chosen, _SEPARATORS[separator], separator == " ")


def _is_table(sample: list[Row]) -> bool:
    widths = [row.width for row in sample if not header.is_comment(row)]
    return bool(widths) and 2 * sum(width > 1 for width in widths) >= len(widths)


def _split(text: str, separator: str, padded: bool) -> pl.DataFrame:
    """Each row's first `line`, and its `cells`."""
    if '"' in text:
        return _split_quoted(text, separator, padded)
    data = (
        text.replace("\r\n", "\n").replace("\r", "\n").encode() if "\r" in text else text.encode()
    )
    lines = pl.scan_lines(data or b"\n", name="text", row_index_name="line", row_index_offset=1)
    line = pl.col("text")
    if separator == " ":
        cells = line.str.extract_all(r"\S+")
    else:
        cells = line.str.split(separator)
        cells = cells.list.eval(pl.element().str.strip_chars()) if padded else cells
    return lines.filter(line != "").select("line", cells=cells).collect()


def _split_quoted(text: str, separator: str, padded: bool) -> pl.DataFrame:
    """By a pattern, since CSV readers refuse or swallow rows after a quote that does not pair up.

    A cell is quoted only if it is so from end to end. Any other quote is text, as in `5'9"`.
    """
    gap, pad = re.escape(separator), " *" if padded or separator == " " else ""
    ends = r"(?: *\r\n| *[\r\n]| +)" if separator == " " else rf"(?:{gap}|\r\n|[\r\n])"
    breaks = r"\r\n" if separator == "\t" and _has_a_row_on_each_line(text) else ""
    doubled, escaped = rf'"(?:[^"{breaks}]|"")*"', r'"(?:[^"\\\r\n]|\\.)*"'
    plain = r" *[^\r\n]*?" if separator == " " else r"[^\r\n]*?"
    pattern = f"(?:{pad}(?:{doubled}|{escaped}){pad}|{plain}){ends}"
    tokens = pl.DataFrame({"text": [text + "\n"]}).select(pl.col("text").str.extract_all(pattern))

    token, cell = pl.col("text"), pl.col("cells")
    starts_a_row = token.str.contains(r"[\r\n]$").shift(fill_value=True)
    line = token.str.count_matches(r"\r\n|[\r\n]").cum_sum().shift(fill_value=0) + 1
    inside = cell.str.strip_prefix('"').str.strip_suffix('"')
    unquoted = (
        pl.when(cell.str.contains(f"^{doubled}$"))
        .then(inside.str.replace_all('""', '"', literal=True))
        .when(cell.str.contains(f"^{escaped}$"))
        .then(inside.str.replace_all(r'\\(["\\])', "$1"))
        .otherwise(cell)
    )
    bare = token.str.replace(f"{ends}$", "")
    return (
        tokens.lazy()
        .explode("text")
        .select(
            line=pl.when(starts_a_row).then(line).forward_fill().set_sorted(),
            cells=bare.str.strip_chars(" ") if pad else bare,
        )
        .with_columns(cells=unquoted.str.strip_chars() if pad else unquoted)
        .group_by("line", maintain_order=True)
        .agg("cells")
        .collect()
    )


def _has_a_row_on_each_line(text: str) -> bool:
    """Tab-separated files seldom quote, so there two stray quotes could pair up across rows."""
    lines = pl.read_lines(text.encode())["line"]
    tabs = lines.str.count_matches("\t", literal=True)
    return tabs.filter((tabs > 0) | lines.str.contains('"', literal=True)).n_unique() == 1
