"""Lists of rows, packed into two arrays that workers can map and share."""

from dataclasses import dataclass
from functools import cached_property

from common.arrays import Offsets, Rows


@dataclass(frozen=True)
class Ragged:
    """List `n` is `rows[offsets[n]:offsets[n + 1]]`, in rising order."""

    offsets: Offsets
    rows: Rows

    @cached_property
    def _starts(self) -> memoryview:
        return self.offsets.data  # which is quicker to index than an array

    def __getitem__(self, index: int) -> Rows:
        return self.rows[self._starts[index] : self._starts[index + 1]]
