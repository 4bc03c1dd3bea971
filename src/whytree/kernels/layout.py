"""How trees and coded tables lie in memory. The model file has a different, plainer form."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array

# A node is 16 bytes. Its children are adjacent, start at `child`, and come after it. A leaf's `child` is itself.
# `node_bits` says what `test` and `rule` hold.
NODE = np.dtype([("test", "i8"), ("child", "u4"), ("rule", "u4")], align=True)

# A leaf statistic: what a leaf saw of one class, and what it predicts for it. A regression leaf has one, with label 0.
LEAF_STAT = np.dtype([("label", "u4"), ("rows", "u4"), ("weight", "f8"), ("value", "f8")], align=True)


# The one number that has the least loss on a node's rows, and the mean loss that it leaves.
OPTIMUM = np.dtype([("centre", "f8"), ("impurity", "f8")], align=True)


class PackedTrees(NamedTuple):
    """Trees laid end to end. Indices within a tree count from that tree's start."""

    nodes: Array  # NODE
    leaf_stats: Array  # LEAF_STAT
    moments: Array  # beside each leaf statistic of a regression tree: the true mean and standard deviation
    members: Array  # int32: the categories of the splits that list them
    starts: Array  # where each tree starts in nodes, leaf_stats and members, and a last row where they end
    optima: Array  # OPTIMUM, by node and target, if the loss is one for which leaves cannot be summed; or else empty


NO_OPTIMA = np.empty((0, 1), OPTIMUM)


# How one column is coded. A value's level is its rank among its column's distinct values. A category's level is its
# code, whether or not the others occur. A level is stored a byte at a time: first its bin, level // per_bin, and then
# the remainder, lowest byte first. A plane is an array with one of those bytes for each row.
CODING = np.dtype(
    [
        ("plane", "i8"),  # the plane of the bins
        ("stride", "i8"),  # how far apart the column's planes are
        ("digits", "i8"),  # the number of planes for the remainder
        ("per_bin", "i8"),  # the number of levels in a bin
        ("bins", "i8"),  # the number of bins of values, which is also the bin of the blanks
        ("blank", "i8"),  # the level of the blanks: bins * per_bin
        ("levels", "i8"),  # the number of levels, without the blanks'
        ("unordered", "i8"),  # whether the levels are categories that have no order
        ("unasked", "i8"),  # whether no split may ask about it. The searches then take it for constant.
        ("direction", "i8"),  # 1 if the answer may not fall as it rises, -1 if it may not rise, and otherwise 0
    ],
    align=True,
)
BINS = 256  # the most bins that a byte can name, the blanks' included if there are any


class Codes(NamedTuple):
    """A table as the grower reads it, with each value replaced by its level."""

    planes: Array  # bytes, a row of this array for each plane
    columns: Array  # CODING
    by_row: Array  # for a forest: the bins again, row by row, each padded to a multiple of four; or empty


# The value of a sparse feature, such as a word, in a row that has it. It is 0 in the others. It is the lower of the two
# so that "has it" is a threshold's first branch.
PRESENT = -1.0


SPARSE_CODING = np.dtype(
    [
        ("levels", "i4"),  # the number of them
        ("zero", "i4"),  # the level of 0
        ("dense_before", "i4"),  # how many dense columns come before it in the matrix, which settles a tie
        ("direction", "i4"),  # as in CODING
    ],
    align=True,
)


class SparseCodes(NamedTuple):
    """Which rows have which sparse features, both ways round. Features are numbered from the first sparse one.

    They are words, or the columns of a sparse matrix that are mostly 0. A word is only there or not, so for words the
    last three arrays are empty. A column's levels count its 0, which is never stored, among its values.
    """

    row_starts: Array  # where each row's features start, and then where the last row's end
    features: Array
    feature_starts: Array  # the same for each feature's rows
    rows: Array
    levels_by_row: Array  # int32, beside `features`
    levels_by_feature: Array  # int32, beside `rows`
    columns: Array  # SPARSE_CODING, by feature


# For the walker, a row's sparse features follow its dense ones as bits, 2 ** this to a cell, the first lowest.
FLAGS_SHIFT = 5
FLAGS_PER_CELL = 1 << FLAGS_SHIFT
