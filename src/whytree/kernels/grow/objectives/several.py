"""Several targets at once. A set of rows is described by a sum for each target, or for each class of each target."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import Lanes, as_float64, lane_numbers, multiply_add, sum_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.exact.sweeps import CutRange
from whytree.kernels.grow.objectives.poisson import poisson_gain
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, CLASSES, POISSON
from whytree.kernels.grow.packing import row_of, weight_count_of
from whytree.kernels.grow.split_rules import Criterion, cost_of, term
from whytree.kernels.grow.state import Entries, GrowerContext, NodeStats
from whytree.kernels.layout import BINS

_ONE_BY_ONE_UP_TO = 6  # sums: so few would leave most lanes idle


@inlined
def _clear(sums: Array, width: int) -> None:
    for first in strides(0, width):
        store(sums, first, as_float64(0))


@inlined
def _add_row(row: int, weight: int, sums: Array, context: GrowerContext) -> None:
    """Add a row to some sums. Lanes past the last target take in the next row's numbers, and are never used."""
    n_targets = context.objective.n_targets
    numbers = after(context.targets.numbers, row * n_targets)
    origins = context.scratch.origins
    if context.objective.loss == CLASSES:
        for target in range(n_targets):
            sums[at(int(numbers[target]))] += weight
    elif n_targets <= _ONE_BY_ONE_UP_TO:
        for target in range(n_targets):
            sums[target] += (numbers[target] - origins[target]) * weight
    else:
        for first in strides(0, n_targets):
            store(sums, first, load(sums, first) + (load(numbers, first) - load(origins, first)) * float(weight))


@inlined
def _add_entry(row_or_bin: int, weight: int, context: GrowerContext) -> None:
    """Add an entry to `sums`: a row, or all those of a bin."""
    sums = context.scratch.sums
    if row_or_bin >= 0:
        _add_row(row_or_bin, weight, sums, context)
        return
    for first in strides(0, context.objective.width):
        store(sums, first, load(sums, first) + load(context.scratch.sums_by_bin[at(~row_or_bin)], first))


@called
def entries_by_summing(coding: Any, samples: Array, context: GrowerContext) -> int:
    """Write an entry for each bin in use of a column whose bins are its levels. Returns how many there are."""
    params = context.params
    keys, weight_counts, target_sums = context.work.entries
    bins = context.codes.planes[at(coding.plane)]
    n_bins = min(coding.bins + 1, BINS)
    for number in range(n_bins):
        weight_counts[number] = 0
        _clear(context.scratch.sums_by_bin[number], context.objective.width)
    for i in range(len(samples)):
        row = row_of(samples[i], params)
        weight_counts[bins[at(row)]] += weight_count_of(samples[i], params)
        _add_row(row, samples[i] >> params.weight_shift, context.scratch.sums_by_bin[bins[at(row)]], context)

    n_entries = 0
    for number in range(n_bins):  # the next writes over each entry unless its bin is in use, which spares a branch
        weight_count = weight_counts[number]
        keys[at(n_entries)] = number
        weight_counts[at(n_entries)] = weight_count
        target_sums[at(n_entries)] = ~number
        n_entries += weight_count != 0
    return n_entries


@inlined
def _squared_excesses(first: int, weight: int, context: GrowerContext) -> Lanes:
    """For sixteen of `sums`, over rows of this weight: the square of how far each is from the node's share."""
    excesses = load(context.scratch.sums, first) - load(context.scratch.means, first) * float(weight)
    return pick(lane_numbers() < context.objective.width - first, excesses * excesses, 0.0)


@inlined
def _gain(left_weight: int, weight: int, node: NodeStats, criterion: Criterion, context: GrowerContext) -> float:
    """The gain of the cut that has `sums` on its left."""
    objective = context.objective
    sums = context.scratch.sums
    right_weight = weight - left_weight

    if context.params.entropy:
        left_terms = 0.0
        right_terms = 0.0
        for i in range(node.target_sum):
            label = at(context.work.present_classes[i])
            on_left = int(sums[label])
            left_terms += term(on_left, criterion)
            right_terms += term((context.work.class_totals[label] >> context.params.weight_shift) - on_left, criterion)
        left_cost = cost_of(left_weight, left_terms / objective.n_targets, criterion)
        return node.cost - left_cost - cost_of(right_weight, right_terms / objective.n_targets, criterion)

    if objective.loss == POISSON:
        gain = 0.0
        for target in range(objective.n_targets):
            total = context.scratch.means[target] * weight
            if total:
                gain += poisson_gain(sums[target], total - sums[target], left_weight, right_weight)
        return gain / objective.n_targets

    total = 0.0  # Gini impurity is the squared error of each class's flag
    if objective.width <= _ONE_BY_ONE_UP_TO:
        for place in range(objective.width):
            total += (sums[place] - context.scratch.means[place] * left_weight) ** 2
    else:
        squares = as_float64(0)
        for first in strides(0, objective.width):
            squares = squares + _squared_excesses(first, left_weight, context)
        total = sum_of(squares)
    return total * weight / (float(left_weight) * right_weight * objective.n_targets)


@called
def write_squares_gains(entries: Entries, cuts: CutRange, node: NodeStats, context: GrowerContext) -> None:
    """Write the gain of each cut under squared error. Sixteen targets go at a time, and their sums stay in registers.

    Numbers are measured from the node's means, so a left side's sums are its excesses.
    """
    _, weight_counts, rows = entries
    n_targets = context.objective.n_targets
    weight_shift = context.params.weight_shift
    weight = node.weight_count >> weight_shift
    numbers = context.targets.numbers
    gains = context.scratch.gains
    sums_by_bin = context.scratch.sums_by_bin
    for first in strides(0, n_targets):
        origins = load(context.scratch.origins, first)
        shares = pick(lane_numbers() < n_targets - first, as_float64(weight / n_targets), 0.0)
        sums = as_float64(0)
        left_weight = 0.0
        for i in range(-cuts.n_blanks, cuts.stop):
            row = rows[i]
            row_weight = float(weight_counts[i] >> weight_shift)
            left_weight += row_weight
            if row >= 0:
                sums = multiply_add(load(numbers, row * n_targets + first) - origins, row_weight, sums)
            else:
                sums = sums + load(sums_by_bin[at(~row)], first)
            if i >= 0:
                gain = sum_of(sums * sums * shares) / (left_weight * (weight - left_weight))
                gains[at(i)] = gains[at(i)] + gain if first else gain


@called
def write_joint_gains(
    entries: Entries, cuts: CutRange, node: NodeStats, criterion: Criterion, context: GrowerContext
) -> None:
    """Write the gain of each cut, for classes or under Poisson loss."""
    keys, weight_counts, rows = entries
    weight_shift = context.params.weight_shift
    weight = node.weight_count >> weight_shift
    _clear(context.scratch.sums, context.objective.width)
    left_weight = plain(0)
    for i in range(-cuts.n_blanks, cuts.stop):
        left_weight += weight_counts[i] >> weight_shift
        _add_entry(rows[i], weight_counts[i] >> weight_shift, context)
        if i >= cuts.first and keys[at(i)] != keys[at(i + 1)]:
            context.scratch.gains[at(i)] = _gain(left_weight, weight, node, criterion, context)


@inlined
def _sum_category(entries: Entries, category: int, context: GrowerContext) -> int:
    """Make `sums` those of one category, and return its weight."""
    starts = context.categories.starts
    _clear(context.scratch.sums, context.objective.width)
    weight = plain(0)
    for i in range(starts[category], starts[category + 1]):
        row_weight = entries.weight_counts[at(i)] >> context.params.weight_shift
        _add_entry(entries.target_sums[at(i)], row_weight, context)
        weight += row_weight
    return weight


@inlined
def _most_telling(entries: Entries, n_categories: int, context: GrowerContext) -> int:
    """The target or class in which the categories differ most."""
    width = context.objective.width
    spreads = context.scratch.spreads
    _clear(spreads, width)
    for category in range(n_categories if width > 1 else 0):
        weight = _sum_category(entries, category, context)
        for first in strides(0, width):
            store(spreads, first, load(spreads, first) + _squared_excesses(first, weight, context) * (1 / weight))
    best = plain(0)
    for place in range(width):
        best = place if spreads[place] > spreads[at(best)] else best
    return best


@called
def find_means_by_rows(entries: Entries, n_categories: int, context: GrowerContext) -> None:
    """Put the bits of a mean for each category in `order`: that of the target or class which tells them apart best.

    Under absolute error a row counts only as above or below the median, so that far-out numbers have no more say.
    """
    categories = context.categories
    telling = _most_telling(entries, n_categories, context)
    for category in range(n_categories):
        weight = _sum_category(entries, category, context)
        total = context.scratch.sums[at(telling)]
        if context.objective.loss == ABSOLUTE_ERROR:
            total = 0.0
            for i in range(categories.starts[category], categories.starts[category + 1]):
                place = context.scratch.places[at(telling), at(entries.target_sums[at(i)])]
                number = context.scratch.ordered_numbers[at(telling), at(place)]
                side = int(number > 0) - int(number < 0)
                total += side * float(entries.weight_counts[at(i)] >> context.params.weight_shift)
        categories.order[category] = as_bits(total / weight)
