"""Turn the levels around each cut into the roundest number near the middle of their gap."""

import math
import sys

import numpy as np

from whytree.kernels.intrinsics import as_bits, at
from whytree.kernels.jit import inlined, kernel
from whytree.kernels.layout import COLUMN_SHIFT, KIND, LOW_HALF, THRESHOLD, Array

# What counts as round in a column. Days and moments are both in microseconds.
DECIMAL, WHOLE, DAYS, MOMENTS = 0, 1, 2, 3

_LARGEST = sys.float_info.max
_DAY = 86_400e6
_CLOCK = np.array([_DAY, _DAY / 4, 3600e6, 900e6, 60e6, 15e6, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1.0])
_POWERS = np.array([float(f"1e{power}") for power in range(309)])


@inlined
def _roundest(low: float, high: float, whole: bool) -> float:
    """The multiple of the largest step of ... 100, 50, 10, 5, 1, 0.5 ... in the middle half of the gap, or NaN."""
    middle, reach = 0.5 * low + 0.5 * high, 0.25 * high - 0.25 * low
    if not 1e-300 < reach < 1e300:
        return math.nan
    # One or two powers of ten above the reach. Any rounder number in so short a range is a multiple of this too.
    power = (((as_bits(reach) >> 52) - 1021) * 1233 >> 12) + 1
    while power >= 0 or not whole:
        for fives in (1.0, 2.0):
            if power > 0:
                step = _POWERS[at(power)] / fives
                number = np.rint(middle / step) * step
            else:  # dividing by an exact power of ten gives the double nearest to the decimal, which prints short
                steps = _POWERS[at(-power)] * fives
                number = np.rint(middle * steps) / steps
            if abs(number - middle) <= reach and not (whole and power == 0 and fives == 2):
                return number
        if _POWERS[at(max(power, 0))] < 0.1 * reach * _POWERS[at(max(-power, 0))]:
            break
        power -= 1
    return math.nan


@inlined
def between(low: float, high: float, style: int) -> float:
    """A threshold that `low` is at most and `high` is above."""
    if style == DAYS:
        return low + np.floor((high - low) / (2 * _DAY)) * _DAY
    if style == WHOLE and high - low == 1:
        return low + 0.0
    if low == -math.inf and high == math.inf:
        return 0.0
    if low == -math.inf:
        low = max(high - 2 * max(abs(high), 1.0), -_LARGEST)
    if high == math.inf:
        high = min(low + 2 * max(abs(low), 1.0), _LARGEST)
    middle, number = 0.5 * low + 0.5 * high, math.nan
    if style == MOMENTS:
        for step in _CLOCK[::-1]:
            if abs(np.rint(middle / step) * step - middle) <= 0.25 * (high - low):
                number = np.rint(middle / step) * step
    else:
        number = _roundest(low, high, style == WHOLE)
    if low <= number < high:
        return number + 0.0  # never -0
    return middle if low <= middle < high and style != MOMENTS else low


@kernel
def place_thresholds(nodes: Array, values: Array, firsts: Array, styles: Array) -> None:
    """For each column whose entry in `firsts` is not negative, its distinct values start at that place in `values`."""
    for i in range(len(nodes)):
        node = nodes[i]
        column = node.rule >> COLUMN_SHIFT
        if (node.rule & KIND == THRESHOLD) & (firsts[column] >= 0):
            own = values[at(firsts[column]) :]
            node.test = as_bits(between(own[at(node.test >> 32)], own[at(node.test & LOW_HALF)], styles[column]))
