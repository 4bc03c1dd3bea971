"""What the sparse search works with."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.layout import SparseCodes

# Which samples the sums are of, and how their numbers were turned into fixed point.
SUMMED_SAMPLES = np.dtype(
    [
        ("start", "i8"),  # their range
        ("stop", "i8"),
        ("n_listed", "i8"),  # the features that any of them had, when the sums were begun
        ("n_live", "i8"),  # those among them that may still be in enough rows to split on
        ("origin", "f8"),  # the number from which distances are measured
        ("steps_per_unit", "f8"),
        ("target_sum", "i8"),  # of all the samples
        ("has_lists", "i8"),  # whether `holders` has been filled for them
    ],
    align=True,
)

# Where one feature's list is in `holders`.
LIST_SPAN = np.dtype([("start", "i8"), ("stop", "i8"), ("is_wanted", "?"), ("is_sorted", "?")], align=True)


class SparseBuffers(NamedTuple):
    """One thread's scratch arrays for the sparse search, and the codes that it reads."""

    codes: SparseCodes
    summed: Array  # one SUMMED_SAMPLES
    sums: Array  # by feature: each class's weight_count; or for a number, the weight_count and the target sum
    listed: Array  # the features whose sums may not be zero, the live ones first
    is_listed: Array  # by feature
    marks: Array  # by row of the table; all zero between uses
    samples_by_row: Array  # by row of the table: its sample if it is among those that are summed, and otherwise 0
    spans: Array  # LIST_SPAN, by feature
    holders: Array  # the features' lists of rows, end to end


@inlined
def level_at(levels: Array, stored: int) -> int:
    """The level of a stored value. A word has none stored: its PRESENT is level 0, and its 0 is level 1."""
    return plain(levels[at(stored)]) if len(levels) else 0


@inlined
def zero_level_of(feature: int, codes: SparseCodes) -> int:
    return plain(codes.columns[at(feature)].zero) if len(codes.columns) else 1
