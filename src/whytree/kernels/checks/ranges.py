"""Count the values that are unlike those of training."""

import math

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel_of_short_loops

# What a model expects of a column that it uses: its range, and the shares of the rows that may be outside it or blank.
EXPECTATION = np.dtype(
    [("column", "i8"), ("low", "f8"), ("high", "f8"), ("max_outside", "f8"), ("max_blank", "f8")], align=True
)
_STANDARD_ERRORS = 2.5  # by which a share in a sample may fall short of the true one, once in 160 times


@kernel_of_short_loops
def count_strays(rows: Array, step: int, n_rows: int, expectations: Array, counts: Array) -> bool:
    """Whether any column of a table of `n_rows` may have too many values outside its range, or too many blanks.

    It is judged by every `step`th of `rows`. Unless `counts` is empty, each column's two counts are added to it.
    """
    n_seen = -(-len(rows) // step)
    has_too_many = False
    for place in range(len(expectations)):
        expected = expectations[place]
        n_outside = 0
        n_blank = 0
        for row in range(n_seen):
            value = rows[at(row * step), at(expected.column)]
            n_outside += (value < expected.low) | (value > expected.high)
            n_blank += value != value
        if len(counts):
            counts[place, 0] += n_outside
            counts[place, 1] += n_blank
        if n_outside | n_blank:
            has_too_many |= n_outside > _fewest_seen(n_seen * expected.max_outside, n_seen < n_rows)
            has_too_many |= n_blank > _fewest_seen(n_seen * expected.max_blank, n_seen < n_rows)
    return has_too_many


@inlined
def _fewest_seen(count: float, is_sample: bool) -> float:
    """The least that a sample is likely to show, if it should show this count. Its variance is at most its mean."""
    return count - _STANDARD_ERRORS * math.sqrt(count) if is_sample else count
