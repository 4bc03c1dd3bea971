"""Random draws. Each is a pure function of a seed and a counter, so none depends on threads or order."""

from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.lane_memory import store, strides
from whytree.kernels.compiler.lanes import as_int32, as_int64, lane_numbers
from whytree.kernels.compiler.views import local_array
from whytree.kernels.node_bits import LOW_HALF

# The constants of SplitMix64 (Steele, Lea and Flood 2014), as signed numbers.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
MIX_1 = 0xBF58476D1CE4E5B9 - 2**64
_MIX_2 = 0x94D049BB133111EB - 2**64

TO_UNIT_RANGE = 2.0**-63  # random bits times this lie between -1 and 1
_DRAWS_PER_BLOCK = 256  # drawn in lanes, and then counted one by one; a block is small enough for the stack


class RowSampler(NamedTuple):
    """The rows that trees learn from, and how each tree draws its sample of them."""

    rows: Array  # the rows on offer, ascending; empty for all of them
    weights: Array  # their whole-number weights; empty for all 1
    size: int  # how many are on offer
    draws: int  # how many each tree draws, evenly and with replacement; 0 takes each once
    groups: Array  # if not empty, it is these that are drawn, whole; they are numbered as they first appear
    units: int  # how many things there are to draw from: the number of groups, or else `size`


@inlined
def random_bits(seed: int, counter: Any) -> Any:
    """Output number `counter` of the SplitMix64 generator, or lanes of them. The masks make the shifts unsigned."""
    state = (counter + 1) * _INCREMENT + seed
    state = (state ^ (state >> 30 & (1 << 34) - 1)) * MIX_1
    state = (state ^ (state >> 27 & (1 << 37) - 1)) * _MIX_2
    return state ^ (state >> 31 & (1 << 33) - 1)


@inlined
def random_below(bits: Any, limit: int) -> Any:
    """A whole number from 0 to limit - 1, made from the high half of random bits."""
    return (((bits >> 32) & LOW_HALF) * limit) >> 32


@called
def draw_rows(sampler: RowSampler, seed: int, counts: Array) -> None:
    """Fill `counts`, which has room for LANES more, with how many times one tree draws each row on offer."""
    for row in strides(0, sampler.size):
        store(counts, row, as_int32(0))
    drawn = local_array(counts, _DRAWS_PER_BLOCK)
    for first in range(0, sampler.draws, _DRAWS_PER_BLOCK):
        n_drawn = min(_DRAWS_PER_BLOCK, sampler.draws - first)
        for i in strides(0, n_drawn):
            bits = random_bits(seed, as_int64(lane_numbers()) + (first + i))
            store(drawn, i, random_below(bits, sampler.units))
        for i in range(n_drawn):
            counts[at(drawn[i])] += 1
    # A group's number is never above its row's, so going backwards reads each group's count before it is overwritten.
    for row in range(len(sampler.groups) - 1, -1, -1):
        counts[row] = counts[at(sampler.groups[row])]


@kernel
def draw_again(sampler: RowSampler, seed: int, counts: Array) -> None:
    """`draw_rows` for callers in Python, who use it to find the rows that a grown tree left out."""
    draw_rows(sampler, seed, counts)
