"""Text in mappable arrays, and the one place where outside ids become row numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from common.arrays import Keys, Offsets, Rows

FINGERPRINT_BYTES = 6
_DROPPED_BITS = 64 - 8 * FINGERPRINT_BYTES
_WORTH_SORTING = 200  # ids looked up at once
_DECODED_ROWS = 20_000  # kept as Python strings in each worker


def fingerprint(text: str) -> int:
    """A short stand-in for an id, which means the same in every model version."""
    return xxh3_64_intdigest(text.encode()) >> _DROPPED_BITS


def fingerprint_array(ids: Iterable[str]) -> Keys:
    digests = np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64)
    return digests >> np.uint64(_DROPPED_BITS)


def unpacked(prints: bytes) -> list[int]:
    """The reverse of `fingerprints`."""
    starts = range(0, len(prints), FINGERPRINT_BYTES)
    return [int.from_bytes(prints[start : start + FINGERPRINT_BYTES]) for start in starts]


def fingerprints(ids: Iterable[str]) -> bytes:
    """The ids' fingerprints, end to end."""
    digests = bytearray().join(map(xxh3_64_digest, map(str.encode, ids)))
    for length in range(8, FINGERPRINT_BYTES, -1):
        del digests[length - 1 :: length]  # every digest's last byte, with no loop over them
    return bytes(digests)


@dataclass(frozen=True)
class Strings:
    """A list of strings as one run of UTF-8. A Python list would be private to each worker."""

    utf8: NDArray[np.uint8]
    offsets: Offsets

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode() for text in texts]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        # Indexing a memoryview takes a third of the time of indexing an array.
        return self.utf8.data, self.offsets.data

    @cached_property
    def _first(self) -> list[str]:
        # Items are stored strongest first, so nearly every reply is made of these.
        return [self[row] for row in range(min(len(self), _DECODED_ROWS))]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        utf8, offsets = self._views
        return str(utf8[offsets[row] : offsets[row + 1]], "utf-8")

    def take(self, rows: Iterable[int]) -> list[str]:
        first = self._first
        return [first[row] if row < _DECODED_ROWS else self[row] for row in rows]


@dataclass(frozen=True)
class Vocabulary:
    """Ids in row order, with a hash table to look them up by."""

    ids: Strings
    hashes: NDArray[np.uint64]  # each id's fingerprint, grouped by bucket
    hash_rows: Rows
    buckets: Rows  # where each bucket starts; a fingerprint's is its remainder by their number

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        hashes = fingerprint_array(ids)
        count = len(ids) + 1
        bucket = (hashes % np.uint64(count)).astype(np.int32)
        order = np.argsort(bucket, kind="stable").astype(np.int32)
        starts = np.searchsorted(bucket[order], np.arange(count + 1)).astype(np.int32)
        return cls(Strings.of(ids), hashes[order], order, starts)

    @cached_property
    def _views(self) -> tuple[memoryview, ...]:
        return self.hashes.data, self.hash_rows.data, self.buckets.data

    def __len__(self) -> int:
        return len(self.hashes)

    def _rows_with(self, wanted: int) -> list[int]:
        """The rows of the ids with this fingerprint: nearly always one, or none."""
        hashes, hash_rows, buckets = self._views
        bucket, rows = wanted % (len(buckets) - 1), []
        for place in range(buckets[bucket], buckets[bucket + 1]):
            if hashes[place] == wanted:
                rows.append(hash_rows[place])
        return rows

    def row(self, text: str) -> int | None:
        """The id's row, or None if the model does not have it."""
        if (row := self._first_rows.get(text)) is not None or len(self) <= _DECODED_ROWS:
            return row
        for row in self._rows_with(fingerprint(text)):
            if self.ids[row] == text:
                return row
        return None

    @cached_property
    def _first_rows(self) -> dict[str, int]:
        rows = range(min(len(self), _DECODED_ROWS))
        return dict(zip(self.ids.take(rows), rows, strict=True))

    def known_rows(self, texts: Iterable[str]) -> Rows:
        """The distinct rows of those ids that the model has, in rising order."""
        return np.array(sorted({r for r in map(self.row, texts) if r is not None}), np.int32)

    def rows_of(self, texts: Sequence[str]) -> Rows:
        """Each id's row, or -1."""
        if len(texts) < _WORTH_SORTING or len(self) <= _DECODED_ROWS:
            return np.array([-1 if row is None else row for row in map(self.row, texts)], np.int32)
        rows = np.full(len(texts), -1, np.int32)
        (hashes, hash_rows), prints = self._by_fingerprint, fingerprint_array(texts)
        places = hashes.searchsorted(prints).clip(max=len(self) - 1)
        hits = np.flatnonzero(hashes[places] == prints)
        rows[hits] = hash_rows[places[hits]]
        found = zip(hits.tolist(), self.ids.take(rows[hits].tolist()), strict=True)
        unsettled = [n for n, text in found if text != texts[n]]  # ids may share a fingerprint
        rows[unsettled] = [-1 if (row := self.row(texts[n])) is None else row for n in unsettled]
        return rows

    def prepare(self) -> None:
        """Builds what lookups need, so that no request has to."""
        _ = self._first_rows, len(self) > _DECODED_ROWS and self._by_fingerprint

    @cached_property
    def _by_fingerprint(self) -> tuple[Keys, Rows]:
        order = self.hashes.argsort()
        return self.hashes[order], self.hash_rows[order]

    def fingerprint_rows(self, prints: Iterable[int]) -> list[int]:
        """The rows of all the ids that have these fingerprints."""
        return [row for one in prints for row in self._rows_with(one)]
