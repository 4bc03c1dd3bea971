"""A tree that is being grown: when a node may be split, and how its splits and leaves are written."""

import math
from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.objectives.nodes import write_leaf_stats
from whytree.kernels.grow.objectives.state import PLAIN, Objective
from whytree.kernels.grow.packing import rows_in
from whytree.kernels.grow.state import GrowerContext, GrowerParams, NodeStats
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LIST, MULTIWAY, NAN_BITS

ROUNDING = 1e-12  # relative: a value that equals its limit but for rounding error counts as equal


class Room(NamedTuple):
    """The arrays in which all of one call's trees are grown."""

    packed: PackedTrees
    gains: Array
    column_order: Array
    cancelled: Array
    stack: Array
    heap: Array


class GrowingTree(NamedTuple):
    """The tree that is being grown: what is fixed for it, and the free part of each output array."""

    seed: int
    n_rows: int
    weight: int
    min_leaf_weight: int
    column_order: Array
    cancelled: Array
    stack: Array
    heap: Array
    nodes: Array
    leaf_stats: Array
    moments: Array
    members: Array
    optima: Array
    gains: Array


class Sizes(NamedTuple):
    """How much of each output array a tree has used."""

    n_nodes: int
    n_leaf_stats: int
    n_members: int


FAILED = Sizes(0, 0, 0)


@called
def tree_in(room: Room, number: int, seed: int, n_rows: int, weight: int, min_leaf_weight: int) -> GrowingTree:
    """The tree of this number, whose start must be set."""
    nodes, leaf_stats, moments, members, starts, optima = room.packed
    first_node = at(starts[number, 0])
    first_leaf_stat = at(starts[number, 1])
    return GrowingTree(
        seed=seed,
        n_rows=n_rows,
        weight=weight,
        min_leaf_weight=min_leaf_weight,
        column_order=room.column_order,
        cancelled=room.cancelled,
        stack=room.stack,
        heap=room.heap,
        nodes=after(nodes, first_node),
        leaf_stats=after(leaf_stats, first_leaf_stat),
        moments=moments[first_leaf_stat:],
        members=after(members, starts[number, 2]),
        optima=optima[first_node:],
        gains=room.gains[first_node:],
    )


@inlined
def set_next_start(starts: Array, number: int, sizes: Sizes) -> None:
    """Start the next tree where this one ends."""
    for array in range(len(sizes)):
        starts[number + 1, array] = starts[number, array] + sizes[array]


@inlined
def may_split(node: NodeStats, depth: int, params: GrowerParams) -> bool:
    """Whether a node is impure, and within the limits on depth and on a node's size."""
    weight = node.weight_count >> params.weight_shift
    return (
        (node.cost > params.min_impurity * weight * (1 + ROUNDING))
        & (depth < params.max_depth)
        & (node.stop - node.start >= max(params.min_split_rows, 2 * params.min_leaf_rows))
        & (weight >= 2 * node.min_leaf_weight)
    )


@inlined
def is_worth_making(
    tree: GrowingTree, number: int, column: int, gain: float, score: float, params: GrowerParams
) -> bool:
    """Whether a node's search found a split that gains enough. Its score is recorded if gains are wanted."""
    if len(tree.gains):
        tree.gains[at(number)] = score / tree.weight
    return column >= 0 and gain >= params.min_gain * tree.weight


@inlined
def write_split(record: Any, column: int, test: int, kind: int, n_members: int) -> int:
    """Fill in a split node, but for its children. Returns the tree's new number of members."""
    record.rule = column << COLUMN_SHIFT | kind
    record.test = test
    if kind & (LIST | MULTIWAY):
        record.test = test | n_members
        return n_members + (test >> 32)
    return n_members


@inlined
def write_leaf(
    tree: GrowingTree,
    number: int,
    node: NodeStats,
    n_leaf_stats: int,
    context: GrowerContext,
    objective: Objective | None,
) -> int:
    """Make a node a leaf, with a leaf stat for each class or one for a number. Returns the tree's new count of them."""
    params = context.params
    weight = node.weight_count >> params.weight_shift
    record = tree.nodes[at(number)]
    record.test = NAN_BITS | node.n_classes << 32 | n_leaf_stats
    record.child = number
    record.rule = LEAF
    if objective is not None and objective.loss != PLAIN:
        count = write_leaf_stats(after(tree.leaf_stats, n_leaf_stats), tree.moments[n_leaf_stats:], node, context)
        record.test = NAN_BITS | count << 32 | n_leaf_stats
        return n_leaf_stats + count
    for i in range(node.n_classes):
        leaf_stat = tree.leaf_stats[at(n_leaf_stats + i)]
        if params.n_classes:
            label = context.work.present_classes[i]
            weight_count = context.work.class_totals[at(label)]
            leaf_stat.label = label
            leaf_stat.value = (weight_count >> params.weight_shift) / weight
        else:
            weight_count = node.weight_count
            leaf_stat.label = 0
            leaf_stat.value = node.mean * params.target_unit
        leaf_stat.rows = rows_in(weight_count, params)
        leaf_stat.weight = (weight_count >> params.weight_shift) * params.weight_unit
    if not params.n_classes:
        deviation = math.sqrt(node.cost / weight) if node.cost else 0.0
        tree.moments[at(n_leaf_stats), 0] = node.mean * params.target_unit
        tree.moments[at(n_leaf_stats), 1] = deviation * params.target_unit
    return n_leaf_stats + node.n_classes
