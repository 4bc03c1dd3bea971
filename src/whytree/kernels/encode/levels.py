"""Turn columns of numbers into levels, stored as byte planes."""

import math

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, bit_length, nearest
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.lane_memory import load
from whytree.kernels.compiler.lanes import LANES, count_of
from whytree.kernels.compiler.views import local_array

INDEX_SPARE = 10 * LANES
_BLOCK, _LEVELS = 256, np.empty(0, np.int64)

SURVEY = np.dtype(
    [
        ("levels", "i8"),
        ("blanks", "i8"),
        ("low", "f8"),
        ("high", "f8"),
        ("whole", "i8"),  # whether every value is a whole number
        ("single", "i8"),  # whether every value is a float32
        ("digest", "i8"),
    ],
    align=True,
)


@kernel
def keep_distinct(ordered: Array, distinct: Array, surveys: Array) -> int:
    """Survey each sorted row of `ordered`, and lay its distinct values end to end in `distinct`, which may be the same
    memory. Gives their count."""
    count = 0
    for column in range(len(ordered)):
        values, survey, first = ordered[column], surveys[column], count
        present = len(values)
        while present and math.isnan(values[at(present - 1)]):
            present -= 1
        digest, previous, whole = present, math.nan, True
        for i in range(present):
            bits = as_bits(values[i] + 0.0)
            digest += (bits ^ bits >> 29) * (2 * i + 1)
        for i in range(present):
            value = values[i]
            distinct[at(count)] = value
            count += value != previous
            previous = value
        single = True
        for i in range(first, count):
            value = distinct[at(i)]
            whole &= value == np.floor(value)
            single &= value == np.float32(value)
        survey.single = single
        survey.levels, survey.blanks, survey.whole, survey.digest = count - first, len(values) - present, whole, digest
        survey.low, survey.high = (distinct[first], distinct[count - 1]) if present else (math.nan, math.nan)
    return count


@called
def _consecutive(values: Array) -> bool:
    level = 0
    while level < len(values) and values[level] - values[0] == level and values[level] == np.floor(values[level]):
        level += 1
    return 0 < level == len(values)


@inlined
def _top_step(count: int) -> int:
    """The least power of LANES at which so many values give one set of lanes."""
    return 1 << (bit_length(max(count - 1, 1)) - 1) // 4 * 4


@called
def _write_index(own: Array, index: Array) -> None:
    """Every sixteenth value, and before those every sixteenth of them, and so on. Each tier is padded with NaN."""
    step, place = _top_step(len(own)), 0
    while step > 1 or place == 0:
        for i in range(0, -(-len(own) // (step * LANES)) * step * LANES, step):
            index[place], place = own[i] if i < len(own) else math.nan, place + 1
        step //= LANES


@called
def _search(own: Array, index: Array, values: Array, levels: Array) -> None:
    """The place of each value in `own`, a tier at a time for all of them, so that their loads overlap."""
    step, tier = _top_step(len(own)), 0
    for i in range(len(values)):
        levels[i] = 0
    while step > 1 or tier == 0:
        for i in range(len(values)):
            levels[i] = levels[i] * LANES + max(count_of(load(index, tier + levels[i] * LANES) <= values[i]), 1) - 1
        tier, step = tier + -(-len(own) // (step * LANES)) * LANES, step // LANES
    for i in range(len(values) if step else 0):
        first = min(levels[i] * LANES, len(own) - LANES)
        levels[i] = first + count_of(load(own, first) <= values[i]) - 1


@kernel
def write_planes(block: Array, distinct: Array, codings: Array, planes: Array, first_row: int, index: Array) -> None:
    """Find the level of each value in each row of `block`.

    `index` is scratch for an eighth of a column's levels, and INDEX_SPARE more. A column that comes in several pieces
    must come alone, and keep its index.
    """
    levels = local_array(_LEVELS, _BLOCK)
    first = 0
    for column in range(len(block)):
        coding = codings[column]
        own, blank, share = distinct[first : first + coding.levels], coding.blank, 1 / coding.per_bin
        first += coding.levels
        # Consecutive whole numbers, which categories always are, need no search.
        counting = _consecutive(own)
        if len(own) and not counting and not first_row:
            _write_index(own, index)
        for start in range(0, block.shape[1], _BLOCK):
            values = block[column, start : start + _BLOCK]
            if counting:
                for i in range(len(values)):
                    levels[i] = nearest(values[i] - own[0])
            elif len(own):
                _search(own, index, values, levels)
            bins = planes[coding.plane, first_row + start :]
            for i in range(len(values)):
                level = levels[i] if values[i] == values[i] else blank
                key = int((level + 0.5) * share)
                bins[i], levels[i] = key, level - key * coding.per_bin
            for digit in range(coding.digits):
                plane = planes[coding.plane + (1 + digit) * coding.stride, first_row + start :]
                for i in range(len(values)):
                    plane[i] = levels[i] >> (8 * digit) & 255
