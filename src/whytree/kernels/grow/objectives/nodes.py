"""A node under an objective: its sums and its cost, its optimum, and its statistics if it is a leaf."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.node_sums import FIXED_POINT_STEP, MIN_MIXED_COST, fixed_point, tolerance_for
from whytree.kernels.grow.objectives.medians import summarise_median
from whytree.kernels.grow.objectives.poisson import has_lone_count, poisson_cost
from whytree.kernels.grow.objectives.rescoring import write_guide
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, CLASSES, POISSON
from whytree.kernels.grow.packing import row_of, rows_in, weight_count_of
from whytree.kernels.grow.split_rules import cost_of, criterion_for, term
from whytree.kernels.grow.state import GrowerContext, NodeStats

_POISSON_ROUNDING = 1e-14  # of a node's sum: the error that its logarithms may leave in a gain


@called
def sum_by_objective(start: int, stop: int, min_leaf_weight: int, context: GrowerContext) -> NodeStats:
    """A node's sums, ready for its search: `Workspace.spare` gets each sample's target sum, or else the guide.

    For classes, the node's `target_sum` is the number that are present, which `Workspace.present_classes` lists.
    """
    params = context.params
    objective = context.objective
    samples = sliced(context.work.samples, start, stop)
    weight_count = plain(0)
    for i in range(len(samples)):
        weight_count += weight_count_of(samples[i], params)
        context.work.spare[i] = row_of(samples[i], params)
    weight = weight_count >> params.weight_shift

    if objective.loss == CLASSES:
        cost, target_sum = _sum_classes(samples, weight, context)
        tolerance = tolerance_for(float(weight), weight, params)
    else:
        cost = _sum_numbers(samples, weight, context)
        target_sum = 0
        tolerance = tolerance_for(cost, weight, params)

    mean = context.scratch.summaries[0].mean
    step = mean * weight * FIXED_POINT_STEP
    if objective.loss == POISSON and cost:
        tolerance += _POISSON_ROUNDING * mean * weight
        if has_lone_count(samples, context):  # every cut would be refused, so none need be tried
            min_leaf_weight = weight
    if cost and not objective.by_rows:  # Poisson loss on one target, whose numbers are summed from 0
        for i in range(len(samples)):
            context.work.spare[i] = fixed_point(samples[i], 0.0, 1 / step, context)
            target_sum += context.work.spare[i]
    if cost and params.uses_binned_search:
        write_guide(samples, target_sum, weight, cost, context)

    return NodeStats(
        start=start,
        stop=stop,
        weight_count=weight_count,
        n_classes=1,
        target_sum=target_sum,
        cost=cost,
        tolerance=tolerance,
        min_leaf_weight=min_leaf_weight,
        terms=0.0,
        cost_scale=step,
        mean=mean,
        mean_distance=0.0,
    )


@inlined
def _sum_classes(samples: Array, weight: int, context: GrowerContext) -> tuple[float, int]:
    """Fill `class_totals`, `present_classes` and `means`. Returns the cost, and how many classes are present."""
    params = context.params
    work = context.work
    n_targets = context.objective.n_targets
    for label in range(context.objective.width):
        work.class_totals[label] = 0
    for i in range(len(samples)):
        first = row_of(samples[i], params) * n_targets
        for target in range(n_targets):
            work.class_totals[at(int(context.targets.numbers[at(first + target)]))] += weight_count_of(
                samples[i], params
            )

    criterion = criterion_for(weight, context)
    n_present = 0
    terms = 0.0
    for label in range(context.objective.width):
        class_weight = work.class_totals[label] >> params.weight_shift
        context.scratch.means[label] = class_weight / weight
        work.present_classes[at(n_present)] = label
        n_present += class_weight > 0
        terms += term(class_weight, criterion)
    is_mixed = n_present > n_targets
    return max(cost_of(weight, terms / n_targets, criterion), MIN_MIXED_COST) if is_mixed else 0.0, n_present


@inlined
def _sum_numbers(samples: Array, weight: int, context: GrowerContext) -> float:
    """Fill `summaries`, `origins` and `means`, and return the cost."""
    objective = context.objective
    scratch = context.scratch
    cost = 0.0
    for target in range(objective.n_targets):
        summary = scratch.summaries[target]
        summary.mean, summary.squares = _mean_and_squares(samples, target, weight, context)
        summary.centre = summary.mean
        summary.cost = summary.squares
        if objective.loss == ABSOLUTE_ERROR:
            summarise_median(samples, target, weight, context)
        elif objective.loss == POISSON and summary.squares:
            summary.cost = max(poisson_cost(samples, target, summary.mean, context), MIN_MIXED_COST)
        scratch.origins[target] = 0.0 if objective.loss == POISSON else summary.mean
        scratch.means[target] = summary.mean - scratch.origins[target]
        cost += summary.cost / objective.n_targets
    return cost


@inlined
def _mean_and_squares(samples: Array, target: int, weight: int, context: GrowerContext) -> tuple[float, float]:
    params = context.params
    numbers = context.targets.numbers
    n_targets = context.objective.n_targets
    origin = numbers[at(row_of(samples[0], params) * n_targets + target)]  # which cancels any offset
    total = 0.0
    squares = 0.0
    for i in range(len(samples)):
        distance = numbers[at(row_of(samples[i], params) * n_targets + target)] - origin
        weighted = distance * (samples[i] >> params.weight_shift)
        total += weighted
        squares += weighted * distance
    return origin + total / weight, max(squares - total * total / weight, 0.0)


@called
def write_optima(optima: Array, node: NodeStats, context: GrowerContext) -> None:
    """Fill in the optimum of each target, for the node that was last summed."""
    weight = node.weight_count >> context.params.weight_shift
    for target in range(len(optima)):
        optima[target].centre = context.scratch.summaries[target].centre
        optima[target].impurity = context.scratch.summaries[target].cost / weight


@called
def write_leaf_stats(leaf_stats: Array, moments: Array, node: NodeStats, context: GrowerContext) -> int:
    """Write a leaf stat for each number or for each class that is present, and return how many there are."""
    params = context.params
    weight = node.weight_count >> params.weight_shift
    has_classes = context.objective.loss == CLASSES
    count = node.target_sum if has_classes else context.objective.n_targets
    for i in range(count):
        leaf_stat = leaf_stats[i]
        if has_classes:
            leaf_stat.label = context.work.present_classes[i]
            weight_count = context.work.class_totals[leaf_stat.label]
            leaf_stat.value = (weight_count >> params.weight_shift) / weight
        else:
            summary = context.scratch.summaries[i]
            leaf_stat.label = i
            weight_count = node.weight_count
            leaf_stat.value = summary.centre * params.target_unit
            moments[i, 0] = summary.mean * params.target_unit
            moments[i, 1] = math.sqrt(summary.squares / weight) * params.target_unit
        leaf_stat.rows = rows_in(weight_count, params)
        leaf_stat.weight = (weight_count >> params.weight_shift) * params.weight_unit
    return count
