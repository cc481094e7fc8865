"""Arrays that are aligned to cache lines, as the kernel needs them."""

import math

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64


def make_aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, so that no SIMD vector straddles two lines."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def pad_column_count(sample_count: int) -> int:
    """Return `sample_count` rounded up, so that an int16 row fills whole cache lines."""
    return sample_count + -sample_count % (_ALIGNMENT // 2)
