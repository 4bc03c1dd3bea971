"""Cut a sparse feature at any of its levels, from a list of the node's rows that have it.

The lists are made when a node first needs one, and serve the chain of larger children that goes on from it. A list is
sorted when it is first read, and each reading drops the rows that have left the chain since the last.
"""

import math
from typing import NamedTuple

from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.entries import write_entry
from whytree.kernels.grow.exact.scanning import best_cut, cuts_to_try, first_entries
from whytree.kernels.grow.node_sums import fixed_point
from whytree.kernels.grow.objectives.state import PLAIN, Direction, Objective
from whytree.kernels.grow.packing import row_of, rows_in, weight_count_of
from whytree.kernels.grow.sorting import sort_keys
from whytree.kernels.grow.sparse.state import SparseBuffers, level_at, zero_level_of
from whytree.kernels.grow.sparse.sums import sums_numbers, weight_count_in
from whytree.kernels.grow.split_rules import Criterion
from whytree.kernels.grow.state import GrowerContext, NodeStats
from whytree.kernels.node_bits import LOW_HALF

_NO_BLANK = -1 << 62  # a key that no entry has


class LevelCut(NamedTuple):
    """A cut of one sparse feature."""

    gain: float  # -inf if there is none
    level: int  # the highest on the left; or BY_PRESENCE


BY_PRESENCE = -1  # the rows that have the feature, which all lie on one side of 0, are parted from the rest


@inlined
def sums_give_gain(feature: int, buffers: SparseBuffers, objective: Objective | None) -> bool:
    """Whether a feature's sums are enough to judge the cut that parts the rows which have it from the rest."""
    if objective is not None:
        return objective.loss == PLAIN and _direction_of(feature, buffers) == 0
    return True


@inlined
def has_several_levels(feature: int, buffers: SparseBuffers) -> bool:
    """Whether a feature has more than one value besides 0, and so has other cuts than that."""
    return len(buffers.codes.columns) > 0 and buffers.codes.columns[at(feature)].levels > 2


@inlined
def _direction_of(feature: int, buffers: SparseBuffers) -> int:
    return plain(buffers.codes.columns[at(feature)].direction) if len(buffers.codes.columns) else 0


@called
def _make_lists(node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> None:
    """List the node's rows, each as level << 32 | row, for every live feature that needs it."""
    summed = buffers.summed[0]
    codes = buffers.codes
    n_held = 0
    for place in range(summed.n_listed):
        feature = plain(buffers.listed[place])
        span = buffers.spans[at(feature)]
        is_needed = has_several_levels(feature, buffers) or not sums_give_gain(feature, buffers, context.objective)
        span.is_wanted = is_needed and place < summed.n_live
        span.is_sorted = False
        span.start = n_held
        span.stop = n_held
        if span.is_wanted:
            n_held += rows_in(weight_count_in(buffers.sums[at(feature)], node, context), context.params)

    for place in range(node.start, node.stop):
        row = row_of(context.work.samples[at(place)], context.params)
        for stored in range(codes.row_starts[at(row)], codes.row_starts[at(row + 1)]):
            span = buffers.spans[at(codes.features[at(stored)])]
            if span.is_wanted:
                buffers.holders[at(span.stop)] = level_at(codes.levels_by_row, stored) << 32 | row
                span.stop += 1
    summed.has_lists = True


@inlined
def _update_list(feature: int, node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> None:
    """Make a feature's list hold just the node's rows that have it, in order of level."""
    if not buffers.summed[0].has_lists:
        _make_lists(node, context, buffers)
    span = buffers.spans[at(feature)]
    stop = span.start
    for place in range(span.start, span.stop):
        holder = buffers.holders[at(place)]
        buffers.holders[at(stop)] = holder
        stop += buffers.samples_by_row[at(holder & LOW_HALF)] != 0
    span.stop = stop

    holders = sliced(buffers.holders, span.start, stop)
    if not span.is_sorted:
        sort_keys(holders, len(holders), context.work.entries.keys, context.work.sort_scratch)
        span.is_sorted = True


@inlined
def _target_sum_of(
    sample: int, node: NodeStats, context: GrowerContext, buffers: SparseBuffers, objective: Objective | None
) -> int:
    """A sample's target sum, as the node's own is measured. `write_entry` works out that of a class."""
    if objective is not None and objective.loss != PLAIN:
        if objective.by_rows:
            return row_of(sample, context.params)
        return fixed_point(sample, 0.0, 1 / node.cost_scale, context)
    if context.params.n_classes:
        return 0
    return fixed_point(sample, buffers.summed[0].origin, buffers.summed[0].steps_per_unit, context)


@inlined
def _node_for_sweeps(node: NodeStats, step: int, context: GrowerContext, buffers: SparseBuffers) -> NodeStats:
    """The node with its target sum in the sparse search's fixed point.

    A sweep that goes down gets a negative tolerance, so that the last of equal cuts wins, which is the lowest.
    """
    has_plain_number = sums_numbers(context, context.objective)
    summed = buffers.summed[0]
    return NodeStats(
        start=node.start,
        stop=node.stop,
        weight_count=node.weight_count,
        n_classes=node.n_classes,
        target_sum=summed.target_sum if has_plain_number else node.target_sum,
        cost=node.cost,
        tolerance=step * node.tolerance,
        min_leaf_weight=node.min_leaf_weight,
        terms=node.terms,
        cost_scale=(1 / summed.steps_per_unit) ** 2 if has_plain_number else node.cost_scale,
        mean=node.mean,
        mean_distance=node.mean_distance,
    )


@called
def best_level_cut(
    feature: int, seed: int, node: NodeStats, criterion: Criterion, context: GrowerContext, buffers: SparseBuffers
) -> LevelCut:
    """A feature's best cut, in time that follows the rows that have it.

    A sweep goes up through the negative values, and another down through the positive ones. Each ends at one entry for
    all the other rows, whose sums are never needed. Going down, keys are negated so that they still ascend.
    """
    _update_list(feature, node, context, buffers)
    holders = sliced(buffers.holders, buffers.spans[at(feature)].start, buffers.spans[at(feature)].stop)
    zero = zero_level_of(feature, buffers.codes)
    sign = _direction_of(feature, buffers)
    has_zeros = len(holders) < node.stop - node.start
    entries = context.work.entries

    best = LevelCut(-math.inf, zero)
    for step in range(1, -2, -2):
        place = 0 if step > 0 else len(holders) - 1
        rest = node.weight_count
        n_entries = plain(0)
        while n_entries < len(holders) and step * (holders[at(place)] >> 32) < step * zero:
            sample = buffers.samples_by_row[at(holders[at(place)] & LOW_HALF)]
            target_sum = _target_sum_of(sample, node, context, buffers, context.objective)
            write_entry(n_entries, step * (holders[at(place)] >> 32), sample, target_sum, node.n_classes, context)
            rest -= weight_count_of(sample, context.params)
            n_entries += 1
            place += step
        if n_entries and rest:
            entries.keys[at(n_entries)] = step * (zero if has_zeros else holders[at(place)] >> 32)
            entries.weight_counts[at(n_entries)] = rest
            n_entries += 1
        if n_entries < 2:
            continue

        swept = first_entries(entries, n_entries)
        cuts = cuts_to_try(swept.keys, plain(_NO_BLANK), context.params.random_cuts, seed + feature)
        swept_node = _node_for_sweeps(node, step, context, buffers)
        cut, _ = best_cut(swept, cuts, Direction(step * sign, plain(_NO_BLANK)), swept_node, criterion, context)
        if cut.gain > best.gain + node.tolerance:
            best = LevelCut(cut.gain, swept.keys[at(cut.last)] if step > 0 else -swept.keys[at(cut.last + 1)])
    return best
