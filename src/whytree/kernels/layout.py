"""How trees and coded tables lie in memory. The model file has its own, plainer form."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array

# A node is 16 bytes. Its children are adjacent, start at `child`, and come after it. A leaf's `child` is itself.
# `node_bits` says what `test` and `rule` hold.
NODE = np.dtype([("test", "i8"), ("child", "u4"), ("rule", "u4")], align=True)

# What a leaf saw of one class and what it predicts for it. A leaf of a regression tree has one, with label 0.
LEAF_STAT = np.dtype([("label", "u4"), ("rows", "u4"), ("weight", "f8"), ("value", "f8")], align=True)


class PackedTrees(NamedTuple):
    """Trees laid end to end. Indices within a tree count from that tree's own start."""

    nodes: Array
    leaf_stats: Array
    moments: Array  # beside each leaf_stat of a regression tree: the true mean and standard deviation
    members: Array
    starts: Array  # where each tree starts in nodes, leaf_stats and members, and a last row where they end


# A value's level is its rank among its column's distinct values. It is stored as bin = level // per_bin, in the byte
# plane `plane`, and the rest in `digits` more planes, `stride` apart. Blanks have the bin after the last, `bins`,
# and so the level `blank`. A category's level is its code, whether or not the others occur.
CODING = np.dtype(
    [(name, "i8") for name in ("plane", "stride", "digits", "per_bin", "bins", "blank", "levels", "unordered")],
    align=True,
)
BINS = 256  # the blanks' included, if there are any


class Codes(NamedTuple):
    planes: Array  # bytes, a row of this array for each plane
    columns: Array  # CODING
    by_row: Array  # for a forest: the bins again, row by row, each padded to a multiple of four; or empty
