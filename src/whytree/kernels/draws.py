"""Random draws. Each is a pure function of a seed and a counter, so none depends on threads or order."""

from typing import NamedTuple

import numpy as np

from whytree.kernels.intrinsics import at
from whytree.kernels.jit import called, inlined, kernel
from whytree.kernels.layout import LOW_HALF, Array


class Bag(NamedTuple):
    """The rows that trees learn from."""

    rows: Array  # the rows on offer, ascending; empty for all of them
    weights: Array  # their whole-number weights; empty for all 1
    size: int  # how many are on offer
    draws: int  # how many each tree draws, with replacement; 0 takes each once, at its weight
    aliases: Array  # for draws in proportion to weight: see `fill_aliases`; empty for even odds


@inlined
def random_bits(seed: int, counter: int) -> int:
    """Output number `counter` of the SplitMix64 generator."""
    state = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(state ^ (state >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def below(bits: int, limit: int) -> int:
    """A whole number from 0 to limit - 1, made from the high half of random bits."""
    return (((bits >> 32) & LOW_HALF) * limit) >> 32


@called
def draw_rows(bag: Bag, seed: int, counts: Array) -> None:
    """How many times one tree draws each row on offer."""
    for row in range(bag.size):
        counts[row] = 0
    for number in range(bag.draws):
        bits = random_bits(seed, number)
        row = below(bits, bag.size)
        if len(bag.aliases):
            alias = bag.aliases[at(row)]
            row += ((alias & LOW_HALF) - row) * ((bits & 0x3FFFFFFF) >= alias >> 32)
        counts[at(row)] += 1


@kernel
def fill_aliases(odds: Array, order: Array, aliases: Array) -> None:
    """Walker's alias table, which makes a weighted draw cost one look-up.

    `odds` has mean 1 and is used up. `order` lists the rows with odds under 1 first. A row's entry is the chance that a
    draw stays with it, in 2**30ths, << 32 | the row that the draw goes to otherwise.
    """
    for row in range(len(odds)):
        aliases[row] = 1 << 62 | row
    giver = 0
    while giver < len(odds) and odds[order[giver]] < 1:
        giver += 1
    for place in range(len(odds)):  # a giver that falls under 1 is reached later, and topped up in its turn
        if place >= giver or giver == len(odds):
            break
        row, other = order[place], order[giver]
        aliases[row] = int(odds[row] * 2.0**30) << 32 | other
        odds[other] -= 1 - odds[row]
        giver += odds[other] < 1
