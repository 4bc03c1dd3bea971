"""Turn the levels around each cut into the roundest number near the middle of their gap."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, lowest_bit, pick
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.layout import NODE
from whytree.kernels.node_bits import COLUMN_SHIFT, KIND, LOW_HALF, THRESHOLD

# What counts as round in a column. Days and moments are in microseconds, and times of day in seconds.
DECIMAL, WHOLE, DAYS, MOMENTS, TIMES_OF_DAY = range(5)

_LARGEST = sys.float_info.max

# The steps in which a time can be round, in microseconds, from the longest.
_SECOND = 1e6
_MINUTE = 60 * _SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_CLOCK_STEPS = np.array(
    [_DAY, 6 * _HOUR, _HOUR, 15 * _MINUTE, _MINUTE, 15 * _SECOND, _SECOND, 1e5, 1e4, 1e3, 1e2, 1e1, 1.0]
)

# By power of ten from -_MAX_POWER up: what to multiply and what to divide by. One of the two is 1, since no negative
# power of ten is an exact float. The table reaches a little past the gaps that `_roundest` takes.
_MAX_POWER = 305
_POWERS = np.array(
    [[float(f"1e{max(power, 0)}"), float(f"1e{max(-power, 0)}")] for power in range(-_MAX_POWER, _MAX_POWER + 1)]
)

# log10(2) is very nearly 78913 / 2 ** 18, so a multiplication and a shift turn a binary exponent into a decimal one.
_LOG10_2_SCALED = 78913
_LOG10_2_SHIFT = 18

_MASK_BITS = 64  # nodes that one int64 can flag


@inlined
def _roundest(low: float, high: float) -> float:
    """The multiple of the largest step of ... 100, 50, 10, 5, 1, 0.5 ... in the middle half of the gap.

    It is NaN for a gap so narrow or so wide that these sums could leave the range of a float.
    """
    middle = 0.5 * low + 0.5 * high  # halved first, so as not to overflow
    half_gap = 0.5 * high - 0.5 * low
    if not 1e-300 < half_gap < 1e300:
        return math.nan
    # The largest power of ten that fits in half the gap has a multiple there. Only 5 and 10 times it could do better.
    exponent = (as_bits(half_gap) >> 52) - 1022  # of the least power of two above half_gap
    place = (exponent * _LOG10_2_SCALED >> _LOG10_2_SHIFT) + _MAX_POWER
    place -= half_gap * _POWERS[at(place), 1] < _POWERS[at(place), 0]  # that may have been one too high
    multiplier = _POWERS[at(place), 0]
    divisor = _POWERS[at(place), 1]

    # From here on, the unit is that power of ten.
    middle = middle * divisor / multiplier
    reach = 0.5 * half_gap * divisor / multiplier
    tens = np.rint(middle * 0.1) * 10
    fives = np.rint(middle * 0.2) * 5
    units = pick(abs(fives - middle) <= reach, fives, np.rint(middle))
    units = pick(abs(tens - middle) <= reach, tens, units)
    return units * multiplier / divisor  # dividing by an exact power of ten gives the double nearest to the decimal


@inlined
def _are_adjacent_singles(low: float, middle: float, high: float) -> bool:
    """Whether both ends are float32, with no other float32 between them.

    A float32 is often written as a short decimal, which may lie anywhere up to the middle of the gap beside it. So only
    the very middle is then a safe threshold.
    """
    are_singles = (low == np.float32(low)) & (high == np.float32(high))
    rounded = np.float32(middle)
    return are_singles & ((rounded == low) | (rounded == high))


@inlined
def between(low: float, high: float, style: int) -> float:
    """A threshold that `low` is at most and `high` is above, as round as the column's style allows."""
    if style == DAYS:
        return low + np.floor((high - low) / (2 * _DAY)) * _DAY
    if low == -math.inf and high == math.inf:
        return 0.0
    # An infinite end is replaced by a finite one, about as far away as the other end is large.
    if low == -math.inf and high > -_LARGEST:
        low = max(high - 2 * max(abs(high), 1.0), -_LARGEST)
    if high == math.inf:
        high = min(low + 2 * max(abs(low), 1.0), _LARGEST)
    middle = 0.5 * low + 0.5 * high
    threshold = math.nan
    if style >= MOMENTS:  # or TIMES_OF_DAY
        unit = _SECOND if style == TIMES_OF_DAY else 1.0
        for step in _CLOCK_STEPS[::-1]:  # the longest step that has a multiple in the middle half of the gap wins
            multiple = np.rint(middle * unit / step) * step / unit
            if abs(multiple - middle) <= 0.25 * (high - low):
                threshold = multiple
    else:
        threshold = pick(_are_adjacent_singles(low, middle, high), middle, _roundest(low, high))
        threshold = pick((style == WHOLE) & (high - low == 1), low, threshold)  # "at most 3" reads better than 3.5
    if low <= threshold < high:
        return threshold + 0.0  # never -0
    return middle if low <= middle < high and style != MOMENTS else low  # a moment is a whole number of microseconds


@kernel
def place_thresholds(nodes: Array, values: Array, offsets: Array, firsts: Array, styles: Array) -> None:
    """Replace the two levels that the grower left in each threshold split's `test` with a threshold between them.

    A column's distinct values start in `values` at its entry in `firsts`. It is passed over if that is negative.
    Unless it is empty, `offsets` has each value's offset from UTC, so that a time is round on its zone's clocks.
    """
    for start in range(0, len(nodes), _MASK_BITS):
        wanted = 0  # flagged first, since the processor could not guess which nodes are leaves
        for i in range(min(_MASK_BITS, len(nodes) - start)):
            rule = nodes[at(start + i)].rule
            is_wanted = (rule & KIND == THRESHOLD) & (firsts[at(rule >> COLUMN_SHIFT)] >= 0)
            wanted |= is_wanted << i
        while wanted:
            node = nodes[at(start + lowest_bit(wanted))]
            wanted &= wanted - 1
            column = at(node.rule >> COLUMN_SHIFT)
            below = at(firsts[column] + (node.test >> 32))
            above = at(firsts[column] + (node.test & LOW_HALF))
            offset = offsets[below] if len(offsets) else 0.0
            local_threshold = between(values[below] + offset, values[above] + offset, styles[column])
            node.test = as_bits(local_threshold - offset)


def columns_cut(node_arrays: Sequence[Array], n_columns: int) -> Array:
    """By column, whether any of these nodes cuts it at a threshold. Features after the columns are passed over."""
    is_cut = np.zeros(n_columns, bool)
    for nodes in node_arrays:
        if is_cut.all():  # as in a forest they soon are
            break
        columns = nodes["rule"][nodes["rule"] & KIND == THRESHOLD] >> COLUMN_SHIFT
        is_cut[columns[columns < n_columns]] = True
    return is_cut


def thresholds_between(values: Array, offsets: Array, style: int) -> Array:
    """The threshold that a cut would get between each two of one column's ascending values."""
    lows = np.arange(len(values) - 1)
    nodes = np.zeros(len(lows), NODE)
    nodes["test"] = (lows << 32) | (lows + 1)
    place_thresholds(nodes, values, offsets, np.zeros(1, np.int64), np.array([style], np.int64))
    return nodes["test"].view(np.float64)
