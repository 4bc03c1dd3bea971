"""Sparse matrices in the one form that a Table holds: SciPy's compressed rows, of float64, with no cell stored twice.

A row's columns may be in any order, and a stored value may be 0. The arrays may be the user's, and are never changed.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.kernels.stored_rows import BROKEN, HAS_DUPLICATES, StoredRows
from whytree.memory import need_memory

# A matrix is treated as a dense one if it has so few cells, or more than this share of them is stored. Visiting every
# cell in order is then about as quick as visiting the stored ones.
SMALL_CELLS = 1 << 18
FULL_SHARE = 1 / 16


class SparseColumns(NamedTuple):
    """The columns of a user's table that it holds as sparse ones."""

    places: Array
    matrix: Any
    are_booleans: Array

    def keeping(self, is_kept: Array) -> "SparseColumns":
        kept = np.flatnonzero(is_kept)
        return SparseColumns(self.places[kept], self.matrix[:, kept], self.are_booleans[kept])


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def is_thin(n_stored: int, n_rows: int, width: int) -> bool:
    """Whether a matrix is large and empty enough that only its stored values should be visited."""
    n_cells = n_rows * width
    return n_cells > SMALL_CELLS and n_stored <= FULL_SHARE * n_cells


def stored_rows(matrix: Any) -> StoredRows:
    return StoredRows(
        _read_only(matrix.indptr, np.int64), _read_only(matrix.indices, np.int32), _read_only(matrix.data, np.float64)
    )


def _read_only(values: Array, dtype: type) -> Array:
    view: Array = np.ascontiguousarray(values, dtype).view()  # a view, so that the user's array keeps its flags
    view.flags.writeable = False
    return view


def compressed_rows(data: Any) -> Any:
    """Any of SciPy's sparse matrices or arrays of two dimensions, in that form."""
    if data.dtype.kind not in "fiub":
        raise WhytreeError(f"a sparse matrix must hold real numbers, but this one holds {data.dtype}")
    matrix = data.tocsr()
    state = _state_of(matrix)
    if state == BROKEN:
        raise WhytreeError("the sparse matrix is damaged: some of its indices point outside it")
    if state == HAS_DUPLICATES:
        matrix = matrix.copy()
        matrix.sum_duplicates()  # in its own type, as `toarray` would
    if matrix.dtype == np.float64:
        return matrix
    return type(matrix)((matrix.data.astype(np.float64), matrix.indices, matrix.indptr), matrix.shape)


def _state_of(matrix: Any) -> int:
    from whytree.kernels.checks.stored import state_of_rows

    n_rows, width = matrix.shape
    if len(matrix.indptr) != n_rows + 1 or len(matrix.indices) != len(matrix.data):
        return BROKEN
    starts = _read_only(matrix.indptr, np.int64)
    columns = _read_only(matrix.indices, np.int32)
    if matrix.indices.dtype != np.int32 and not np.array_equal(columns, matrix.indices):
        return BROKEN
    return state_of_rows(starts, columns, np.zeros(width, np.int32))


def compressed_columns(matrix: Any) -> Any:
    """A copy by column, with each column's rows ascending, and with no 0 stored."""
    by_column = matrix.tocsc(copy=True)
    by_column.eliminate_zeros()
    return by_column


def sparse_columns_of(series: Sequence[Any]) -> SparseColumns | None:
    """Those of a pandas frame's columns that leave out their zeros, if they make it a thin table."""
    places = [place for place, column in enumerate(series) if _leaves_out_zeros(column.dtype)]
    if not places:
        return None
    from scipy.sparse import csc_array

    arrays = [series[place].array for place in places]
    n_rows = len(arrays[0])
    starts = np.cumsum([0, *(len(array.sp_values) for array in arrays)])
    if not is_thin(starts[-1] + n_rows * (len(series) - len(places)), n_rows, len(series)):
        return None
    values = np.concatenate([array.sp_values for array in arrays], dtype=np.float64)
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    matrix = csc_array((values, rows, starts), (n_rows, len(places))).tocsr()
    return SparseColumns(np.array(places), matrix, np.array([array.sp_values.dtype == bool for array in arrays]))


def _leaves_out_zeros(dtype: Any) -> bool:
    fill_value = getattr(dtype, "fill_value", None)
    return isinstance(fill_value, int | float | np.number | np.bool_) and fill_value == 0 and dtype.kind in "fiub"


def joined(places: Array, matrix: Any, others: Mapping[int, Array]) -> Any:
    """One sparse matrix, with this one's columns at these places, and the `others` at theirs."""
    from scipy.sparse import csr_array, hstack

    whole = hstack([matrix, csr_array(np.column_stack([*others.values()]))], "csr", np.float64) if others else matrix
    new_places = np.concatenate([places, [*others]]).astype(whole.indices.dtype)
    return csr_array((whole.data, new_places[whole.indices], whole.indptr), whole.shape)


def repeated(row: Array, count: int) -> Any:
    """So many copies of a dense row, as sparse rows."""
    from scipy.sparse import csr_array

    return csr_array(row[None])[np.zeros(count, np.int64)]


def with_cells(rows: Any, columns: Array, values: Array, field_of: Array) -> Any:
    """A copy of sparse rows in which each has its value in its entry of `columns`.

    `field_of` has a number for each column. A row's other columns that have the same number become 0.
    """
    old = rows.tocoo()
    stays = field_of[old.col] != field_of[columns][old.row]
    places = np.append(old.row[stays], np.arange(len(columns))), np.append(old.col[stays], columns)
    return type(rows)((np.append(old.data[stays], values), places), rows.shape)


def with_column(rows: Any, column: int, values: Array) -> Any:
    """A copy of sparse rows with these values in one column."""
    return with_cells(rows, np.full(len(values), column), values, np.arange(rows.shape[1]))


def need_room_for_dense(n_rows: int, width: int, why: str) -> None:
    """Refuse to make so many columns of a sparse table dense, if they would not fit in memory."""
    what = f"a table of {n_rows:,} rows and {width:,} dense columns"
    need_memory(n_rows * width * np.dtype(float).itemsize, what, why)
