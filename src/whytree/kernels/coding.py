"""Turn columns of numbers into levels, stored as byte planes."""

import math

import numpy as np

from whytree.kernels.intrinsics import as_bits, at
from whytree.kernels.jit import called, kernel
from whytree.kernels.layout import Array

BLOCK = 256

SURVEY = np.dtype(
    [("levels", "i8"), ("blanks", "i8"), ("low", "f8"), ("high", "f8"), ("whole", "i8"), ("digest", "i8")], align=True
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
        for i in range(first, count):
            whole &= distinct[at(i)] == np.floor(distinct[at(i)])
        survey.levels, survey.blanks, survey.whole, survey.digest = count - first, len(values) - present, whole, digest
        survey.low, survey.high = (distinct[first], distinct[count - 1]) if present else (math.nan, math.nan)
    return count


@called
def _consecutive(values: Array) -> bool:
    level = 0
    while level < len(values) and values[level] - values[0] == level and values[level] == np.floor(values[level]):
        level += 1
    return 0 < level == len(values)


@kernel
def write_planes(block: Array, distinct: Array, codings: Array, planes: Array, first_row: int, levels: Array) -> None:
    """Find the level of each value in each row of `block`. `levels` is scratch for BLOCK of them."""
    first = 0
    for column in range(len(block)):
        coding = codings[column]
        own, blank, share = distinct[first : first + coding.levels], coding.bins * coding.per_bin, 1 / coding.per_bin
        first += coding.levels
        # Consecutive whole numbers, which categories always are, need no search.
        counting = _consecutive(own)
        for start in range(0, block.shape[1], BLOCK):
            values = block[column, start : start + BLOCK]
            for i in range(len(values)):
                levels[i] = int(values[i] - own[0]) if counting and values[i] == values[i] else 0
            size = 1 if counting else len(own)
            while size > 1:  # a block of binary searches in step, without branches, so that their loads overlap
                half = size >> 1
                for i in range(len(values)):
                    levels[i] += half * (own[at(levels[i] + half)] <= values[i])
                size -= half
            bins = planes[coding.plane, first_row + start :]
            for i in range(len(values)):
                level = levels[i] if values[i] == values[i] else blank
                key = int((level + 0.5) * share)
                bins[i], levels[i] = key, level - key * coding.per_bin
            for digit in range(coding.digits):
                plane = planes[coding.plane + (1 + digit) * coding.stride, first_row + start :]
                for i in range(len(values)):
                    plane[i] = levels[i] >> (8 * digit) & 255
