"""Look inside the two bins beside a winning cut, where a rare tail or a narrow band may lie.

A bin of a large table holds hundreds of rows. A cut at its edge would leave a few rare rows among many others, and the
next splits, which seldom draw the same column, would tell them apart by noise.
"""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_int32, lane_numbers, sum_of
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.binned.keys import keys_around, levels_around
from whytree.kernels.grow.binned.scores import Scale
from whytree.kernels.grow.state import BLANKS_LEFT, BLANKS_RIGHT, GrowerParams, Node, Workspace
from whytree.kernels.layout import BINS

ROWS_A_BIN = 4  # on average. With fewer, the edges of the bins already pass close to every row.
# Sharpening divides a bin into 2 ** SHARPER_BITS keys. Two bins and a key for blanks must fit in a byte.
SHARPER_BITS = 6
_MIDDLE_KEY = BINS // 2
# A bin must differ from its node by over five standard errors, which seldom happens by chance,
_LEAST_CHI_SQUARED = 30.0
# and must explain this share of what the whole cut does. Under a smooth trend it explains far less.
_LEAST_SHARE = 0.25


@called
def _sums_around(keys: Array, values: Array, start: int, stop: int, below: int, above: int) -> tuple[int, int, int]:
    """The sums of `values` over the rows left of a cut, those in the bin `below` it, and those in the bin `above`."""
    left = in_below = in_above = as_int32(0)
    for i in strides(start, stop):
        key = load(keys, i)
        value = pick(lane_numbers() < stop - i, load(values, i), 0)
        left = pick(key <= below, left + value, left)
        in_below = pick(key == below, in_below + value, in_below)
        in_above = pick(key == above, in_above + value, in_above)
    return sum_of(left), sum_of(in_below), sum_of(in_above)


@called
def hides_sharper_cut(
    keys: Array, cut: int, node: Node, scale: Scale, params: GrowerParams, work: Workspace, binned: BinnedBuffers
) -> bool:
    """Whether either bin beside a cut holds much of what sets the node's rows apart.

    Each group of rows is measured against the node by Pearson's chi-squared or, for a number, by a sum of squares.
    """
    count = node.stop - node.start
    below, above = keys_around(keys, cut, count)
    weights = _sums_around(keys, binned.weights, plain(0), count, below, above)
    of_left = of_below = of_above = 0.0
    start = plain(0)
    for part in range(node.classes):
        if params.classes:
            stop = work.ends[part]
            sums = _sums_around(keys, binned.weights, start, stop, below, above)
            mean = (work.totals[at(work.present[part])] >> params.shift) / (node.weight_count >> params.shift)
            variance = mean
            start = stop
        else:
            packed = _sums_around(keys, binned.target_sums, start, count, below, above)
            sums = (packed[0] >> scale.pair, packed[1] >> scale.pair, packed[2] >> scale.pair)
            mean = scale.target_sum / scale.weight
            variance = node.cost / (scale.rate * scale.weight)
        of_left += (sums[0] - mean * weights[0]) ** 2 / variance
        of_below += (sums[1] - mean * weights[1]) ** 2 / variance
        of_above += (sums[2] - mean * weights[2]) ** 2 / variance
    of_cut = of_left * scale.weight / (weights[0] * float(scale.weight - weights[0]))
    of_bin = max(of_below / weights[1], of_above / weights[2])
    return (of_bin * count >= _LEAST_CHI_SQUARED * scale.weight) & (of_bin >= _LEAST_SHARE * of_cut)


@called
def sharpen(
    planes: Array, coding: Any, cut: int, shift: int, count: int, keys: Array, slot: Any, binned: BinnedBuffers
) -> None:
    """Give new keys, each 2 ** shift levels wide, to the rows near a cut. The old cut stays among the new ones."""
    highest_left, lowest_right = levels_around(planes, coding, keys, cut, count, binned)
    blank_key = 0 if slot.blanks == BLANKS_LEFT else BINS - 1
    for i in strides(0, count):
        levels = load(binned.levels, i)
        distances = pick(levels > highest_left, levels - lowest_right, levels - (highest_left + 1))
        near = min(max((distances >> shift) + _MIDDLE_KEY, 1), BINS - 2)
        store(keys, i, pick(levels < coding.blank, near, blank_key))
    slot.low = int(slot.blanks != BLANKS_LEFT)
    slot.high = BINS - 1 - (slot.blanks != BLANKS_RIGHT)
    slot.rekeyed = True
