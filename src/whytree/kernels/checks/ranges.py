"""Count the values that are unlike those of training."""

from whytree.arrays import Array
from whytree.kernels.compiler.jit import kernel


@kernel
def count_strays(rows: Array, bounds: Array, counts: Array) -> int:
    """Add each column's values outside its range to `counts[0]`, and its blanks to `counts[1]`. Returns their total.

    `bounds` has the columns' lowest values, and then their highest.
    """
    lows = bounds[0]
    highs = bounds[1]
    outside = counts[0]
    blanks = counts[1]
    total = 0
    for row in range(len(rows)):
        values = rows[row]
        for column in range(len(values)):
            is_outside = (values[column] < lows[column]) | (values[column] > highs[column])
            is_blank = values[column] != values[column]
            outside[column] += is_outside
            blanks[column] += is_blank
            total += is_outside | is_blank
    return total
