"""Sort keys that are a number << 32 | their own position."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_float, at, bit_length, pick
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_int32
from whytree.kernels.compiler.views import after

FEW_BITS = 6
FEW = 1 << FEW_BITS
RANKED_BITS = 31 - FEW_BITS  # the widest number that fits an int32 beside its position
DIGIT_BITS = 11
SCRATCH = 1 << DIGIT_BITS


@inlined
def rank_all(keys: Array, count: int, ranks: Array) -> None:
    """Put the place in sorted order of each of the distinct keys[:count] in `ranks`.

    Comparing all pairs in vector lanes has no branch to mispredict, so for a few keys it beats any true sort.
    """
    for first in strides(0, count):
        mine, below = load(keys, first), as_int32(0)
        for i in range(count):
            below = pick(mine > keys[i], below + 1, below)
        store(ranks, first, below)


@inlined
def place_in(ordered: Array, wanted: int) -> int:
    """Where it is in a sorted array that is not empty, or -1."""
    place, size = 0, len(ordered)
    while size > 1:
        half = size >> 1
        place += half * (ordered[at(place + half)] <= wanted)
        size -= half
    return place if ordered[at(place)] == wanted else -1


@called
def sort_keys(keys: Array, count: int, spare: Array, scratch: Array) -> None:
    """Sort keys[:count] in place, by radix over the range that they span."""
    low, high = keys[0], keys[0]
    for i in range(count):
        low, high = min(low, keys[i]), max(high, keys[i])
    low >>= 32
    bits = bit_length((high >> 32) - low)
    if count <= FEW and bits <= RANKED_BITS:
        for i in range(count):
            spare[i] = keys[i]
            scratch[i] = ((keys[i] >> 32) - low) << FEW_BITS | i
        rank_all(scratch, count, after(scratch, FEW))
        for i in range(count):
            keys[at(scratch[FEW + i])] = spare[i]
        return
    passes = -(-bits // min(DIGIT_BITS, bit_length(count) + 1))
    source, target = keys, spare
    for number in range(passes):
        width = -(-bits // passes)
        shift, mask = number * width, (1 << width) - 1
        for digit in range(mask + 1):
            scratch[digit] = 0
        for i in range(count):
            scratch[at(((source[i] >> 32) - low) >> shift & mask)] += 1
        place = 0
        for digit in range(mask + 1):
            scratch[digit], place = place, place + scratch[digit]
        for i in range(count):
            key = source[i]
            digit = ((key >> 32) - low) >> shift & mask
            place = scratch[at(digit)]
            target[at(place)] = key
            scratch[at(digit)] = place + 1
        source, target = target, source
    if passes & 1:
        for i in range(count):
            keys[i] = spare[i]


@inlined
def sort_numbers(order: Array, count: int, spare: Array, scratch: Array) -> None:
    """order[:count] holds the bits of numbers. It becomes keys, whose positions are in the order of those numbers."""
    low, high = math.inf, -math.inf
    for i in range(count):
        low, high = min(low, as_float(order[i])), max(high, as_float(order[i]))
    stretch = ((1 << RANKED_BITS) - 1) / max(high - low, 1e-290)
    for i in range(count):
        order[i] = int((as_float(order[i]) - low) * stretch) << 32 | i
    sort_keys(order, count, spare, scratch)
