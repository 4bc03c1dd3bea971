"""Score every cut. The sums are exact, and the scores are in single precision."""

import math

from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, bit_length, pick, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lane_memory import LOOKED_UP, load, look_up, store, strides
from whytree.kernels.compiler.lanes import (
    Lanes,
    as_float32,
    as_float64,
    as_int32,
    lane_numbers,
    rounded,
    sum_of,
)
from whytree.kernels.grow.binned.class_terms import sum_terms_by_pairs
from whytree.kernels.grow.binned.state import BinnedBuffers, NodeSearch, Scale, Summand
from whytree.kernels.grow.binned.sums import sum_lefts, total_of
from whytree.kernels.grow.lane_entropy import x_log_x
from whytree.kernels.grow.split_rules import EXPONENT_BIAS, MANTISSA_BITS
from whytree.kernels.grow.state import GrowerContext, GrowerParams, NodeStats

SUM_BITS = 30  # a sum fits an int32, with a bit to spare for rounding
_MAX_PACKED_CLASS_BITS = SUM_BITS // 2  # the weight and the second class's weight need as many bits each
_MAX_PACKED_NUMBER_BITS = 10  # more would leave a number's target sum too few bits to be precise


@inlined
def unpack_samples(node: NodeStats, context: GrowerContext, buffers: BinnedBuffers) -> Scale:
    """Fill `rows`, `weights` and `target_sums`, and return their scale. Spare lanes get the first row and no weight."""
    params = context.params
    work = context.work
    n_rows = node.stop - node.start
    weight = node.weight_count >> params.weight_shift
    weight_bits = bit_length(weight)
    shift = max(0, weight_bits - SUM_BITS)
    max_packed_bits = _MAX_PACKED_CLASS_BITS if params.n_classes else _MAX_PACKED_NUMBER_BITS
    packed_bits = weight_bits if (node.n_classes <= 2) & (weight_bits <= max_packed_bits) else 0
    # Weighted distances from the mean add up to no more than the root of weight times cost, under 2 ** distance_bits.
    exponent = (as_bits(node.cost * weight) >> MANTISSA_BITS) - EXPONENT_BIAS
    distance_bits = (exponent + 2) >> 1
    steps_per_unit = as_float((EXPONENT_BIAS + SUM_BITS - packed_bits - distance_bits) << MANTISSA_BITS)
    row_mask = (1 << params.row_bits) - 1
    first_row = work.samples[at(node.start)] & row_mask
    totals = as_int32(0)
    for i in strides(0, n_rows):
        samples = load(work.samples, node.start + i)
        in_node = lane_numbers() < n_rows - i
        weights = pick(in_node, max(as_int32(samples >> (params.weight_shift + shift)), 1), 0)
        if params.n_classes:  # the weight, if the sample is past the first class
            target_sums = pick(lane_numbers() >= work.class_ends[0] - i, weights, 0)
        else:
            distances = (load(work.distances, i) - node.mean_distance) * as_float64(samples >> params.weight_shift)
            target_sums = as_int32(rounded(pick(in_node, distances, 0.0) * steps_per_unit))
        store(buffers.rows, i, pick(in_node, as_int32(samples) & row_mask, first_row))
        store(buffers.weights, i, weights)
        if packed_bits:
            store(buffers.target_sums, i, (target_sums << packed_bits) + weights)
        elif not params.n_classes:
            store(buffers.target_sums, i, target_sums)
        totals = totals + target_sums
    scaled_weight = total_of(Summand(buffers.weights, 0, n_rows)) if shift else weight
    if not params.n_classes:
        rate = scaled_weight / (steps_per_unit * steps_per_unit * weight)
        return Scale(shift, scaled_weight, packed_bits, sum_of(totals), 1 if packed_bits else 2, base=0.0, rate=rate)
    entropy_rate = float(weight) if weight >= LOOKED_UP else 1.0  # as `_n_log_n` takes shares or whole weights
    rate = entropy_rate if params.entropy else 2 * weight / scaled_weight
    n_passes = 1 if packed_bits else node.n_classes
    return Scale(shift, scaled_weight, packed_bits, node.target_sum, n_passes, base=node.cost, rate=rate)


@inlined
def _n_log_n(weights: Lanes, scale: Scale, buffers: BinnedBuffers) -> Lanes:
    """The terms of entropy. In a heavy node a weight is taken as a share of it, so that the terms do not cancel."""
    if scale.weight < LOOKED_UP:
        return look_up(buffers.n_log_n, weights)
    return x_log_x(as_float32(weights) * (1 / scale.weight))


@inlined
def _term(sums: Lanes, others: Lanes, scale: Scale, params: GrowerParams, buffers: BinnedBuffers) -> Lanes:
    """What one class, or a number's target sum, adds to a side's terms. `others` is earlier classes' weight there.

    Gini impurity counts the pairs of unlike rows. Taken as 1 - Σp², it would round a rare class away.
    """
    if params.entropy:
        return _n_log_n(sums, scale, buffers)
    factor = 0 - others if params.n_classes else sums
    return as_float32(sums) * as_float32(factor)


@inlined
def _add_terms(
    n_cuts: int, total: int, before: int, scale: Scale, params: GrowerParams, buffers: BinnedBuffers
) -> None:
    """Add the terms of `left_sums`, one class's weights or a number's target sums, to both sides of every cut.

    `total` is their sum over the node, and `before` is the weight of the earlier classes.
    """
    for i in strides(0, n_cuts):
        sums = load(buffers.left_sums, i)
        others = load(buffers.left_weights, i) if before else as_int32(0)
        left_terms = _term(sums, others, scale, params, buffers)
        right_terms = _term(total - sums, before - others, scale, params, buffers)
        if before:
            left_terms = left_terms + load(buffers.scores, i)
            right_terms = right_terms + load(buffers.right_terms, i)
        store(buffers.scores, i, left_terms)
        store(buffers.right_terms, i, right_terms)
        store(buffers.left_weights, i, sums + others)


@inlined
def summand_of(pass_number: int, search: NodeSearch) -> Summand:
    """What a pass adds up: one class's weights, or else the target sums and then, unless packed, the weights."""
    buffers = search.buffers
    if search.scale.packed_bits or not search.context.params.n_classes:
        return Summand(buffers.weights if pass_number else buffers.target_sums, 0, search.n_rows)
    class_ends = search.context.work.class_ends
    start = class_ends[at(pass_number - 1)] if pass_number else 0
    return Summand(buffers.weights, start, class_ends[pass_number])


@inlined
def _sum_passes(n_slots: int, n_probes: int, by_pairs: bool, search: NodeSearch) -> None:
    """Fill `left_weights` and, unless the sums are packed in it, each side's terms.

    A limit on a leaf's rows takes one more pass, which counts them into `left_sums`.
    """
    n_rows = search.n_rows
    scale = search.scale
    context = search.context
    buffers = search.buffers
    params = context.params
    work = context.work
    n_cuts = buffers.slots[at(n_slots - 1)].stop
    before = plain(0)
    n_passes = 1 if by_pairs else scale.n_passes
    for pass_number in range(n_passes + (params.min_leaf_rows > 1)):
        counts_rows = pass_number == n_passes
        if counts_rows:
            summand = Summand(buffers.levels, 0, n_rows)
            for i in strides(0, n_rows):
                store(buffers.levels, i, as_int32(1))
        else:
            summand = Summand(buffers.weights, 0, n_rows) if by_pairs else summand_of(pass_number, search)
        has_terms = not (scale.packed_bits or by_pairs) and pass_number < (scale.n_passes if params.n_classes else 1)
        sums = buffers.left_sums if has_terms or counts_rows else buffers.left_weights
        sum_lefts(work.sides, summand, n_slots, n_probes, sums, buffers)
        if has_terms:
            if scale.shift:
                total = total_of(summand)
            elif params.n_classes:
                total = work.class_totals[at(work.present_classes[pass_number])] >> params.weight_shift
            else:
                total = scale.target_sum
            _add_terms(n_cuts, total, before, scale, params, buffers)
            before += total
        elif by_pairs and not counts_rows:
            sum_terms_by_pairs(n_slots, search)


@inlined
def score_cuts(n_slots: int, n_probes: int, by_pairs: bool, search: NodeSearch) -> None:
    """Fill `scores` and `left_weights`. Higher is better, and a cut that leaves too small a branch gets -inf."""
    _sum_passes(n_slots, n_probes, by_pairs, search)
    node = search.node
    n_rows = search.n_rows
    scale = search.scale
    context = search.context
    buffers = search.buffers
    params = context.params
    min_weight = max(1, -(-node.min_leaf_weight >> scale.shift))  # rounded up
    for i in strides(0, buffers.slots[at(n_slots - 1)].stop):
        left_weights = load(buffers.left_weights, i)
        if scale.packed_bits:
            left_sums = left_weights >> scale.packed_bits
            left_weights = left_weights & (1 << scale.packed_bits) - 1
            left_others = left_weights - left_sums  # for two classes, the first one's weight
            right_others = scale.weight - scale.target_sum - left_others
            left_terms = _term(left_sums, left_others, scale, params, buffers)
            right_terms = _term(scale.target_sum - left_sums, right_others, scale, params, buffers)
            if params.entropy:
                left_terms = left_terms + _n_log_n(left_others, scale, buffers)
                right_terms = right_terms + _n_log_n(right_others, scale, buffers)
            store(buffers.left_weights, i, left_weights)
        else:
            left_terms = load(buffers.scores, i)
            right_terms = load(buffers.right_terms, i)
        right_weights = scale.weight - left_weights
        if params.entropy:
            left_scores = left_terms - _n_log_n(left_weights, scale, buffers)
            right_scores = right_terms - _n_log_n(right_weights, scale, buffers)
            scores = left_scores + right_scores
        else:
            scores = left_terms / as_float32(left_weights) + right_terms / as_float32(right_weights)
        allowed = min(left_weights, right_weights) >= min_weight
        if params.min_leaf_rows > 1:
            left_rows = load(buffers.left_sums, i)
            allowed = allowed & (min(left_rows, n_rows - left_rows) >= params.min_leaf_rows)
        store(buffers.scores, i, pick(allowed, scores, -math.inf))
