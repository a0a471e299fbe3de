"""Numbers, and yes and no, as people and databases spell them."""

from collections.abc import Iterator

import polars as pl

BLANKS = ["", "na", "n/a", "nan", "nat", "null", "none", "\\n", "-", "#n/a"]
YES, NO = ["true", "t", "yes", "y"], ["false", "f", "no", "n"]

_GROUPED = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"  # could be a thousand and more, or about one


def tidied(text: pl.Series) -> pl.Series:
    """Without spaces, currency and percent signs, and with yes and no as 1 and 0."""
    return (
        text.str.to_lowercase()
        .str.replace_all(r"[\s'’\p{Sc}%]", "")  # noqa: RUF001
        .str.replace("\u2212", "-")
        .str.replace(r"^\((.*)\)$", "-$1")
        .replace(dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0") | dict.fromkeys(BLANKS, ""))
    )


def readings(text: pl.Series, decimal: str | None) -> Iterator[pl.Series]:
    """The numbers in tidied text, once for each decimal mark that it may have. Null if not one."""
    # The last mark in a number is its decimal mark, unless it could be grouping thousands.
    marks = [
        mark
        for mark in ".,"
        if (
            text.str.contains(rf"^[^{mark}]*[{mark}]\d+(e[-+]?\d+)?$")
            & ~text.str.contains(_GROUPED % f"[{mark}]")
        ).any()
    ]
    for mark in decimal or (marks if len(marks) == 1 else ".,"):
        plain = text.str.replace_all("," if mark == "." else ".", "", literal=True)
        found = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        yield found.set(~found.is_finite().fill_null(False), None)
