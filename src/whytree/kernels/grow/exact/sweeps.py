"""Find the best cut through sorted entries. Among equal cuts the first wins."""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.split_rules import (
    ENTROPY_BY_LOGS,
    ENTROPY_BY_TABLE,
    SQUARES,
    Criterion,
    cost_of,
    large_enough,
    term,
    two_class_cost,
)
from whytree.kernels.grow.state import Entries, GrowerContext, GrowerParams, NodeStats

Terms = tuple[float, float]  # the sums of the classes' terms on the left of a cut and on its right


class CutRange(NamedTuple):
    """The cuts after each of the entries from `first` to `stop` - 1."""

    n_blanks: int  # so many entries at the end are blanks. A sweep starts them on the left, by negative indices.
    first: int
    stop: int


class Cut(NamedTuple):
    """A place between two entries."""

    gain: float  # -inf if there is no cut
    last: int  # the last entry on the left
    left: int  # the weight_count on the left


@called
def without_small_branches(weight_counts: Array, cuts: CutRange, node: NodeStats, params: GrowerParams) -> CutRange:
    """The cuts that leave both branches large enough. Finding them first keeps the test out of the sweep."""
    n_blanks, first, stop = cuts
    left = 0
    for i in range(-n_blanks, first):
        left += weight_counts[i]
    while first < stop and not large_enough(left + weight_counts[at(first)], node, params):
        left += weight_counts[at(first)]
        first += 1
    right = plain(0)
    for i in range(stop, len(weight_counts) - n_blanks):
        right += weight_counts[at(i)]
    while first < stop and not large_enough(right, node, params):
        stop -= 1
        right += weight_counts[at(stop)]
    return CutRange(n_blanks, first, stop)


@inlined
def better_cut(best: Cut, cut: Cut, keys: Array, tolerance: float) -> Cut:
    """The better of the best cut so far and a later one, which counts only if it lies between two different keys.

    While a sweep runs, the gain held in `best` has the tolerance added, so that only a clear win replaces it.
    """
    wins = pick(keys[at(cut.last)] != keys[at(cut.last + 1)], cut.gain, -math.inf) > best.gain
    gain = pick(wins, cut.gain + tolerance, best.gain)
    return Cut(gain, pick(wins, cut.last, best.last), pick(wins, cut.left, best.left))


@inlined
def _sweep_sums(entries: Entries, cuts: CutRange, node: NodeStats, criterion: Criterion, params: GrowerParams) -> Cut:
    """The best cut for a number or for two classes, where a weight and a target sum describe a side."""
    keys, weight_counts, target_sums = entries
    weight = node.weight_count >> params.weight_shift
    best = Cut(-math.inf, cuts.first, node.weight_count)
    left = 0
    left_sum = 0
    for i in range(-cuts.n_blanks, cuts.first):
        left += weight_counts[i]
        left_sum += target_sums[i]
    if criterion.formula == SQUARES:
        mean = node.target_sum / weight
        scale = node.cost_scale * weight
        for i in range(cuts.first, cuts.stop):
            left += weight_counts[at(i)]
            left_sum += target_sums[at(i)]
            on_left = float(left >> params.weight_shift)
            excess = left_sum - on_left * mean
            gain = excess * excess * scale / (on_left * (weight - on_left))  # the sum of squares between the sides
            best = better_cut(best, Cut(gain, i, left), keys, node.tolerance)
        return best
    for i in range(cuts.first, cuts.stop):
        left += weight_counts[at(i)]
        left_sum += target_sums[at(i)]
        left_weight = left >> params.weight_shift
        left_cost = two_class_cost(left_weight, left_sum, criterion)
        right_cost = two_class_cost(weight - left_weight, node.target_sum - left_sum, criterion)
        best = better_cut(best, Cut(node.cost - (left_cost + right_cost), i, left), keys, node.tolerance)
    return best


@inlined
def move_left(label: int, weight: int, terms: Terms, criterion: Criterion, context: GrowerContext) -> Terms:
    """Move weight of one class across the cut, and return the sides' new terms. No other class is looked at."""
    work = context.work
    on_left = work.left_weights[at(label)]
    on_right = (work.class_totals[at(label)] >> context.params.weight_shift) - on_left
    work.left_weights[at(label)] = on_left + weight
    left_terms = terms[0] + (term(on_left + weight, criterion) - term(on_left, criterion))
    right_terms = terms[1] + (term(on_right - weight, criterion) - term(on_right, criterion))
    return left_terms, right_terms


@inlined
def gain_of(left: int, terms: Terms, node: NodeStats, criterion: Criterion, params: GrowerParams) -> float:
    """The gain of a cut with these terms, and this weight_count on its left."""
    left_cost = cost_of(left >> params.weight_shift, terms[0], criterion)
    right_cost = cost_of((node.weight_count - left) >> params.weight_shift, terms[1], criterion)
    return node.cost - (left_cost + right_cost)


@inlined
def _sweep_classes(
    entries: Entries, cuts: CutRange, node: NodeStats, criterion: Criterion, context: GrowerContext
) -> Cut:
    """The best cut for more than two classes."""
    params = context.params
    keys, weight_counts, labels = entries
    for i in range(node.n_classes):
        context.work.left_weights[at(context.work.present_classes[i])] = 0
    best = Cut(-math.inf, cuts.first, node.weight_count)
    left = plain(0)
    terms = (0.0, node.terms)
    for i in range(-cuts.n_blanks, cuts.first):
        left += weight_counts[i]
        terms = move_left(labels[i], weight_counts[i] >> params.weight_shift, terms, criterion, context)
    for i in range(cuts.first, cuts.stop):
        left += weight_counts[at(i)]
        terms = move_left(labels[at(i)], weight_counts[at(i)] >> params.weight_shift, terms, criterion, context)
        best = better_cut(best, Cut(gain_of(left, terms, node, criterion, params), i, left), keys, node.tolerance)
    return best


@inlined
def _sweep(entries: Entries, cuts: CutRange, node: NodeStats, formula: int, context: GrowerContext) -> Cut:
    criterion = Criterion(formula, context.targets.n_log_n)
    if node.n_classes > 2:
        best = _sweep_classes(entries, cuts, node, criterion, context)
    else:
        best = _sweep_sums(entries, cuts, node, criterion, context.params)
    return Cut(best.gain - node.tolerance, best.last, best.left)


@called
def _sweep_by_table(entries: Entries, cuts: CutRange, node: NodeStats, context: GrowerContext) -> Cut:
    return _sweep(entries, cuts, node, plain(ENTROPY_BY_TABLE), context)


@called
def _sweep_by_logs(entries: Entries, cuts: CutRange, node: NodeStats, context: GrowerContext) -> Cut:
    return _sweep(entries, cuts, node, plain(ENTROPY_BY_LOGS), context)


@called
def _sweep_by_squares(entries: Entries, cuts: CutRange, node: NodeStats, context: GrowerContext) -> Cut:
    return _sweep(entries, cuts, node, plain(SQUARES), context)


@inlined
def sweep(entries: Entries, cuts: CutRange, node: NodeStats, criterion: Criterion, context: GrowerContext) -> Cut:
    """The best of these cuts. Each formula has a copy of the loops, in which it is a constant and its tests vanish."""
    if criterion.formula == ENTROPY_BY_TABLE:
        return _sweep_by_table(entries, cuts, node, context)
    if criterion.formula == SQUARES:
        return _sweep_by_squares(entries, cuts, node, context)
    return _sweep_by_logs(entries, cuts, node, context)
