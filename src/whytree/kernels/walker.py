"""Walk rows of values down trees to their leaves. A walk is one int64: its row << 32 | the node that it is at."""

from typing import Any

from whytree.kernels.intrinsics import as_float, at, pick, prefetch
from whytree.kernels.jit import called, inlined, kernel, vectorised
from whytree.kernels.layout import (
    BLANK_SECOND,
    COLUMN_SHIFT,
    IS_BLANK,
    LEAF,
    LIST,
    LOW_HALF,
    MASK,
    MASK_WIDTH,
    MULTIWAY,
    Array,
    Grove,
)
from whytree.kernels.sorting import place_in

_FIRST_STEPS, _LATER_STEPS = 5, 3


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
    unlisted = test >> (int(pick(abs(value) < MASK_WIDTH, value, 0.0)) & 63) & 1 == 0
    second = pick(rule & MASK != 0, unlisted, value > as_float(test)) | (rule & IS_BLANK != 0)
    return pick(value != value, rule & BLANK_SECOND != 0, second)


@inlined
def branch_of(node: Any, value: float, members: Array) -> int:
    if node.rule & (LIST | MULTIWAY):
        return _by_list(node, value, members)
    return int(takes_second(node.test, node.rule, value))


@vectorised
def _step_by_thresholds(nodes: Array, values: Array, width: int, walks: Array) -> None:
    """For trees that have only thresholds, and rows that have no blanks."""
    for i in range(len(walks)):
        node, row = nodes[at(walks[i] & LOW_HALF)], walks[i] >> 32
        walks[i] = (row << 32 | node.child) + (
            values[at(row * width + (node.rule >> COLUMN_SHIFT))] > as_float(node.test)
        )


@called
def _step(nodes: Array, members: Array, values: Array, width: int, walks: Array) -> None:
    for i in range(len(walks)):
        node, row = nodes[at(walks[i] & LOW_HALF)], walks[i] >> 32
        value = values[at(row * width + (node.rule >> COLUMN_SHIFT))]
        walks[i] = (row << 32 | node.child) + branch_of(node, value, members)


@called
def _walk(nodes: Array, members: Array, values: Array, width: int, plain: bool, walks: Array, ended: Array) -> None:
    """Take all rows down a level at a time, so that their loads overlap. Every few levels, move those that have reached
    a leaf to `ended`."""
    live, done, steps = len(walks), 0, _FIRST_STEPS
    while live:
        for _ in range(steps):
            if plain:
                _step_by_thresholds(nodes, values, width, walks[: at(live)])
            else:
                _step(nodes, members, values, width, walks[: at(live)])
        kept, steps = 0, _LATER_STEPS
        for i in range(live):
            walk = walks[i]
            at_leaf = nodes[at(walk & LOW_HALF)].rule & LEAF != 0
            walks[at(kept)] = ended[at(done)] = walk
            kept, done = kept + 1 - at_leaf, done + at_leaf
        live = kept


@called
def _add_leaves(nodes: Array, tallies: Array, hard: bool, walks: Array, sums: Array) -> None:
    for i in range(len(walks)):  # leaves are scattered, so ask for them all before waiting for any
        prefetch(tallies, nodes[at(walks[i] & LOW_HALF)].test & LOW_HALF)
    for i in range(len(walks)):
        span, total = nodes[at(walks[i] & LOW_HALF)].test, sums[at(walks[i] >> 32)]
        top = tallies[at(span & LOW_HALF)]
        if not hard:
            total[top.label] += top.value
        for other in range(1, span >> 32 & 0xFFFF):
            tally = tallies[at((span & LOW_HALF) + other)]
            if not hard:
                total[tally.label] += tally.value
            elif tally.value > top.value:
                top = tally
        if hard:
            total[top.label] += 1


@kernel
def walk_trees(
    grove: Grove,
    values: Array,
    width: int,
    plain: bool,
    skip: Array,
    hard: bool,
    sums: Array,
    leaves: Array,
    scratch: Array,
) -> None:
    """Add each row's prediction from each tree to `sums`, and write its leaf in `leaves`, unless those are empty.

    `values` is the rows end to end. `skip`, unless empty, has a bit for each tree and row that should not meet. `hard`
    gives a leaf's top class a whole vote.
    """
    count, walks, ended = len(values) // width, scratch[0], scratch[1]
    for tree in range(len(grove.starts) - 1):
        nodes, tallies = grove.nodes[grove.starts[tree, 0] :], grove.tallies[grove.starts[tree, 1] :]
        for start in range(0, count, len(walks)):
            live = 0
            for row in range(start, min(start + len(walks), count)):
                walks[at(live)] = row << 32
                live += not (len(skip) and skip[tree, at(row >> 3)] >> (row & 7) & 1)
            _walk(nodes, grove.members[grove.starts[tree, 2] :], values, width, plain, walks[:live], ended)
            for i in range(live if len(leaves) else 0):
                leaves[ended[i] >> 32, tree] = ended[i] & LOW_HALF
            if len(sums):
                _add_leaves(nodes, tallies, hard, ended[:live], sums)
