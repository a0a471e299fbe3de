"""When a model last heard of each pair, so that a write with an earlier time can lose to it."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common.arrays import Offsets, Times
from model_store.vocabulary import fingerprint


def pair_key(kind: Any, target: Any) -> Any:
    """From a kind's character code and a target's fingerprint. The low byte is for the value."""
    return (target << 16) | (kind << 8)


@dataclass(frozen=True)
class PairTimes:
    """Each user's statements that had a time. Any write stands against the others."""

    offsets: Offsets
    keys: NDArray[np.uint64]  # rising within each user
    times: Times

    def find(self, user: int, kind: str, target: str) -> tuple[str, int] | None:
        """The statement's value and time."""
        keys, start, stop = self.keys.data, self.offsets.data[user], self.offsets.data[user + 1]
        if start < stop:
            wanted = pair_key(ord(kind), fingerprint(target))
            place = bisect_left(keys, wanted, start, stop)
            if place < stop and keys[place] >> 8 == wanted >> 8:
                return chr(keys[place] & 0xFF), self.times.data[place]
        return None
