"""Walk rows of values down trees to their leaves. A block of rows goes down together, so that their loads overlap."""

from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_float, at, nearest, pick, plain, prefetch
from whytree.kernels.compiler.jit import called, inlined, kernel, kernel_of_short_loops
from whytree.kernels.compiler.views import after, array_at, local_array
from whytree.kernels.grow.sorting import place_in
from whytree.kernels.layout import LEAF_STAT, NODE
from whytree.kernels.node_bits import (
    BLANK_SECOND,
    COLUMN_SHIFT,
    IS_BLANK,
    LEAF,
    LIST,
    LOW_HALF,
    MASK,
    MASK_WIDTH,
    MULTIWAY,
)

WALKS = 128  # those that go down together: enough to overlap their loads, and few enough to stay in cache
_FIRST_STEPS, _LATER_STEPS = 4, 3
_NODES, _TALLIES, _MEMBERS = np.empty(0, NODE), np.empty(0, LEAF_STAT), np.empty(0, np.int32)
_WALKS = np.empty(0, [("node", "u4"), ("start", "u4")])  # where a walk is, and where its row's values start


@inlined
def _by_list(node: Any, value: float, members: Array) -> int:
    own = members[at(node.test & LOW_HALF) :][: at(node.test >> 32)]
    if node.rule & LIST:
        return node.rule & BLANK_SECOND if value != value else int(place_in(own, int(value)) < 0)
    place = -1 if value != value else place_in(own[1:], int(value))
    return place if place >= 0 else own[0]


@inlined
def takes_second(test: int, rule: int, value: float) -> bool:
    """For any split that has no list."""
    unlisted = test >> (nearest(value) & (MASK_WIDTH - 1)) & 1 == 0
    second = pick(rule & MASK != 0, unlisted, value > as_float(test)) | (rule & IS_BLANK != 0)
    return pick(value != value, rule & BLANK_SECOND != 0, second)


@inlined
def branch_of(node: Any, value: float, members: Array) -> int:
    if node.rule & (LIST | MULTIWAY):
        return _by_list(node, value, members)
    return int(takes_second(node.test, node.rule, value))


@inlined
def _next(node: Any, cells: Array, members: Array, simple: bool) -> int:
    """`simple` is for trees that have only thresholds, and rows that have no blanks. A leaf leads to itself."""
    value = cells[at(node.rule >> COLUMN_SHIFT)]
    return node.child + (int(value > as_float(node.test)) if simple else branch_of(node, value, members))


@inlined
def _walk(nodes: Array, members: Array, cells: Array, simple: bool, live: int, walks: Array, ended: Array) -> None:
    """A level at a time. Every few levels, those that have arrived are moved to `ended`."""
    done, steps = 0, _FIRST_STEPS
    while live:
        for _ in range(steps):
            for i in range(live):
                walk = walks[i]
                walk.node = _next(nodes[walk.node], after(cells, walk.start), members, simple)
        kept, steps, out = 0, _LATER_STEPS, after(ended, done)
        for i in range(live):
            number, start = walks[i].node, walks[i].start
            node, going, arrived = nodes[number], walks[at(kept)], out[at(i - kept)]
            onward, stays = _next(node, after(cells, start), members, simple), node.rule & LEAF == 0
            going.node, going.start, arrived.node, arrived.start = onward, start, number, start
            kept += stays
        done, live = done + live - kept, kept


@called
def _walk_block(
    nodes: Array, members: Array, cells: Array, simple: bool, live: int, walks: Array, ended: Array
) -> None:
    """In each of these two copies `simple` is a constant, so its test vanishes from the loops."""
    if simple:
        _walk(nodes, members, cells, plain(1) == 1, live, walks, ended)
    else:
        _walk(nodes, members, cells, plain(0) == 1, live, walks, ended)


@inlined
def _row_of(walk: Any, share: float) -> int:
    """`share` is 1 / width, since dividing is slow."""
    return at(int((walk.start + 0.5) * share))


@inlined
def _add_leaf(span: int, leaf_stats: Array, hard: bool, total: Array) -> None:
    top = leaf_stats[at(span & LOW_HALF)]
    if not hard:
        total[top.label] += top.value
    for other in range(1, span >> 32 & 0xFFFF):
        leaf_stat = leaf_stats[at((span & LOW_HALF) + other)]
        if not hard:
            total[leaf_stat.label] += leaf_stat.value
        elif leaf_stat.value > top.value:
            top = leaf_stat
    if hard:
        total[top.label] += 1


@called
def _add_leaves(nodes: Array, leaf_stats: Array, hard: bool, walks: Array, share: float, sums: Array) -> None:
    for i in range(len(walks)):  # leaves are scattered, so ask for them all before waiting for any
        prefetch(leaf_stats, nodes[walks[i].node].test & LOW_HALF)
    for i in range(len(walks)):
        _add_leaf(nodes[walks[i].node].test, leaf_stats, hard, sums[_row_of(walks[i], share)])


@kernel_of_short_loops
def locate_trees(nodes: Array, leaf_stats: Array, members: Array, starts: Array, trees: Array, first: int) -> int:
    """For each tree of a packed, fill a row of `trees` with its arrays' addresses and lengths. Gives the next row."""
    for tree in range(len(starts) - 1):
        own, (a, b, c) = trees[first + tree], (starts[tree, 0], starts[tree, 1], starts[tree, 2])
        own[0], own[1], own[2] = nodes[a:].ctypes.data, leaf_stats[b:].ctypes.data, members[c:].ctypes.data
        for part in range(3):
            own[3 + part] = starts[tree + 1, part] - starts[tree, part]
    return first + len(starts) - 1


@inlined
def _any_blank(values: Array) -> bool:
    blanks = 0
    for i in range(len(values)):
        blanks |= values[i] != values[i]
    return blanks != 0


@inlined
def _tree(trees: Array, number: int) -> tuple[Array, Array, Array]:
    """Its nodes, leaf_stats and members."""
    own = trees[at(number)]
    return array_at(own[0], own[3], _NODES), array_at(own[1], own[4], _TALLIES), array_at(own[2], own[5], _MEMBERS)


@kernel
def walk_trees(
    trees: Array,
    values: Array,
    simple: bool,
    hard: bool,
    sums: Array,
    leaves: Array,
    drawn: Array,
    places: Array,
    voters: Array,
) -> None:
    """Add each row's prediction from each tree to `sums`, and write its leaf in `leaves`, unless those are empty.

    `simple` says that the trees have only thresholds, and `hard` gives a leaf's top class a whole vote. If there are
    `voters` to count, a tree passes over the rows that it has `drawn`: those whose bit is set at their `places`.
    """
    (count, width), walks, ended = values.shape, local_array(_WALKS, WALKS), local_array(_WALKS, WALKS)
    cells = array_at(values.ctypes.data, values.size, values[0])
    simple = simple and not _any_blank(cells)
    for tree in range(len(trees)):
        nodes, leaf_stats, members = _tree(trees, tree)
        for node in range(0, len(nodes) if len(nodes) < 16 * count else 0, 4):  # most will be needed
            prefetch(nodes, node)
        for start in range(0, count, WALKS):
            live = 0
            for row in range(start, min(start + WALKS, count)):
                walk = walks[at(live)]
                walk.node, walk.start = 0, row * width
                if len(voters):
                    votes = (places[row] < 0) | (
                        drawn[tree, at(max(places[row], 0) >> 3)] >> (places[row] & 7) & 1 == 0
                    )
                    voters[row], live = voters[row] + votes, live + votes
                else:
                    live += 1
            _walk_block(nodes, members, cells, simple, live, walks, ended)
            for i in range(live if len(leaves) else 0):
                leaves[_row_of(ended[i], 1 / width), tree] = ended[i].node
            if len(sums):
                _add_leaves(nodes, leaf_stats, hard, ended[:live], 1 / width, sums)


@kernel_of_short_loops
def walk_row(trees: Array, values: Array, simple: bool, hard: bool, sums: Array) -> int:
    """The same sums for a single row, divided by the trees, which go down together. Gives the place of the highest."""
    row, total, walks, places = values[0], sums[0], local_array(_WALKS, WALKS), local_array(_MEMBERS, WALKS)
    simple = simple and not _any_blank(row)
    for first in range(0, len(trees), WALKS):
        live = count = min(WALKS, len(trees) - first)
        for i in range(count):
            walks[i].node, walks[i].start = 0, i
        while live:
            kept = 0
            for i in range(live):
                number, own = walks[i].node, walks[i].start
                nodes, _, members = _tree(trees, first + own)
                node = nodes[number]
                walk, places[own] = walks[at(kept)], number
                walk.node, walk.start = _next(node, row, members, simple), own
                kept += node.rule & LEAF == 0
            live = kept
        for i in range(count):
            nodes, leaf_stats, _ = _tree(trees, first + i)
            _add_leaf(nodes[at(places[i])].test, leaf_stats, hard, total)
    top = 0
    for i in range(len(total)):
        total[i] /= len(trees)
        top = i if total[i] > total[at(top)] else top
    return top
