"""Walk rows of values down trees to their leaves. A block of rows goes down together, so that their loads overlap."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_float, at, nearest, pick, plain, prefetch
from whytree.kernels.compiler.jit import called, inlined, kernel, kernel_of_short_loops
from whytree.kernels.compiler.views import after, array_at, local_array
from whytree.kernels.grow.sorting import place_in
from whytree.kernels.layout import FLAGS_PER_CELL, FLAGS_SHIFT, LEAF_STAT, NODE, PRESENT
from whytree.kernels.node_bits import (
    BLANK_SECOND,
    COLUMN_SHIFT,
    IS_BLANK,
    LEAF,
    LEAF_SIZE_MASK,
    LIST,
    LOW_HALF,
    MASK,
    MASK_WIDTH,
    MULTIWAY,
    SIZE_SHIFT,
)

WALKS = 128  # those that go down together: enough to overlap their loads, and few enough to stay in cache

# The levels that walks go down before those at leaves are first set aside, and between later times. Setting them aside
# costs more than a step, while a walk that is left in wastes its steps.
_FIRST_STEPS = 4
_LATER_STEPS = 3

_NODES_PER_CACHE_LINE = 4
_MAX_CACHED_NODES = 4096  # a smaller tree stays in the fastest cache
_PREFETCHED_NODES_PER_ROW = 16  # a tree with fewer nodes for each row is fetched whole, since most will be needed
_MAX_PREFETCHED_NODES = 1 << 15  # more would not stay in the cache

# A row of the table from `locate_trees` has the addresses of a tree's nodes, leaf statistics and members, and then
# their lengths.
_N_ARRAYS = 3
LOCATION_WIDTH = 2 * _N_ARRAYS
NODE_COUNT = _N_ARRAYS  # the place of the first length

# These only lend their types to `array_at` and `local_array`.
_LIKE_NODES = np.empty(0, NODE)
_LIKE_LEAF_STATS = np.empty(0, LEAF_STAT)
_LIKE_INT32 = np.empty(0, np.int32)
_LIKE_ROW_WALKS = np.empty(0, [("node", "u4"), ("row_start", "u4")])  # `row_start` is the place of the row's first cell
_LIKE_TREE_WALKS = np.empty(0, [("node", "u4"), ("tree", "u4")])

# The groups of arrays that `walk_trees` takes. They are plain tuples, since Numba takes about a microsecond to find
# the type of a named one, which would show on a few rows.
Rows: TypeAlias = tuple[Array, int | None]  # values, and the first sparse feature if those are packed as bits
Outputs: TypeAlias = tuple[Array, Array]  # sums, leaves
OutOfBag: TypeAlias = tuple[Array, Array, Array]  # drawn, places, voters


class WalkedTree(NamedTuple):
    """The arrays of one tree, and how to read the rows that it is given."""

    nodes: Array
    leaf_stats: Array
    members: Array
    first_sparse: int | None


class _Way(NamedTuple):
    """How a tree is walked."""

    is_simple: bool  # as `_next_node` takes it
    is_large: bool  # so each walk asks for its next node, which then arrives while the others take their steps


@inlined
def _branch_by_list(node: Any, value: float, members: Array) -> int:
    """The branch that a value takes at a LIST or MULTIWAY split."""
    listed = members[at(node.test & LOW_HALF) :][: at(node.test >> SIZE_SHIFT)]
    if node.rule & LIST:
        return node.rule & BLANK_SECOND if value != value else int(place_in(listed, int(value)) < 0)
    place = -1 if value != value else place_in(listed[1:], int(value))
    return place if place >= 0 else listed[0]


@inlined
def takes_second(test: int, rule: int, value: float) -> bool:
    """Whether a value takes the second branch of a split that has no list.

    Every kind of test is worked out, and one is then picked, since the processor could not guess the kind.
    """
    category = nearest(value) & (MASK_WIDTH - 1)
    not_in_mask = (test >> category) & 1 == 0
    if_present = pick(rule & MASK != 0, not_in_mask, value > as_float(test)) | (rule & IS_BLANK != 0)
    return pick(value != value, rule & BLANK_SECOND != 0, if_present)


@inlined
def branch_of(node: Any, value: float, members: Array) -> int:
    """The branch that a value takes at any split, counted from 0. At a leaf it is 0."""
    if node.rule & (LIST | MULTIWAY):
        return _branch_by_list(node, value, members)
    return int(takes_second(node.test, node.rule, value))


@inlined
def _value_of(feature: int, row: Array, first_sparse: int | None) -> float:
    """A feature's value in a row. If there are no sparse features, the rest of this is not compiled."""
    if first_sparse is None:
        return row[at(feature)]
    place = feature - first_sparse
    cell = row[at(pick(place < 0, feature, first_sparse + (place >> FLAGS_SHIFT)))]
    flag = nearest(cell) >> (place & (FLAGS_PER_CELL - 1)) & 1
    return pick(place < 0, cell, PRESENT * flag)


@inlined
def _next_node(node: Any, row: Array, tree: WalkedTree, simple: bool) -> int:
    """The child that a row goes to. A leaf leads to itself.

    `simple` is for trees that have only thresholds, and rows that have no blanks.
    """
    value = _value_of(node.rule >> COLUMN_SHIFT, row, tree.first_sparse)
    first_child = node.child  # read before the branch is found, which is measurably quicker
    branch = int(value > as_float(node.test)) if simple else branch_of(node, value, tree.members)
    return first_child + branch


@inlined
def _walk(tree: WalkedTree, cells: Array, way: _Way, n_walking: int, walks: Array, ended: Array) -> None:
    """Take the first `n_walking` walks down to their leaves, a level at a time, and leave them in `ended`."""
    nodes = tree.nodes
    n_ended = 0
    n_steps = _FIRST_STEPS
    while n_walking:
        for _ in range(n_steps):
            for i in range(n_walking):
                walk = walks[i]
                child = _next_node(nodes[walk.node], after(cells, walk.row_start), tree, way.is_simple)
                walk.node = child
                if way.is_large:
                    prefetch(nodes, child)
        n_steps = _LATER_STEPS

        # One more step, in which each walk is written to both lists but counted in only one. That needs no branch.
        n_kept = 0
        newly_ended = after(ended, n_ended)
        for i in range(n_walking):
            number = walks[i].node
            row_start = walks[i].row_start
            node = nodes[number]
            if_kept = walks[at(n_kept)]
            if_ended = newly_ended[at(i - n_kept)]
            child = _next_node(node, after(cells, row_start), tree, way.is_simple)
            is_split = node.rule & LEAF == 0
            if way.is_large:
                prefetch(nodes, child)
            if_kept.node = child
            if_kept.row_start = row_start
            if_ended.node = number
            if_ended.row_start = row_start
            n_kept += is_split
        n_ended += n_walking - n_kept
        n_walking = n_kept


@called
def _walk_block(tree: WalkedTree, cells: Array, simple: bool, n_walking: int, walks: Array, ended: Array) -> None:
    """Run one of three copies of `_walk`. In each the way is a constant, so its tests vanish from the loops."""
    yes = plain(1) == 1  # Numba would compile `_walk` again for each literal
    no = plain(0) == 1
    if not simple:
        _walk(tree, cells, _Way(no, yes), n_walking, walks, ended)
    elif len(tree.nodes) > _MAX_CACHED_NODES:
        _walk(tree, cells, _Way(yes, yes), n_walking, walks, ended)
    else:
        _walk(tree, cells, _Way(yes, no), n_walking, walks, ended)


@inlined
def _row_of(walk: Any, rows_per_cell: float) -> int:
    """The row of a walk. Multiplying is quicker than dividing, and the half outweighs any error in rounding."""
    return at(int((walk.row_start + 0.5) * rows_per_cell))


@inlined
def add_leaf(span: int, leaf_stats: Array, hard: bool, total: Array) -> None:
    """Add a leaf's values to `total`, by class; or for a `hard` vote, add 1 for its top class."""
    top = leaf_stats[at(span & LOW_HALF)]  # taken before the loop, since most leaves have no other
    if not hard:
        total[top.label] += top.value
    for place in range(1, (span >> SIZE_SHIFT) & LEAF_SIZE_MASK):
        leaf_stat = leaf_stats[at((span & LOW_HALF) + place)]
        if not hard:
            total[leaf_stat.label] += leaf_stat.value
        elif leaf_stat.value > top.value:
            top = leaf_stat
    if hard:
        total[top.label] += 1


@called
def _add_leaves(nodes: Array, leaf_stats: Array, hard: bool, ended: Array, rows_per_cell: float, sums: Array) -> None:
    """Add the leaf of each walk that has ended to its row of `sums`."""
    for i in range(len(ended)):  # leaves are scattered, so ask for them all before waiting for any
        prefetch(leaf_stats, nodes[ended[i].node].test & LOW_HALF)
    for i in range(len(ended)):
        add_leaf(nodes[ended[i].node].test, leaf_stats, hard, sums[_row_of(ended[i], rows_per_cell)])


@kernel_of_short_loops
def locate_trees(nodes: Array, leaf_stats: Array, members: Array, starts: Array, locations: Array, first: int) -> int:
    """Fill a row of `locations`, from row `first`, for each of some packed trees. Returns the next row to fill."""
    n_trees = len(starts) - 1
    for tree in range(n_trees):
        location = locations[first + tree]
        location[0] = nodes[starts[tree, 0] :].ctypes.data
        location[1] = leaf_stats[starts[tree, 1] :].ctypes.data
        location[2] = members[starts[tree, 2] :].ctypes.data
        for array in range(_N_ARRAYS):
            location[_N_ARRAYS + array] = starts[tree + 1, array] - starts[tree, array]
    return first + n_trees


@inlined
def tree_at(locations: Array, number: int, first_sparse: int | None) -> WalkedTree:
    location = locations[at(number)]
    return WalkedTree(
        array_at(location[0], location[_N_ARRAYS], _LIKE_NODES),
        array_at(location[1], location[_N_ARRAYS + 1], _LIKE_LEAF_STATS),
        array_at(location[2], location[_N_ARRAYS + 2], _LIKE_INT32),
        first_sparse,
    )


@inlined
def _any_blank(values: Array) -> bool:
    blanks = 0
    for i in range(len(values)):  # with no early exit, this is vectorised
        blanks |= values[i] != values[i]
    return blanks != 0


@inlined
def count_if_voter(out_of_bag: OutOfBag, number: int, row: int) -> bool:
    """Whether a tree did not learn from a row. If so, it is counted among the row's voters."""
    drawn, places, voters = out_of_bag
    place = places[row]
    drawn_bit = (drawn[number, at(max(place, 0) >> 3)] >> (place & 7)) & 1
    is_out_of_bag = (place < 0) | (drawn_bit == 0)
    voters[row] += is_out_of_bag
    return is_out_of_bag


@kernel
def walk_trees(
    locations: Array, rows: Rows, only_thresholds: bool, hard: bool, outputs: Outputs, out_of_bag: OutOfBag
) -> None:
    """Send each of the rows down each tree.

    Each tree's prediction is added to `sums`, by row and class, where `hard` gives a leaf's top class a whole vote. The
    leaf is written in `leaves`, by row and tree. Either is left out if it is empty.

    Unless `voters` is empty, a tree passes over the rows that it learned from, and the others count it in `voters`.
    `drawn` has a bit for each tree and training row. `places` has each row's place among those, or a negative number.
    """
    values, first_sparse = rows
    sums, leaves = outputs
    _, _, voters = out_of_bag
    n_rows, n_columns = values.shape
    walks = local_array(_LIKE_ROW_WALKS, WALKS)
    ended = local_array(_LIKE_ROW_WALKS, WALKS)
    cells = array_at(values.ctypes.data, values.size, values[0])
    simple = only_thresholds and not _any_blank(cells)
    for number in range(len(locations)):
        tree = tree_at(locations, number, first_sparse)
        if len(tree.nodes) < min(_PREFETCHED_NODES_PER_ROW * n_rows, _MAX_PREFETCHED_NODES):
            for node in range(0, len(tree.nodes), _NODES_PER_CACHE_LINE):
                prefetch(tree.nodes, node)
        for start in range(0, n_rows, WALKS):
            n_walks = 0
            for row in range(start, min(start + WALKS, n_rows)):
                walk = walks[at(n_walks)]
                walk.node = 0
                walk.row_start = row * n_columns
                if len(voters):
                    n_walks += count_if_voter(out_of_bag, number, row)
                else:
                    n_walks += 1
            _walk_block(tree, cells, simple, n_walks, walks, ended)
            if len(leaves):
                for i in range(n_walks):
                    leaves[_row_of(ended[i], 1 / n_columns), number] = ended[i].node
            if len(sums):
                _add_leaves(tree.nodes, tree.leaf_stats, hard, ended[:n_walks], 1 / n_columns, sums)


@kernel_of_short_loops
def walk_row(locations: Array, values: Array, only_thresholds: bool, hard: bool, means: Array) -> int:
    """Put the trees' mean prediction for a matrix of one row in `means`, and return the place of its highest value.

    `means` must start at 0. With only one row, it is the trees that go down together.
    """
    row = values[0]
    total = means[0]
    walks = local_array(_LIKE_TREE_WALKS, WALKS)
    reached = local_array(_LIKE_INT32, WALKS)  # by tree: the last node that it was at, which in the end is its leaf
    simple = only_thresholds and not _any_blank(row)
    for first in range(0, len(locations), WALKS):
        n_trees = min(WALKS, len(locations) - first)
        for i in range(n_trees):
            walks[i].node = 0
            walks[i].tree = i
        n_walking = n_trees
        while n_walking:
            n_kept = 0
            for i in range(n_walking):
                node_number = walks[i].node
                tree_number = walks[i].tree
                tree = tree_at(locations, first + tree_number, None)
                node = tree.nodes[node_number]
                reached[tree_number] = node_number
                if_kept = walks[at(n_kept)]
                if_kept.node = _next_node(node, row, tree, simple)
                if_kept.tree = tree_number
                n_kept += node.rule & LEAF == 0
            n_walking = n_kept
        for i in range(n_trees):
            tree = tree_at(locations, first + i, None)
            add_leaf(tree.nodes[at(reached[i])].test, tree.leaf_stats, hard, total)
    top = 0
    for i in range(len(total)):
        total[i] /= len(locations)
        top = i if total[i] > total[at(top)] else top
    return top
