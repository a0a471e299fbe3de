"""Names for the array types that cross package borders."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float32]
Codes = NDArray[np.int8]
Times = NDArray[np.int64]  # Unix milliseconds
Keys = NDArray[np.uint64]  # ids' fingerprints
Mask = NDArray[np.bool_]

NO_ROWS: Rows = np.empty(0, np.int32)
NO_FLOATS: Floats = np.empty(0, np.float32)


def unit_rows(vectors: Floats) -> Floats:
    """Scale each row to length 1. Rows of zeros stay as they are."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
