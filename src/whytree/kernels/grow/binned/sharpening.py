"""Look inside the two bins beside a winning cut, where a rare tail or a narrow band may lie.

A bin of a large table holds hundreds of rows. A cut at its edge would leave a few rare rows among many others, and the
next splits, which seldom draw the same column, would tell them apart by noise.
"""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_int32, lane_numbers, sum_of
from whytree.kernels.grow.binned.keys import keys_around, levels_around
from whytree.kernels.grow.binned.state import BinnedBuffers, NodeSearch, Summand
from whytree.kernels.grow.state import BLANKS_LEFT, BLANKS_RIGHT, GrowerContext
from whytree.kernels.layout import BINS

MIN_ROWS_PER_BIN = 4  # on average. With fewer, the edges of the bins already pass close to every row.
# Sharpening divides a bin into 2 ** SHARPER_BITS keys. Two bins and a key for blanks must fit in a byte.
SHARPER_BITS = 6
_MIDDLE_KEY = BINS // 2
# A bin must differ from its node by over five standard errors, which seldom happens by chance,
_MIN_CHI_SQUARED = 30.0
# and must explain this share of what the whole cut does. Under a smooth trend it explains far less.
_MIN_SHARE = 0.25


@called
def _sums_around(keys: Array, summand: Summand, below: int, above: int) -> tuple[int, int, int]:
    """The sums over the rows left of a cut, over those in the bin `below` it, and over those in the bin `above`."""
    values, start, stop = summand
    left = as_int32(0)
    in_below = as_int32(0)
    in_above = as_int32(0)
    for i in strides(start, stop):
        key = load(keys, i)
        value = pick(lane_numbers() < stop - i, load(values, i), 0)
        left = pick(key <= below, left + value, left)
        in_below = pick(key == below, in_below + value, in_below)
        in_above = pick(key == above, in_above + value, in_above)
    return sum_of(left), sum_of(in_below), sum_of(in_above)


@called
def hides_sharper_cut(keys: Array, cut: int, search: NodeSearch) -> bool:
    """Whether either bin beside a cut holds much of what sets the node's rows apart.

    Each group of rows is measured against the node by Pearson's chi-squared or, for a number, by a sum of squares.
    """
    node = search.node
    n_rows = search.n_rows
    scale = search.scale
    context = search.context
    buffers = search.buffers
    work = context.work
    weight_shift = context.params.weight_shift
    below, above = keys_around(keys, cut, n_rows)
    left_weight, below_weight, above_weight = _sums_around(keys, Summand(buffers.weights, 0, n_rows), below, above)
    left_squares = 0.0
    below_squares = 0.0
    above_squares = 0.0
    start = 0
    for i in range(node.n_classes):
        if context.params.n_classes:
            of_class = Summand(buffers.weights, start, work.class_ends[i])
            left_sum, below_sum, above_sum = _sums_around(keys, of_class, below, above)
            class_weight = work.class_totals[at(work.present_classes[i])] >> weight_shift
            mean = class_weight / (node.weight_count >> weight_shift)
            variance = mean
            start = of_class.stop
        else:
            left_sum, below_sum, above_sum = _sums_around(keys, Summand(buffers.target_sums, 0, n_rows), below, above)
            left_sum >>= scale.packed_bits
            below_sum >>= scale.packed_bits
            above_sum >>= scale.packed_bits
            mean = scale.target_sum / scale.weight
            variance = node.cost / (scale.rate * scale.weight)
        left_squares += (left_sum - mean * left_weight) ** 2 / variance
        below_squares += (below_sum - mean * below_weight) ** 2 / variance
        above_squares += (above_sum - mean * above_weight) ** 2 / variance
    by_cut = left_squares * scale.weight / (left_weight * float(scale.weight - left_weight))
    by_bin = max(below_squares / below_weight, above_squares / above_weight)
    return (by_bin * n_rows >= _MIN_CHI_SQUARED * scale.weight) & (by_bin >= _MIN_SHARE * by_cut)


@called
def sharpen(coding: Any, cut: int, shift: int, n_rows: int, context: GrowerContext, buffers: BinnedBuffers) -> None:
    """Give the first slot new keys around a cut, each 2 ** shift levels wide. The old cut stays among the new ones."""
    slot = buffers.slots[0]
    keys = context.work.sides[0]
    highest_left, lowest_right = levels_around(context.codes, coding, keys, cut, n_rows, buffers)
    blank_key = 0 if slot.blanks == BLANKS_LEFT else BINS - 1
    for i in strides(0, n_rows):
        levels = load(buffers.levels, i)
        distances = pick(levels > highest_left, levels - lowest_right, levels - (highest_left + 1))
        clipped = min(max((distances >> shift) + _MIDDLE_KEY, 1), BINS - 2)  # the two end keys are for blanks
        store(keys, i, pick(levels < coding.blank, clipped, blank_key))
    slot.low = 0 if slot.blanks == BLANKS_LEFT else 1
    slot.high = BINS - 1 if slot.blanks == BLANKS_RIGHT else BINS - 2
    slot.rekeyed = True
