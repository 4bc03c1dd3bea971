"""What is known of each of a tree's nodes while it is constrained, and the tree that is written from that."""

import math
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.layout import PackedTrees
from whytree.kernels.monotonic.regions import branch_count
from whytree.kernels.node_bits import LEAF, LEAF_SIZE_MASK, LOW_HALF, NAN_BITS, SIZE_SHIFT

# Numbers are in the target's unit. For two classes, a centre or a value is the second class's share.
SUMMARY = np.dtype(
    [
        ("parent", "i4"),
        ("rows", "u4"),
        ("second_rows", "u4"),  # those of the second class
        ("place", "i4"),  # its number in the new tree, or -1 if it is merged into an ancestor
        ("weight", "f8"),
        ("first_weight", "f8"),
        ("second_weight", "f8"),
        ("mean", "f8"),
        ("squares", "f8"),  # the weighted sum of squares about the mean
        ("centre", "f8"),  # what it would predict without constraints
        ("low", "f8"),  # the bounds on its value, by the midpoint rule
        ("high", "f8"),
        ("debt", "f8"),  # summed over its probes
        ("probes", "f8"),  # their number
    ],
    align=True,
)


@inlined
def _summarise_leaf(summary: Any, tree: PackedTrees, test: int, unit: float) -> None:
    first = test & LOW_HALF
    for place in range(first, first + ((test >> SIZE_SHIFT) & LEAF_SIZE_MASK)):
        stat = tree.leaf_stats[at(place)]
        summary.rows += stat.rows
        summary.weight += stat.weight
        if stat.label:
            summary.second_rows = stat.rows
            summary.second_weight = stat.weight
            summary.centre = stat.value
        else:
            summary.first_weight = stat.weight
    if len(tree.moments):
        summary.centre = tree.leaf_stats[at(first)].value / unit
        summary.mean = tree.moments[at(first), 0] / unit
        summary.squares = summary.weight * (tree.moments[at(first), 1] / unit) ** 2


@inlined
def _add_child(summary: Any, child: Any) -> None:
    """Pool a child's rows with its parent's so far, by the formulas of Chan, Golub and LeVeque."""
    share = child.weight / (summary.weight + child.weight)
    summary.squares += child.squares + summary.weight * share * (child.mean - summary.mean) ** 2
    summary.mean += share * (child.mean - summary.mean)
    summary.centre += share * (child.centre - summary.centre)
    summary.rows += child.rows
    summary.second_rows += child.second_rows
    summary.weight += child.weight
    summary.first_weight += child.first_weight
    summary.second_weight += child.second_weight


@called
def summarise(tree: PackedTrees, unit: float, summaries: Array) -> tuple[float, float]:
    """Fill in the summaries of one tree, from the bottom. It returns the lowest and the highest of its leaves."""
    lowest = math.inf
    highest = -math.inf
    for number in range(len(tree.nodes) - 1, -1, -1):
        node = tree.nodes[at(number)]
        summary = summaries[at(number)]
        summary.parent = summary.rows = summary.second_rows = 0
        summary.weight = summary.first_weight = summary.second_weight = 0.0
        summary.mean = summary.squares = summary.centre = summary.debt = summary.probes = 0.0
        if node.rule & LEAF:
            _summarise_leaf(summary, tree, node.test, unit)
            lowest = min(lowest, summary.centre)
            highest = max(highest, summary.centre)
            continue
        for child in range(node.child, node.child + branch_count(node, tree.members)):
            summaries[at(child)].parent = number
            _add_child(summary, summaries[at(child)])
        if len(tree.optima):
            summary.centre = tree.optima[number, 0].centre / unit
    return lowest, highest


@inlined
def _write_stat(out: PackedTrees, place: int, label: int, tally: tuple[int, float], value: float) -> int:
    """Write a class's statistic, unless the leaf neither saw the class nor predicts it. Returns the next place."""
    stat = out.leaf_stats[at(place)]
    stat.label = label
    stat.rows, stat.weight = tally
    stat.value = value
    return place + ((stat.rows > 0) | (value != 0))


@inlined
def _write_stats(out: PackedTrees, place: int, summary: Any, value: float, unit: float) -> int:
    """Write a leaf's statistics from this place, and return the next."""
    first_tally = (int(summary.rows) - int(summary.second_rows), summary.first_weight)
    if len(out.moments) == 0:
        place = _write_stat(out, place, plain(0), first_tally, 1 - value)
        return _write_stat(out, place, plain(1), (int(summary.second_rows), summary.second_weight), value)
    out.moments[at(place), 0] = summary.mean * unit
    out.moments[at(place), 1] = math.sqrt(summary.squares / summary.weight) * unit
    return _write_stat(out, place, plain(0), first_tally, value * unit)


@inlined
def _merge_equal_leaves(tree: PackedTrees, values: Array, leaves_below: Array) -> None:
    """From the bottom, make a leaf of each split whose children are leaves with one value."""
    for number in range(len(tree.nodes) - 1, -1, -1):
        if leaves_below[at(number)] == 1:
            continue
        node = tree.nodes[at(number)]
        values[at(number)] = values[at(node.child)]
        is_flat = True
        for child in range(node.child, node.child + branch_count(node, tree.members)):
            is_flat &= (leaves_below[at(child)] == 1) & (values[at(child)] == values[at(number)])
        if is_flat:
            leaves_below[at(number)] = 1


@called
def write_tree(
    tree: PackedTrees, summaries: Array, values: Array, leaves_below: Array, unit: float, out: PackedTrees
) -> tuple[int, int]:
    """Write a tree whose leaves have these values to the front of `out`. Returns its numbers of nodes and statistics.

    A subtree that has one value throughout becomes a leaf, as does a node whose `leaves_below` is 1.
    """
    _merge_equal_leaves(tree, values, leaves_below)
    summaries[0].place = 0
    n_nodes = 1
    for number in range(1, len(tree.nodes)):
        parent = summaries[number].parent
        is_kept = (summaries[at(parent)].place >= 0) & (leaves_below[at(parent)] > 1)
        summaries[number].place = n_nodes if is_kept else -1
        n_nodes += is_kept

    n_stats = plain(0)
    for number in range(len(tree.nodes)):
        place = summaries[number].place
        if place < 0:
            continue
        node = tree.nodes[number]
        written = out.nodes[at(place)]
        if leaves_below[number] > 1:
            written.test = node.test
            written.child = summaries[at(node.child)].place
            written.rule = node.rule
        else:
            first = n_stats
            n_stats = _write_stats(out, first, summaries[number], values[number], unit)
            written.test = NAN_BITS | (n_stats - first) << SIZE_SHIFT | first
            written.child = place
            written.rule = LEAF
        if len(tree.optima):
            out.optima[place, 0].centre = tree.optima[number, 0].centre
            out.optima[place, 0].impurity = tree.optima[number, 0].impurity
    return n_nodes, n_stats
