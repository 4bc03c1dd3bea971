"""Check the indices of a sparse matrix, which the other kernels then trust."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.compiler.views import sliced
from whytree.kernels.stored_rows import BROKEN, HAS_DUPLICATES, SOUND


@inlined
def _ascend_within(columns: Array, width: int) -> bool:
    """Whether these columns, of which there are some, rise strictly and all exist."""
    falls = 0
    for i in range(len(columns) - 1):  # with no early exit, this is vectorised
        falls |= columns[i] >= columns[at(i + 1)]
    return falls == 0 and columns[0] >= 0 and columns[at(len(columns) - 1)] < width


@kernel
def state_of_rows(starts: Array, columns: Array, last_rows: Array) -> int:
    """Whether compressed rows are SOUND, store some cell twice, or point outside their arrays.

    `last_rows` is zeros, one for each column. It is left untouched by a row whose columns are in order.
    """
    state = SOUND
    for row in range(len(starts) - 1):
        if not 0 <= starts[row] <= starts[row + 1] <= len(columns):
            return BROKEN
        of_row = sliced(columns, starts[row], starts[row + 1])
        if not len(of_row) or _ascend_within(of_row, len(last_rows)):
            continue
        for column in of_row:
            if not 0 <= column < len(last_rows):
                return BROKEN
            if last_rows[at(column)] == row + 1:
                state = HAS_DUPLICATES
            last_rows[at(column)] = row + 1
    return state
