"""List the slots' cuts, and say what the winning one means."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_int32, lane_numbers
from whytree.kernels.grow.binned.buffers import KEY_SHIFT, SLOT_SHIFT, BinnedBuffers
from whytree.kernels.grow.binned.categories import runs_up_to
from whytree.kernels.grow.binned.keys import keys_around, levels_around
from whytree.kernels.grow.binned.scores import Scale
from whytree.kernels.grow.random_draws import below, random_bits
from whytree.kernels.grow.state import BLANKS_LEFT, NO_BLANKS, GrowerParams, Split, Workspace


@called
def _random_cut(node_seed: int, slot: Any) -> int:
    return slot.low + below(random_bits(node_seed, -2 - slot.column), slot.high - slot.low)


@inlined
def list_cuts(slots: int, count: int, probing: bool, node_seed: int, work: Workspace, binned: BinnedBuffers) -> int:
    """A slot's cuts are every key in its range or, if they are fewer, its rows' keys. Gives the number of probes."""
    first, probes = plain(0), plain(0)
    for number in range(slots):
        slot = binned.slots[number]
        low, cuts = slot.low, slot.high - slot.low
        if slot.at_random and not slot.runs:
            low, cuts = _random_cut(node_seed, slot), 1
        by_rows = probing & (cuts > count)
        if by_rows & (count > LANES):  # a key at either end is often most rows', and is needed at most once
            binned.sums[0], cuts = low, 1
            for i in strides(0, count):
                keys = as_int32(load(work.sides[number], i))
                cuts = append(binned.sums, cuts, keys, (keys > low) & (keys < slot.high) & (lane_numbers() < count - i))
        else:
            cuts = pick(by_rows, count, cuts)
        for i in strides(0, cuts):
            keys = lane_numbers() + (low + i)
            if probing:
                own = load(binned.sums, i) if count > LANES else as_int32(load(work.sides[number], 0))
                keys = pick(by_rows, own, keys)
                store(binned.probed, probes * LANES, keys)
                probe = binned.probes[at(probes)]
                probe.slot, probe.first, probes = number, first + i, probes + 1
            store(binned.names, first + i, (keys << KEY_SHIFT) + lane_numbers() + (number << SLOT_SHIFT | first + i))
        first = slot.stop = first + cuts
    a, b, c = binned.probes[at(probes)], binned.probes[at(probes + 1)], binned.probes[at(probes + 2)]
    a.slot = b.slot = c.slot = 0  # probes go in fours
    a.first = b.first = c.first = first
    return probes


@inlined
def split_at(
    planes: Array,
    coding: Any,
    slot: Any,
    keys: Array,
    cut: int,
    count: int,
    gain: float,
    left: int,
    binned: BinnedBuffers,
) -> Split:
    if slot.runs:
        return Split(gain, left, runs_up_to(cut, slot), slot.runs, NO_BLANKS, 0.0)
    if slot.rekeyed:
        low, high = levels_around(planes, coding, keys, cut, count, binned)
        return Split(gain, left, low, high, slot.blanks, 0.0)
    low, high = keys_around(keys, cut, count)
    shift = int(slot.blanks == BLANKS_LEFT)
    if slot.blanks and (low == slot.low if shift else high == slot.high):  # they are alone
        high = coding.bins + shift
    return Split(gain, left, (low + 1 - shift) * coding.per_bin - 1, (high - shift) * coding.per_bin, slot.blanks, 0.0)


@inlined
def left_of(name: int, scale: Scale, params: GrowerParams, binned: BinnedBuffers) -> int:
    """The weight_count on the left of a cut, less its count of rows."""
    return binned.lefts[at(name & (1 << KEY_SHIFT) - 1)] << (scale.shift + params.shift)
