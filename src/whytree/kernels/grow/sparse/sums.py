"""Sum a node's samples by sparse feature, in time that follows the values that are stored.

A split on a rare feature takes a few rows off and leaves a node nearly as large, so trees are very deep. The grower
goes to the larger child first, whose sums are then its parent's less those few rows. A row is added anew only when its
node has at most half of its parent's rows, and so at most log2(rows) times in a tree.
"""

import math
from typing import Any

from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.packing import label_of, row_of, weight_count_of
from whytree.kernels.grow.sparse.state import SparseBuffers
from whytree.kernels.grow.state import GrowerContext, NodeStats

_FIXED_POINT_RANGE = 2.0**61  # no sum of target sums is larger, so each fits an int64 with room to spare
# A node whose cost is a smaller share of that of the node where the sums began starts afresh, to keep its precision.
_MIN_COST_SHARE = 2.0**-50


@inlined
def forget_sums(buffers: SparseBuffers) -> None:
    """Make the sums those of no node, as they must be when a new tree's samples are drawn."""
    buffers.tally[0].stop = 0


@called
def sum_features(node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Make `sums` those of this node: by taking the other rows off an ancestor's, if that is less work."""
    tally = buffers.tally[0]
    is_within = (tally.start <= node.start) & (node.stop <= tally.stop)
    is_most = 2 * (node.stop - node.start) >= tally.stop - tally.start
    reach = math.sqrt(node.cost * (node.weight_count >> context.params.weight_shift))  # at least Σ w·|y − mean|
    is_precise = (reach * tally.steps_per_unit) ** 2 >= _MIN_COST_SHARE * _FIXED_POINT_RANGE**2
    if is_within & is_most & (is_precise | (context.params.n_classes > 0)):
        _add_samples(tally.start, node.start, plain(-1), context, buffers)
        _add_samples(node.stop, tally.stop, plain(-1), context, buffers)
    else:
        _clear(tally, buffers)
        tally.origin = node.mean
        tally.steps_per_unit = _FIXED_POINT_RANGE / reach
        _add_samples(node.start, node.stop, plain(1), context, buffers)
        tally.n_live = tally.n_listed
    tally.start = node.start
    tally.stop = node.stop


@inlined
def _clear(tally: Any, buffers: SparseBuffers) -> None:
    for place in range(tally.n_listed):
        feature = at(buffers.listed[place])
        buffers.is_listed[feature] = 0
        sums = buffers.sums[feature]
        for cell in range(len(sums)):
            sums[cell] = 0
    tally.n_listed = 0
    tally.target_sum = 0


@called
def _add_samples(start: int, stop: int, sign: int, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Add these samples to the sums of each feature that they have, or with a sign of -1 take them off."""
    params = context.params
    tally = buffers.tally[0]
    row_starts = buffers.codes.row_starts
    features = buffers.codes.features
    n_listed = tally.n_listed
    for place in range(start, stop):
        sample = context.work.samples[at(place)]
        row = row_of(sample, params)
        label = at(label_of(sample, params))
        weight_count = sign * weight_count_of(sample, params)
        target_sum = 0
        if not params.n_classes:
            distance = context.targets.numbers[at(row)] - tally.origin
            target_sum = sign * int(distance * (sample >> params.weight_shift) * tally.steps_per_unit)
            tally.target_sum += target_sum

        for stored in range(at(row_starts[at(row)]), at(row_starts[at(row + 1)])):
            feature = at(features[stored])
            buffers.sums[feature, label] += weight_count
            if not params.n_classes:
                buffers.sums[feature, 1] += target_sum
            if sign > 0:  # the next writes over this entry unless the feature is new, which spares a branch
                buffers.listed[at(n_listed)] = feature
                n_listed += 1 - buffers.is_listed[feature]
                buffers.is_listed[feature] = 1
    tally.n_listed = n_listed
