"""Give each of a node's rows a one-byte key on a column: its bin, unless a finer or another order is needed."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_length, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, gather, load, store, strides, transpose
from whytree.kernels.compiler.lanes import LANES, as_int32, as_uint8, lane_numbers, max_of, min_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.state import MAX_INT32, BinnedBuffers
from whytree.kernels.grow.state import BLANKS_LEFT, BLANKS_RIGHT, NO_BLANKS
from whytree.kernels.layout import BINS, Codes

ZOOM_UNDER = 4  # a node that spans fewer bins has too few cuts to choose from, so it gets new keys from its levels
_KEY_BITS = 8


@inlined
def bytes_by_row(codes: Codes) -> int:
    """How many bytes each row takes in `Codes.by_row`."""
    return (len(codes.columns) + 3) & -4


@inlined
def level_in(row_bin: int, row: int, coding: Any, codes: Codes) -> int:
    """A row's level on a column: its bin's first level, plus each byte of the rest."""
    level = row_bin * coding.per_bin
    for digit in range(coding.digits):
        level += codes.planes[at(coding.plane + (1 + digit) * coding.stride), at(row)] << 8 * digit
    return level


@inlined
def read_tiles(codes: Codes, n_rows: int, buffers: BinnedBuffers) -> int:
    """Fill `tiles` with every column's bins, and `varying_columns` with those worth trying. Returns how many are.

    Sixteen columns cost little more than one, and a row's bins lie in one cache line.
    """
    width = len(buffers.has_finer_levels)
    fours_per_row = bytes_by_row(codes) >> 2
    for i in strides(0, n_rows):
        store(buffers.row_offsets, i, load(buffers.rows, i) * fours_per_row)
    n_varying = plain(0)
    for first in strides(0, width):
        source = after(codes.by_row, first)
        first_row = load(source, 4 * buffers.row_offsets[0])
        varies = load(buffers.has_finer_levels, first)  # such a column may vary inside one bin
        for i in strides(0, n_rows):
            tile_start = i * width + first * LANES
            varies = varies | transpose(source, buffers.row_offsets, i, buffers.tiles, tile_start, first_row)
        columns = lane_numbers() + first
        n_varying = append(buffers.varying_columns, n_varying, columns, (varies != 0) & (columns < len(codes.columns)))
    return n_varying


@inlined
def read_bins(
    codes: Codes, column: int, is_tiled: bool, n_rows: int, keys: Array, buffers: BinnedBuffers
) -> tuple[int, int]:
    """Fill `keys` with the node's bins on a column, and return the lowest and the highest."""
    low = as_uint8(BINS - 1)
    high = as_uint8(0)
    for i in strides(0, n_rows):
        if is_tiled:
            bins = load(buffers.tiles, i * len(buffers.has_finer_levels) + column * LANES)
        else:
            bins = gather(codes.planes[at(column)], buffers.rows, i)
        store(keys, i, bins)
        low = min(low, bins)
        high = max(high, bins)
    return min_of(low), max_of(high)


@called
def read_levels(codes: Codes, coding: Any, n_rows: int, buffers: BinnedBuffers) -> None:
    """Fill `buffers.levels` with the node's levels on a column, as `level_in` gives them."""
    for digit in range(coding.digits + 1):
        plane = codes.planes[at(coding.plane + digit * coding.stride)]
        step = 1 << 8 * (digit - 1) if digit else coding.per_bin
        for i in strides(0, n_rows):
            levels = as_int32(gather(plane, buffers.rows, i)) * step
            if digit:
                levels = levels + load(buffers.levels, i)
            store(buffers.levels, i, levels)


@inlined
def keys_around(keys: Array, cut: int, n_rows: int) -> tuple[int, int]:
    """The highest key in use on the left of a cut, and the lowest on its right."""
    below = as_uint8(0)
    above = as_uint8(BINS - 1)
    for i in strides(0, n_rows):
        key = load(keys, i)
        below = pick(key <= cut, max(below, key), below)
        above = pick(key > cut, min(above, key), above)
    return max_of(below), min_of(above)


@called
def levels_around(
    codes: Codes, coding: Any, keys: Array, cut: int, n_rows: int, buffers: BinnedBuffers
) -> tuple[int, int]:
    """The highest level on the left of a cut and the lowest on its right. The second is blank if blanks are alone."""
    read_levels(codes, coding, n_rows, buffers)
    blank = coding.blank
    below = as_int32(-1)
    above = as_int32(blank)
    for i in strides(0, n_rows):
        key = load(keys, i)
        levels = load(buffers.levels, i)
        below = pick((key <= cut) & (levels < blank), max(below, levels), below)
        above = pick(key > cut, min(above, levels), above)
    highest_left = max_of(below)
    lowest_right = min_of(above) if highest_left >= 0 else blank
    return highest_left, lowest_right


@inlined
def _highest_below(values: Array, n_rows: int, limit: int) -> int:
    highest = as_int32(0)
    for i in strides(0, n_rows):
        value = as_int32(load(values, i))
        highest = pick(value < limit, max(highest, value), highest)
    return max_of(highest)


@called
def rekey(coding: Any, keys: Array, n_rows: int, slot: Any, codes: Codes, buffers: BinnedBuffers) -> None:
    """Mend the keys of an ordered column whose node has blanks or spans few bins. Blanks get the key after the rest."""
    has_blanks = slot.high == coding.bins
    high = _highest_below(keys, n_rows, coding.bins) if has_blanks else slot.high
    if coding.digits and high - slot.low < ZOOM_UNDER:
        read_levels(codes, coding, n_rows, buffers)
        blank = coding.blank
        lowest = as_int32(MAX_INT32)
        for i in strides(0, n_rows):
            lowest = min(lowest, load(buffers.levels, i))
        low = min_of(lowest)
        span = _highest_below(buffers.levels, n_rows, blank) - low
        padded_span = span + (span >> (_KEY_BITS - 1)) + 1  # which leaves a key for blanks
        shift = max(0, bit_length(padded_span) - _KEY_BITS)
        high = span >> shift
        slot.low = 0
        slot.rekeyed = True
        for i in strides(0, n_rows):
            levels = load(buffers.levels, i)
            store(keys, i, pick(levels < blank, (levels - low) >> shift, high + 1))
    else:
        for i in strides(0, n_rows):
            store(keys, i, min(load(keys, i), high + 1))
    slot.high = high + has_blanks
    slot.blanks = BLANKS_RIGHT if has_blanks else NO_BLANKS


@inlined
def put_blanks_first(keys: Array, n_rows: int, slot: Any, new_keys: Array, new_slot: Any) -> None:
    """Fill a second slot for the same column, in which blanks have the lowest key."""
    for i in strides(0, n_rows):
        key = load(keys, i)
        store(new_keys, i, pick(key == slot.high, slot.low, key + 1))
    new_slot.column = slot.column
    new_slot.low = slot.low
    new_slot.high = slot.high
    new_slot.n_categories = 0
    new_slot.blanks = BLANKS_LEFT
    new_slot.rekeyed = slot.rekeyed
