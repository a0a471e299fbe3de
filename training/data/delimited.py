"""Finds the separator and header of a text table, and splits it into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from common.errors import InputError
from training.data import columns
from training.data.columns import Layout

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_SAMPLE_LINES = 200
_LATEST_HEADER = 30
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
_UNIX_TIME_OR_DATE = re.compile(r"\s*(\d{9,13}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*)\s*")

csv.field_size_limit(2**24)

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool  # typed with spaces around the separators
    skipped_lines: int  # titles and the header
    header: list[str] | None
    width: int
    roles: dict[str, int]


def records(lines: list[str], separator: str, padded: bool, start: int = 0) -> Iterator[Row]:
    """The non-blank rows from line `start` on. Quotes that do not pair up are ordinary text."""
    reader = csv.reader(
        islice(lines, start, None),
        delimiter=separator,
        skipinitialspace=padded or separator == " ",
        strict=True,
    )
    done = start
    while done < len(lines):
        try:
            for cells in reader:
                first, done = done, start + reader.line_num
                if done - first > 1 and _are_whole_rows(lines[first:done], separator, len(cells)):
                    yield from _split_plainly(lines, first, done, separator)
                elif any(cells) and not "".join(cells).isspace():
                    yield first + 1, cells
        except csv.Error:
            first, done = done, start + reader.line_num
            yield from _split_plainly(lines, first, first + 1, separator)
            # The stray quote swallowed these lines, which may well be in order.
            for number in range(first + 1, done):
                for _, cells in records(lines[number : number + 1], separator, padded):
                    yield number + 1, cells


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tab-separated files seldom quote, so there two stray quotes can pair up across rows."""
    return separator == "\t" and all(line.count(separator) == width - 1 for line in lines)


def _split_plainly(lines: list[str], first: int, stop: int, separator: str) -> Iterator[Row]:
    for number in range(first, stop):
        cells = lines[number].rstrip("\r\n").split(separator.strip(" ") or None)
        yield number + 1, [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]


def _sample(lines: list[str], separator: str) -> list[Row]:
    found = records(lines[:_SAMPLE_LINES], separator, padded=True)
    return [(line, [cell.strip() for cell in cells]) for line, cells in found]


def _filled(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def _usual_width(sample: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = Counter(_filled(cells) for _, cells in sample)
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    return width, count / max(len(sample), 1)


def _is_data(cells: list[str], below: list[Row]) -> bool:
    """`1,Dune,book` is data. `user1,user2` is too, if the same ids come up again below it."""
    if cells[0].isdecimal():
        return True
    numbered = {cell for cell in cells if re.fullmatch(r"\D+\d", cell)}
    return any(numbered.intersection(other) for _, other in below if other != cells)


def _is_unknown_header(layout: Layout, cells: list[str], below: list[Row]) -> bool:
    """Whether a first row is a header, though it lacks the names that are needed."""
    body = list(zip(*(other for _, other in below), strict=False))
    for cell, column in zip(cells[: len(layout.ids) + 1], body, strict=False):
        if re.match(r"[^\W\d]", cell) and len(column) > 1 and all(map(_NUMBER.fullmatch, column)):
            return True
    if any(re.search(r"\d", cell) for cell in cells):
        return False
    layouts = (layout, columns.INTERACTIONS, columns.FRIENDS)
    if any(len(cell) > 1 and columns.is_known(kind, cell) for kind in layouts for cell in cells):
        return True
    return any(all(re.search(r"\d", cell) for cell in column) for column in body)


def _roles_by_place(layout: Layout, rows: list[list[str]], width: int) -> dict[str, int]:
    roles = dict(zip(layout.names, range(width), strict=False))
    if layout is columns.ITEMS:
        return roles
    roles = {role: roles[role] for role in layout.ids}
    for place in range(len(layout.ids), width):
        cells = [row[place] for row in rows if place < len(row) and row[place]]
        if all(map(_UNIX_TIME_OR_DATE.fullmatch, cells)):
            if "time" in layout.names:
                roles.setdefault("time", place)
        elif place == len(layout.ids) and all(map(_NUMBER.fullmatch, cells)):
            roles["weight"] = place
    return roles


def find_dialect(lines: list[str], layout: Layout, chosen: Mapping[str, str]) -> Dialect:
    samples = {separator: _sample(lines, separator) for separator in SEPARATORS}
    by_number = any(chosen.get(role, "").isdecimal() for role in layout.ids)

    def dialect(separator: str, place: int, roles: dict[str, int], has_header: bool) -> Dialect:
        line, cells = samples[separator][place]
        body = [text for text in lines[line - 1 : _SAMPLE_LINES] if text.strip(f" \r\n{separator}")]
        spaced = [f"{separator} " in text or f" {separator}" in text for text in body]
        padded = separator == " " or (spaced[0] if has_header else all(spaced))
        if has_header:
            return Dialect(separator, padded, line, cells, len(cells), roles)
        width = max(len(cells) for _, cells in samples[separator][place:])
        return Dialect(separator, padded, line - 1, None, width, roles)

    for separator, sample in samples.items():
        for place, (_, cells) in enumerate([] if by_number else sample[:_LATEST_HEADER]):
            below = sample[place + 1 :]
            width = _usual_width(below)[0] if below else len(cells)
            # Words in a title can look like a header.
            fits = width == _filled(cells) if separator == " " else width <= len(cells) or not place
            if fits and columns.has_ids(layout, cells, chosen) and not _is_data(cells, below):
                return dialect(separator, place, columns.match(layout, cells, chosen), True)

    shapes = {separator: _usual_width(sample) for separator, sample in samples.items()}
    usable = [name for name, (width, share) in shapes.items() if width > 1 and share >= 0.5]
    separator = next(iter(usable), ",")
    if all(re.fullmatch(r"\s*\d+ +\d+ +[\d ,]+\s*", line) for line in lines[:_SAMPLE_LINES]):
        separator = " "  # the commas are decimal
    sample, (width, _) = samples[separator], shapes[separator]
    if not sample:
        raise InputError("it has no rows")
    place = next(n for n, (_, cells) in enumerate(sample) if _filled(cells) >= min(width, 2))
    first = sample[place][1]
    if by_number:
        nameless = [""] * width
        return dialect(separator, place, columns.match(layout, nameless, chosen), False)
    if width < len(layout.ids) or _is_unknown_header(layout, first, sample[place + 1 :]):
        try:
            return dialect(separator, place, columns.match(layout, first, chosen), True)
        except InputError as error:
            raise InputError(
                f"{error} (in a file with no header, give numbers for names)"
            ) from None
    roles = _roles_by_place(layout, [cells for _, cells in sample[place:]], width)
    numbers = {role: str(place + 1) for role, place in roles.items()} | dict(chosen)
    return dialect(separator, place, columns.match(layout, first, numbers), False)
