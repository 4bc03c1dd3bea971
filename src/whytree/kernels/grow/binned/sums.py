"""For every cut, add up a value over the rows on its left. Of three ways, the cheapest is taken."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_int32, lane_numbers, running_sums, sum_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.state import HISTOGRAM_SIZE, KEY_SHIFT, N_HISTOGRAMS, BinnedBuffers, Summand
from whytree.kernels.layout import BINS

PROBED_UP_TO = 64  # rows: a node so small is probed without weighing the costs
PROBES_AT_ONCE = 4  # `_by_probes` is written out for so many
_CUTS_AT_ONCE = 4  # and `_by_cuts` for so many
_FEW_CUTS = 2 * _CUTS_AT_ONCE  # two passes over the rows in lanes cost less than a histogram

# Rough counts of instructions, by which the way is chosen. Passes share the rows out, so a row is counted once.
_PROBES_PER_ROW = 15  # for a group of probes to take in a row
_PROBES_PER_PASS = 55  # for a group to load its cuts and store its sums
_HISTOGRAM_PER_ROW = 2  # to add a row to a slot's histogram
_HISTOGRAM_PER_PASS = 75  # to start on a slot
_HISTOGRAM_PER_LANES = 25  # to turn sixteen bins into running sums and clear them


@inlined
def probes_pay(n_slots: int, n_rows: int, n_passes: int, buffers: BinnedBuffers) -> bool:
    """Whether probes would take fewer instructions than histograms, for a node of over PROBED_UP_TO rows."""
    n_probes = 0
    for number in range(n_slots):
        slot = buffers.slots[number]
        n_probes += (slot.high - slot.low + LANES - 1) // LANES
    n_groups = (n_probes + PROBES_AT_ONCE - 1) // PROBES_AT_ONCE
    probing = n_groups * (_PROBES_PER_ROW * n_rows + _PROBES_PER_PASS * n_passes)
    filling = n_slots * (_HISTOGRAM_PER_ROW * n_rows + _HISTOGRAM_PER_PASS * n_passes)
    emptying = _HISTOGRAM_PER_LANES * n_probes * n_passes
    return probing < filling + emptying


@inlined
def sum_lefts(keys: Array, summand: Summand, n_slots: int, n_probes: int, sums: Array, buffers: BinnedBuffers) -> None:
    """Fill `sums` for the cuts of all the slots. `keys` has a row for each slot."""
    if n_probes:
        _by_probes(keys, summand, n_probes, sums, buffers)
        return
    first = 0
    for number in range(n_slots):
        slot = buffers.slots[number]
        n_cuts = slot.stop - first
        if n_cuts <= _FEW_CUTS:
            low = buffers.cut_ids[at(first)] >> KEY_SHIFT & (BINS - 1)
            _by_cuts(keys[number], summand, low, low + n_cuts, after(sums, first))
        else:
            by_histogram(keys[number], summand, slot.low, slot.high, buffers.histograms, after(sums, first))
        first = slot.stop


@inlined
def _by_probes(keys: Array, summand: Summand, n_probes: int, sums: Array, buffers: BinnedBuffers) -> None:
    """Sum by comparing each row with sixteen cuts at once. Four probes go together, so that their additions overlap."""
    values, start, stop = summand
    for first in range(0, n_probes, PROBES_AT_ONCE):
        probes = after(buffers.probes, first)
        keys_0 = keys[at(probes[0].slot)]
        keys_1 = keys[at(probes[1].slot)]
        keys_2 = keys[at(probes[2].slot)]
        keys_3 = keys[at(probes[3].slot)]
        cuts = after(buffers.probe_keys, first * LANES)
        cuts_0 = load(cuts, 0)
        cuts_1 = load(cuts, LANES)
        cuts_2 = load(cuts, 2 * LANES)
        cuts_3 = load(cuts, 3 * LANES)
        sums_0 = as_int32(0)
        sums_1 = as_int32(0)
        sums_2 = as_int32(0)
        sums_3 = as_int32(0)
        for i in range(at(start), at(stop)):
            value = values[i]
            sums_0 = pick(cuts_0 >= keys_0[i], sums_0 + value, sums_0)
            sums_1 = pick(cuts_1 >= keys_1[i], sums_1 + value, sums_1)
            sums_2 = pick(cuts_2 >= keys_2[i], sums_2 + value, sums_2)
            sums_3 = pick(cuts_3 >= keys_3[i], sums_3 + value, sums_3)
        store(sums, probes[0].first, sums_0)  # each writes over the idle lanes of the last
        store(sums, probes[1].first, sums_1)
        store(sums, probes[2].first, sums_2)
        store(sums, probes[3].first, sums_3)


@called
def _by_cuts(keys: Array, summand: Summand, low: int, high: int, sums: Array) -> None:
    """Sum for the few cuts from `low` up to `high`, by comparing each with sixteen rows at once."""
    values, start, stop = summand
    for cut in range(low, high, _CUTS_AT_ONCE):
        sums_0 = as_int32(0)
        sums_1 = as_int32(0)
        sums_2 = as_int32(0)
        sums_3 = as_int32(0)
        for i in strides(start, stop):
            past_cut = as_int32(load(keys, i)) - cut
            value = pick(lane_numbers() < stop - i, load(values, i), 0)
            sums_0 = pick(past_cut <= 0, sums_0 + value, sums_0)
            sums_1 = pick(past_cut <= 1, sums_1 + value, sums_1)
            sums_2 = pick(past_cut <= 2, sums_2 + value, sums_2)
            sums_3 = pick(past_cut <= 3, sums_3 + value, sums_3)
        out = after(sums, cut - low)
        out[0] = sum_of(sums_0)
        out[1] = sum_of(sums_1)
        out[2] = sum_of(sums_2)
        out[3] = sum_of(sums_3)


@inlined
def _take_bins(histograms: Array, first: int) -> Lanes:
    """The sums of sixteen bins, which are then cleared."""
    bins = load(histograms, first)
    store(histograms, first, as_int32(0))
    return bins


@called
def by_histogram(keys: Array, summand: Summand, low: int, high: int, histograms: Array, sums: Array) -> None:
    """Sum by key, and then fill `sums` with the running sums from `low` to `high`.

    Rows take turns among four histograms, so that a run of one key does not wait on a single sum.
    """
    values, start, stop = summand
    n_groups = (stop - start) // N_HISTOGRAMS
    for group in range(n_groups):
        group_keys = after(keys, start + N_HISTOGRAMS * group)
        group_values = after(values, start + N_HISTOGRAMS * group)
        histograms[group_keys[0]] += group_values[0]
        histograms[at(group_keys[1] + HISTOGRAM_SIZE)] += group_values[1]
        histograms[at(group_keys[2] + 2 * HISTOGRAM_SIZE)] += group_values[2]
        histograms[at(group_keys[3] + 3 * HISTOGRAM_SIZE)] += group_values[3]
    for i in range(at(start + N_HISTOGRAMS * n_groups), at(stop)):
        histograms[keys[i]] += values[i]
    running = as_int32(0)
    for key in strides(low, high + 1):
        first_two = _take_bins(histograms, key) + _take_bins(histograms, key + HISTOGRAM_SIZE)
        last_two = _take_bins(histograms, key + 2 * HISTOGRAM_SIZE) + _take_bins(histograms, key + 3 * HISTOGRAM_SIZE)
        running = running_sums(first_two + last_two, running)
        store(sums, key - low, running)


@inlined
def total_of(summand: Summand) -> int:
    values, start, stop = summand
    total = as_int32(0)
    for i in strides(start, stop):
        total = total + pick(lane_numbers() < stop - i, load(values, i), 0)
    return sum_of(total)
