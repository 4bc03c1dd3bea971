"""Path-dependent SHAP values, by quadrature.

Along the path to a leaf, let z be the share of training weight that passes a column's conditions, and o be 1 if the row
passes them or else 0. With f(t) = z + t (o - z), the leaf adds to that column's SHAP value

    its value * the integral from 0 to 1 of (o - z) / f(t) * the product of every column's f(t).

That is a polynomial, so Gauss-Legendre points make it exact. The products are shared on the way down, and their sums
over leaves on the way up. Each edge credits its column with its change to (o - z) / f(t), and those add up to it.
No factor is above 1, so nothing grows with depth. See Yu et al., "Linear TreeSHAP" (2022).

Conditions on a date's parts, or on a text's words, all count as conditions on that one column.

The last axis of every array is a block of rows, which go through the whole tree together in vector lanes.
"""

from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.views import sliced
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LEAF_SIZE_MASK, LIST, LOW_HALF, MULTIWAY, SIZE_SHIFT
from whytree.kernels.predict.walker import branch_of, takes_second

MAX_CLASSES = 32  # in one call: each takes a bit of `Path.classes`, and scratch at every level

# A row, at an edge, passes all of the column's conditions so far, or has just failed, or failed further up.
_PASSES, _FAILS, _FAILED = range(3)


class WeightedTree(NamedTuple):
    """One tree's packed arrays, and what the kernel needs to know of each node."""

    nodes: Array
    leaf_stats: Array
    members: Array
    branches: Array  # by node: the number of its children
    weights: Array  # by node: its training weight
    sources: Array  # by feature: its column


class RowBlocks(NamedTuple):
    """The rows to explain, in blocks of equal size. The last is padded."""

    values: Array  # by block, feature and row
    n_rows: int  # without the padding


class Quadrature(NamedTuple):
    """A rule for integrating from 0 to 1: the sum of a function's values at these points, times these weights."""

    points: Array
    weights: Array


class Path(NamedTuple):
    """Scratch for the path from the root to the node in hand. Arrays are by level first, unless they say otherwise."""

    nodes: Array
    n_visited: Array  # how many of the node's children have been visited
    earlier: Array  # the nearest level above whose edge is on the same column, or 0
    classes: Array  # a bit for each class that has a sum
    passing: Array  # z
    taken: Array  # by row: the branch that it takes
    states: Array  # by row: _PASSES, _FAILS or _FAILED
    products: Array  # by point and row: the product of every column's f(t)
    sums: Array  # by class, point and row: value * product, over the leaves below
    latest: Array  # by column alone: the deepest level on the path whose edge is on it, or 0
    credits: Array  # by point alone: what the edge in hand adds for a row that passes, and for one that fails


@called
def _choose_branches(node: Any, members: Array, values: Array, taken: Array) -> None:
    """Fill `taken` with the branch that each value takes at a split."""
    test = node.test
    rule = node.rule
    if rule & (LIST | MULTIWAY):
        for i in range(len(values)):
            taken[i] = branch_of(node, values[i], members)
    else:  # a loop with no search in it can be vectorised
        for i in range(len(values)):
            taken[i] = takes_second(test, rule, values[i])


@called
def _descend(path: Path, level: int, branch: int, share: float, points: Array, n_rows: int) -> None:
    """Set the states and products of a level that is entered by this branch, which has this share of the weight."""
    earlier_states = path.states[at(path.earlier[level])]
    taken = path.taken[level - 1]
    states = path.states[level]
    for i in range(n_rows):
        states[i] = pick(earlier_states[i] != _PASSES, _FAILED, taken[i] != branch)  # True is _FAILS
    old_z = path.passing[at(path.earlier[level])]
    new_z = path.passing[level]
    for point in range(len(points)):
        t = points[point]
        above = path.products[level - 1, point]
        below = path.products[level, point]
        # The column's new f(t) replaces its old one. For a row that had already failed, their ratio is `share`.
        undo = 1 / (old_z + t * (1 - old_z))
        if_passes = (new_z + t * (1 - new_z)) * undo
        if_fails = new_z * (1 - t) * undo
        for i in range(n_rows):
            if_not_passing = pick(states[i] == _FAILS, if_fails, share)
            below[i] = above[i] * pick(states[i] == _PASSES, if_passes, if_not_passing)


@called
def _credit_edge(path: Path, level: int, label: int, sums: Array, scale: float, out: Array) -> None:
    """Credit the edge into a level with one class's `sums` times `scale`, and add those to the sums of its parent.

    `out` has the SHAP value of the edge's column for each row.
    """
    states = path.states[level]
    is_first_sum = (path.classes[level - 1] >> label) & 1 == 0
    for point in range(len(path.credits)):
        below = sums[point]
        above = path.sums[level - 1, label, point]
        if_passes = path.credits[point, 0]
        if_fails = path.credits[point, 1]
        for i in range(len(out)):
            value = below[i] * scale
            if_not_passing = pick(states[i] == _FAILS, if_fails, 0.0)
            out[i] += value * pick(states[i] == _PASSES, if_passes, if_not_passing)
            above[i] = value if is_first_sum else above[i] + value
    path.classes[level - 1] |= 1 << label


@inlined
def _set_credits(path: Path, level: int, quadrature: Quadrature) -> None:
    """Set `path.credits` to the change in (o - z) / f(t) along the edge into a level, times each point's weight."""
    old_z = path.passing[at(path.earlier[level])]
    new_z = path.passing[level]
    for point in range(len(quadrature.points)):
        t = quadrature.points[point]
        weight = quadrature.weights[point]
        before = (1 - old_z) / (old_z + t * (1 - old_z))
        path.credits[point, 0] = weight * ((1 - new_z) / (new_z + t * (1 - new_z)) - before)
        path.credits[point, 1] = weight * (-1 / (1 - t) - before)


@called
def _ascend(tree: WeightedTree, path: Path, level: int, first_class: int, out: Array, n_rows: int) -> None:
    """Leave a level, and credit the edge into it with every leaf below. `out` is by class and row."""
    node = tree.nodes[at(path.nodes[level])]
    n_leaf_stats = (node.test >> SIZE_SHIFT) & LEAF_SIZE_MASK if node.rule & LEAF else 0
    for place in range(n_leaf_stats):
        leaf_stat = tree.leaf_stats[at((node.test & LOW_HALF) + place)]
        label = leaf_stat.label - first_class
        if 0 <= label < len(out) and leaf_stat.value != 0:
            _credit_edge(path, level, label, path.products[level], leaf_stat.value, sliced(out[label], 0, n_rows))
    classes = path.classes[level]
    while classes:  # deep in a tree few classes are left, so the cost hardly grows with their number
        label = lowest_bit(classes)
        _credit_edge(path, level, label, path.sums[level, label], 1.0, sliced(out[label], 0, n_rows))
        classes &= classes - 1


@kernel
def add_shap_values(
    tree: WeightedTree, rows: RowBlocks, first_class: int, quadrature: Quadrature, path: Path, out: Array
) -> None:
    """Add one tree's SHAP values to `out`, which is by block, column, class (from `first_class`) and row.

    The root's `passing` and `products` must be 1, and its `states` and all of `latest` 0.
    """
    block_size = rows.values.shape[2]
    for block in range(len(rows.values)):
        n_rows = min(block_size, rows.n_rows - block * block_size)
        level = 0
        path.nodes[0] = 0
        path.n_visited[0] = 0
        path.classes[0] = 0
        while level or path.n_visited[0] < tree.branches[0]:  # depth first
            number = at(path.nodes[level])
            branch = path.n_visited[level]
            if branch == tree.branches[number]:  # no child is left
                column = tree.sources[tree.nodes[at(path.nodes[level - 1])].rule >> COLUMN_SHIFT]
                _set_credits(path, level, quadrature)
                _ascend(tree, path, level, first_class, out[block, column], n_rows)
                path.latest[column] = path.earlier[level]
                level -= 1
                continue
            node = tree.nodes[number]
            feature = node.rule >> COLUMN_SHIFT
            column = tree.sources[feature]
            child = node.child + branch
            share = tree.weights[at(child)] / tree.weights[number]
            if branch == 0:
                _choose_branches(node, tree.members, rows.values[block, feature, :n_rows], path.taken[level])
            path.n_visited[level] = branch + 1
            level += 1
            path.nodes[level] = child
            path.n_visited[level] = 0
            path.classes[level] = 0
            path.earlier[level] = path.latest[column]
            path.latest[column] = level
            path.passing[level] = path.passing[at(path.earlier[level])] * share
            _descend(path, level, branch, share, quadrature.points, n_rows)
