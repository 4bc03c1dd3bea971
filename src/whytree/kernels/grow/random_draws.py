"""Random draws. Each is a pure function of a seed and a counter, so none depends on threads or order."""

from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.lane_memory import store, strides
from whytree.kernels.compiler.lanes import as_int32, as_int64, lane_numbers
from whytree.kernels.compiler.views import local_array
from whytree.kernels.node_bits import LOW_HALF

_STEP, _FIRST, _SECOND = (bits - 2**64 for bits in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_BLOCK = 256


class Bag(NamedTuple):
    """The rows that trees learn from."""

    rows: Array  # the rows on offer, ascending; empty for all of them
    weights: Array  # their whole-number weights; empty for all 1
    size: int  # how many are on offer
    draws: int  # how many each tree draws, evenly and with replacement; 0 takes each once
    groups: Array  # if not empty, it is these that are drawn, whole; they are numbered as they first appear
    units: int  # the number of groups, or else `size`


@inlined
def random_bits(seed: int, counter: Any) -> Any:
    """Output number `counter` of the SplitMix64 generator, or lanes of them."""
    state = (counter + 1) * _STEP + seed
    state = (state ^ (state >> 30 & (1 << 34) - 1)) * _FIRST
    state = (state ^ (state >> 27 & (1 << 37) - 1)) * _SECOND
    return state ^ (state >> 31 & (1 << 33) - 1)


@inlined
def below(bits: Any, limit: int) -> Any:
    """A whole number from 0 to limit - 1, made from the high half of random bits."""
    return (((bits >> 32) & LOW_HALF) * limit) >> 32


@inlined
def draw_column(order: Array, count: int, place: int, node_seed: int) -> int:
    """The next step of a shuffle of order[:count]."""
    bits = (node_seed + place) * _FIRST  # `node_seed` is well mixed already, so one more round will do
    other = at(place + below((bits ^ bits >> 32) * _FIRST, count - place))
    column = order[other]
    order[other], order[at(place)] = order[at(place)], column
    return column


@called
def draw_rows(bag: Bag, seed: int, counts: Array) -> None:
    """How many times one tree draws each row on offer. `counts` has room for LANES more."""
    for row in strides(0, bag.size):
        store(counts, row, as_int32(0))
    rows = local_array(counts, _BLOCK)
    for first in range(0, bag.draws, _BLOCK):
        size = min(_BLOCK, bag.draws - first)
        for i in strides(0, size):
            store(rows, i, below(random_bits(seed, as_int64(lane_numbers()) + (first + i)), bag.units))
        for i in range(size):
            counts[at(rows[i])] += 1
    for row in range(len(bag.groups) - 1, -1, -1):  # a group's number is never above its row's, so it is still there
        counts[row] = counts[at(bag.groups[row])]


@kernel
def draw_again(bag: Bag, seed: int, counts: Array) -> None:
    draw_rows(bag, seed, counts)
