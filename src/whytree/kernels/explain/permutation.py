"""How trees' answers change when one column of a row is swapped for another row's."""

from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LEAF_SIZE_MASK, LOW_HALF, SIZE_SHIFT
from whytree.kernels.predict.walker import branch_of


class Swaps(NamedTuple):
    """Rows, and the rows that they take a column from. All of that column's features are swapped together."""

    rows: Array  # by row and feature
    donors: Array  # likewise
    sources: Array  # by feature: its column


@inlined
def _leaf_reached(nodes: Array, members: Array, number: int, swaps: Swaps, i: int, swapped_column: int) -> int:
    """The leaf that row `i` reaches from a node, with its donor's value in one of its columns, or in none for -1."""
    row = swaps.rows[i]
    donor = swaps.donors[i]
    while not nodes[at(number)].rule & LEAF:
        node = nodes[at(number)]
        feature = node.rule >> COLUMN_SHIFT
        value = pick(swaps.sources[feature] == swapped_column, donor[feature], row[feature])
        number = node.child + branch_of(node, value, members)
    return number


@inlined
def _add_leaf(span: int, leaf_stats: Array, sign: float, sums: Array) -> None:
    for place in range((span >> SIZE_SHIFT) & LEAF_SIZE_MASK):
        leaf_stat = leaf_stats[at((span & LOW_HALF) + place)]
        sums[leaf_stat.label] += sign * leaf_stat.value


@kernel
def add_swaps(packed: PackedTrees, swaps: Swaps, skip: Array, last_visit: Array, changes: Array) -> None:
    """Add to `changes`, by row, column and class, how each tree's answer changes when that cell is the donor row's.

    `skip` is by tree and row. `last_visit` is scratch, by column. A swap matters only from the first split on the row's
    path that it turns aside, so the row is walked again only from there.
    """
    rows = swaps.rows
    last_visit[:] = -1
    for tree in range(len(packed.starts) - 1):
        nodes = packed.nodes[packed.starts[tree, 0] :]
        leaf_stats = packed.leaf_stats[packed.starts[tree, 1] :]
        members = packed.members[packed.starts[tree, 2] :]
        for i in range(len(rows)):
            if skip[tree, i]:
                continue
            row = rows[i]
            visit = tree * len(rows) + i  # differs for each tree and row, so `last_visit` need not be cleared
            true_span = nodes[at(_leaf_reached(nodes, members, 0, swaps, i, -1))].test
            node = nodes[0]
            while not node.rule & LEAF:
                feature = node.rule >> COLUMN_SHIFT
                column = at(swaps.sources[feature])
                branch = branch_of(node, row[feature], members)
                donor_branch = branch_of(node, swaps.donors[i, feature], members)
                if donor_branch != branch and last_visit[column] != visit:
                    last_visit[column] = visit
                    leaf = _leaf_reached(nodes, members, node.child + donor_branch, swaps, i, swaps.sources[feature])
                    _add_leaf(nodes[at(leaf)].test, leaf_stats, 1.0, changes[i, column])
                    _add_leaf(true_span, leaf_stats, -1.0, changes[i, column])
                node = nodes[at(node.child + branch)]
