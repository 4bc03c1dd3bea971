"""Count the values that are unlike those of training."""

import math
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel_of_short_loops
from whytree.kernels.stored_rows import StoredRows

# What a model expects of a column that it uses: its range, and the shares of the rows that may be outside it or blank.
EXPECTATION = np.dtype(
    [
        ("column", "i8"),
        ("low", "f8"),
        ("high", "f8"),
        ("max_outside", "f8"),
        ("max_blank", "f8"),
        ("excused", "i8"),  # rows that may be outside it, whatever their share
    ],
    align=True,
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
            n_outside += _is_outside(value, expected)
            n_blank += value != value
        if len(counts):
            counts[place, 0] += n_outside
            counts[place, 1] += n_blank
        has_too_many |= _are_too_many(n_outside, n_blank, expected, n_seen, n_rows)
    return has_too_many


@kernel_of_short_loops
def count_stored_strays(
    rows: StoredRows, step: int, n_rows: int, expectations: Array, firsts: Array, counts: Array
) -> bool:
    """`count_strays` for sparse rows. `firsts` is where each column's expectations start. `counts` must be zeros."""
    n_seen = 0
    for row in range(0, len(rows.starts) - 1, step):
        n_seen += 1
        for i in range(rows.starts[row], rows.starts[row + 1]):
            value = rows.values[at(i)]
            for place in range(firsts[at(rows.columns[at(i)])], firsts[at(rows.columns[at(i)] + 1)]):
                expected = expectations[at(place)]
                # Every row is counted below as a 0, so a stored value counts by how it differs from that.
                counts[at(place), 0] += int(_is_outside(value, expected)) - int(_is_outside(0.0, expected))
                counts[at(place), 1] += value != value
    has_too_many = False
    for place in range(len(expectations)):
        counts[place, 0] += n_seen * _is_outside(0.0, expectations[place])
        has_too_many |= _are_too_many(counts[place, 0], counts[place, 1], expectations[place], n_seen, n_rows)
    return has_too_many


@inlined
def _is_outside(value: float, expected: Any) -> bool:
    return (value < expected.low) | (value > expected.high)


@inlined
def _are_too_many(n_outside: int, n_blank: int, expected: Any, n_seen: int, n_rows: int) -> bool:
    """Whether so many among `n_seen` of a table's rows may be more than is expected of all of them."""
    if not n_outside | n_blank:
        return False
    most_outside = n_seen * expected.max_outside
    most_blank = n_seen * expected.max_blank
    if n_seen < n_rows:  # a sample may show fewer than it should, with a variance of at most their number
        most_outside -= _STANDARD_ERRORS * math.sqrt(most_outside)
        most_blank -= _STANDARD_ERRORS * math.sqrt(most_blank)
    return ((n_outside > most_outside) & (n_outside > expected.excused)) | (n_blank > most_blank)
