"""Sort and search without allocating. A sort key is a number << 32 | the position that the key started at."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_float, at, bit_length, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_int32
from whytree.kernels.compiler.views import after

POSITION_BITS = 6
MAX_RANKED = 1 << POSITION_BITS  # keys. Comparing all pairs is quadratic, so any more are sorted by radix.
_RANKED_BITS = 31 - POSITION_BITS  # the widest number that fits an int32 beside its position
_MAX_DIGIT_BITS = 11  # wider digits would take fewer passes, but their counts would crowd the fastest cache
SCRATCH_SIZE = 1 << _MAX_DIGIT_BITS
_MIN_RANGE = 1e-290  # equal numbers are taken to span this, which can be divided by without overflow


@inlined
def rank_all(keys: Array, count: int, ranks: Array) -> None:
    """Put the place in sorted order of each of the distinct keys[:count] in `ranks`.

    Comparing all pairs in vector lanes has no branch to mispredict, so for a few keys it beats any true sort.
    """
    for first in strides(0, count):
        block = load(keys, first)
        n_below = as_int32(0)
        for i in range(count):
            n_below = pick(block > keys[i], n_below + 1, n_below)
        store(ranks, first, n_below)


@inlined
def place_in(ordered: Array, wanted: int) -> int:
    """The place of a value in a sorted array that is not empty, or -1. It is a binary search without branches."""
    place = 0
    size = len(ordered)
    while size > 1:
        half = size >> 1
        place += half * (ordered[at(place + half)] <= wanted)
        size -= half
    return place if ordered[at(place)] == wanted else -1


@called
def sort_keys(keys: Array, count: int, spare: Array, scratch: Array) -> None:
    """Sort keys[:count] in place and stably: a few by ranking them, and more by radix over the range that they span."""
    min_key = keys[0]
    max_key = keys[0]
    for i in range(count):
        min_key = min(min_key, keys[i])
        max_key = max(max_key, keys[i])
    low = min_key >> 32
    n_bits = bit_length((max_key >> 32) - low)
    if count <= MAX_RANKED and n_bits <= _RANKED_BITS:
        for i in range(count):
            spare[i] = keys[i]
            scratch[i] = ((keys[i] >> 32) - low) << POSITION_BITS | i
        ranks = after(scratch, MAX_RANKED)
        rank_all(scratch, count, ranks)
        for i in range(count):
            keys[at(ranks[i])] = spare[i]
        return
    max_digit_bits = min(_MAX_DIGIT_BITS, bit_length(count) + 1)  # clearing many more counts than keys would not pay
    n_passes = -(-n_bits // max_digit_bits)
    source = keys
    target = spare
    for pass_number in range(n_passes):
        digit_bits = -(-n_bits // n_passes)
        shift = pass_number * digit_bits
        mask = (1 << digit_bits) - 1
        for digit in range(mask + 1):
            scratch[digit] = 0
        for i in range(count):
            scratch[at(((source[i] >> 32) - low) >> shift & mask)] += 1
        place = 0
        for digit in range(mask + 1):
            n_with_digit = scratch[digit]
            scratch[digit] = place
            place += n_with_digit
        for i in range(count):
            key = source[i]
            digit = ((key >> 32) - low) >> shift & mask
            place = scratch[at(digit)]
            target[at(place)] = key
            scratch[at(digit)] = place + 1
        source, target = target, source
    if n_passes & 1:
        for i in range(count):
            keys[i] = spare[i]


@inlined
def sort_numbers(order: Array, count: int, spare: Array, scratch: Array) -> None:
    """Turn order[:count], the bits of floats, into sorted keys, whose low halves are the floats' first positions.

    `spare` needs room for one more.
    """
    low = math.inf
    high = -math.inf
    for i in range(count):
        low = min(low, as_float(order[i]))
        high = max(high, as_float(order[i]))
    stretch = ((1 << _RANKED_BITS) - 1) / max(high - low, _MIN_RANGE)
    # Rare categories mostly have one of the two extreme means. Those are in order already, and go around the rest.
    n_lowest = plain(0)
    n_middle = plain(0)
    n_highest = plain(0)
    for i in range(count):
        number = as_float(order[i])
        key = int((number - low) * stretch) << 32 | i
        order[at(n_lowest)] = key  # each is written to all three lists, but counted in one, which needs no branch
        spare[at(n_middle)] = key
        spare[at(count - n_highest)] = key
        n_lowest += number == low
        n_middle += (low < number) & (number < high)
        n_highest = i + 1 - n_lowest - n_middle
    middle = after(order, n_lowest)
    for i in range(n_middle):
        middle[i] = spare[i]
    for i in range(n_highest):
        middle[at(n_middle + i)] = spare[at(count - i)]
    if n_middle > 1:
        sort_keys(middle, n_middle, spare, scratch)
