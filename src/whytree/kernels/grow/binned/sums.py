"""For every cut, add up a value over the rows on its left. Of three ways, the cheapest is taken."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_int32, lane_numbers, running_sums, sum_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.buffers import GRID, KEY_SHIFT, BinnedBuffers
from whytree.kernels.layout import BINS

PROBED_UP_TO = 64  # rows
_FEW_CUTS = 8


@inlined
def probes_pay(slots: int, count: int, passes: int, binned: BinnedBuffers) -> bool:
    """Whether they take fewer instructions than the other ways, for a node of over PROBED_UP_TO rows."""
    probes = 0
    for number in range(slots):
        probes += (binned.slots[number].high - binned.slots[number].low + LANES - 1) // LANES
    return (probes + 3) // 4 * (15 * count + 55 * passes) < slots * (2 * count + 75 * passes) + 25 * probes * passes


@inlined
def _by_probes(
    keys: Array, values: Array, start: int, stop: int, probes: int, sums: Array, binned: BinnedBuffers
) -> None:
    """Each row is compared with sixteen cuts at once. Four probes go together, so that their additions overlap."""
    for first in range(0, probes, 4):
        own = after(binned.probes, first)
        a, b, c, d = keys[at(own[0].slot)], keys[at(own[1].slot)], keys[at(own[2].slot)], keys[at(own[3].slot)]
        cuts = after(binned.probed, first * LANES)
        cuts_a, cuts_b, cuts_c, cuts_d = load(cuts, 0), load(cuts, LANES), load(cuts, 2 * LANES), load(cuts, 3 * LANES)
        sum_a = sum_b = sum_c = sum_d = as_int32(0)
        for i in range(at(start), at(stop)):
            value = values[i]
            sum_a, sum_b = pick(cuts_a >= a[i], sum_a + value, sum_a), pick(cuts_b >= b[i], sum_b + value, sum_b)
            sum_c, sum_d = pick(cuts_c >= c[i], sum_c + value, sum_c), pick(cuts_d >= d[i], sum_d + value, sum_d)
        store(sums, own[0].first, sum_a)  # each writes over the idle lanes of the last
        store(sums, own[1].first, sum_b)
        store(sums, own[2].first, sum_c)
        store(sums, own[3].first, sum_d)


@called
def _by_cuts(keys: Array, values: Array, start: int, stop: int, low: int, high: int, sums: Array) -> None:
    """For a few cuts: each is compared with sixteen rows at once."""
    for cut in range(low, high, 4):
        a = b = c = d = as_int32(0)
        for i in strides(start, stop):
            own, value = as_int32(load(keys, i)) - cut, pick(lane_numbers() < stop - i, load(values, i), 0)
            a, b = pick(own <= 0, a + value, a), pick(own <= 1, b + value, b)
            c, d = pick(own <= 2, c + value, c), pick(own <= 3, d + value, d)
        out = after(sums, cut - low)
        out[0], out[1], out[2], out[3] = sum_of(a), sum_of(b), sum_of(c), sum_of(d)


@inlined
def _taken(grid: Array, first: int) -> Lanes:
    cells = load(grid, first)
    store(grid, first, as_int32(0))
    return cells


@called
def by_histogram(
    keys: Array, values: Array, start: int, stop: int, low: int, high: int, grid: Array, sums: Array
) -> None:
    """Rows take turns among four histograms, so that a run of one key does not wait on a single sum."""
    whole, step = stop - ((stop - start) & 3), GRID // 4
    for four in range((whole - start) >> 2):
        own, value = after(keys, start + 4 * four), after(values, start + 4 * four)
        grid[own[0]] += value[0]
        grid[at(own[1] + step)] += value[1]
        grid[at(own[2] + 2 * step)] += value[2]
        grid[at(own[3] + 3 * step)] += value[3]
    for i in range(at(whole), at(stop)):
        grid[keys[i]] += values[i]
    total = as_int32(0)
    for key in strides(low, high + 1):
        cells = (_taken(grid, key) + _taken(grid, key + step)) + (
            _taken(grid, key + 2 * step) + _taken(grid, key + 3 * step)
        )
        total = running_sums(cells, total)
        store(sums, key - low, total)


@inlined
def sum_lefts(
    keys: Array, values: Array, start: int, stop: int, slots: int, probes: int, sums: Array, binned: BinnedBuffers
) -> None:
    """Fill `sums` from these of the node's rows."""
    if probes:
        _by_probes(keys, values, start, stop, probes, sums, binned)
        return
    first = 0
    for number in range(slots):
        slot, own = binned.slots[number], after(sums, first)
        if slot.stop - first <= _FEW_CUTS:
            low = binned.names[at(first)] >> KEY_SHIFT & (BINS - 1)
            _by_cuts(keys[number], values, start, stop, low, low + slot.stop - first, own)
        else:
            by_histogram(keys[number], values, start, stop, slot.low, slot.high, binned.grid, own)
        first = slot.stop


@inlined
def total_of(values: Array, start: int, stop: int) -> int:
    total = as_int32(0)
    for i in strides(start, stop):
        total = total + pick(lane_numbers() < stop - i, load(values, i), 0)
    return sum_of(total)
