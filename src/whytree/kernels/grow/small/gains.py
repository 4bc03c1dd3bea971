"""Find each node's best cut on its column. A gain here is per unit of the node's weight."""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import pick
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_float32, as_int32
from whytree.kernels.grow.binned.state import MAX_INT32
from whytree.kernels.grow.lane_entropy import x_log_x
from whytree.kernels.grow.small.keys import KEY_BITS
from whytree.kernels.grow.small.state import Batch
from whytree.kernels.grow.small.sums import sum_groups_so_far, sum_lefts
from whytree.kernels.grow.split_rules import BINNED_TIE


class Cuts(NamedTuple):
    """A cut for each node."""

    gains: Lanes  # -inf if no cut is allowed
    keys: Lanes  # the highest that goes to the left


@inlined
def tie_margins(batch: Batch) -> Lanes:
    """For each node, the difference under which gains are equal. Terms of entropy are rounded at a scale of 1."""
    return BINNED_TIE * (max(batch.impurity, 1) if batch.context.params.entropy else batch.impurity)


@inlined
def _write_class_terms(batch: Batch) -> None:
    """For many classes: fill `values` with what each row changes in the terms, as a cut moves past it.

    It changes only its own class's. For Gini impurity that is the sum of squares on the left, and `more_values` has
    the rest of what is needed.
    """
    by_row = batch.buffers.by_row
    for i in strides(0, batch.size):
        store(by_row.orders, i, load(by_row.keys, i) << 32 - KEY_BITS | i // LANES)
    sum_groups_so_far(by_row.labels, by_row.orders, batch.size, by_row.weights, by_row.more_sums)
    unit = 1 / batch.weight
    for i in strides(0, batch.size):
        after = load(by_row.more_sums, i)
        before = after - load(by_row.weights, i)
        whole = load(by_row.class_weights, i)
        if batch.context.params.entropy:
            on_left = x_log_x(after * unit) - x_log_x(before * unit)
            on_right = x_log_x((whole - after) * unit) - x_log_x((whole - before) * unit)
            store(by_row.values, i, on_left + on_right)
        else:
            store(by_row.values, i, (after - before) * unit * ((after + before) * unit))
            store(by_row.more_values, i, (after - before) * unit * (whole * unit))


@inlined
def _gains(i: int, left_weights: Lanes, batch: Batch) -> Lanes:
    """The gains of one cut of each node, from the sums on its left."""
    params = batch.context.params
    by_row = batch.buffers.by_row
    unit = 1 / batch.weight
    left_sums = load(by_row.left_sums, i)
    right_weights = batch.weight - left_weights
    left = left_weights * unit
    right = right_weights * unit
    if params.entropy:
        terms = left_sums
        if params.n_classes == 2:
            right_sums = batch.target_sum - left_sums
            left_terms = x_log_x(left_sums * unit) + x_log_x((left_weights - left_sums) * unit)
            right_terms = x_log_x(right_sums * unit) + x_log_x((right_weights - right_sums) * unit)
            terms = batch.impurity + (left_terms + right_terms)
        return terms - (x_log_x(left) + x_log_x(right))
    if params.n_classes > 2:  # the sum over the classes of the square that follows
        return (left_sums - 2 * left * load(by_row.more_sums, i) + left * left * (1 - batch.impurity)) / (left * right)
    excess = (left_sums - left * batch.target_sum) * unit
    return excess * excess / (left * right)


@inlined
def best_cuts(cuts: Array, n_cuts: int, batch: Batch) -> Cuts:
    """The best of `cuts[:n_cuts]` for each node. Among equal gains, the lowest key wins."""
    params = batch.context.params
    by_row = batch.buffers.by_row
    values = by_row.target_sums
    if params.n_classes > 2:
        _write_class_terms(batch)
        values = by_row.values
    sum_lefts(by_row.keys, cuts, n_cuts, batch.size, (by_row.weights, values), (by_row.left_weights, by_row.left_sums))
    if params.min_leaf_rows > 1 or (params.n_classes > 2 and not params.entropy):
        more = (by_row.ones, by_row.more_values)
        sum_lefts(by_row.keys, cuts, n_cuts, batch.size, more, (by_row.left_rows, by_row.more_sums))

    highest = as_float32(-math.inf)
    for i in strides(0, n_cuts):
        left_weights = load(by_row.left_weights, i)
        is_allowed = (left_weights > 0) & (left_weights < batch.weight)
        if params.min_leaf_rows > 1:
            left_rows = as_int32(load(by_row.left_rows, i))
            is_allowed = min(left_rows, batch.n_rows - left_rows) >= params.min_leaf_rows
        gains = pick(is_allowed, _gains(i, left_weights, batch), -math.inf)
        store(by_row.values, i, gains)
        highest = max(gains, highest)
    ties_from = highest - tie_margins(batch)
    keys = as_int32(MAX_INT32)
    for i in strides(0, n_cuts):
        keys = pick(load(by_row.values, i) >= ties_from, min(keys, load(cuts, i)), keys)
    return Cuts(highest, keys)
