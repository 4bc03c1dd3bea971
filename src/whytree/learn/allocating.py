"""Get memory in the way that costs least. A page costs microseconds at its first touch, and a huge page little more."""

import math
import mmap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from whytree.arrays import Array

_HUGE_FROM_BYTES = 1 << 22  # from this size, NumPy asks for huge pages
# A shelf's last huge page is partly wasted, so a large forest gets fewer and longer shelves.
_MIN_SHELF_BYTES = 2 * _HUGE_FROM_BYTES
_MAX_SHELF_BYTES = 32 * _HUGE_FROM_BYTES
_CACHE_LINE = 64


def scratch(dtype: DTypeLike, *shape: int) -> Array:
    """An array that starts unset, of which little may be used. A large one gets small pages, as they are touched."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes < _HUGE_FROM_BYTES:
        return np.empty(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def aligned_arrays(dtypes: Sequence[type], size: int) -> list[Array]:
    """An array of this size for each type, from one allocation. Each starts a cache line, so no lanes straddle two."""
    starts, n_bytes = _layout(tuple(dtypes), size)
    memory = scratch(np.uint8, n_bytes + _CACHE_LINE)
    skipped = -memory.__array_interface__["data"][0] % _CACHE_LINE
    return [np.ndarray(size, dtype, memory, skipped + start) for dtype, start in zip(dtypes, starts, strict=True)]


@lru_cache(maxsize=64)
def _layout(dtypes: tuple[type, ...], size: int) -> tuple[list[int], int]:
    """Where each array starts, and where the last one ends, in bytes."""
    starts = []
    stop = 0
    for dtype in dtypes:
        starts.append(stop)
        stop += _in_whole_lines(size * np.dtype(dtype).itemsize)
    return starts, stop


def _in_whole_lines(n_bytes: int) -> int:
    return -(-n_bytes // _CACHE_LINE) * _CACHE_LINE


class Shelf:
    """Keeps copies of arrays. Once they add up to much, it lays them side by side in huge pages."""

    def __init__(self) -> None:
        self._n_bytes = 0
        self._free = np.empty(0, np.uint8)

    def copy(self, array: Array) -> Array:
        """A copy of a contiguous array. It is made as bytes, since NumPy would copy records a field at a time."""
        size = array.nbytes
        self._n_bytes += size
        if self._n_bytes < _HUGE_FROM_BYTES // 4 or not 0 < size < _HUGE_FROM_BYTES:
            room = np.empty(size, np.uint8)
        else:
            if size > len(self._free):
                self._free = np.empty(min(max(self._n_bytes, _MIN_SHELF_BYTES), _MAX_SHELF_BYTES), np.uint8)
            room = self._free[:size]
            self._free = self._free[_in_whole_lines(size) :]
        room[:] = array.reshape(-1).view(np.uint8)
        return room.view(array.dtype).reshape(array.shape)
