"""Score every cut. The sums are exact, and the scores are in single precision."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, bit_length, pick, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lane_memory import LOOKED_UP, load, look_up, store, strides
from whytree.kernels.compiler.lanes import (
    Lanes,
    as_float32,
    as_float64,
    as_int32,
    lane_numbers,
    max_of,
    min_of,
    multiply_add,
    rounded,
    same_bits,
    sum_of,
)
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.binned.sums import sum_lefts, total_of
from whytree.kernels.grow.state import GrowerParams, Node, Workspace

SUM_BITS = 30
_PAIRED_BITS = 10  # the most that a weight may take from a number's target_sum
_NEAR = 1e-6  # of the best score: a cut so close to it ties
_ONE = 127 << 23  # the bits of 1 as a float32

# log2(1 + t) - t, from 0 to 1, is t (1 - t) times a curve that a cubic fits. The product is right to 2e-5, and is
# exact at each power of two. These are its coefficients from t up.
_CUBIC = Chebyshev.interpolate(lambda t: (np.log2(1 + t) - t) / (t * (1 - t)), 3, (0, 1)).convert(kind=Polynomial)
_Q0, _Q1, _Q2, _Q3, _Q4 = (Polynomial(_CUBIC.coef.round(7)) * Polynomial([1, -1])).coef.tolist()


class Scale(NamedTuple):
    """How a node's sums were fitted into SUM_BITS."""

    shift: int  # of the weights
    weight: int  # their sum after that
    pair: int  # if not 0, a target_sum has its row's weight in so many low bits, and one pass sums both
    target_sum: int  # the sum of the target_sums
    base: float  # a cut's gain is this, plus its score times the rate
    rate: float


@inlined
def line_up(node: Node, params: GrowerParams, work: Workspace, binned: BinnedBuffers) -> Scale:
    """Unpack the node's samples. Lanes past the last repeat the first row, with no weight."""
    count, weight, mask = node.stop - node.start, node.weight_count >> params.shift, (1 << params.row_bits) - 1
    bits, first = bit_length(weight), work.samples[at(node.start)] & mask
    shift, pair = (
        max(0, bits - SUM_BITS),
        bits * (node.classes <= 2) * (bits <= (15 if params.classes else _PAIRED_BITS)),
    )
    # Weighted distances from the mean add up to no more than the root of weight times cost, which is under 2 ** reach.
    reach = (as_bits(node.cost * weight) >> 52) - 1021 >> 1
    steps = as_float(1023 + SUM_BITS - pair - reach << 52)
    target_sums = as_int32(0)
    for i in strides(0, count):
        samples, inside = load(work.samples, node.start + i), lane_numbers() < count - i
        rows = pick(inside, as_int32(samples) & mask, first)
        weights = pick(inside, max(as_int32(samples >> (params.shift + shift)), 1), 0)
        if params.classes:
            own = pick(lane_numbers() >= work.ends[0] - i, weights, 0)
        else:
            distances = (load(work.distances, i) - node.offset) * as_float64(samples >> params.shift)
            own = as_int32(rounded(pick(inside, distances, 0.0) * steps))
        store(binned.rows, i, rows)
        store(binned.weights, i, weights)
        if pair or not params.classes:
            store(binned.target_sums, i, (own << pair) + weights if pair else own)
        target_sums = target_sums + own
    scaled = total_of(binned.weights, plain(0), count) if shift else weight
    if not params.classes:
        return Scale(shift, scaled, pair, sum_of(target_sums), 0.0, scaled / (steps * steps * weight))
    if not params.entropy:
        return Scale(shift, scaled, pair, node.target_sum, node.cost, 2 * weight / scaled)
    return Scale(shift, scaled, pair, node.target_sum, node.cost, float(weight) if weight >= LOOKED_UP else 1.0)


@inlined
def _x_log_x(x: Lanes) -> Lanes:
    """A float's bits are its exponent plus the t in 1 + t, which is most of its logarithm. It is 0 for 0."""
    bits = same_bits(x)
    t = same_bits(bits & ((1 << 23) - 1) | _ONE) - 1
    rest = multiply_add(multiply_add(multiply_add(multiply_add(t, _Q4, _Q3), t, _Q2), t, _Q1), t, _Q0) * t
    return x * multiply_add(as_float32(bits - _ONE), 2.0**-23, rest)


@inlined
def _n_log_n(sums: Lanes, scale: Scale, binned: BinnedBuffers) -> Lanes:
    """A large n is taken as a share of the node, so that the terms do not cancel."""
    if scale.weight < LOOKED_UP:
        return look_up(binned.n_log_n, sums)
    return _x_log_x(as_float32(sums) * (1 / scale.weight))


@inlined
def _term(sums: Lanes, others: Lanes, scale: Scale, params: GrowerParams, binned: BinnedBuffers) -> Lanes:
    """What one class, or the target_sums, add to a side's terms. `others` is the weight there of the classes before it.

    Gini impurity counts the pairs of unlike rows. Taken as 1 - Σp², it would round a rare class away.
    """
    if params.entropy:
        return _n_log_n(sums, scale, binned)
    return as_float32(sums) * as_float32(0 - others if params.classes else sums)


@inlined
def _add_terms(cuts: int, total: int, before: int, scale: Scale, params: GrowerParams, binned: BinnedBuffers) -> None:
    """`binned.sums` is one class's weight, or the target_sums. The classes `before` it have so much weight in all."""
    for i in strides(0, cuts):
        sums, others = load(binned.sums, i), load(binned.lefts, i) if before else as_int32(0)
        left = _term(sums, others, scale, params, binned)
        right = _term(total - sums, before - others, scale, params, binned)
        if before:
            left, right = left + load(binned.scores, i), right + load(binned.terms, i)
        store(binned.scores, i, left)
        store(binned.terms, i, right)
        store(binned.lefts, i, sums + others)


@inlined
def parts_of(node: Node, scale: Scale, params: GrowerParams) -> int:
    """The passes that summing takes: one for a pair, or one for each class, or else the target_sums and then the weights."""
    return 1 if scale.pair else node.classes if params.classes else 2


@inlined
def part_of(
    part: int, node: Node, scale: Scale, params: GrowerParams, work: Workspace, binned: BinnedBuffers
) -> tuple[Array, int, int]:
    """What is summed in a pass, and over which samples."""
    if scale.pair or not params.classes:
        return binned.weights if part else binned.target_sums, 0, node.stop - node.start
    return binned.weights, work.ends[at(part - 1)] if part else 0, work.ends[part]


@inlined
def _sum_parts(
    slots: int, probes: int, node: Node, scale: Scale, params: GrowerParams, work: Workspace, binned: BinnedBuffers
) -> None:
    """A limit on a leaf's rows takes one more pass, which counts them."""
    cuts, parts, before = binned.slots[at(slots - 1)].stop, parts_of(node, scale, params), plain(0)
    for part in range(parts + (params.min_leaf_rows > 1)):
        if part < parts:
            values, start, stop = part_of(part, node, scale, params, work, binned)
        else:
            values, start, stop = binned.levels, 0, node.stop - node.start
            for i in strides(0, stop):
                store(values, i, as_int32(1))
        has_terms = not scale.pair and part < (parts if params.classes else 1)
        sums = binned.sums if has_terms or part == parts else binned.lefts
        sum_lefts(work.sides, values, start, stop, slots, probes, sums, binned)
        if has_terms:
            total = work.totals[at(work.present[part])] >> params.shift if params.classes else scale.target_sum
            total = total_of(values, start, stop) if scale.shift else total
            _add_terms(cuts, total, before, scale, params, binned)
            before += total


@inlined
def score_cuts(
    slots: int, probes: int, node: Node, scale: Scale, params: GrowerParams, work: Workspace, binned: BinnedBuffers
) -> None:
    """Fill `binned.scores`: higher is better, and a cut that leaves a branch too small gets -inf."""
    _sum_parts(slots, probes, node, scale, params, work, binned)
    count, least = node.stop - node.start, max(1, -(-node.min_leaf_weight >> scale.shift))
    for i in strides(0, binned.slots[at(slots - 1)].stop):
        lefts = load(binned.lefts, i)
        if scale.pair:
            lefts, target_sums = lefts & (1 << scale.pair) - 1, lefts >> scale.pair
            others, others_right = lefts - target_sums, scale.weight - scale.target_sum - (lefts - target_sums)
            first = _term(target_sums, others, scale, params, binned)
            second = _term(scale.target_sum - target_sums, others_right, scale, params, binned)
            if params.entropy:
                first, second = first + _n_log_n(others, scale, binned), second + _n_log_n(others_right, scale, binned)
            store(binned.lefts, i, lefts)
        else:
            first, second = load(binned.scores, i), load(binned.terms, i)
        rights = scale.weight - lefts
        if params.entropy:
            scores = (first - _n_log_n(lefts, scale, binned)) + (second - _n_log_n(rights, scale, binned))
        else:
            scores = first / as_float32(lefts) + second / as_float32(rights)
        allowed = min(lefts, rights) >= least
        if params.min_leaf_rows > 1:
            rows = load(binned.sums, i)
            allowed = allowed & (min(rows, count - rows) >= params.min_leaf_rows)
        store(binned.scores, i, pick(allowed, scores, -math.inf))


@inlined
def best_cut(first: int, stop: int, binned: BinnedBuffers) -> tuple[float, int]:
    """The highest score among these cuts, and the least name of those that tie with it."""
    best, names = as_float32(-math.inf), as_int32(2**31 - 1)
    for i in strides(first, stop):
        best = pick(lane_numbers() < stop - i, max(best, load(binned.scores, i)), best)
    score = max_of(best)
    least = min(as_float32(score) * (1 - _NEAR), as_float32(score) * (1 + _NEAR))
    for i in strides(first, stop):
        ties = (lane_numbers() < stop - i) & (load(binned.scores, i) >= least)
        names = pick(ties, min(names, load(binned.names, i)), names)
    return float(score), min_of(names)
