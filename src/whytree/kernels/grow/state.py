"""What the grower is given, the scratch arrays that it works in, and the values that its steps hand to one another.

`packing` describes the two packed integers that appear throughout: a `sample` and a `weight_count`.
"""

import math
from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.layout import Codes

# Where a split on an ordered column sends the node's blanks.
NO_BLANKS = 0
BLANKS_LEFT = 1
BLANKS_RIGHT = 2


class GrowerParams(NamedTuple):
    """The settings of one task, as plain numbers."""

    n_classes: int  # 0 for a numeric target
    entropy: bool  # or else squares: Gini impurity for classes, and squared error for numbers
    by_ratio: bool  # columns compete on gain ratio
    multiway: bool
    forest: bool
    uses_binned_search: bool  # or else the exact search
    has_finalists: bool  # the binned search only picks columns, among which the exact search then finds the split
    max_pooled_rows: int  # nodes with no more are split sixteen at a time
    random_cuts: bool
    until_pure: bool  # make a split that does not earn its penalty for many categories, if there is no other
    free_levels: int  # a column with more categories than this is penalised for them
    trusts_categories: bool  # whether such a column is instead put in a random order at most nodes
    max_features: int  # how many columns a node tries
    max_sparse: int  # and how many words besides. A matrix's sparse columns count towards `max_features`.
    sparse_only: float  # the share of the nodes that try no dense feature, if a sparse one can split them
    rows_per_case: float  # on average; more than 1 if rows have copies, which are no further evidence
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the tree's weight
    min_gain: float  # per unit of the tree's weight
    min_impurity: float
    tree_weight: int  # if these rows are only a subtree's, the whole tree's weight; otherwise 0
    row_bits: int  # the low bits of a sample, which hold its row
    weight_shift: int  # the bits below the weight, in a sample or a weight_count
    weight_unit: float  # what a whole weight of 1 stands for
    rounded_weights: bool  # the whole weights are not exactly in the ratios of the given ones
    rebalanced: bool  # each tree gives the classes that it drew equal weights
    target_unit: float  # the power of two that the numeric target was divided by, so that squares cannot overflow


class Targets(NamedTuple):
    """What is to be predicted, and the table by which its entropy is measured."""

    labels: Array  # each row's class, or empty
    numbers: Array  # each row's number, or empty
    n_log_n: Array  # n * log2(n) for small n


class Entries(NamedTuple):
    """A node's rows as the exact search condenses them for one column, sorted by key. An entry is one row or several.

    For a number, a target sum is the weighted sum of the target, in fixed point. In a node of two classes it is the
    second class's weight, so these two cases share their loops. With more classes an entry has only one class, and
    `target_sums` holds that class's label.
    """

    keys: Array  # a bin or a level
    weight_counts: Array
    target_sums: Array


class Workspace(NamedTuple):
    """One thread's scratch arrays for both searches."""

    samples: Array  # the tree's rows. A node is a range of them, in order of class.
    spare: Array  # the node's target sums, sample by sample; then room for the partition
    distances: Array  # the same memory, before that: each sample's number less the first's
    counts: Array  # the same memory, before a tree is grown: how often it drew each row on offer
    sides: Array  # by slot and sample: a byte that says, by being above a cut, that the sample goes to the right
    rows_by_class: Array  # the places of the rows on offer, in order of class
    samples_by_class: Array  # the same for one node's samples, under a limit on leaves
    entries: Entries
    histograms: Array  # all zero between uses
    cells_in_use: Array  # a flag for each cell of the histograms, all zero between uses
    sort_scratch: Array
    class_totals: Array  # by class: the node's weight_count
    present_classes: Array  # the classes that the node has
    class_ends: Array  # for each of those, where its samples end, counting from the node's first
    left_weights: Array  # by class: the weight on the left of a cut
    branch_weights: Array  # by class: the weight in one branch of a multiway split


class CategoryBuffers(NamedTuple):
    """One thread's scratch arrays for putting a node's categories in order."""

    entries: Entries  # the node's entries in that order
    starts: Array  # by category in the node: its first entry
    order: Array  # by category in the node: the bits of its mean target, and then its sort key
    levels: Array  # the categories of the column just scanned, those on the left first
    best_levels: Array  # the same for the best column so far
    key_by_level: Array  # a category's side of the split or, in the binned search, its key
    class_axis: Array  # by class: its place on the line along which categories are ordered


class GrowerContext(NamedTuple):
    """What every step of the grower may need. It is passed by `reference`, and so is each of its fields."""

    codes: Codes
    targets: Targets
    params: GrowerParams
    work: Workspace
    categories: CategoryBuffers
    objective: Any  # an `Objective`, or None for a plain one
    scratch: Any  # its `ObjectiveBuffers`, or None


class NodeStats(NamedTuple):
    """A node's range of samples, and their sums."""

    start: int
    stop: int
    weight_count: int
    n_classes: int  # how many are present; 1 for a numeric target
    target_sum: int  # as in `Entries`
    cost: float  # weight times impurity
    tolerance: float  # gains closer than this are a tie
    min_leaf_weight: int
    terms: float  # for classes: the sum over them of n log n, or of n squared
    cost_scale: float  # turns squared target sums into cost
    mean: float  # for a number
    mean_distance: float  # the mean, less the first sample's number


class Split(NamedTuple):
    """The best way to split a node on one column."""

    gain: float  # the fall in weight times impurity; -inf if there is no split
    left: int  # the weight_count on the left
    low: int  # the highest level on the left; for categories, how many are on the left
    high: int  # the lowest level on the right; for categories, how many there are
    blanks: int  # NO_BLANKS, BLANKS_LEFT or BLANKS_RIGHT
    information: float  # weight times the entropy of the branches' sizes; only for a multiway split


NO_SPLIT = Split(gain=-math.inf, left=0, low=0, high=0, blanks=NO_BLANKS, information=0.0)


class BestSplit(NamedTuple):
    """The result of a node's search. The categories of its split are in `CategoryBuffers.best_levels`."""

    column: int  # -1 if none will do
    split: Split  # its gain is raised by the search's margin of error, so that a gain equal to `min_gain` passes
    score: float  # the gain that it competed with, after any penalty
    n_constant: int  # how many columns are now known to have one value in the node
    slot: int  # the row of `Workspace.sides` that says where the samples go
    cut: int  # samples whose byte there is above this go to the right


NO_BEST_SPLIT = BestSplit(column=-1, split=NO_SPLIT, score=0.0, n_constant=0, slot=0, cut=0)
