"""Path-dependent SHAP values, by quadrature.

Along the path to a leaf, let z be the share of training weight that passes a column's conditions, and o be 1 if the row
passes them or else 0. With f(t) = z + t (o - z), the leaf adds to that column's SHAP value

    its value * the integral from 0 to 1 of (o - z) / f(t) * the product of every column's f(t).

That is a polynomial, so Gauss-Legendre points make it exact. The products are shared on the way down, and their sums
over leaves on the way up. Each edge credits its column with its change to (o - z) / f(t), and those add up to it.
No factor is above 1, so nothing grows with depth. See Yu et al., "Linear TreeSHAP" (2022).

The last axis of every array is a block of rows, which go through the whole tree together in vector lanes.
"""

from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LIST, LOW_HALF, MULTIWAY
from whytree.kernels.predict.walker import branch_of, takes_second

MOST_CLASSES = 32  # in one call
# A row, at an edge, passes all of the column's conditions so far, or has just failed, or failed further up.
_PASSES, _FAILS, _FAILED = 0, 1, 2


class Shape(NamedTuple):
    """One tree."""

    nodes: Array
    leaf_stats: Array
    members: Array
    branches: Array
    weights: Array  # by node


class Path(NamedTuple):
    """Scratch, by level from the root. `earlier` is the nearest level above with the same column, or 0."""

    nodes: Array
    done: Array  # how many of the node's children have been visited
    earlier: Array
    classes: Array  # a bit for each class that has a sum
    passing: Array  # z
    taken: Array  # by row, its branch
    states: Array  # by row
    products: Array  # by point and row
    sums: Array  # by class, point and row: value * product, over the leaves below
    latest: Array  # by column: the deepest level on the path that it leads to, or 0
    credits: Array  # by point: what an edge adds for a row that passes, and for one that fails


@called
def _choose(node: Any, members: Array, values: Array, taken: Array) -> None:
    test, rule = node.test, node.rule
    if rule & (LIST | MULTIWAY):
        for i in range(len(values)):
            taken[i] = branch_of(node, values[i], members)
    else:
        for i in range(len(values)):
            taken[i] = takes_second(test, rule, values[i])


@called
def _descend(path: Path, level: int, branch: int, share: float, points: Array, rows: int) -> None:
    before, taken, states = path.states[at(path.earlier[level])], path.taken[level - 1], path.states[level]
    for i in range(rows):
        states[i] = pick(before[i] != _PASSES, _FAILED, taken[i] != branch)
    old, new = path.passing[at(path.earlier[level])], path.passing[level]
    for point in range(len(points)):
        t, above, below = points[point], path.products[level - 1, point], path.products[level, point]
        undo = 1 / (old + t * (1 - old))
        passes, fails = (new + t * (1 - new)) * undo, new * (1 - t) * undo
        for i in range(rows):
            below[i] = above[i] * pick(states[i] == _PASSES, passes, pick(states[i] == _FAILS, fails, share))


@called
def _ascend(path: Path, level: int, label: int, sums: Array, scale: float, out: Array, rows: int) -> None:
    """Credit an edge with the leaves below it, and pass them on to its parent."""
    states, first = path.states[level], path.classes[level - 1] >> label & 1 == 0
    for point in range(len(path.credits)):
        own, above = sums[point], path.sums[level - 1, label, point]
        passes, fails = path.credits[point, 0], path.credits[point, 1]
        for i in range(rows):
            value = own[i] * scale
            out[i] += value * pick(states[i] == _PASSES, passes, pick(states[i] == _FAILS, fails, 0.0))
            above[i] = value if first else above[i] + value
    path.classes[level - 1] |= 1 << label


@inlined
def _set_credits(path: Path, level: int, points: Array, masses: Array) -> None:
    old, new = path.passing[at(path.earlier[level])], path.passing[level]
    for point in range(len(points)):
        t = points[point]
        before = (1 - old) / (old + t * (1 - old))
        path.credits[point, 0] = masses[point] * ((1 - new) / (new + t * (1 - new)) - before)
        path.credits[point, 1] = masses[point] * (-1 / (1 - t) - before)


@called
def _leave(tree: Shape, path: Path, level: int, lowest: int, out: Array, rows: int) -> None:
    node = tree.nodes[at(path.nodes[level])]
    for place in range(node.test >> 32 & 0xFFFF if node.rule & LEAF else 0):
        leaf_stat = tree.leaf_stats[at((node.test & LOW_HALF) + place)]
        label = leaf_stat.label - lowest
        if 0 <= label < len(out) and leaf_stat.value != 0:
            _ascend(path, level, label, path.products[level], leaf_stat.value, out[label], rows)
    classes = path.classes[level]
    while classes:  # deep in a tree few classes are left, so the cost hardly grows with their number
        label = lowest_bit(classes)
        _ascend(path, level, label, path.sums[level, label], 1.0, out[label], rows)
        classes &= classes - 1


@kernel
def add_shap_values(
    tree: Shape, values: Array, rows: int, lowest: int, points: Array, masses: Array, path: Path, out: Array
) -> None:
    """`values` is by block, column and row, and `out` by block, column, class (from `lowest`) and row.

    The root's `passing` and `products` must be 1, and its `states` and all of `latest` 0.
    """
    for block in range(len(values)):
        level, size = 0, min(values.shape[2], rows - block * values.shape[2])
        path.nodes[0] = path.done[0] = path.classes[0] = 0
        while level or path.done[0] < tree.branches[0]:
            number, branch = at(path.nodes[level]), path.done[level]
            if branch == tree.branches[number]:
                column = tree.nodes[at(path.nodes[level - 1])].rule >> COLUMN_SHIFT
                _set_credits(path, level, points, masses)
                _leave(tree, path, level, lowest, out[block, column], size)
                path.latest[column], level = path.earlier[level], level - 1
                continue
            node = tree.nodes[number]
            column, share = node.rule >> COLUMN_SHIFT, tree.weights[at(node.child + branch)] / tree.weights[number]
            if branch == 0:
                _choose(node, tree.members, values[block, column, :size], path.taken[level])
            path.done[level], level = branch + 1, level + 1
            path.nodes[level], path.done[level], path.classes[level] = node.child + branch, 0, 0
            path.earlier[level], path.latest[column] = path.latest[column], level
            path.passing[level] = path.passing[at(path.earlier[level])] * share
            _descend(path, level, branch, share, points, size)
