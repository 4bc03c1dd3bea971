"""Turn columns of numbers into levels, stored as byte planes.

A value's level is its place among its column's distinct values. It is found with the index, a search tree of LANES
branches. Its last tier has every sixteenth distinct value, the tier before has every sixteenth of those, and so on.
"""

import math
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, bit_length, nearest, prefetch
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.lane_memory import load
from whytree.kernels.compiler.lanes import LANES, count_of
from whytree.kernels.compiler.views import local_array, sliced

INDEX_SPARE = 10 * LANES  # room to pad each tier of the index to whole lanes; no column has so many tiers
_BLOCK = 256  # values that are searched for together: enough to overlap their loads, and few enough for the stack
_MAX_CACHED = 1 << 15  # distinct values. With more, each search asks for its last lanes a tier ahead.
_LIKE_LEVELS = np.empty(0, np.int64)

# What one pass over a sorted column finds.
SURVEY = np.dtype(
    [
        ("levels", "i8"),  # the number of distinct values
        ("blanks", "i8"),
        ("low", "f8"),
        ("high", "f8"),
        ("whole", "i8"),  # whether every value is a whole number
        ("single", "i8"),  # whether every value is a float32
        ("digest", "i8"),  # a hash of the sorted values
    ],
    align=True,
)


@inlined
def digest_of(value: float, place: int) -> int:
    """What a value adds to its column's digest, at this place in sorted order. A 0 adds nothing."""
    bits = as_bits(value + 0.0)  # adding 0 turns -0 into 0
    # A round number has only high bits, which the shift mixes into the low. An odd factor loses none of them.
    return (bits ^ bits >> 29) * (2 * place + 1)


@inlined
def survey_distinct(distinct: Array, survey: Any) -> None:
    """Fill in the part of a column's survey that its ascending distinct values show."""
    all_whole = True
    all_single = True
    for i in range(len(distinct)):
        value = distinct[i]
        all_whole &= value == np.floor(value)
        all_single &= value == np.float32(value)
    survey.levels = len(distinct)
    survey.low = distinct[0] if len(distinct) else math.nan
    survey.high = distinct[at(len(distinct) - 1)] if len(distinct) else math.nan
    survey.whole = all_whole
    survey.single = all_single


@kernel
def keep_distinct(ordered: Array, distinct: Array, surveys: Array) -> int:
    """Survey each sorted row of `ordered`, lay its distinct values end to end in `distinct`, and return their count.

    The two arrays may be the same memory.
    """
    n_distinct = 0
    for column in range(len(ordered)):
        values = ordered[column]
        n_present = len(values)
        while n_present and math.isnan(values[at(n_present - 1)]):  # blanks sort last
            n_present -= 1

        digest = n_present
        for i in range(n_present):
            digest += digest_of(values[i], i)

        first = n_distinct
        previous = math.nan
        for i in range(n_present):
            value = values[i]
            distinct[at(n_distinct)] = value  # always written, and kept only if it is new, which needs no branch
            n_distinct += value != previous
            previous = value

        survey = surveys[column]
        survey_distinct(sliced(distinct, first, n_distinct), survey)
        survey.blanks = len(values) - n_present
        survey.digest = digest
    return n_distinct


@called
def _are_consecutive(values: Array) -> bool:
    """Whether there are values, and they are whole numbers that rise by one."""
    level = 0
    while level < len(values) and values[level] - values[0] == level and values[level] == np.floor(values[level]):
        level += 1
    return 0 < level == len(values)


@inlined
def _top_step(count: int) -> int:
    """The step between the values of the index's first tier: the least power of LANES that leaves one set of lanes."""
    highest_bit = bit_length(max(count - 1, 1)) - 1
    return 1 << (highest_bit // 4 * 4)  # LANES is 2 ** 4


@called
def _write_index(distinct: Array, index: Array) -> None:
    """Write the tiers of the index end to end, each padded with NaN to whole lanes. There is always at least one."""
    step = _top_step(len(distinct))
    place = 0
    while step > 1 or place == 0:
        tier_size = -(-len(distinct) // (step * LANES)) * LANES
        for i in range(0, tier_size * step, step):
            index[place] = distinct[i] if i < len(distinct) else math.nan
            place += 1
        step //= LANES


@called
def _search(distinct: Array, index: Array, values: Array, levels: Array) -> None:
    """Fill `levels` with the place of each value in `distinct`. A blank's is arbitrary.

    All of the values go through a tier before any goes on to the next, so that their loads overlap.
    """
    step = _top_step(len(distinct))
    tier_start = 0
    for i in range(len(values)):
        levels[i] = 0
    while step > 1 or tier_start == 0:
        for i in range(len(values)):
            first = levels[i] * LANES
            n_at_most = count_of(load(index, tier_start + first) <= values[i])
            levels[i] = first + max(n_at_most, 1) - 1  # none is at most a blank, which must stay in range
            if step == LANES and len(distinct) > _MAX_CACHED:
                prefetch(distinct, levels[i] * LANES)
                prefetch(distinct, levels[i] * LANES + LANES // 2)
                prefetch(distinct, levels[i] * LANES + LANES - 1)
        tier_start += -(-len(distinct) // (step * LANES)) * LANES
        step //= LANES
    if step == 0:  # the one tier had every value
        return
    for i in range(len(values)):
        first = min(levels[i] * LANES, len(distinct) - LANES)  # `distinct` is not padded
        levels[i] = first + count_of(load(distinct, first) <= values[i]) - 1


@kernel
def write_planes(block: Array, distinct: Array, codings: Array, planes: Array, first_row: int, index: Array) -> None:
    """Find the level of each value in `block`, which has a row for each column, and write it in `planes`.

    `distinct` is from `keep_distinct`. `index` is scratch for an eighth of a column's levels, and INDEX_SPARE more. A
    column that comes in several pieces must come alone, and keep its index.
    """
    levels = local_array(_LIKE_LEVELS, _BLOCK)
    first = 0
    for column in range(len(block)):
        coding = codings[column]
        column_distinct = distinct[first : first + coding.levels]
        first += coding.levels
        blank_level = coding.blank
        bins_per_level = 1 / coding.per_bin  # multiplying is quicker than dividing
        # Consecutive whole numbers, which categories always are, need no search.
        consecutive = _are_consecutive(column_distinct)
        if len(column_distinct) and not consecutive and not first_row:
            _write_index(column_distinct, index)
        for start in range(0, block.shape[1], _BLOCK):
            values = block[column, start : start + _BLOCK]
            if consecutive:
                for i in range(len(values)):
                    levels[i] = nearest(values[i] - column_distinct[0])
            elif len(column_distinct):
                _search(column_distinct, index, values, levels)
            bins = planes[coding.plane, first_row + start :]
            for i in range(len(values)):
                level = levels[i] if values[i] == values[i] else blank_level
                bin_number = int((level + 0.5) * bins_per_level)  # the half outweighs any error in rounding
                bins[i] = bin_number
                levels[i] = level - bin_number * coding.per_bin  # the remainder, for the other planes
            for digit in range(coding.digits):
                plane = planes[coding.plane + (1 + digit) * coding.stride, first_row + start :]
                for i in range(len(values)):
                    plane[i] = (levels[i] >> (8 * digit)) & 0xFF
