"""Sum a node's samples by sparse feature, in time that follows the values that are stored.

A split on a rare feature takes a few rows off and leaves a node nearly as large, so trees are very deep. The grower
goes to the larger child first, whose sums are then its parent's less those few rows. A row is added anew only when its
node has at most half of its parent's rows, and so at most log2(rows) times in a tree.
"""

import math
from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain, prefetch
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.node_sums import fixed_point
from whytree.kernels.grow.objectives.state import PLAIN, Objective
from whytree.kernels.grow.packing import label_of, row_of, rows_in, weight_count_of
from whytree.kernels.grow.sparse.state import SparseBuffers
from whytree.kernels.grow.state import GrowerContext, NodeStats

_FIXED_POINT_RANGE = 2.0**61  # no sum of target sums is larger, so each fits an int64 with room to spare
# A node whose cost is a smaller share of that of the node where the sums began starts afresh, to keep its precision.
_MIN_COST_SHARE = 2.0**-50
_STORED_PER_FEATURE = 3
_ROWS_AHEAD = 4  # a node's rows lie far apart, so each is asked for while those before it are added
_FEATURES_PER_CACHE_LINE = 16


@inlined
def forget_sums(buffers: SparseBuffers) -> None:
    """Make the sums those of no node, as they must be when a new tree's samples are drawn."""
    buffers.summed[0].stop = 0
    for row in range(len(buffers.samples_by_row)):
        buffers.samples_by_row[row] = 0


@inlined
def sums_numbers(context: GrowerContext, objective: Objective | None) -> bool:
    """Whether the sums include a number's. Under any loss but the plain ones they only count the rows."""
    if objective is not None and objective.loss != PLAIN:
        return False
    return not context.params.n_classes


@called
def sum_features(node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Make `sums` those of this node: by taking the other rows off an ancestor's, if that is less work."""
    summed = buffers.summed[0]
    is_within = (summed.start <= node.start) & (node.stop <= summed.stop)
    is_most = 2 * (node.stop - node.start) >= summed.stop - summed.start
    reach = math.sqrt(node.cost * (node.weight_count >> context.params.weight_shift))  # at least Σ w·|y − mean|
    is_precise = (reach * summed.steps_per_unit) ** 2 >= _MIN_COST_SHARE * _FIXED_POINT_RANGE**2
    if is_within & is_most & (is_precise | (not sums_numbers(context, context.objective))):
        _add_samples(summed.start, node.start, plain(-1), context, buffers)
        _add_samples(node.stop, summed.stop, plain(-1), context, buffers)
    else:
        _clear(summed, context, buffers)
        summed.origin = node.mean
        summed.steps_per_unit = _FIXED_POINT_RANGE / reach
        _add_samples(node.start, node.stop, plain(1), context, buffers)
        summed.n_live = summed.n_listed
        if context.params.min_leaf_rows > 1:
            _set_aside_rare(summed, node, context, buffers)
    summed.start = node.start
    summed.stop = node.stop


@inlined
def weight_count_in(sums: Array, node: NodeStats, context: GrowerContext) -> int:
    """The weight_count of the node's rows that have a feature, from its sums."""
    if not context.params.n_classes:
        return sums[0]
    total = 0
    for i in range(node.n_classes):
        total += sums[at(context.work.present_classes[i])]
    return total


@inlined
def _set_aside_rare(summed: Any, node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Move the features with too few rows for a leaf behind the live ones. One pass is quicker than drawing each."""
    listed = buffers.listed
    n_live = 0
    for place in range(summed.n_listed):
        feature = listed[place]
        listed[place] = listed[at(n_live)]
        listed[at(n_live)] = feature
        n_rows = rows_in(weight_count_in(buffers.sums[at(feature)], node, context), context.params)
        n_live += n_rows >= context.params.min_leaf_rows
    summed.n_live = n_live


@inlined
def _clear(summed: Any, context: GrowerContext, buffers: SparseBuffers) -> None:
    for place in range(summed.start, summed.stop):
        buffers.samples_by_row[at(row_of(context.work.samples[at(place)], context.params))] = 0
    for place in range(summed.n_listed):
        feature = at(buffers.listed[place])
        buffers.is_listed[feature] = 0
        sums = buffers.sums[feature]
        for cell in range(len(sums)):
            sums[cell] = 0
    summed.n_listed = 0
    summed.target_sum = 0
    summed.has_lists = False


@called
def _add_samples(start: int, stop: int, sign: int, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Add these samples to the sums of each feature that they have, or with a sign of -1 take them off."""
    params = context.params
    summed = buffers.summed[0]
    row_starts = buffers.codes.row_starts
    features = buffers.codes.features
    n_listed = summed.n_listed
    has_numbers = sums_numbers(context, context.objective)
    # Rows that hold several values for every feature have most of them, and it is quicker to list them all.
    n_stored = (stop - start) * len(features) // len(buffers.marks)
    lists = sign > 0 and n_stored < _STORED_PER_FEATURE * len(buffers.is_listed)
    for place in range(start, stop):
        ahead = row_starts[at(row_of(context.work.samples[at(min(place + _ROWS_AHEAD, stop - 1))], params))]
        prefetch(features, ahead)
        prefetch(features, ahead + _FEATURES_PER_CACHE_LINE)
        sample = context.work.samples[at(place)]
        row = row_of(sample, params)
        label = at(label_of(sample, params))
        weight_count = sign * weight_count_of(sample, params)
        buffers.samples_by_row[at(row)] = sample if sign > 0 else 0
        target_sum = 0
        if has_numbers:
            target_sum = sign * fixed_point(sample, summed.origin, summed.steps_per_unit, context)
            summed.target_sum += target_sum

        stored = sliced(features, row_starts[at(row)], row_starts[at(row + 1)])
        if has_numbers:
            for i in range(len(stored)):
                buffers.sums[at(stored[i]), 0] += weight_count
                buffers.sums[at(stored[i]), 1] += target_sum
        else:
            for i in range(len(stored)):
                buffers.sums[at(stored[i]), label] += weight_count
        if lists:  # the next writes over each entry unless its feature is new, which spares a branch
            for i in range(len(stored)):
                buffers.listed[at(n_listed)] = stored[i]
                n_listed += 1 - buffers.is_listed[at(stored[i])]
                buffers.is_listed[at(stored[i])] = 1
    if sign > 0 and not lists:
        n_listed = len(buffers.is_listed)
        for feature in range(n_listed):
            buffers.listed[feature] = feature
    summed.n_listed = n_listed
