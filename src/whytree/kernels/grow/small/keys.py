"""Draw each node's next column, and key its rows on it, as `binned.keys` and `binned.categories` do for one node."""

from typing import NamedTuple

from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, pairs_of_strides, store, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_float32, as_int32, as_int64, bits_of, count_of
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.grow.binned.categories import ONE_IN_ORDER, in_order_of
from whytree.kernels.grow.binned.keys import ZOOM_UNDER, level_in
from whytree.kernels.grow.binned.state import MAX_INT32
from whytree.kernels.grow.random_draws import random_bits
from whytree.kernels.grow.small.state import Batch, SmallBuffers
from whytree.kernels.grow.small.sums import sum_groups
from whytree.kernels.grow.split_rules import draw_column
from whytree.kernels.grow.state import GrowerContext
from whytree.kernels.layout import BINS

KEY_BITS = 26  # with its sign. That leaves a lane room for a row's place in its node, which settles ties.
_AXIS_SHIFT = 16  # of 32 random bits, which keeps the products of a class's place on the axis in range


class KeyRange(NamedTuple):
    """The keys that each node has on its column."""

    low: Lanes  # of those that are not blank
    high: Lanes
    has_blanks: Lanes  # flags


@called
def _read_bins(lanes: int, place: int, size: int, context: GrowerContext, buffers: SmallBuffers) -> None:
    """Draw the column at this place in each of these lanes' orders, and make the rows' bins on it their keys."""
    by_lane = buffers.by_lane
    codes = context.codes
    keys = buffers.by_row.keys
    offsets = buffers.by_row.row_offsets
    is_random = context.params.max_features < len(codes.columns)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        order = buffers.column_orders[at(lane)]
        if is_random:
            column = draw_column(sliced(order, 0, by_lane.n_varying[at(lane)]), place, by_lane.seeds[at(lane)])
        else:
            column = order[at(place)]
        coding = codes.columns[at(column)]
        by_lane.columns[at(lane)] = column
        by_lane.blank_keys[at(lane)] = coding.bins
        by_lane.steps[at(lane)] = pick(coding.unasked != 0, 0, coding.per_bin)
        by_lane.n_categories[at(lane)] = coding.unordered * coding.levels
        bins = after(codes.by_row, column)
        for i in pairs_of_strides(lane, size):
            keys[at(i)] = bins[at(4 * offsets[at(i)])]
            keys[at(i + LANES)] = bins[at(4 * offsets[at(i + LANES)])]


@called
def _read_levels(lanes: int, size: int, context: GrowerContext, buffers: SmallBuffers) -> None:
    """Turn these lanes' keys from bins into levels."""
    keys = buffers.by_row.keys
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        coding = context.codes.columns[at(buffers.by_lane.columns[at(lane)])]
        buffers.by_lane.blank_keys[at(lane)] = coding.blank
        buffers.by_lane.steps[at(lane)] = 1
        for i in strides(lane, size):
            keys[at(i)] = level_in(keys[at(i)], buffers.by_row.rows[at(i)], coding, context.codes)


@inlined
def _key_range(size: int, buffers: SmallBuffers) -> KeyRange:
    blank_keys = load(buffers.by_lane.blank_keys, 0)
    low = as_int32(MAX_INT32)
    high = as_int32(-1)
    highest = as_int32(-1)
    for i in strides(0, size):
        keys = load(buffers.by_row.keys, i)
        low = min(low, keys)
        high = pick(keys != blank_keys, max(high, keys), high)
        highest = max(highest, keys)
    return KeyRange(low, high, highest == blank_keys)


@inlined
def key_next_columns(is_active: Lanes, place: int, batch: Batch) -> tuple[KeyRange, Lanes]:
    """Fill `keys` for the flagged nodes. Returns their range, and flags for the nodes in which the column varies."""
    by_lane = batch.buffers.by_lane
    _read_bins(bits_of(is_active), place, batch.size, batch.context, batch.buffers)
    is_active = is_active & (load(by_lane.steps, 0) > 0)
    has_categories = is_active & (load(by_lane.n_categories, 0) > 0)
    keys = _key_range(batch.size, batch.buffers)
    needs_levels = is_active & (load(by_lane.steps, 0) > 1) & (has_categories | (keys.high - keys.low < ZOOM_UNDER))
    if count_of(needs_levels):
        _read_levels(bits_of(needs_levels), batch.size, batch.context, batch.buffers)
        keys = _key_range(batch.size, batch.buffers)
    varies = is_active & ((keys.low < keys.high) | (keys.has_blanks & (keys.high >= 0)))
    if count_of(has_categories & varies):
        _key_categories(has_categories, batch)
    return KeyRange(keys.low, keys.high, keys.has_blanks & (load(by_lane.n_categories, 0) == 0) & varies), varies


@inlined
def _project_classes(batch: Batch) -> None:
    """Fill `values` with each row's weight times its class's place on an axis: a random one, turned by one step."""
    by_row = batch.buffers.by_row
    seeds = load(batch.buffers.by_lane.seeds, 0)
    for i in strides(0, batch.size):
        places = as_int32(random_bits(seeds, as_int64(load(by_row.labels, i)))) >> _AXIS_SHIFT
        store(by_row.values, i, load(by_row.weights, i) / batch.weight * as_float32(places))
    sum_groups(by_row.keys, batch.size, (by_row.weights, by_row.values), (by_row.left_weights, by_row.left_sums))
    totals = as_float32(0)
    for i in strides(0, batch.size):
        totals = totals + load(by_row.values, i)
    for i in strides(0, batch.size):
        means = load(by_row.left_sums, i) / load(by_row.left_weights, i)
        store(by_row.values, i, load(by_row.weights, i) * (means - totals / batch.weight))
    sum_groups(by_row.labels, batch.size, (by_row.values, by_row.values), (by_row.left_sums, by_row.more_sums))
    for i in strides(0, batch.size):
        store(by_row.values, i, load(by_row.weights, i) * load(by_row.left_sums, i))


@inlined
def _key_categories(has_categories: Lanes, batch: Batch) -> None:
    """Turn the flagged nodes' keys from levels into numbers in the order of their means. Fills `category_shares`."""
    params = batch.context.params
    by_row = batch.buffers.by_row
    by_lane = batch.buffers.by_lane
    projections = by_row.target_sums
    if params.n_classes > 2:
        _project_classes(batch)
        projections = by_row.values
    sum_groups(by_row.keys, batch.size, (by_row.weights, projections), (by_row.left_weights, by_row.left_sums))
    at_random = has_many_categories(batch) & ((batch.n_rows & (ONE_IN_ORDER - 1)) != 0)
    for i in strides(0, batch.size):
        levels = load(by_row.keys, i)
        category_weights = load(by_row.left_weights, i)
        in_order = in_order_of(load(by_row.left_sums, i) / category_weights)
        if params.trusts_categories:
            in_order = pick(at_random, as_int32(random_bits(load(by_lane.seeds, 0), as_int64(levels))), in_order)
        high_bytes = (in_order >> (32 - KEY_BITS)) & -BINS
        keys = high_bytes | (levels & (BINS - 1))  # the low byte keeps equal means apart
        store(by_row.keys, i, pick(has_categories, keys, levels))
        store(by_row.category_shares, i, load(by_row.weights, i) / category_weights)


@inlined
def has_many_categories(batch: Batch) -> Lanes:
    """Flags for the nodes whose column has so many categories that they could fit noise."""
    return load(batch.buffers.by_lane.n_categories, 0) > min(batch.context.params.free_levels, MAX_INT32)
