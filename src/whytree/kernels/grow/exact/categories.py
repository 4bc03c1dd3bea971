"""Split a node on a column of categories: by an order of them, by every subset, or into one branch each.

A node's entries come in runs, one for each category present. Blank is one more category.
"""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, lowest_bit
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.exact.sweeps import gain_of, large_enough, move_left
from whytree.kernels.grow.node_sums import cost_of, term
from whytree.kernels.grow.random_draws import random_bits
from whytree.kernels.grow.sorting import sort_numbers
from whytree.kernels.grow.state import Entries, GrowerParams, Measure, Node, Ordering, Split, Workspace
from whytree.kernels.node_bits import LOW_HALF

EVERY_SUBSET_UP_TO = 10


@inlined
def find_runs(entries: Entries, ordering: Ordering) -> int:
    keys, runs, previous = entries.keys, 0, -1
    for i in range(len(keys)):
        ordering.firsts[at(runs)], ordering.chosen[at(runs)] = i, keys[i]
        runs += keys[i] != previous
        previous = keys[i]
    ordering.firsts[at(runs)] = len(keys)
    return runs


@inlined
def _score_runs(entries: Entries, runs: int, classes: int, params: GrowerParams, ordering: Ordering) -> None:
    """Each run's mean target, as bits in `order`. With many classes, a class counts as its place on `axis`."""
    for run in range(runs):
        weight_count, total = 0, 0.0
        for i in range(ordering.firsts[run], ordering.firsts[run + 1]):
            weight_count += entries.weight_counts[at(i)]
            if classes > 2:
                total += ordering.axis[at(entries.target_sums[at(i)])] * (entries.weight_counts[at(i)] >> params.shift)
            else:
                total += entries.target_sums[at(i)]
        ordering.order[run] = as_bits(total / (weight_count >> params.shift))


@inlined
def _turn_axis(
    entries: Entries, runs: int, present: Array, weight: int, params: GrowerParams, ordering: Ordering
) -> None:
    """One step of power iteration, towards the direction in which the runs' class shares differ most."""
    mean = 0.0
    for i in range(len(entries.keys)):
        mean += ordering.axis[at(entries.target_sums[i])] * (entries.weight_counts[i] >> params.shift) / weight
    for label in present:
        ordering.axis[at(label)] = 0
    for run in range(runs):
        pull = (as_float(ordering.order[run]) - mean) / weight
        for i in range(ordering.firsts[run], ordering.firsts[run + 1]):
            ordering.axis[at(entries.target_sums[at(i)])] += pull * (entries.weight_counts[at(i)] >> params.shift)


@called
def order_runs(
    entries: Entries,
    runs: int,
    present: Array,
    weight: int,
    node_seed: int,
    params: GrowerParams,
    ordering: Ordering,
    scratch: Array,
) -> None:
    """Copy the entries to `ordering.entries` in an order whose cuts hold a good subset, keyed by place in that order.

    For two classes or a number, the order of means holds the best subset (Fisher 1958, Breiman et al. 1984). For more
    classes the order is along the first principal component of the class shares (Coppersmith, Hong and Hosking 1999).
    """
    order, turns = ordering.order, 0
    if len(present) > 2:
        turns = 1 if params.forest else 12
        for label in present:
            ordering.axis[at(label)] = random_bits(node_seed if params.forest else 0, label) * 2.0**-63
    for turn in range(turns + 1):
        _score_runs(entries, runs, len(present), params, ordering)
        if turn < turns:
            _turn_axis(entries, runs, present, weight, params, ordering)
    sort_numbers(order, runs, ordering.chosen, scratch)
    (keys, weight_counts, target_sums), count = ordering.entries, 0
    for place in range(runs):
        run = order[place] & LOW_HALF
        ordering.chosen[place] = entries.keys[at(ordering.firsts[at(run)])]
        for i in range(ordering.firsts[at(run)], ordering.firsts[at(run + 1)]):
            keys[at(count)], weight_counts[at(count)], target_sums[at(count)] = (
                place,
                entries.weight_counts[at(i)],
                entries.target_sums[at(i)],
            )
            count += 1


@called
def every_subset(
    entries: Entries, runs: int, node: Node, params: GrowerParams, measure: Measure, work: Workspace, ordering: Ordering
) -> Split:
    """For more than two classes. In Gray code order, each subset is one category away from the last."""
    for i in range(node.classes):
        work.left[at(work.present[i])] = 0
    left, terms, subset = 0, (0.0, node.terms), 0
    best_gain, best_left, best_subset = -math.inf, 0, 0
    for step in range(1, 1 << (runs - 1)):
        run = lowest_bit(step)
        subset ^= 1 << run
        sign = 2 * (subset >> run & 1) - 1
        for i in range(ordering.firsts[run], ordering.firsts[run + 1]):
            left += sign * entries.weight_counts[i]
            terms = move_left(
                entries.target_sums[i], sign * (entries.weight_counts[i] >> params.shift), terms, params, measure, work
            )
        gain = gain_of(left, terms, node, params, measure)
        if gain > best_gain + node.tolerance and large_enough(left, node, params) & large_enough(
            node.weight_count - left, node, params
        ):
            best_gain, best_left, best_subset = gain, left, subset
    low, high = 0, runs
    for run in range(runs):
        if best_subset >> run & 1:
            ordering.chosen[low] = entries.keys[ordering.firsts[run]]
            low += 1
        else:
            high -= 1
            ordering.chosen[high] = entries.keys[ordering.firsts[run]]
    return Split(best_gain, best_left, low, runs, 0, 0.0)


@called
def one_branch_each(
    entries: Entries,
    runs: int,
    blank: int,
    node: Node,
    params: GrowerParams,
    measure: Measure,
    work: Workspace,
    ordering: Ordering,
) -> Split:
    """Categories too small to be leaves join the blanks, or else the heaviest.

    The split's `low` is that branch, `high` is the number of
    branches, and `ordering.chosen` has their categories."""
    firsts, weight_counts, heaviest = ordering.firsts, ordering.order, 0
    for run in range(runs):
        weight_counts[run] = 0
        for i in range(firsts[run], firsts[run + 1]):
            weight_counts[run] += entries.weight_counts[i]
        heaviest = run if weight_counts[run] >> params.shift > weight_counts[heaviest] >> params.shift else heaviest
    if ordering.chosen[runs - 1] == blank and large_enough(weight_counts[runs - 1], node, params):
        heaviest = runs - 1  # any category without a branch goes where blanks go
    weight, branches, low = node.weight_count >> params.shift, 0, 0
    gain, information, rest, rest_target_sum = (
        node.cost if params.classes else 0.0,
        term(weight, measure),
        node.weight_count,
        node.target_sum,
    )
    present = work.present[: node.classes if params.classes else 0]
    for label in present:
        work.left[label] = 0  # the weight of each class that has gone to other branches than the heaviest
    for run in range(runs):
        if run == heaviest or large_enough(weight_counts[run], node, params):
            low = branches if run == heaviest else low
            ordering.chosen[branches], branches = ordering.chosen[run], branches + 1
        if run != heaviest and large_enough(weight_counts[run], node, params):
            target_sum, terms = _sum_run(entries, firsts[run], firsts[run + 1], node, params, measure, work)
            gain += _branch_gain(weight_counts[run] >> params.shift, target_sum, terms, node, params, measure)
            information -= term(weight_counts[run] >> params.shift, measure)
            rest, rest_target_sum = rest - weight_counts[run], rest_target_sum - target_sum
    terms = 0.0
    for label in present:
        terms += term((work.totals[label] >> params.shift) - work.left[label], measure)
    gain += _branch_gain(rest >> params.shift, rest_target_sum, terms, node, params, measure)
    gain = gain if branches > 1 and large_enough(rest, node, params) else -math.inf
    return Split(gain, 0, low, branches, 0, information - term(rest >> params.shift, measure))


@inlined
def _sum_run(
    entries: Entries, first: int, stop: int, node: Node, params: GrowerParams, measure: Measure, work: Workspace
) -> tuple[int, float]:
    """Its target_sum and its sum of terms. Its classes' weights are added to `work.left`."""
    target_sum, terms, own = 0, 0.0, work.branch
    for i in range(node.classes if params.classes else 0):
        own[work.present[i]] = 0
    for i in range(first, stop):
        target_sum, weight = target_sum + entries.target_sums[i], entries.weight_counts[i] >> params.shift
        if node.classes > 2:
            own[entries.target_sums[i]] += weight
        elif params.classes:
            own[node.second] += entries.target_sums[i]
            own[work.present[0]] += weight - entries.target_sums[i]
    for i in range(node.classes if params.classes else 0):
        terms += term(own[work.present[i]], measure)
        work.left[work.present[i]] += own[work.present[i]]
    return target_sum, terms


@inlined
def _branch_gain(
    weight: int, target_sum: int, terms: float, node: Node, params: GrowerParams, measure: Measure
) -> float:
    """For classes, minus its cost. For a number, the squares that its own mean explains."""
    if params.classes:
        return -cost_of(weight, terms, measure)
    return (target_sum - weight * (node.target_sum / (node.weight_count >> params.shift))) ** 2 * node.scale / weight
