"""Working space for kernels."""

import numpy as np

__all__ = ["aligned_rows"]


def aligned_rows(count: int, length: int) -> np.ndarray:
    """Rows of floats that each start a line of the cache, so that no vector straddles two."""
    width = (length + 7) & -8
    memory = np.empty(count * width + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: count * width].reshape(count, width)[:, :length]
