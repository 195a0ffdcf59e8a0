"""Working space for kernels."""

import math

import numpy as np

__all__ = ["aligned_rows"]

_FLOATS_IN_LINE = 8


def aligned_rows(count: int, length: int) -> np.ndarray:
    """Rows of floats that each start a line of the cache, so that no vector straddles two."""
    width = math.ceil(length / _FLOATS_IN_LINE) * _FLOATS_IN_LINE
    memory = np.empty(count * width + _FLOATS_IN_LINE)
    first = -memory.ctypes.data // memory.itemsize % _FLOATS_IN_LINE
    return memory[first : first + count * width].reshape(count, width)[:, :length]
