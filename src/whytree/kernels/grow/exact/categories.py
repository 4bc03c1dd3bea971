"""Split a node on a column of categories: by an order of them, by every subset, or into one branch each.

A node's entries come in runs, one for each category present. Here `category` is the number of such a run.
"""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, lowest_bit, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.sweeps import gain_of, move_left
from whytree.kernels.grow.objectives.several import find_means_by_rows
from whytree.kernels.grow.objectives.state import Objective
from whytree.kernels.grow.random_draws import TO_UNIT_RANGE, random_bits
from whytree.kernels.grow.sorting import sort_numbers
from whytree.kernels.grow.split_rules import Criterion, cost_of, large_enough, term
from whytree.kernels.grow.state import (
    NO_BLANKS,
    CategoryBuffers,
    Entries,
    GrowerContext,
    GrowerParams,
    NodeStats,
    Split,
)
from whytree.kernels.node_bits import LOW_HALF

EVERY_SUBSET_UP_TO = 10  # categories, which make 511 subsets; each one more would double the work
# Steps of power iteration, which trade time for a truer principal component. A forest gains from a rough, random one.
_TREE_ITERATIONS = 12
_FOREST_ITERATIONS = 1


@inlined
def find_categories(keys: Array, categories: CategoryBuffers) -> int:
    """Fill `categories.starts` and `categories.levels` from sorted keys, and return how many categories there are."""
    n_categories = 0
    previous = -1
    for i in range(len(keys)):  # written without a branch: only a category's first entry is not written over
        categories.starts[at(n_categories)] = i
        categories.levels[at(n_categories)] = keys[i]
        n_categories += keys[i] != previous
        previous = keys[i]
    categories.starts[at(n_categories)] = len(keys)
    return n_categories


@inlined
def _find_means(entries: Entries, n_categories: int, n_classes: int, context: GrowerContext) -> None:
    """Put the bits of each category's mean target in `order`. Each of many classes counts as its place on an axis."""
    categories = context.categories
    weight_shift = context.params.weight_shift
    for category in range(n_categories):
        weight_count = 0
        total = 0.0
        for i in range(categories.starts[category], categories.starts[category + 1]):
            weight_count += entries.weight_counts[at(i)]
            if n_classes > 2:
                label = entries.target_sums[at(i)]
                total += categories.class_axis[at(label)] * (entries.weight_counts[at(i)] >> weight_shift)
            else:
                total += entries.target_sums[at(i)]
        categories.order[category] = as_bits(total / (weight_count >> weight_shift))


@inlined
def _turn_axis(entries: Entries, n_categories: int, node: NodeStats, context: GrowerContext) -> None:
    """One step of power iteration, towards the direction in which the categories' class shares differ most."""
    _, weight_counts, labels = entries
    categories = context.categories
    axis = categories.class_axis
    weight_shift = context.params.weight_shift
    weight = node.weight_count >> weight_shift
    mean = 0.0
    for i in range(len(labels)):
        mean += axis[at(labels[i])] * (weight_counts[i] >> weight_shift) / weight
    for i in range(node.n_classes):
        axis[at(context.work.present_classes[i])] = 0
    for category in range(n_categories):
        deviation = (as_float(categories.order[category]) - mean) / weight
        for i in range(categories.starts[category], categories.starts[category + 1]):
            axis[at(labels[at(i)])] += deviation * (weight_counts[at(i)] >> weight_shift)


@called
def order_categories(
    entries: Entries, n_categories: int, node: NodeStats, context: GrowerContext, objective: Objective | None
) -> None:
    """Copy the entries to `categories.entries` in an order whose cuts hold a good subset, keyed by place in that order.

    For two classes or a number, the order of means holds the best subset (Fisher 1958, Breiman et al. 1984). For more
    classes the order is along the first principal component of the class shares (Coppersmith, Hong and Hosking 1999).
    """
    categories = context.categories
    n_iterations = 0
    if node.n_classes > 2:
        n_iterations = _FOREST_ITERATIONS if context.params.forest else _TREE_ITERATIONS
        seed = (
            node.weight_count + node.start if context.params.forest else 0
        )  # not the column's, so that equal ones tie
        for i in range(node.n_classes):
            label = context.work.present_classes[i]
            categories.class_axis[at(label)] = random_bits(seed, label) * TO_UNIT_RANGE
    for iteration in range(n_iterations + 1):
        if objective is not None and objective.by_rows:
            find_means_by_rows(entries, n_categories, context)
        else:
            _find_means(entries, n_categories, node.n_classes, context)
        if iteration < n_iterations:
            _turn_axis(entries, n_categories, node, context)
    sort_numbers(categories.order, n_categories, categories.levels, context.work.sort_scratch)
    keys, weight_counts, target_sums = categories.entries
    n_copied = 0
    for place in range(n_categories):
        category = categories.order[place] & LOW_HALF
        start = categories.starts[at(category)]
        categories.levels[place] = entries.keys[at(start)]
        for i in range(start, categories.starts[at(category + 1)]):
            keys[at(n_copied)] = place
            weight_counts[at(n_copied)] = entries.weight_counts[at(i)]
            target_sums[at(n_copied)] = entries.target_sums[at(i)]
            n_copied += 1


@called
def best_of_every_subset(
    entries: Entries, n_categories: int, node: NodeStats, criterion: Criterion, context: GrowerContext
) -> Split:
    """The best split for more than two classes. In Gray code order, each subset is one category away from the last."""
    params = context.params
    starts = context.categories.starts
    keys, weight_counts, labels = entries
    for i in range(node.n_classes):
        context.work.left_weights[at(context.work.present_classes[i])] = 0
    terms = (0.0, node.terms)
    left = plain(0)
    subset = 0
    best_gain = -math.inf
    best_left = 0
    best_subset = 0
    for step in range(1, 1 << (n_categories - 1)):
        category = lowest_bit(step)
        subset ^= 1 << category
        sign = 2 * (subset >> category & 1) - 1  # 1 if it joins the left, and -1 if it leaves
        for i in range(starts[category], starts[category + 1]):
            left += sign * weight_counts[i]
            terms = move_left(labels[i], sign * (weight_counts[i] >> params.weight_shift), terms, criterion, context)
        gain = gain_of(left, terms, node, criterion, params)
        right = node.weight_count - left
        if gain > best_gain + node.tolerance and large_enough(left, node, params) & large_enough(right, node, params):
            best_gain = gain
            best_left = left
            best_subset = subset
    n_left = 0
    right_start = n_categories
    for category in range(n_categories):
        if best_subset >> category & 1:
            context.categories.levels[n_left] = keys[starts[category]]
            n_left += 1
        else:
            right_start -= 1
            context.categories.levels[right_start] = keys[starts[category]]
    return Split(best_gain, best_left, low=n_left, high=n_categories, blanks=NO_BLANKS, information=0.0)


@inlined
def _default_category(entries: Entries, n_categories: int, blank: int, node: NodeStats, context: GrowerContext) -> int:
    """The category whose branch takes those too small for one: blank if it is large enough, or else the heaviest.

    Each category's weight_count is left in `categories.order`.
    """
    categories = context.categories
    weight_counts = categories.order
    weight_shift = context.params.weight_shift
    heaviest = 0
    for category in range(n_categories):
        weight_counts[category] = 0
        for i in range(categories.starts[category], categories.starts[category + 1]):
            weight_counts[category] += entries.weight_counts[at(i)]
        if weight_counts[category] >> weight_shift > weight_counts[at(heaviest)] >> weight_shift:
            heaviest = category
    last = n_categories - 1
    if categories.levels[at(last)] == blank and large_enough(weight_counts[at(last)], node, context.params):
        return last
    return heaviest


@called
def one_branch_each(
    entries: Entries, n_categories: int, blank: int, node: NodeStats, criterion: Criterion, context: GrowerContext
) -> Split:
    """A multiway split, in which categories too small to be leaves join a default branch.

    The split's `low` is that branch, `high` is the number of branches, and `categories.levels` has their categories.
    """
    params = context.params
    work = context.work
    categories = context.categories
    default = _default_category(entries, n_categories, blank, node, context)
    present_classes = sliced(work.present_classes, 0, node.n_classes if params.n_classes else 0)
    for i in range(len(present_classes)):
        work.left_weights[at(present_classes[i])] = 0  # here, the weight that has gone to branches but the default
    gain = node.cost if params.n_classes else 0.0
    information = term(node.weight_count >> params.weight_shift, criterion)
    rest = node.weight_count
    rest_target_sum = node.target_sum
    n_branches = 0
    default_branch = 0
    for category in range(n_categories):
        weight_count = categories.order[category]
        if category == default:
            default_branch = n_branches
        elif large_enough(weight_count, node, params):
            weight = weight_count >> params.weight_shift
            target_sum, terms = _sum_category(entries, category, present_classes, criterion, context)
            gain += _branch_gain(weight, target_sum, terms, node, criterion, params)
            information -= term(weight, criterion)
            rest -= weight_count
            rest_target_sum -= target_sum
        else:
            continue
        categories.levels[at(n_branches)] = categories.levels[category]
        n_branches += 1
    rest_terms = 0.0
    for i in range(len(present_classes)):
        label = at(present_classes[i])
        rest_terms += term((work.class_totals[label] >> params.weight_shift) - work.left_weights[label], criterion)
    gain += _branch_gain(rest >> params.weight_shift, rest_target_sum, rest_terms, node, criterion, params)
    information -= term(rest >> params.weight_shift, criterion)
    if n_branches < 2 or not large_enough(rest, node, params):
        gain = -math.inf
    return Split(gain, left=0, low=default_branch, high=n_branches, blanks=NO_BLANKS, information=information)


@inlined
def _sum_category(
    entries: Entries, category: int, present_classes: Array, criterion: Criterion, context: GrowerContext
) -> tuple[int, float]:
    """A category's target sum and its sum of terms. Its classes' weights are added to `Workspace.left_weights`."""
    class_weights = context.work.branch_weights
    starts = context.categories.starts
    n_classes = len(present_classes)
    for i in range(n_classes):
        class_weights[at(present_classes[i])] = 0
    target_sum = 0
    for i in range(starts[category], starts[category + 1]):
        entry_sum = entries.target_sums[at(i)]
        weight = entries.weight_counts[at(i)] >> context.params.weight_shift
        target_sum += entry_sum
        if n_classes > 2:
            class_weights[at(entry_sum)] += weight
        elif n_classes:
            class_weights[at(present_classes[1])] += entry_sum
            class_weights[at(present_classes[0])] += weight - entry_sum
    terms = 0.0
    for i in range(n_classes):
        label = at(present_classes[i])
        terms += term(class_weights[label], criterion)
        context.work.left_weights[label] += class_weights[label]
    return target_sum, terms


@inlined
def _branch_gain(
    weight: int, target_sum: int, terms: float, node: NodeStats, criterion: Criterion, params: GrowerParams
) -> float:
    """A branch's part in the gain: for classes, minus its cost; for a number, the squares that its mean explains."""
    if params.n_classes:
        return -cost_of(weight, terms, criterion)
    node_mean = node.target_sum / (node.weight_count >> params.weight_shift)
    excess = target_sum - weight * node_mean
    return excess * excess * node.cost_scale / weight
