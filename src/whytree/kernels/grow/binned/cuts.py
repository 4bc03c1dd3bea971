"""List the slots' cuts, find the best once they are scored, and say what it means."""

import math
from typing import Any, NamedTuple

from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_float32, as_int32, lane_numbers, max_of, min_of
from whytree.kernels.grow.binned.categories import categories_up_to
from whytree.kernels.grow.binned.keys import keys_around, levels_around
from whytree.kernels.grow.binned.state import KEY_SHIFT, MAX_INT32, SLOT_SHIFT, NodeSearch
from whytree.kernels.grow.binned.sums import PROBED_UP_TO, PROBES_AT_ONCE, probes_pay
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.grow.split_rules import BINNED_GAIN_ERROR, BINNED_TIE
from whytree.kernels.grow.state import BLANKS_LEFT, Split
from whytree.kernels.layout import BINS


class Cut(NamedTuple):
    """A cut that has been scored."""

    slot: int
    key: int  # the highest that goes to the left
    gain: float  # less any penalty; -inf if no cut is allowed
    left: int  # the weight on its left, shifted as in a weight_count. The bits below that mean nothing.


@called
def _random_cut(seed: int, slot: Any) -> int:
    counter = -2 - slot.column  # negative, unlike the counters of other draws
    return slot.low + random_below(random_bits(seed, counter), slot.high - slot.low)


@inlined
def list_cuts(n_slots: int, by_pairs: bool, search: NodeSearch) -> int:
    """Give every cut an id and, if that is the cheapest way to sum them, a probe. Returns the number of probes.

    A slot's cuts are every key in its range or, if it is probed and they are fewer, its rows' keys.
    """
    n_rows = search.n_rows
    seed = search.seed
    scale = search.scale
    context = search.context
    buffers = search.buffers
    is_probed = not by_pairs and (n_rows <= PROBED_UP_TO or probes_pay(n_slots, n_rows, scale.n_passes, buffers))
    first = plain(0)
    n_probes = plain(0)
    for number in range(n_slots):
        slot = buffers.slots[number]
        low = slot.low
        n_cuts = slot.high - slot.low
        if slot.at_random and not slot.n_categories:
            low = _random_cut(seed, slot)
            n_cuts = 1
        at_rows = is_probed & (n_cuts > n_rows)
        if at_rows & (n_rows > LANES):  # a key at either end is often most rows', and is needed at most once
            buffers.left_sums[0] = low
            n_cuts = 1
            for i in strides(0, n_rows):
                keys = as_int32(load(context.work.sides[number], i))
                is_inner = (keys > low) & (keys < slot.high) & (lane_numbers() < n_rows - i)
                n_cuts = append(buffers.left_sums, n_cuts, keys, is_inner)
        else:
            n_cuts = pick(at_rows, n_rows, n_cuts)
        for i in strides(0, n_cuts):
            keys = lane_numbers() + (low + i)
            if is_probed:
                row_keys = (
                    load(buffers.left_sums, i) if n_rows > LANES else as_int32(load(context.work.sides[number], 0))
                )
                keys = pick(at_rows, row_keys, keys)
                store(buffers.probe_keys, n_probes * LANES, keys)
                probe = buffers.probes[at(n_probes)]
                probe.slot = number
                probe.first = first + i
                n_probes += 1
            ids = (keys << KEY_SHIFT) + lane_numbers() + (number << SLOT_SHIFT | first + i)
            store(buffers.cut_ids, first + i, ids)
        first += n_cuts
        slot.stop = first
    for idle in range(PROBES_AT_ONCE - 1):  # these fill out the last group, and write past the last cut
        probe = buffers.probes[at(n_probes + idle)]
        probe.slot = 0
        probe.first = first
    return n_probes


@inlined
def best_cut(first: int, stop: int, search: NodeSearch) -> Cut:
    """The first of the cuts in this range that tie for the highest score."""
    buffers = search.buffers
    scale = search.scale
    highest = as_float32(-math.inf)
    for i in strides(first, stop):
        highest = pick(lane_numbers() < stop - i, max(highest, load(buffers.scores, i)), highest)
    score = max_of(highest)
    tie_from = min(as_float32(score) * (1 - BINNED_TIE), as_float32(score) * (1 + BINNED_TIE))  # it may be negative
    lowest_ids = as_int32(MAX_INT32)
    for i in strides(first, stop):
        ties = (lane_numbers() < stop - i) & (load(buffers.scores, i) >= tie_from)
        lowest_ids = pick(ties, min(lowest_ids, load(buffers.cut_ids, i)), lowest_ids)
    cut_id = min_of(lowest_ids)
    left_weight = buffers.left_weights[at(cut_id & (1 << KEY_SHIFT) - 1)]
    return Cut(
        slot=cut_id >> SLOT_SHIFT,
        key=cut_id >> KEY_SHIFT & (BINS - 1),
        gain=scale.base + scale.rate * float(score) if score > -math.inf else -math.inf,
        left=left_weight << (scale.shift + search.context.params.weight_shift),
    )


@inlined
def split_at(cut: Cut, search: NodeSearch) -> Split:
    """The winning cut as a split, in levels. Any categories are put in `CategoryBuffers.best_levels`."""
    node = search.node
    n_rows = search.n_rows
    context = search.context
    buffers = search.buffers
    slot = buffers.slots[at(cut.slot)]
    keys = context.work.sides[at(cut.slot)]
    coding = context.codes.columns[at(slot.column)]
    if slot.n_categories:
        low = categories_up_to(cut.key, slot)
        high = slot.n_categories
        for place in range(high):
            context.categories.best_levels[place] = buffers.slot_levels[at(cut.slot), place]
    elif slot.rekeyed:
        low, high = levels_around(context.codes, coding, keys, cut.key, n_rows, buffers)
    else:
        low_key, high_key = keys_around(keys, cut.key, n_rows)
        blanks_are_first = slot.blanks == BLANKS_LEFT  # which moved every bin up by one key
        low_bin = low_key - blanks_are_first
        high_bin = high_key - blanks_are_first
        if slot.blanks and (low_key == slot.low if blanks_are_first else high_key == slot.high):  # they are alone
            high_bin = coding.bins
        low = (low_bin + 1) * coding.per_bin - 1
        high = high_bin * coding.per_bin
    gain = max(cut.gain, 0.0) + BINNED_GAIN_ERROR * node.cost
    return Split(gain, cut.left, low, high, slot.blanks, information=0.0)
