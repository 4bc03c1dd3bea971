"""Take a batch of nodes from the pool's queues, and lay their rows out in lanes."""

from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, gather, load, pairs_of_strides, store, strides
from whytree.kernels.compiler.lanes import (
    LANES,
    Lanes,
    as_float32,
    as_float64,
    as_int32,
    as_int64,
    count_of,
    lane_numbers,
    rounded,
    same_bits,
)
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.keys import bytes_by_row
from whytree.kernels.grow.lane_entropy import FLOAT32_BIAS, FLOAT32_MANTISSA_BITS, x_log_x
from whytree.kernels.grow.random_draws import random_bits
from whytree.kernels.grow.small.state import N_QUEUES, Batch, ByRow, SmallBuffers
from whytree.kernels.grow.small.sums import sum_groups
from whytree.kernels.grow.state import GrowerContext

_MAX_WEIGHT = 2.0**22  # of a node, so that its sums are exact in single precision


@called
def take_nodes(buffers: SmallBuffers) -> tuple[int, int]:
    """Give the largest waiting nodes a lane each. Returns how many there are, and the batch's size.

    Any spare lanes repeat the first node.
    """
    pool = buffers.pool
    by_lane = buffers.by_lane
    queue = N_QUEUES - 1
    while queue and pool.queues[at(queue)] < 0:
        queue -= 1
    size = 2 * queue * LANES
    n_nodes = 0
    while queue and n_nodes < LANES:
        place = pool.queues[at(queue)]
        if place < 0:
            queue -= 1
            continue
        node = pool.nodes[at(place)]
        pool.queues[at(queue)] = node.next
        by_lane.places[at(n_nodes)] = place
        by_lane.first_samples[at(n_nodes)] = node.first_sample
        by_lane.row_sets[at(n_nodes)] = node.row_set
        by_lane.depths[at(n_nodes)] = node.depth
        by_lane.root_seeds[at(n_nodes)] = node.seed
        n_nodes += 1
    for lane in range(n_nodes, LANES):
        by_lane.first_samples[lane] = by_lane.first_samples[0]
        by_lane.row_sets[lane] = by_lane.row_sets[0]
    return n_nodes, size


@inlined
def _lowest_bits(sets: Lanes) -> Lanes:
    return sets & (0 - sets)


@inlined
def _place_of_bit(bits: Lanes) -> Lanes:
    """Where each lane's one bit is, which as a float is its exponent."""
    return (same_bits(as_float32(bits)) >> FLOAT32_MANTISSA_BITS & 0xFF) - FLOAT32_BIAS


@inlined
def _read_rows(size: int, context: GrowerContext, buffers: SmallBuffers) -> Lanes:
    """Fill in each row's bit, weight_count, row, label and target. Returns each node's weight_count."""
    params = context.params
    by_row = buffers.by_row
    first_samples = load(buffers.by_lane.first_samples, 0)
    rest = load(buffers.by_lane.row_sets, 0)
    first_bits = _lowest_bits(rest)
    for i in strides(0, size):
        bits = _lowest_bits(rest)
        rest = rest ^ bits
        store(by_row.bits, i, bits)
        store(by_row.orders, i, first_samples + _place_of_bit(pick(bits != 0, bits, first_bits)))
    totals = as_int64(0)
    for i in strides(0, size):
        samples = gather(buffers.pool.samples, by_row.orders, i)
        is_real = load(by_row.bits, i) != 0
        weight_counts = pick(is_real, samples & (-1 << params.weight_shift) | 1, 0)
        labels = as_int32((samples & (1 << params.weight_shift) - 1) >> params.row_bits)
        store(by_row.weight_counts, i, weight_counts)
        store(by_row.ones, i, pick(is_real, as_float32(1), 0))
        rows = as_int32(samples) & (1 << params.row_bits) - 1
        store(by_row.rows, i, rows)
        store(by_row.row_offsets, i, rows * (bytes_by_row(context.codes) >> 2))
        store(by_row.labels, i, labels)
        store(by_row.targets, i, labels)
        totals = totals + weight_counts
    if not params.n_classes:
        for i in strides(0, size):
            store(by_row.targets, i, gather(context.targets.numbers, by_row.rows, i))
    return totals


@inlined
def _scale_weights(size: int, totals: Lanes, weight_shift: int, by_row: ByRow) -> Lanes:
    """Fill in `weights`, and return each node's sum of them."""
    factors = min(_MAX_WEIGHT / as_float32(totals >> weight_shift), 1)
    node_weights = as_float32(0)
    for i in strides(0, size):
        scaled = rounded(as_float32(load(by_row.weight_counts, i) >> weight_shift) * factors)
        weights = max(scaled, load(by_row.ones, i))
        store(by_row.weights, i, weights)
        node_weights = node_weights + weights
    return node_weights


@inlined
def _sum_numbers(size: int, weight: Lanes, by_row: ByRow) -> tuple[Lanes, Lanes]:
    """Fill in `target_sums`, in units of each node's widest distance. Returns the variances, and their unit."""
    origins = load(by_row.targets, 0)
    widest = as_float64(0)
    for i in strides(0, size):
        distances = load(by_row.targets, i) - origins
        widest = max(widest, max(distances, 0 - distances))
    totals = as_float32(0)
    for i in strides(0, size):
        distances = as_float32((load(by_row.targets, i) - origins) / widest)
        store(by_row.values, i, distances)
        totals = totals + distances * load(by_row.weights, i)
    means = totals / weight
    squares = as_float32(0)
    for i in strides(0, size):
        distances = load(by_row.values, i) - means
        target_sums = distances * load(by_row.weights, i)
        store(by_row.target_sums, i, target_sums)
        squares = squares + target_sums * distances
    return squares / weight, widest * widest


@inlined
def _sum_two_classes(size: int, by_row: ByRow) -> Lanes:
    """Fill in `target_sums`, and return each node's sum of them."""
    totals = as_float32(0)
    for i in strides(0, size):
        target_sums = pick(load(by_row.labels, i) != 0, load(by_row.weights, i), 0)
        store(by_row.target_sums, i, target_sums)
        totals = totals + target_sums
    return totals


@inlined
def _sum_many_classes(size: int, weight: Lanes, entropy: bool, by_row: ByRow) -> Lanes:
    """Fill in `class_weights`, and return each node's impurity. Each row brings its part of its class's term."""
    sum_groups(by_row.labels, size, (by_row.weights, by_row.weights), (by_row.class_weights, by_row.more_sums))
    impurity = as_float32(0)
    for i in strides(0, size):
        class_weights = load(by_row.class_weights, i)
        shares = class_weights / weight
        terms = 0 - x_log_x(shares) if entropy else shares * (1 - shares)
        impurity = impurity + terms * (load(by_row.weights, i) / class_weights)
    return impurity


@inlined
def laid_out(n_nodes: int, size: int, context: GrowerContext, buffers: SmallBuffers) -> Batch:
    """The batch of the nodes that `take_nodes` gave."""
    params = context.params
    by_row = buffers.by_row
    by_lane = buffers.by_lane
    store(by_lane.seeds, 0, random_bits(load(by_lane.root_seeds, 0), as_int64(load(by_lane.row_sets, 0))))
    totals = _read_rows(size, context, buffers)
    weight = _scale_weights(size, totals, params.weight_shift, by_row)
    target_sum = as_float32(0)
    gain_unit = as_float64(1)
    if not params.n_classes:
        impurity, gain_unit = _sum_numbers(size, weight, by_row)
    elif params.n_classes > 2:
        impurity = _sum_many_classes(size, weight, params.entropy, by_row)
    else:
        target_sum = _sum_two_classes(size, by_row)
        second = target_sum / weight
        first = (weight - target_sum) / weight
        impurity = 0 - x_log_x(first) - x_log_x(second) if params.entropy else first * second
        gain_unit = as_float64(1 if params.entropy else 2)  # Gini impurity is twice the variance of the label
    _list_varying_columns(n_nodes, size, context, buffers)
    n_rows = as_int32(totals & (1 << params.row_bits) - 1)
    return Batch(n_nodes, size, n_rows, weight, target_sum, impurity, gain_unit, context, buffers)


@called
def _list_varying_columns(n_nodes: int, size: int, context: GrowerContext, buffers: SmallBuffers) -> None:
    """Fill `column_orders` and `n_varying`. A column that has finer levels may vary inside one bin."""
    n_columns = len(context.codes.columns)
    for lane in range(n_nodes):
        offsets = after(buffers.by_row.row_offsets, lane)
        order = buffers.column_orders[lane]
        n_varying = plain(0)
        for first in strides(0, n_columns):
            columns = lane_numbers() + first
            varies = load(buffers.has_finer_levels, first)
            if count_of((varies == 0) & (columns < n_columns)):
                bins = after(context.codes.by_row, first)
                first_row = load(bins, 4 * offsets[0])
                for i in pairs_of_strides(0, size):
                    varies = varies | (load(bins, 4 * offsets[at(i)]) ^ first_row)
                    varies = varies | (load(bins, 4 * offsets[at(i + LANES)]) ^ first_row)
            n_varying = append(order, n_varying, columns, (varies != 0) & (columns < n_columns))
        buffers.by_lane.n_varying[lane] = n_varying
