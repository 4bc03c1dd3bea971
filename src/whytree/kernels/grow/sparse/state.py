"""What the sparse search works with."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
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
    ],
    align=True,
)


class SparseBuffers(NamedTuple):
    """One thread's scratch arrays for the sparse search, and the codes that it reads."""

    codes: SparseCodes
    summed: Array  # one SUMMED_SAMPLES
    sums: Array  # by feature: each class's weight_count; or for a number, the weight_count and the target sum
    listed: Array  # the features whose sums may not be zero, the live ones first
    is_listed: Array  # by feature
    marks: Array  # by row of the table; all zero between uses
