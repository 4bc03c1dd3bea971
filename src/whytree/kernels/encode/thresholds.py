"""Turn the levels around each cut into the roundest number near the middle of their gap."""

import math
import sys

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, lowest_bit, pick
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.layout import NODE
from whytree.kernels.node_bits import COLUMN_SHIFT, KIND, LOW_HALF, THRESHOLD

# What counts as round in a column. Days and moments are in microseconds, and times of day in seconds.
DECIMAL, WHOLE, DAYS, MOMENTS, TIMES_OF_DAY = range(5)

_LARGEST = sys.float_info.max
_DAY = 86_400e6
_CLOCK = np.array([_DAY, _DAY / 4, 3600e6, 900e6, 60e6, 15e6, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1.0])
# By power of ten from -_MOST up: what to multiply and what to divide by. One of the two is 1, so both are exact.
_MOST = 305
_POWERS = np.array([[float(f"1e{max(power, 0)}"), float(f"1e{max(-power, 0)}")] for power in range(-_MOST, _MOST + 1)])


@inlined
def _roundest(low: float, high: float) -> float:
    """The multiple of the largest step of ... 100, 50, 10, 5, 1, 0.5 ... in the middle half of the gap, or NaN."""
    middle, half = 0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low
    if not 1e-300 < half < 1e300:
        return math.nan
    # The largest power of ten that fits in half the gap has a multiple there. Only 5 and 10 times it could do better.
    place = (((as_bits(half) >> 52) - 1022) * 78913 >> 18) + _MOST
    place -= half * _POWERS[at(place), 1] < _POWERS[at(place), 0]
    up, down = _POWERS[at(place), 0], _POWERS[at(place), 1]
    middle, reach = middle * down / up, 0.5 * half * down / up
    tens, fives = np.rint(middle * 0.1) * 10, np.rint(middle * 0.2) * 5
    steps = pick(abs(tens - middle) <= reach, tens, pick(abs(fives - middle) <= reach, fives, np.rint(middle)))
    return steps * up / down  # dividing by an exact power of ten gives the double nearest to the decimal


@inlined
def _are_adjacent_singles(low: float, middle: float, high: float) -> bool:
    """A float32 is often written as a short decimal, which may lie anywhere up to the middle of the gap beside it."""
    rounded = np.float32(middle)
    return (low == np.float32(low)) & (high == np.float32(high)) & ((rounded == low) | (rounded == high))


@inlined
def between(low: float, high: float, style: int) -> float:
    """A threshold that `low` is at most and `high` is above."""
    if style == DAYS:
        return low + np.floor((high - low) / (2 * _DAY)) * _DAY
    if low == -math.inf and high == math.inf:
        return 0.0
    if low == -math.inf and high > -_LARGEST:
        low = max(high - 2 * max(abs(high), 1.0), -_LARGEST)
    if high == math.inf:
        high = min(low + 2 * max(abs(low), 1.0), _LARGEST)
    middle, number = 0.5 * low + 0.5 * high, math.nan
    if style >= MOMENTS:
        unit = 1e6 if style == TIMES_OF_DAY else 1.0
        for step in _CLOCK[::-1]:
            nearest = np.rint(middle * unit / step) * step / unit
            if abs(nearest - middle) <= 0.25 * (high - low):
                number = nearest
    else:
        number = pick(_are_adjacent_singles(low, middle, high), middle, _roundest(low, high))
        number = pick((style == WHOLE) & (high - low == 1), low, number)
    if low <= number < high:
        return number + 0.0  # never -0
    return middle if low <= middle < high and style != MOMENTS else low


@kernel
def place_thresholds(nodes: Array, values: Array, offsets: Array, firsts: Array, styles: Array) -> None:
    """For each column whose entry in `firsts` is not negative, its distinct values start at that place in `values`.

    Unless it is empty, `offsets` has each value's offset from UTC, so that a time is round on its own zone's clocks.
    """
    for start in range(0, len(nodes), 64):
        wanted = 0  # listed first, since the processor could not guess which nodes are leaves
        for i in range(min(64, len(nodes) - start)):
            rule = nodes[at(start + i)].rule
            wanted |= ((rule & KIND == THRESHOLD) & (firsts[at(rule >> COLUMN_SHIFT)] >= 0)) << i
        while wanted:
            node, wanted = nodes[at(start + lowest_bit(wanted))], wanted & (wanted - 1)
            column = at(node.rule >> COLUMN_SHIFT)
            below = at(firsts[column] + (node.test >> 32))
            above = at(firsts[column] + (node.test & LOW_HALF))
            offset = offsets[below] if len(offsets) else 0.0
            node.test = as_bits(between(values[below] + offset, values[above] + offset, styles[column]) - offset)


def thresholds_between(values: Array, offsets: Array, style: int) -> Array:
    """The threshold that a cut would get between each two of one column's ascending values."""
    lows = np.arange(len(values) - 1)
    nodes = np.zeros(len(lows), NODE)
    nodes["test"] = lows << 32 | lows + 1
    place_thresholds(nodes, values, offsets, np.zeros(1, np.int64), np.array([style], np.int64))
    return nodes["test"].view(np.float64)
