"""Find a node's best split on a sparse feature, and let it challenge the best on a dense one.

The two kinds are drawn apart, so that thousands of words never take the turn of a few columns, unless tuning finds that
they should. The best of many words gains something by chance alone, so it pays that much before it is compared.
"""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.packing import row_of, rows_in
from whytree.kernels.grow.partition import Partition, partition
from whytree.kernels.grow.random_draws import random_below, random_bits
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
from whytree.kernels.grow.state import NO_BLANKS, BestSplit, GrowerContext, GrowerParams, NodeStats, Split
from whytree.kernels.layout import PRESENT
from whytree.kernels.node_bits import BLANK_SECOND, THRESHOLD

_THRESHOLD = PRESENT / 2
_DENSE_COUNTER = -1  # of that draw, which no other uses
_CHANCE_STEPS = 1 << 16
# A tree's dense features gain by chance too, being tried at every threshold, so sparse ones pay only this share.
_TREE_CHANCE_SHARE = 0.5
_MARKS_PER_LOOKUP = 32  # looking through one row's features costs about as much as marking so many rows
_BITS_PER_CHI_SQUARED = 1 / (2 * math.log(2))


class SparseSplit(NamedTuple):
    """The best of the sparse features that a node tried."""

    feature: int  # its place among the sparse ones, or -1
    gain: float
    left: int  # the weight_count of the rows that have it
    n_tried: int


NO_SPARSE_SPLIT = SparseSplit(feature=-1, gain=0.0, left=0, n_tried=0)


@inlined
def sparse_split(node: NodeStats, seed: int, context: GrowerContext, buffers: SparseBuffers) -> SparseSplit:
    """The node's best split on the sparse features that it tries."""
    sum_features(node, context, buffers)
    return _best_feature(node, ~seed, context, buffers)


@inlined
def tries_dense(found: SparseSplit, seed: int, params: GrowerParams) -> bool:
    """Whether a node goes on to try its dense features: by chance, or because no sparse one can split it."""
    draw = random_below(random_bits(seed, plain(_DENSE_COUNTER)), plain(_CHANCE_STEPS))
    return (params.max_features > 0) & ((found.feature < 0) | (draw >= params.sparse_only * _CHANCE_STEPS))


@inlined
def better_of(
    dense: BestSplit, found: SparseSplit, n_constant: int, node: NodeStats, context: GrowerContext
) -> BestSplit:
    """The better of a node's best dense split and its best sparse one. `n_constant` is that of its parent."""
    if found.feature < 0:
        return dense
    score = found.gain - _gain_by_chance(found.n_tried, node, context)
    if dense.column >= 0 and score <= dense.score + node.tolerance:
        return dense
    split = Split(found.gain + node.tolerance, found.left, 0, 0, NO_BLANKS, information=0.0)
    feature = len(context.codes.columns) + found.feature
    return BestSplit(feature, split, score, max(n_constant, dense.n_constant), slot=0, cut=0)


@called
def _best_feature(node: NodeStats, seed: int, context: GrowerContext, buffers: SparseBuffers) -> SparseSplit:
    """Try features until enough have been tried. One too rare to split on is set aside for descendants too."""
    params = context.params
    summed = buffers.summed[0]
    listed = buffers.listed
    criterion = criterion_for(node.weight_count >> params.weight_shift, context)
    is_random = params.forest | (params.max_sparse < summed.n_live)
    best_feature = plain(-1)
    best_gain = -math.inf
    best_left = plain(0)
    n_tried = plain(0)
    n_drawn = plain(0)
    place = plain(0)
    while (place < summed.n_live) & (n_tried < params.max_sparse):
        if is_random:
            draw_column(sliced(listed, 0, summed.n_live), place, seed + n_drawn * len(listed))
            n_drawn += 1
        feature = listed[at(place)]
        sums = buffers.sums[at(feature)]
        left = weight_count_in(sums, node, context)
        if (left == 0) | (not large_enough(left, node, params)):
            summed.n_live -= 1
            listed[at(place)] = listed[at(summed.n_live)]
            listed[at(summed.n_live)] = feature
            continue
        place += 1
        if (left == node.weight_count) | (not large_enough(node.weight_count - left, node, params)):
            continue

        n_tried += 1
        gain = _gain(sums, left, node, criterion, context, buffers)
        if beats(gain, best_gain, node.tolerance, feature > best_feature):
            best_feature = feature
            best_gain = gain
            best_left = left
            if params.forest and gain >= node.cost - node.tolerance:  # nothing beats pure branches
                break
    return SparseSplit(best_feature, best_gain, best_left, n_tried)


@inlined
def _gain(
    sums: Array, left: int, node: NodeStats, criterion: Criterion, context: GrowerContext, buffers: SparseBuffers
) -> float:
    """The gain of parting the rows that have a feature, whose weight_count is `left`, from the rest."""
    shift = context.params.weight_shift
    weight = node.weight_count >> shift
    left_weight = left >> shift
    right_weight = weight - left_weight
    if not context.params.n_classes:
        summed = buffers.summed[0]
        excess = (sums[1] - summed.target_sum * (left_weight / weight)) / summed.steps_per_unit
        return excess * excess * weight / (float(left_weight) * right_weight)  # the sum of squares between the sides

    left_terms = 0.0
    right_terms = 0.0
    for i in range(node.n_classes):
        label = at(context.work.present_classes[i])
        left_terms += term(sums[label] >> shift, criterion)
        right_terms += term((context.work.class_totals[label] - sums[label]) >> shift, criterion)
    return node.cost - cost_of(left_weight, left_terms, criterion) - cost_of(right_weight, right_terms, criterion)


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


@called
def split_by_presence(feature: int, node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> Partition:
    """Sort the node's samples into those that have this sparse feature, and then the rest."""
    params = context.params
    codes = buffers.codes
    samples = sliced(context.work.samples, node.start, node.stop)
    sides = context.work.sides[0]
    holders = sliced(codes.rows, codes.feature_starts[at(feature)], codes.feature_starts[at(feature + 1)])
    if len(holders) <= _MARKS_PER_LOOKUP * len(samples):
        for i in range(len(holders)):
            buffers.marks[at(holders[i])] = 1
        for i in range(len(samples)):
            sides[i] = 1 - buffers.marks[at(row_of(samples[i], params))]
        for i in range(len(holders)):
            buffers.marks[at(holders[i])] = 0
    else:
        for i in range(len(samples)):
            row = row_of(samples[i], params)
            is_absent = True
            for stored in range(at(codes.row_starts[at(row)]), at(codes.row_starts[at(row + 1)])):
                is_absent &= codes.features[stored] != feature
            sides[i] = is_absent
    middle = partition(node, sides, plain(0), plain(1) == 1, context.work)
    return Partition(as_bits(_THRESHOLD), THRESHOLD | BLANK_SECOND, middle, n_branches=2)
