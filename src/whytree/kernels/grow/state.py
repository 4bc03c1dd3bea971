"""What the grower is given and what it works with.

A tree's rows are `samples`, one int64 each: weight << shift | class << row_bits | row. Weights are whole numbers, so sums
are exact and do not depend on order. A node is a range of samples, in order of class.

A `weight_count` is weight << shift | rows, so that one addition sums both.

To split a node on a column, its rows are condensed to `entries`, sorted by key, where a key is a bin or a level. An
entry has a weight_count and an `target_sum`. In a node of two classes the target_sum is the second class's weight, and for numbers it is
the weighted sum of the target, in fixed point: both are `paired`, and share their loops. Otherwise it is the class.
"""

import math
from typing import NamedTuple

from whytree.arrays import Array

BY_TABLE, BY_LOGS, BY_SQUARES = 0, 1, 2


class Measure(NamedTuple):
    """How to work out impurity: entropy from a table, entropy by logarithms, or squares."""

    way: int
    table: Array  # n * log2(n) for small n


class GrowerParams(NamedTuple):
    classes: int  # 0 for a numeric target
    entropy: bool  # or else squares: Gini impurity for classes, and squared error for numbers
    by_ratio: bool  # columns compete on gain ratio
    multiway: bool
    forest: bool
    random_cuts: bool
    until_pure: bool  # make a split that does not earn its penalty for many categories, if there is no other
    free_levels: int  # a column with more categories than this is penalised for them
    tries: int  # columns to try at a node
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the tree's weight
    min_gain: float  # per unit of the tree's weight
    min_impurity: float
    tree_weight: int  # if these rows are only a subtree's, the whole tree's weight; otherwise 0
    row_bits: int
    shift: int
    weight_unit: float  # what a whole weight of 1 stands for
    rounded_weights: bool
    rebalanced: bool  # each tree gives the classes that it drew equal weights
    target_unit: float  # the power of two that the numeric target was divided by, so that squares cannot overflow


class Targets(NamedTuple):
    labels: Array  # each row's class, or empty
    numbers: Array  # each row's number, or empty
    n_log_n: Array  # n * log2(n) for small n


class Entries(NamedTuple):
    keys: Array
    weight_counts: Array
    target_sums: Array


class Workspace(NamedTuple):
    """One thread's scratch arrays. Most are sized for the worst case, and only the part in use is ever touched."""

    samples: Array
    spare: Array  # the node's target_sums, sample by sample; then room for the partition
    distances: Array  # the same memory, before that: each sample's number less the first's
    counts: Array  # the same memory, before a tree is grown: how often it drew each row on offer
    sides: Array  # by slot and sample: a byte that says, by being above a cut, that the sample goes to the right
    ranked: Array  # the places of the rows on offer, in order of class
    regrouped: Array  # the same for one node, under a limit on leaves
    entries: Entries
    grid: Array  # a histogram, all zero between uses
    flags: Array  # the cells of the grid that are in use, all zero between uses
    scratch: Array
    totals: Array  # by class: the node's weight_count
    present: Array  # the classes that the node has
    ends: Array  # for each of those, where its samples end, counting from the node's first
    left: Array  # by class: the weight on the left of a cut
    branch: Array  # by class: the weight in one branch of a multiway split


class Ordering(NamedTuple):
    """Scratch arrays for putting a node's categories in order."""

    entries: Entries
    firsts: Array  # by category in the node: its first entry
    order: Array
    chosen: Array  # the levels of the column just scanned, those on the left first
    kept: Array  # the same for the best column so far
    marks: Array  # by level: its branch
    axis: Array  # by class: its place on the line along which categories are ordered


class Node(NamedTuple):
    """A node's rows, summed."""

    start: int
    stop: int
    weight_count: int
    target_sum: int
    classes: int  # how many are present; 1 for a numeric target
    second: int  # the second of them
    cost: float  # weight times impurity
    terms: float  # the sum over classes of n log n, or of n squared
    scale: float  # turns squared target_sums into cost
    offset: float  # the mean, less the first sample's number
    tolerance: float  # gains closer than this are a tie
    min_leaf_weight: int
    mean: float


class Split(NamedTuple):
    """The best way to split a node on one column."""

    gain: float  # the fall in weight times impurity; -inf if there is no split. In a Choice, the most that it may be.
    left: int  # the weight_count of the first branch
    low: int  # the highest level on the left; for categories, how many are on the left
    high: int  # the lowest level on the right; for categories, how many there are
    blanks: int  # NO_BLANKS, BLANKS_LEFT or BLANKS_RIGHT
    information: float  # weight times the entropy of the branches' sizes; only for a multiway split


NO_BLANKS, BLANKS_LEFT, BLANKS_RIGHT = 0, 1, 2
NO_SPLIT = Split(-math.inf, 0, 0, 0, NO_BLANKS, 0.0)


class Choice(NamedTuple):
    """What a search settles on. The categories of its split are in `Ordering.kept`."""

    column: int  # -1 if none will do
    split: Split
    score: float  # the gain that it competed with
    constants: int  # how many columns are now known to have one value
    slot: int  # the row of `Workspace.sides` that says where the samples go
    cut: int
