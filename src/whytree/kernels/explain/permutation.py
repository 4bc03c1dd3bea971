"""How trees' answers change when one column of a row is swapped for another row's."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LEAF_SIZE_MASK, LOW_HALF, SIZE_SHIFT
from whytree.kernels.predict.walker import branch_of


@inlined
def _leaf_reached(nodes: Array, members: Array, number: int, row: Array, swapped_column: int, swapped: float) -> int:
    """The leaf that a row reaches from a node, with the value `swapped` in one of its columns, or in none for -1."""
    while not nodes[at(number)].rule & LEAF:
        node = nodes[at(number)]
        column = node.rule >> COLUMN_SHIFT
        value = swapped if column == swapped_column else row[column]
        number = node.child + branch_of(node, value, members)
    return number


@inlined
def _add_leaf(span: int, leaf_stats: Array, sign: float, sums: Array) -> None:
    for place in range((span >> SIZE_SHIFT) & LEAF_SIZE_MASK):
        leaf_stat = leaf_stats[at((span & LOW_HALF) + place)]
        sums[leaf_stat.label] += sign * leaf_stat.value


@kernel
def add_swaps(packed: PackedTrees, rows: Array, donors: Array, skip: Array, last_visit: Array, changes: Array) -> None:
    """Add to `changes`, by row, column and class, how each tree's answer changes when that cell is the donor row's.

    `skip` is by tree and row. `last_visit` is scratch, by column. A swap matters only from the first split on the row's
    path that it turns aside, so the row is walked again only from there.
    """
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
            true_span = nodes[at(_leaf_reached(nodes, members, 0, row, -1, 0.0))].test
            node = nodes[0]
            while not node.rule & LEAF:
                column = node.rule >> COLUMN_SHIFT
                branch = branch_of(node, row[column], members)
                donor_branch = branch_of(node, donors[i, column], members)
                if donor_branch != branch and last_visit[column] != visit:
                    last_visit[column] = visit
                    leaf = _leaf_reached(nodes, members, node.child + donor_branch, row, column, donors[i, column])
                    _add_leaf(nodes[at(leaf)].test, leaf_stats, 1.0, changes[i, column])
                    _add_leaf(true_span, leaf_stats, -1.0, changes[i, column])
                node = nodes[at(node.child + branch)]
