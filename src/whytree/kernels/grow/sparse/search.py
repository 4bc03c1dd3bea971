"""Find a node's best split on a sparse feature, and let it challenge the best on a dense one.

A matrix's sparse columns compete with its dense ones as equals. Words do not: they are drawn apart, so that thousands
of them never take the turn of a few columns, unless tuning finds that they should. And the best of many words gains
something by chance alone, so it pays that much before it is compared.
"""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.packing import rows_in
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.grow.sparse.lists import BY_PRESENCE, LevelCut, best_level_cut, has_several_levels, sums_give_gain
from whytree.kernels.grow.sparse.state import SparseBuffers
from whytree.kernels.grow.sparse.sums import sum_features, weight_count_in
from whytree.kernels.grow.split_rules import (
    Criterion,
    beats,
    cost_of,
    criterion_for,
    draw_column,
    large_enough,
    term,
)
from whytree.kernels.grow.state import NO_BLANKS, BestSplit, GrowerContext, NodeStats, Split

_DENSE_COUNTER = -1  # of that draw, which no other uses
_CHANCE_STEPS = 1 << 16
# A tree's dense features gain by chance too, being tried at every threshold, so sparse ones pay only this share.
_TREE_CHANCE_SHARE = 0.5
_BITS_PER_CHI_SQUARED = 1 / (2 * math.log(2))


class SparseSplit(NamedTuple):
    """The best of the sparse features that a node tried."""

    feature: int  # its place among the sparse ones, or -1
    gain: float
    level: int  # as in `LevelCut`
    n_tried: int


NO_SPARSE_SPLIT = SparseSplit(feature=-1, gain=0.0, level=0, n_tried=0)


@inlined
def sparse_split(node: NodeStats, seed: int, context: GrowerContext, buffers: SparseBuffers) -> SparseSplit:
    """The node's best split on the sparse features that it tries."""
    sum_features(node, context, buffers)
    n_to_try = context.params.max_sparse
    if len(buffers.codes.columns):  # the tries are shared out in proportion to the columns that may vary
        n_live = buffers.summed[0].n_live
        share = n_live / (n_live + len(context.codes.columns))
        n_to_try = min(int(context.params.max_features * share + _chance(seed)), n_live)
        n_to_try = max(n_to_try, context.params.max_features - len(context.codes.columns), 1)
    return _best_feature(node, ~seed, n_to_try, context, buffers)


@inlined
def _chance(seed: int) -> float:
    """A node's one random number from 0 up to 1."""
    return random_below(random_bits(seed, plain(_DENSE_COUNTER)), plain(_CHANCE_STEPS)) / _CHANCE_STEPS


@inlined
def dense_tries(found: SparseSplit, seed: int, context: GrowerContext, buffers: SparseBuffers) -> int:
    """How many dense features a node goes on to try. It always tries some if no sparse one can split it."""
    params = context.params
    if len(buffers.codes.columns):
        return max(params.max_features - found.n_tried, int(found.feature < 0))
    return params.max_features if found.feature < 0 or _chance(seed) >= params.sparse_only else 0


@inlined
def better_of(
    dense: BestSplit,
    found: SparseSplit,
    n_constant: int,
    node: NodeStats,
    context: GrowerContext,
    buffers: SparseBuffers,
) -> BestSplit:
    """The better of a node's best dense split and its best sparse one. `n_constant` is that of its parent."""
    if found.feature < 0:
        return dense
    score = found.gain
    comes_later = True
    if len(buffers.codes.columns):
        comes_later = dense.column < buffers.codes.columns[at(found.feature)].dense_before
    else:
        score -= _gain_by_chance(found.n_tried, node, context)
    if dense.column >= 0 and not beats(score, dense.score, node.tolerance, comes_later):
        return dense
    split = Split(found.gain + node.tolerance, 0, 0, 0, NO_BLANKS, information=0.0)
    feature = len(context.codes.columns) + found.feature
    return BestSplit(feature, split, score, max(n_constant, dense.n_constant), slot=0, cut=found.level)


@called
def _best_feature(
    node: NodeStats, seed: int, n_to_try: int, context: GrowerContext, buffers: SparseBuffers
) -> SparseSplit:
    """Try features until enough have been tried. One too rare to split on is set aside for descendants too."""
    params = context.params
    summed = buffers.summed[0]
    listed = buffers.listed
    criterion = criterion_for(node.weight_count >> params.weight_shift, context)
    is_random = params.forest | (n_to_try < summed.n_live)

    best_feature = plain(-1)
    best = LevelCut(-math.inf, plain(BY_PRESENCE))
    n_tried = plain(0)
    n_drawn = plain(0)
    place = plain(0)
    while (place < summed.n_live) & (n_tried < n_to_try):
        if is_random:
            draw_column(sliced(listed, 0, summed.n_live), place, seed + n_drawn * len(listed))
            n_drawn += 1
        feature = plain(listed[at(place)])
        holders = weight_count_in(buffers.sums[at(feature)], node, context)
        if (holders == 0) | (not large_enough(holders, node, params)):
            summed.n_live -= 1
            listed[at(place)] = listed[at(summed.n_live)]
            listed[at(summed.n_live)] = feature
            continue

        place += 1
        cut = LevelCut(-math.inf, plain(BY_PRESENCE))
        most_gain = math.inf
        can_part = (holders != node.weight_count) & large_enough(node.weight_count - holders, node, params)
        has_gains = sums_give_gain(feature, buffers, context.objective)
        if can_part and has_gains:
            gain, most_gain = _gains(buffers.sums[at(feature)], holders, node, criterion, context, buffers)
            cut = LevelCut(gain, plain(BY_PRESENCE))
        has_other_cuts = (rows_in(holders, params) > 1) & (most_gain >= best.gain - node.tolerance)
        if not has_gains or (has_other_cuts and has_several_levels(feature, buffers)):
            cut = best_level_cut(feature, seed, node, criterion, context, buffers)

        n_tried += can_part | (cut.gain > -math.inf)
        if cut.gain > -math.inf and beats(cut.gain, best.gain, node.tolerance, feature > best_feature):
            best_feature = feature
            best = cut
            if params.forest and cut.gain >= node.cost - node.tolerance:  # nothing beats pure branches
                break
    return SparseSplit(best_feature, best.gain, best.level, n_tried)


@inlined
def _gains(
    sums: Array, left: int, node: NodeStats, criterion: Criterion, context: GrowerContext, buffers: SparseBuffers
) -> tuple[float, float]:
    """The gain of parting the rows that have a feature from the rest, and the most that any cut of it could gain.

    `left` is their weight_count. The rest stay together under every cut, so their cost remains.
    """
    shift = context.params.weight_shift
    weight = node.weight_count >> shift
    left_weight = left >> shift
    right_weight = weight - left_weight
    if not context.params.n_classes:
        summed = buffers.summed[0]
        excess = (sums[1] - summed.target_sum * (left_weight / weight)) / summed.steps_per_unit
        between = excess * excess * weight / (float(left_weight) * right_weight)  # the sum of squares between the sides
        return between, math.inf

    left_terms = 0.0
    right_terms = 0.0
    for i in range(node.n_classes):
        label = at(context.work.present_classes[i])
        left_terms += term(sums[label] >> shift, criterion)
        right_terms += term((context.work.class_totals[label] - sums[label]) >> shift, criterion)
    most_gain = node.cost - cost_of(right_weight, right_terms, criterion)
    return most_gain - cost_of(left_weight, left_terms, criterion), most_gain


@inlined
def _gain_by_chance(n_tried: int, node: NodeStats, context: GrowerContext) -> float:
    """How much more the best of n features of noise gains than one does: about 2 ln n, in units of chi-squared."""
    params = context.params
    n_cases = rows_in(node.weight_count, params) / params.rows_per_case
    if params.entropy:
        unit = (node.weight_count >> params.weight_shift) / n_cases * _BITS_PER_CHI_SQUARED
    else:
        unit = node.cost / n_cases / max(1, node.n_classes - 1)
    share = 1.0 if params.forest else _TREE_CHANCE_SHARE
    return share * 2 * math.log(n_tried) * unit
