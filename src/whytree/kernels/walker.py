"""Walk rows of values down trees to their leaves."""

from typing import Any

from whytree.kernels.intrinsics import as_float, at, pick
from whytree.kernels.jit import called, inlined, kernel
from whytree.kernels.layout import (
    BLANK_SECOND,
    COLUMN_SHIFT,
    IS_BLANK,
    LEAF,
    LIST,
    LOW_HALF,
    MASK,
    MULTIWAY,
    Array,
    Grove,
)

BLOCK = 512


@called
def _by_list(node: Any, value: float, members: Array) -> int:
    first, size, multiway = node.test & LOW_HALF, node.test >> 32, node.rule & MULTIWAY != 0
    if value != value:
        return members[at(first)] if multiway else node.rule & BLANK_SECOND
    place, size, level = first + multiway, size - multiway, int(value)
    while size > 1:
        half = size >> 1
        place += half * (members[at(place + half)] <= level)
        size -= half
    if multiway:
        return place - first - 1 if members[at(place)] == level else members[at(first)]
    return members[at(place)] != level


@inlined
def _step(nodes: Array, place: int, row: Array, members: Array, plain: bool) -> int:
    """The child that a row goes to. `plain` promises that there are only thresholds, and no blanks."""
    node = nodes[at(place)]
    value = row[at(node.rule >> COLUMN_SHIFT)]
    second = value > as_float(node.test)
    if plain:
        return node.child + second
    if node.rule & (LIST | MULTIWAY):
        return node.child + _by_list(node, value, members)
    second = pick(node.rule & MASK != 0, node.test >> (int(pick(value < 64, value, 0.0)) & 63) & 1 == 0, second)
    second |= node.rule & IS_BLANK != 0
    return node.child + pick(value != value, node.rule & BLANK_SECOND != 0, second)


@inlined
def _walk(nodes: Array, members: Array, block: Array, live: int, rows: Array, places: Array, plain: bool) -> None:
    """Take the first `live` of `rows` a few steps at a time, so that the loads of different rows overlap."""
    while live:
        kept = 0
        for i in range(live):
            row = rows[i]
            place, values = places[row], block[row]
            place = _step(nodes, _step(nodes, place, values, members, plain), values, members, plain)
            if plain:
                place = _step(nodes, _step(nodes, place, values, members, plain), values, members, plain)
            places[row], rows[at(kept)] = place, row
            kept += nodes[at(place)].rule & LEAF == 0
        live = kept


@kernel
def walk_trees(grove: Grove, values: Array, plain: bool, skip: Array, hard: bool, sums: Array, leaves: Array, scratch: Array) -> None:
    """Add each row's prediction from each tree to `sums`, and write its leaf in `leaves`, unless those are empty.

    `skip`, unless empty, has a bit for each tree and row that should not meet. `hard` gives the top class a whole vote.
    """
    rows, places, chosen = scratch[0], scratch[1], scratch[2]
    for tree in range(len(grove.starts) - 1):
        nodes, tallies = grove.nodes[grove.starts[tree, 0] :], grove.tallies[grove.starts[tree, 1] :]
        members = grove.members[grove.starts[tree, 2] :]
        for start in range(0, len(values), BLOCK):
            block, live = values[start : start + BLOCK], 0
            for i in range(len(block)):
                rows[at(live)], chosen[at(live)], places[i] = i, i, 0
                live += not (len(skip) and skip[tree, (start + i) >> 3] >> (i & 7) & 1)
            if plain:
                _walk(nodes, members, block, live, rows, places, True)
            else:
                _walk(nodes, members, block, live, rows, places, False)
            for i in range(live if len(leaves) else 0):
                leaves[start + chosen[i], tree] = places[chosen[i]]
            for i in range(live if len(sums) else 0):
                span, total = nodes[places[chosen[i]]].test, sums[at(start + chosen[i])]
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
