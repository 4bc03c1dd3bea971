"""An objective as the grower takes it, and its scratch arrays.

The plain objectives are the impurity of one class and the squared error of one number. A task with one of those, and
no constraint, has None for its `Objective`, and so none of this package is compiled for it.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array

# The losses. Under PLAIN, all that the objective adds is to refuse cuts that go against a column's direction.
PLAIN, CLASSES, SQUARED_ERROR, POISSON, ABSOLUTE_ERROR = range(5)

# One numeric target in one node.
SUMMARY = np.dtype(
    [
        ("mean", "f8"),
        ("squares", "f8"),  # the weighted sum of squared distances from the mean
        ("centre", "f8"),  # the one answer with the least loss
        ("cost", "f8"),  # that loss, summed by weight
    ],
    align=True,
)


class Objective(NamedTuple):
    """What a tree minimises. With several targets, that is the mean of their losses.

    `Targets.numbers` then has each row's targets side by side. A class is its place among all the targets' classes.
    """

    loss: int
    n_targets: int
    width: int  # the numbers in a prediction: one for each class, or else for each target
    by_rows: bool  # no one sum describes a side of a cut, so an entry's target sum names its row, or is ~bin
    owners: Array  # by number in a prediction: the target that it is of
    ranks: Array  # for absolute error, beside `Targets.numbers`: each number's place in its target's order


class Side(NamedTuple):
    """The rows on one side of a cut, as absolute error needs them. A place is one in the node's order by number."""

    weight: int
    total: float  # the sum of their weighted numbers
    middle: int  # the place of their lower median, once they are balanced
    weight_below: int  # of those before that place
    total_below: float


class ObjectiveBuffers(NamedTuple):
    """One thread's scratch arrays for an objective."""

    summaries: Array  # SUMMARY, by target
    gains: Array  # by entry: that of the cut after it
    keys: Array  # by entry: a key that changes only at the cuts which are allowed
    # The next four are by class or target, and are padded to whole lanes.
    origins: Array  # what numbers are measured from when they are summed
    means: Array  # of what is summed, in the node
    sums: Array  # over the left of a cut, or over a category
    spreads: Array  # the sum of squares between categories
    sums_by_bin: Array  # a row like `sums` for each bin of one column
    # The next three are for absolute error, and have a row for each target.
    ordered_numbers: Array  # the node's, ascending, and measured from their median
    ordered_weights: Array
    places: Array  # by row of the table: its place in that order
    lower_halves: Array  # by target: the last four fields of the whole node's `Side`, with its weights as floats
    on_left: Array  # a bit for each place; all zero between uses


class Direction(NamedTuple):
    """Which way the answer may go across a column's cuts."""

    sign: int  # 1 if the right may not be lower than the left, -1 if it may not be higher, and 0 if it may be either
    blank: int  # the key of the blanks. A cut that parts only them from the rest may go either way.
