"""What the search across small nodes works with.

Alone, a small node's time goes on short loops whose ends the processor cannot guess. So the grower leaves it in the
`pool`, and takes its whole subtree back later. There, a node is a `row_set`, which has a bit for each of its root's
samples, and so a split moves no rows. A `batch` is up to sixteen nodes of about one size, from any trees.

A node of n rows has at most 2n - 2 descendants, so it keeps that many of the pool's places after its own. The order of
the places is then that of growing depth first, whichever nodes happened to share a batch.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lanes import LANES, Lanes
from whytree.kernels.grow.state import GrowerContext
from whytree.kernels.node_bits import MASK_WIDTH

MAX_ROWS = 32  # the bits of a lane
N_QUEUES = MAX_ROWS // 2 + 1  # a node waits in the queue for half of its rows, rounded up; the first is never read
POOL_ROWS = 4096  # enough to fill nearly every batch, and few enough to stay in the cache
SPARE_ROWS = 4 * MAX_ROWS  # with less room left, the pool is emptied at the next chance
MAX_LEVELS_TO_WAIT = MASK_WIDTH  # more categories are listed in `members`, where a waiting tree can keep no room
SAMPLES_PADDING = MAX_ROWS + LANES  # after a tree's samples, where those of a pooled leaf are copied to be summed

# What a place in the pool holds. The rows of a PURE leaf all have the same target.
UNUSED, SPLIT, PURE, MIXED = range(4)

POOLED_NODE = np.dtype(
    [
        ("seed", "i8"),  # its root's
        ("weight_count", "i8"),  # unless it is a root
        ("target", "f8"),  # of a PURE leaf: its class or its number
        ("gain", "f8"),  # of a SPLIT, per unit of its weight
        ("first_sample", "i4"),  # where its root's samples start in the pool
        ("row_set", "u4"),
        ("depth", "i4"),
        ("next", "i4"),  # the place of the next node in its queue, or -1
        ("number", "i4"),  # among its tree's nodes, once that is known
        ("column", "i4"),  # this and the next three are those of a `BestSplit` and its `Split`
        ("low", "i4"),
        ("high", "i4"),
        ("blanks", "i4"),
    ],
    align=True,
)

# A tree of which only the top is grown: where that lies for now, its sizes, and where its samples end in the pool.
_WAITING_FIELDS = ("first_node", "first_leaf_stat", "n_nodes", "n_leaf_stats", "n_members", "weight", "last_sample")
WAITING_TREE = np.dtype([(name, "i8") for name in _WAITING_FIELDS], align=True)


class Pool(NamedTuple):
    """The small nodes that wait, and what has become of them."""

    n_rows: Array  # its one element is the number of samples in use
    samples: Array
    nodes: Array  # POOLED_NODE, by place. A root's place is twice that of its first sample.
    kinds: Array  # by place; all UNUSED when the pool is empty
    queues: Array  # by queue: the place of its first node, or -1
    listed: Array  # scratch for a list of places
    trees: Array  # WAITING_TREE: those whose subtrees are here. It has room for as many as may be.


class ByRow(NamedTuple):
    """A batch's rows: a set of lanes for the nodes' first rows, one for their second, and so on.

    A node that has run out of rows repeats its first, with no weight.
    """

    # These are int32.
    bits: Array  # the row's bit in its node's row set, or 0
    labels: Array
    keys: Array  # on the column being tried: its bin, its level, or a number in the order of its category
    cuts: Array  # a key up to which rows go left
    orders: Array  # scratch
    # These are uint32.
    rows: Array
    row_offsets: Array  # as in `BinnedBuffers`
    weight_counts: Array  # int64
    targets: Array  # float64: its class or its number
    # The rest are float32.
    ones: Array  # 1, or 0 for a repeat
    weights: Array  # whole numbers, scaled down if their sums would not be exact
    target_sums: Array  # weight times the scaled distance from the mean; for classes, the weight if it is not the first
    class_weights: Array  # with over two classes, the weight of its class in the node
    category_shares: Array  # its share of its category's weight
    values: Array  # scratch for what is to be summed, as is the next
    more_values: Array
    left_weights: Array  # scratch for sums, as are the next three
    left_sums: Array
    left_rows: Array
    more_sums: Array


BY_ROW_TYPES = (*[np.int32] * 5, *[np.uint32] * 2, np.int64, np.float64, *[np.float32] * 11)


class ByLane(NamedTuple):
    """One number for each of a batch's nodes, where they pass between lanes and single numbers."""

    places: Array  # in the pool
    first_samples: Array
    row_sets: Array
    depths: Array
    n_varying: Array  # how many of its columns may have more than one value
    columns: Array  # the one being tried. The next three describe it.
    blank_keys: Array
    steps: Array  # how many levels a key spans; 0 if no split may ask about the column
    n_categories: Array  # 0 for an ordered column
    root_seeds: Array
    seeds: Array


BY_LANE_TYPES = (*[np.int32] * 9, *[np.int64] * 2)


class SmallBuffers(NamedTuple):
    """One thread's scratch arrays for small nodes."""

    pool: Pool
    by_row: ByRow
    by_lane: ByLane
    column_orders: Array  # by lane: its varying columns, shuffled in place as they are drawn
    has_finer_levels: Array  # as in `BinnedBuffers`


class Batch(NamedTuple):
    """What stays fixed while a batch is searched."""

    n_nodes: int
    size: int  # the length of each array of `ByRow` that is in use: LANES times an even number of rows
    n_rows: Lanes
    weight: Lanes  # the sum of `ByRow.weights`
    target_sum: Lanes
    impurity: Lanes  # per unit of weight, as are the gains
    gain_unit: Lanes  # float64: what a gain of 1 stands for
    context: GrowerContext
    buffers: SmallBuffers
