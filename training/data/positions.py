"""The roles of the columns of a file without a header, where their values leave no real doubt."""

import polars as pl

from common.errors import InputError
from training.data import meanings
from training.data.columns import FRIENDS, ITEMS, Layout
from training.data.numbers import BLANKS, NO, YES

_DATE = r"^(\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d\d?)(\b|T)"
_UNIX_TIME = r"^\d{9,13}(\.\d*)?$"
_NUMBER, _FRACTION = r"^[-+]?[\d.,]+([eE][-+]?\d+)?$", r"^[-+]?\d+\.\d*[1-9]\d*$"
_SAMPLED_ROWS = 1_000
_FEW = 10  # distinct values: as many as a scale of ratings or a list of events has
_MOST_COLUMNS = 12
_ROWS_SHOWN = 3


class _Column:
    """What one column's first values look like."""

    def __init__(self, values: pl.Series, layout: Layout) -> None:
        values = values.fill_null("").str.strip_chars().str.to_lowercase()
        values = values.filter(~values.is_in(BLANKS))
        self.filled, self.distinct = len(values), values.n_unique()

        def all_match(pattern: str) -> bool:
            return self.filled > 0 and bool(values.str.contains(f"(?i){pattern}").all())

        self.is_date, self.is_link = all_match(_DATE), all_match(r"^https?://")
        self.is_time = self.is_date or all_match(_UNIX_TIME)
        self.is_number = all_match(_NUMBER) and not self.is_date
        self.has_fractions = self.is_number and bool(values.str.contains(_FRACTION).any())
        self.is_small = all_match(r"^[-+]?(\d|10)([.,]\d+)?$")
        self.is_flag = self.filled > 0 and bool(values.is_in([*YES, *NO]).all())
        self.is_events = meanings.are_events(values, layout)
        self.is_few = 1 < self.distinct <= min(_FEW, self.filled / 2)


def roles_by_position(frame: pl.LazyFrame, layout: Layout) -> dict[str, str]:
    """Each role's column number, or an error that shows the rows and gives the option to pass."""
    sample = frame.head(_SAMPLED_ROWS).collect()
    found = [_Column(sample[name], layout) for name in sample.columns if name.isdecimal()]
    if layout is ITEMS:
        third = found[2] if len(found) > 2 else None
        is_labels = third and not (third.is_date or third.is_link or third.has_fractions)
        return _numbered(dict(zip(layout.names, range(3 if is_labels else 2), strict=False)), found)

    roles, doubt = _roles(found, [0, 1], layout)
    ids = [n for n, c in enumerate(found) if not (c.is_date or c.has_fractions or c.is_events)]
    widths = sample["cells"].list.len().n_unique()
    if len(ids) == len(found) and (widths > 2 or (widths > 1 and not _could_be_optional(found))):
        lists = dict(zip(layout.ids, ("1", "2-"), strict=True))
        raise _unclear(sample, layout, "its rows differ in length, as lists do", lists)
    if len(found) > _MOST_COLUMNS:
        doubt = "it has too many columns to go by their order"
    elif len(found) < 2 or ids[:2] != [0, 1]:
        doubt = "its first two columns do not both look like ids"
    elif len(found) > 2 and found[2].filled:
        second, third = found[1:3]
        could_be_id = not (third.is_time or third.has_fractions or third.is_events or third.is_flag)
        is_weight = third.is_small and (layout is not FRIENDS or third.distinct <= 2)
        if could_be_id and not is_weight and _numbers_its_rows(frame):
            doubt, ids = "its first column seems to number the rows", ids[1:]
        elif third.distinct > 2 * second.distinct and second.is_few and could_be_id:
            if not third.is_number or (second.is_small and third.distinct > _FEW):
                doubt, ids = "its second column has too few values to be ids", [0, *ids[2:]]
        elif second.is_time and could_be_id and not is_weight:
            doubt, ids = "its second column looks like times", [0, *ids[2:]]
    if not doubt:
        return _numbered(roles, found)

    guess = _numbered(_roles(found, ids[:2] if len(ids) > 1 else [0, 1], layout)[0], found)
    raise _unclear(sample, layout, doubt, guess)


def _could_be_optional(found: list[_Column]) -> bool:
    """Whether the last column, which some rows lack, is more like a rating or a time than an id."""
    return len(found) < 3 or found[-1].is_small or found[-1].is_time


def _unclear(sample: pl.DataFrame, layout: Layout, doubt: str, guess: dict[str, str]) -> InputError:
    rows = " / ".join(" ".join(cells)[:80] for cells in sample["cells"][:_ROWS_SHOWN])
    option = ",".join(f"{role}={number}" for role, number in guess.items())
    return InputError(
        f"it has no header, and {doubt}. It begins: {rows}. Add a header, or give the columns' "
        f"numbers, perhaps {layout.option} {option}"
    )


def _roles(found: list[_Column], ids: list[int], layout: Layout) -> tuple[dict[str, int], str]:
    """The roles if these columns are the ids, and any doubt that the other columns raise."""
    roles, doubt = dict(zip(layout.ids, ids, strict=True)), ""
    for place, column in enumerate(found):
        if place in ids or not column.filled:
            continue
        is_next = place == ids[-1] + 1 or (
            place > ids[-1] and column.is_small and not column.has_fractions
        )
        if column.is_time:
            roles.setdefault("time", place)
        elif column.is_events and "event" not in roles:
            roles["event"] = place
        elif (column.is_number or column.is_flag) and is_next and "weight" not in roles:
            roles["weight"] = place
        elif column.is_few or column.is_events or (column.is_number and not column.has_fractions):
            doubt = f"column {place + 1} may change what a row means"
    return roles, doubt


def _numbers_its_rows(frame: pl.LazyFrame) -> bool:
    """Whether the first column is a key. A user, unlike a key, comes up again."""
    rows, distinct = frame.select(pl.len(), pl.col("0").n_unique()).collect().row(0)
    return bool(rows == distinct > 2)


def _numbered(roles: dict[str, int], found: list[_Column]) -> dict[str, str]:
    return {role: str(place + 1) for role, place in roles.items() if place < len(found)}
