"""List the slots' cuts, and say what the winning one means."""

from typing import Any

from whytree.kernels.binned.board import KEY_SHIFT, SLOT_SHIFT, Board
from whytree.kernels.binned.categories import runs_up_to
from whytree.kernels.binned.keys import keys_around, levels_around
from whytree.kernels.binned.scores import Scale
from whytree.kernels.draws import below, random_bits
from whytree.kernels.intrinsics import at, pick, plain
from whytree.kernels.jit import called, inlined
from whytree.kernels.lanes import LANES, as_int32, lane_numbers
from whytree.kernels.layout import Array
from whytree.kernels.moves import append, load, store, strides
from whytree.kernels.state import BLANKS_LEFT, NO_BLANKS, Rules, Split, Workspace


@called
def _random_cut(luck: int, slot: Any) -> int:
    return slot.low + below(random_bits(luck, -2 - slot.column), slot.high - slot.low)


@inlined
def list_cuts(slots: int, count: int, probing: bool, luck: int, work: Workspace, board: Board) -> int:
    """A slot's cuts are every key in its range or, if they are fewer, its rows' keys. Gives the number of probes."""
    first, probes = plain(0), plain(0)
    for number in range(slots):
        slot = board.slots[number]
        low, cuts = slot.low, slot.high - slot.low
        if slot.at_random and not slot.runs:
            low, cuts = _random_cut(luck, slot), 1
        by_rows = probing & (cuts > count)
        if by_rows & (count > LANES):  # a key at either end is often most rows', and is needed at most once
            board.sums[0], cuts = low, 1
            for i in strides(0, count):
                keys = as_int32(load(work.sides[number], i))
                cuts = append(board.sums, cuts, keys, (keys > low) & (keys < slot.high) & (lane_numbers() < count - i))
        else:
            cuts = pick(by_rows, count, cuts)
        for i in strides(0, cuts):
            keys = lane_numbers() + (low + i)
            if probing:
                own = load(board.sums, i) if count > LANES else as_int32(load(work.sides[number], 0))
                keys = pick(by_rows, own, keys)
                store(board.probed, probes * LANES, keys)
                probe = board.probes[at(probes)]
                probe.slot, probe.first, probes = number, first + i, probes + 1
            store(board.names, first + i, (keys << KEY_SHIFT) + lane_numbers() + (number << SLOT_SHIFT | first + i))
        first = slot.stop = first + cuts
    a, b, c = board.probes[at(probes)], board.probes[at(probes + 1)], board.probes[at(probes + 2)]
    a.slot = b.slot = c.slot = 0  # probes go in fours
    a.first = b.first = c.first = first
    return probes


@inlined
def split_at(
    planes: Array, coding: Any, slot: Any, keys: Array, cut: int, count: int, gain: float, left: int, board: Board
) -> Split:
    if slot.runs:
        return Split(gain, left, runs_up_to(cut, slot), slot.runs, NO_BLANKS, 0.0)
    if slot.rekeyed:
        low, high = levels_around(planes, coding, keys, cut, count, board)
        return Split(gain, left, low, high, slot.blanks, 0.0)
    low, high = keys_around(keys, cut, count)
    shift = int(slot.blanks == BLANKS_LEFT)
    if slot.blanks and (low == slot.low if shift else high == slot.high):  # they are alone
        high = coding.bins + shift
    return Split(gain, left, (low + 1 - shift) * coding.per_bin - 1, (high - shift) * coding.per_bin, slot.blanks, 0.0)


@inlined
def left_of(name: int, scale: Scale, rules: Rules, board: Board) -> int:
    """The mass on the left of a cut, less its count of rows."""
    return board.lefts[at(name & (1 << KEY_SHIFT) - 1)] << (scale.shift + rules.shift)
