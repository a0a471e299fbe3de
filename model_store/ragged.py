"""Lists of rows, packed into two arrays that workers can map and share."""

from dataclasses import dataclass

from common.arrays import Offsets, Rows


@dataclass(frozen=True)
class Ragged:
    """List `n` is `rows[offsets[n]:offsets[n + 1]]`, in rising order."""

    offsets: Offsets
    rows: Rows

    def __getitem__(self, index: int) -> Rows:
        return self.rows[self.offsets[index] : self.offsets[index + 1]]
