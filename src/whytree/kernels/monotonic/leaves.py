"""Give packed trees' leaves values that obey the constraints."""

import math
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined, kernel_of_short_loops
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.layout import PackedTrees
from whytree.kernels.monotonic.debts import Probes, add_debts, aim_off
from whytree.kernels.monotonic.isotonic import Network, solve_isotonic
from whytree.kernels.monotonic.order import Order, Shape, direction_at, find_order
from whytree.kernels.monotonic.summaries import summarise, write_tree
from whytree.kernels.node_bits import LEAF

# A tree with too many pairs loses its smallest splits, in steps of this factor in their rows. The next tree starts a
# step finer if this one would have fitted in such a share of the room, which is about what a step changes.
_COARSENING = 1.4
_ROOMY = 0.55


class Rules(NamedTuple):
    """How trees are to be constrained."""

    by_midpoints: bool  # and not by projection
    unit: float  # a power of two, in which a numeric target's squares are in range
    grid: float  # a power of two of which every value is to be a multiple, or 0


class Workspace(NamedTuple):
    """Room for one tree at a time."""

    summaries: Array  # SUMMARY, by node
    leaves_below: Array  # by node
    order: Order
    network: Network
    least_rows: Array  # one number, which is kept from tree to tree: the rows that a split needs if it is to stay


@inlined
def _count_leaves(nodes: Array, work: Workspace, least_rows: float) -> None:
    """Fill in `leaves_below`, with each split of fewer rows taken for a leaf."""
    for number in range(len(nodes)):
        work.leaves_below[number] = 0
    for number in range(len(nodes) - 1, -1, -1):
        summary = work.summaries[at(number)]
        if nodes[at(number)].rule & LEAF or summary.rows < least_rows:
            work.leaves_below[at(number)] = 1
        if number:
            work.leaves_below[at(summary.parent)] += work.leaves_below[at(number)]


@called
def _order_that_fits(tree: PackedTrees, work: Workspace) -> int:
    """Find the pairs of the finest pruning of a tree that there is room for, and return their number."""
    room = len(work.order.pairs)
    while True:
        _count_leaves(tree.nodes, work, work.least_rows[0])
        n_pairs = find_order(Shape(tree.nodes, tree.members, work.leaves_below), work.order)
        if n_pairs <= room:
            break
        work.least_rows[0] *= _COARSENING
    if n_pairs < _ROOMY * room:
        work.least_rows[0] = max(work.least_rows[0] / _COARSENING, 2.0)
    return n_pairs


@called
def _project(tree: PackedTrees, work: Workspace, bounds: tuple[float, float], grid: float) -> None:
    """Replace the network's values with the nearest that are monotonic and within the bounds."""
    n_pairs = _order_that_fits(tree, work)
    values = work.network.values
    for number in range(len(tree.nodes)):
        work.network.weights[number] = work.summaries[number].weight
    solve_isotonic(work.network, work.order.pairs[:n_pairs], len(tree.nodes))
    lowest, highest = bounds
    for number in range(len(tree.nodes)):  # none of these steps can put two values out of order
        parent = at(work.summaries[number].parent)
        if number and work.leaves_below[parent] == 1:
            values[number] = values[parent]
        values[number] = min(max(values[number], lowest), highest)
        if grid:
            values[number] = np.rint(values[number] / grid) * grid


@called
def _clip_at_midpoints(tree: PackedTrees, work: Workspace) -> None:
    """From the top, keep the two sides of each constrained split on their sides of the midpoint between them."""
    summaries = work.summaries
    values = work.network.values
    _count_leaves(tree.nodes, work, 0.0)
    values[0] = summaries[0].centre
    summaries[0].low = -math.inf
    summaries[0].high = math.inf
    for number in range(1, len(tree.nodes)):
        summary = summaries[number]
        parent = summaries[at(summary.parent)]
        split = tree.nodes[at(summary.parent)]
        summary.low = parent.low
        summary.high = parent.high
        direction = direction_at(split, work.order.directions)
        if direction:
            first = min(max(summaries[at(split.child)].centre, parent.low), parent.high)
            second = min(max(summaries[at(split.child + 1)].centre, parent.low), parent.high)
            if (number == split.child) == (direction > 0):
                summary.high = (first + second) / 2
            else:
                summary.low = (first + second) / 2
        values[number] = min(max(summary.centre, summary.low), summary.high)


@kernel_of_short_loops
def constrain_trees(packed: PackedTrees, rules: Rules, probes: Probes, work: Workspace, out: PackedTrees) -> None:
    """Write a monotonic version of each tree to `out`, with its starts in the nodes and the statistics.

    Its lists of categories are left where they are.
    """
    for number in range(len(packed.starts) - 1):
        start = packed.starts[number]
        stop = packed.starts[number + 1]
        tree = PackedTrees(
            sliced(packed.nodes, start[0], stop[0]),
            sliced(packed.leaf_stats, start[1], stop[1]),
            packed.moments[start[1] : stop[1]],
            sliced(packed.members, start[2], stop[2]),
            packed.starts,
            packed.optima[start[0] : stop[0]],
        )
        bounds = summarise(tree, rules.unit, work.summaries)
        values = sliced(work.network.values, 0, len(tree.nodes))
        if rules.by_midpoints:
            _clip_at_midpoints(tree, work)
        else:
            aim_off(values, work.summaries, probes, number)
            _project(tree, work, bounds, rules.grid)
            add_debts(values, work.summaries, probes, number)

        first_node = out.starts[number, 0]
        first_stat = out.starts[number, 1]
        room = PackedTrees(
            after(out.nodes, first_node),
            after(out.leaf_stats, first_stat),
            out.moments[first_stat:],
            out.members,
            out.starts,
            out.optima[first_node:],
        )
        n_nodes, n_stats = write_tree(tree, work.summaries, values, work.leaves_below, rules.unit, room)
        out.starts[number + 1, 0] = first_node + n_nodes
        out.starts[number + 1, 1] = first_stat + n_stats
