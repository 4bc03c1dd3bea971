"""Give each of a node's rows a one-byte key on a column: its bin, unless a finer or another order is needed."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_length, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, gather, load, store, strides, transpose
from whytree.kernels.compiler.lanes import LANES, as_int32, as_uint8, lane_numbers, max_of, min_of, running_sums
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.state import BLANKS_LEFT, BLANKS_RIGHT, NO_BLANKS
from whytree.kernels.layout import BINS, Codes

ZOOM_UNDER = 4  # a node that spans fewer bins than this gets new ones, cut from its own range


@inlined
def read_tiles(codes: Codes, count: int, binned: BinnedBuffers) -> int:
    """Fill `tiles` with every column's bins, and `varied` with those that are worth trying. Gives how many those are.

    Sixteen columns cost little more than one, and a row's bins lie in one cache line.
    """
    width, varied = len(binned.finer), plain(0)
    for i in strides(0, count):
        store(binned.offsets, i, load(binned.rows, i) * ((len(codes.columns) + 3) >> 2))
    for first in strides(0, width):
        source, odd = after(codes.by_row, first), load(binned.finer, first)
        model = load(source, 4 * binned.offsets[0])
        for i in strides(0, count):
            odd = odd | transpose(source, binned.offsets, i, binned.tiles, i * width + first * LANES, model)
        columns = lane_numbers() + first
        varied = append(binned.varied, varied, columns, (odd != 0) & (columns < len(codes.columns)))
    return varied


@inlined
def read_bins(
    codes: Codes, column: int, tiled: bool, count: int, keys: Array, binned: BinnedBuffers
) -> tuple[int, int]:
    """Gives the least and the greatest."""
    low, high = as_uint8(BINS - 1), as_uint8(0)
    for i in strides(0, count):
        if tiled:
            bins = load(binned.tiles, i * len(binned.finer) + column * LANES)
        else:
            bins = gather(codes.planes[at(column)], binned.rows, i)
        store(keys, i, bins)
        low, high = min(low, bins), max(high, bins)
    return min_of(low), max_of(high)


@called
def read_levels(planes: Array, coding: Any, count: int, binned: BinnedBuffers) -> None:
    for digit in range(coding.digits + 1):
        plane = planes[at(coding.plane + digit * coding.stride)]
        step = 1 << 8 * (digit - 1) if digit else coding.per_bin
        for i in strides(0, count):
            part = as_int32(gather(plane, binned.rows, i)) * step
            store(binned.levels, i, part + load(binned.levels, i) if digit else part)


@inlined
def keys_around(keys: Array, cut: int, count: int) -> tuple[int, int]:
    """The highest key in use on the left of a cut, and the lowest on its right."""
    below = as_uint8(0)
    above = as_uint8(BINS - 1)
    for i in strides(0, count):
        key = load(keys, i)
        below = pick(key <= cut, max(below, key), below)
        above = pick(key > cut, min(above, key), above)
    return max_of(below), min_of(above)


@called
def levels_around(
    planes: Array, coding: Any, keys: Array, cut: int, count: int, binned: BinnedBuffers
) -> tuple[int, int]:
    """The highest level on the left of a cut and the lowest on its right. The second is blank if blanks are alone."""
    read_levels(planes, coding, count, binned)
    blank = coding.blank
    lows, highs = as_int32(-1), as_int32(blank)
    for i in strides(0, count):
        own, levels = load(keys, i), load(binned.levels, i)
        lows = pick((own <= cut) & (levels < blank), max(lows, levels), lows)
        highs = pick(own > cut, min(highs, levels), highs)
    return max_of(lows), min_of(highs) if max_of(lows) >= 0 else blank


@inlined
def _highest_below(values: Array, count: int, limit: int) -> int:
    high = as_int32(0)
    for i in strides(0, count):
        own = as_int32(load(values, i))
        high = pick(own < limit, max(high, own), high)
    return max_of(high)


@called
def rekey(planes: Array, coding: Any, count: int, keys: Array, slot: Any, binned: BinnedBuffers) -> None:
    """For an ordered column whose node has blanks, or spans few bins. Blanks get the key after the highest."""
    blanks = slot.high == coding.bins
    high = _highest_below(keys, count, coding.bins) if blanks else slot.high
    if coding.digits and high - slot.low < ZOOM_UNDER:
        read_levels(planes, coding, count, binned)
        blank, lows = coding.blank, as_int32(2**31 - 1)
        for i in strides(0, count):
            lows = min(lows, load(binned.levels, i))
        low = min_of(lows)
        span = _highest_below(binned.levels, count, blank) - low
        shift = max(0, bit_length(span + (span >> 7) + 1) - 8)  # which leaves a key for blanks
        slot.low, high, slot.rekeyed = 0, span >> shift, True
        for i in strides(0, count):
            levels = load(binned.levels, i)
            store(keys, i, pick(levels < blank, (levels - low) >> shift, high + 1))
    else:
        for i in strides(0, count):
            store(keys, i, min(load(keys, i), high + 1))
    slot.high, slot.blanks = high + blanks, BLANKS_RIGHT if blanks else NO_BLANKS


@called
def squeeze(count: int, keys: Array, slot: Any, binned: BinnedBuffers) -> None:
    """Number the keys that are in use from 0."""
    ranks, total = binned.sums, as_int32(-1)
    for i in range(count):
        binned.grid[keys[i]] = 1
    for key in strides(slot.low, slot.high + 1):
        total = running_sums(load(binned.grid, key), total)
        store(ranks, key, total)
        store(binned.grid, key, as_int32(0))
    for i in range(-(-count // LANES) * LANES):
        keys[i] = ranks[keys[i]]
    slot.low, slot.high, slot.rekeyed = 0, ranks[at(slot.high)], True


@inlined
def put_blanks_first(count: int, keys: Array, slot: Any, new_keys: Array, new_slot: Any) -> None:
    """Fill a second slot for the same column."""
    for i in strides(0, count):
        own = load(keys, i)
        store(new_keys, i, pick(own == slot.high, slot.low, own + 1))
    new_slot.column, new_slot.low, new_slot.high = slot.column, slot.low, slot.high
    new_slot.runs, new_slot.blanks, new_slot.rekeyed = 0, BLANKS_LEFT, slot.rekeyed
