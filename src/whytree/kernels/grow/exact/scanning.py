"""The best split of a node on one column."""

import math
from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.categories import (
    EVERY_SUBSET_UP_TO,
    best_of_every_subset,
    find_categories,
    one_branch_each,
    order_categories,
)
from whytree.kernels.grow.exact.entries import entries_by_ranking, entries_by_sorting, entries_from_histogram
from whytree.kernels.grow.exact.sweeps import Cut, CutRange, sweep, without_small_branches
from whytree.kernels.grow.objectives.cuts import sweep_by_objective
from whytree.kernels.grow.objectives.several import entries_by_summing
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, Direction, Objective
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.grow.split_rules import Criterion
from whytree.kernels.grow.state import (
    BLANKS_LEFT,
    BLANKS_RIGHT,
    NO_BLANKS,
    NO_SPLIT,
    Entries,
    GrowerContext,
    GrowerParams,
    NodeStats,
    Split,
)
from whytree.kernels.layout import BINS

SORT_UP_TO = 16  # rows: a histogram's fixed cost is more than sorting so few
_MAX_CELLS_PER_ROW = 32  # in a sparser histogram, finding the cells in use costs more than sorting the rows
_RANDOM_CUT_COUNTER = -2  # negative, unlike the counters of other draws


@inlined
def wants_histogram(coding: Any, node: NodeStats, params: GrowerParams) -> bool:
    """Whether a column's bins are its levels, and few enough to count in a node of over SORT_UP_TO rows."""
    class_bits = params.weight_shift - params.row_bits if node.n_classes > 2 else 0
    n_cells = (coding.bins + 1) << class_bits
    return (n_cells <= _MAX_CELLS_PER_ROW * (node.stop - node.start)) & (coding.digits | coding.unasked == 0)


@inlined
def split_on(
    coding: Any, histogram: int, seed: int, node: NodeStats, criterion: Criterion, context: GrowerContext
) -> tuple[Split, bool]:
    """A column's best split, and whether it has only one value here. `histogram` is its filled one, or -1."""
    if coding.unasked:
        return NO_SPLIT, True
    params = context.params
    n_entries = _condense(coding, histogram, node, context, context.objective)
    entries = first_entries(context.work.entries, n_entries)
    if entries.keys[0] == entries.keys[at(n_entries - 1)]:
        return NO_SPLIT, True
    n_categories = plain(0)
    if coding.unordered:
        n_categories = find_categories(entries.keys, context.categories)
        if params.multiway:
            return one_branch_each(entries, n_categories, coding.blank, node, criterion, context), False
        if 2 < n_categories <= EVERY_SUBSET_UP_TO and node.n_classes > 2 and not params.forest:
            return best_of_every_subset(entries, n_categories, node, criterion, context), False
        if n_categories > 2:
            order_categories(entries, n_categories, node, context, context.objective)
            entries = first_entries(context.categories.entries, n_entries)
        cuts = CutRange(n_blanks=0, first=0, stop=n_entries - 1)
    else:
        cuts = cuts_to_try(entries.keys, coding.blank, params.random_cuts, seed)
    cut, blanks = best_cut(entries, cuts, Direction(coding.direction, coding.blank), node, criterion, context)
    last = min(cut.last, n_entries - 2)  # if no cut will do, it may be past the end
    low = entries.keys[at(last)]
    high = entries.keys[at(last + 1)]
    if n_categories:
        low = high if n_categories > 2 else 1  # once they are ordered, a key is the number of categories before it
        high = n_categories
    return Split(cut.gain, cut.left, low, high, blanks, information=0.0), False


@inlined
def _condense(coding: Any, histogram: int, node: NodeStats, context: GrowerContext, objective: Objective | None) -> int:
    """Fill `Workspace.entries` in the cheapest way, and return how many there are."""
    if histogram >= 0:
        last_bin = min(coding.bins, BINS - 1)
        return entries_from_histogram(histogram, last_bin, node.n_classes, context.params, context.work)
    samples = sliced(context.work.samples, node.start, node.stop)
    if objective is not None:
        has_several_sums = objective.by_rows & (objective.loss != ABSOLUTE_ERROR)
        if has_several_sums & (len(samples) > coding.bins) & (coding.digits == 0):
            return entries_by_summing(coding, samples, context)
    if (len(samples) <= SORT_UP_TO) & (coding.digits == 0):
        return entries_by_ranking(context.codes.planes[at(coding.plane)], samples, node.n_classes, context)
    entries_by_sorting(coding, samples, node.n_classes, context)
    return len(samples)


@inlined
def first_entries(entries: Entries, count: int) -> Entries:
    keys, weight_counts, target_sums = entries
    return Entries(sliced(keys, 0, count), sliced(weight_counts, 0, count), sliced(target_sums, 0, count))


@inlined
def cuts_to_try(keys: Array, blank: int, at_random: bool, seed: int) -> CutRange:
    """All the cuts of an ordered column that has several values, or else the one at a random level."""
    n_known = len(keys)
    while keys[at(n_known - 1)] == blank:
        n_known -= 1
    first = 0
    stop = min(n_known, len(keys) - 1)
    if at_random:
        bits = random_bits(seed, plain(_RANDOM_CUT_COUNTER))
        level = keys[0] + random_below(bits, keys[at(n_known - 1)] - keys[0])
        for i in range(1, n_known):
            first += keys[i] <= level
        stop = first + 1
    return CutRange(len(keys) - n_known, first, stop)


@inlined
def best_cut(
    entries: Entries,
    cuts: CutRange,
    direction: Direction,
    node: NodeStats,
    criterion: Criterion,
    context: GrowerContext,
) -> tuple[Cut, int]:
    """The best of these cuts, with any blanks on the right and then on the left, and the side that they take."""
    params = context.params
    n_known = len(entries.keys) - cuts.n_blanks
    best = Cut(gain=-math.inf, last=0, left=0)
    blanks = BLANKS_RIGHT if cuts.n_blanks else NO_BLANKS
    for blanks_are_left in range(2 if cuts.n_blanks else 1):
        if blanks_are_left:  # the right must keep at least one entry
            allowed = CutRange(cuts.n_blanks, cuts.first, min(cuts.stop, n_known - 1))
        else:
            allowed = CutRange(0, cuts.first, cuts.stop)
        if params.min_leaf_rows > 1 or node.min_leaf_weight > 1:
            allowed = without_small_branches(entries.weight_counts, allowed, node, params)
        cut = _sweep((entries, allowed, direction), node, criterion, context, context.objective)
        if not blanks_are_left:
            best = cut
        elif cut.gain > best.gain + node.tolerance:
            best = cut
            blanks = BLANKS_LEFT
    return best, blanks


@inlined
def _sweep(
    column: tuple[Entries, CutRange, Direction],
    node: NodeStats,
    criterion: Criterion,
    context: GrowerContext,
    objective: Objective | None,
) -> Cut:
    entries, cuts, direction = column
    if objective is not None:
        return sweep_by_objective(entries, cuts, direction, node, criterion, context)
    return sweep(entries, cuts, node, criterion, context)
