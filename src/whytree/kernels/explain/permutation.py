"""How trees' answers move when one column of a row is swapped for another row's."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LOW_HALF
from whytree.kernels.predict.walker import branch_of


@inlined
def _leaf(nodes: Array, members: Array, number: int, row: Array, swapped: int, value: float) -> int:
    while not nodes[at(number)].rule & LEAF:
        node = nodes[at(number)]
        column = node.rule >> COLUMN_SHIFT
        number = node.child + branch_of(node, value if column == swapped else row[column], members)
    return number


@inlined
def _add(span: int, leaf_stats: Array, sign: float, sums: Array) -> None:
    for place in range(span >> 32 & 0xFFFF):
        leaf_stat = leaf_stats[at((span & LOW_HALF) + place)]
        sums[leaf_stat.label] += sign * leaf_stat.value


@kernel
def add_swaps(packed: PackedTrees, rows: Array, others: Array, skip: Array, seen: Array, moves: Array) -> None:
    """Add to `moves`, by row, column and class. `skip` is by tree and row, and `seen` is scratch for each column.

    A swap matters only from the first split on the row's own path that it turns aside, so only those are walked again.
    """
    seen[:] = -1
    for tree in range(len(packed.starts) - 1):
        nodes, leaf_stats = packed.nodes[packed.starts[tree, 0] :], packed.leaf_stats[packed.starts[tree, 1] :]
        members = packed.members[packed.starts[tree, 2] :]
        for i in range(len(rows)):
            row, visit, node = rows[i], tree * len(rows) + i, nodes[0]
            if skip[tree, i]:
                continue
            own = nodes[at(_leaf(nodes, members, 0, row, -1, 0.0))].test
            while not node.rule & LEAF:
                column = node.rule >> COLUMN_SHIFT
                branch, other = branch_of(node, row[column], members), branch_of(node, others[i, column], members)
                if other != branch and seen[column] != visit:
                    seen[column] = visit
                    leaf = _leaf(nodes, members, node.child + other, row, column, others[i, column])
                    _add(nodes[at(leaf)].test, leaf_stats, 1.0, moves[i, column])
                    _add(own, leaf_stats, -1.0, moves[i, column])
                node = nodes[at(node.child + branch)]
