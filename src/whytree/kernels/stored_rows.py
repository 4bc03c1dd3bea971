"""How kernels take a sparse matrix. Reading a table needs this, and must not wait for Numba to be imported."""

from typing import NamedTuple

from whytree.arrays import Array

# What a check of its indices can find.
SOUND, HAS_DUPLICATES, BROKEN = range(3)


class StoredRows(NamedTuple):
    """Compressed rows as kernels take them. One type and one set of flags means one compilation."""

    starts: Array  # int64: where each row's values start, and then where the last row's end
    columns: Array  # int32
    values: Array
