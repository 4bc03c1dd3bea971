"""Score a forest's binned cuts by an objective. Absolute error has no sums to bin, so it never comes here.

The binned search runs as for one plain number, the *guide*: one of the node's targets, or the flag of one class. That
orders categories, finds rare rows, and refuses branches that are too small. The scores are then replaced.

Every loss is made of two formulas, since Gini impurity is the squared error of each class's flag, and entropy is its
Poisson loss.
"""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import gather, load, store, strides
from whytree.kernels.compiler.lanes import Lanes, as_float32, as_float64, as_int32, lane_numbers, multiply_add, rounded
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.scores import SUM_BITS
from whytree.kernels.grow.binned.state import NodeSearch, Summand
from whytree.kernels.grow.binned.sums import sum_lefts, total_of
from whytree.kernels.grow.lane_entropy import x_log_x
from whytree.kernels.grow.objectives.state import CLASSES, POISSON
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.grow.state import GrowerContext

_LN_2 = math.log(2)
_SERIES_WITHIN = (
    0.25  # of a ratio of 1. There the series is right to 3e-4 of its value, and the logarithm is no better.
)
_MAX_SUM = 2.0**SUM_BITS


@called
def write_guide(samples: Array, n_present: int, weight: int, cost: float, context: GrowerContext) -> None:
    """Fill `Workspace.distances` from a target or a class that is drawn, scaled so that its squares are the cost."""
    objective = context.objective
    has_classes = objective.loss == CLASSES
    count = n_present if has_classes else objective.n_targets
    place = random_below(random_bits(samples[0], len(samples)), count)
    while not _squares_at(place, weight, context):
        place = (place + 1) % count

    label = context.work.present_classes[at(place)] if has_classes else place
    target = objective.owners[at(label)]
    mean = context.scratch.means[at(label)] + context.scratch.origins[at(label)]
    stretch = math.sqrt(cost) / math.sqrt(_squares_at(place, weight, context))
    for i in range(len(samples)):
        number = context.targets.numbers[at(row_of(samples[i], context.params) * objective.n_targets + target)]
        context.work.distances[i] = ((int(number == label) if has_classes else number) - mean) * stretch


@inlined
def _squares_at(place: int, weight: int, context: GrowerContext) -> float:
    """The node's sum of squares for the target at this place, or for the flag of the class at it."""
    if context.objective.loss != CLASSES:
        return context.scratch.summaries[at(place)].squares
    share = context.scratch.means[at(context.work.present_classes[at(place)])]
    return share * (1 - share) * weight


@called
def rescore_cuts(n_slots: int, n_probes: int, search: NodeSearch) -> None:
    """Replace the score of each cut that is allowed with its gain under the objective, in the same units."""
    context = search.context
    objective = context.objective
    buffers = search.buffers
    present = context.work.present_classes
    has_classes = objective.loss == CLASSES
    weight = search.node.weight_count >> context.params.weight_shift
    for i in strides(0, buffers.slots[at(n_slots - 1)].stop):
        store(buffers.scores, i, pick(load(buffers.scores, i) > -math.inf, as_float32(0), -math.inf))
    for i in strides(0, search.n_rows):
        store(buffers.row_offsets, i, load(buffers.rows, i) * objective.n_targets)

    count = search.node.target_sum if has_classes else objective.n_targets
    place = plain(0)
    while place < count:
        label = present[at(place)] if has_classes else place
        squares = _squares_at(place, weight, context)
        is_one_of_two = has_classes and squares > 0 and place + 1 < count and _is_first_of_two(place, weight, context)
        if squares:
            steps_per_unit = _MAX_SUM / (math.sqrt(squares) * math.sqrt(weight))
            _write_summand(label, steps_per_unit, search)
            _add_scores(n_slots, n_probes, label, steps_per_unit, is_one_of_two, search)
            if objective.loss == POISSON:
                _refuse_zeros(n_slots, n_probes, label, search)
        place += 1 + is_one_of_two


@inlined
def _is_first_of_two(place: int, weight: int, context: GrowerContext) -> bool:
    """Whether a class and the next that is present are all that their target has here. One sum then serves both."""
    labels = after(context.work.present_classes, place)
    owners = context.objective.owners
    totals = context.work.class_totals
    both = (totals[at(labels[0])] + totals[at(labels[1])]) >> context.params.weight_shift
    return both == weight and owners[at(labels[0])] == owners[at(labels[1])]


@inlined
def _numbers_from(first: int, label: int, search: NodeSearch) -> Lanes:
    """Sixteen of the node's rows' values of a target, or flags of a class."""
    objective = search.context.objective
    numbers = after(search.context.targets.numbers, plain(objective.owners[at(label)]))
    values = gather(numbers, search.buffers.row_offsets, first)
    return pick(values == float(label), as_float64(1), 0.0) if objective.loss == CLASSES else values


@inlined
def _write_summand(label: int, steps_per_unit: float, search: NodeSearch) -> None:
    """Fill `projections` with each sample's weighted distance from the mean, in fixed point."""
    context = search.context
    mean = context.scratch.means[at(label)] + context.scratch.origins[at(label)]
    for i in strides(0, search.n_rows):
        weights = as_float64(load(context.work.samples, search.node.start + i) >> context.params.weight_shift)
        distances = pick(lane_numbers() < search.n_rows - i, (_numbers_from(i, label, search) - mean) * weights, 0.0)
        store(search.buffers.projections, i, as_int32(rounded(distances * steps_per_unit)))


@inlined
def _excess_loss(excess: Lanes) -> Lanes:
    """r ln r - r + 1, for a ratio r of 1 + excess. Near 1 the terms would cancel, so a series is used."""
    ratio = max(excess + 1, 0)
    series = multiply_add(multiply_add(multiply_add(excess, -1 / 20, 1 / 12), excess, -1 / 6), excess, 1 / 2)
    return pick(max(excess, 0 - excess) < _SERIES_WITHIN, series * excess * excess, x_log_x(ratio) * _LN_2 - excess)


@inlined
def _poisson_gains(excesses: Lanes, left: Lanes, right: Lanes, mean: float) -> Lanes:
    """The gains for each unit of the node's weight. The sides' weights and the left's excess are shares of that too."""
    relative = excesses * (1 / mean)
    return left * _excess_loss(relative / left) + right * _excess_loss((0 - relative) / right)


@called
def _add_scores(
    n_slots: int, n_probes: int, label: int, steps_per_unit: float, is_one_of_two: bool, search: NodeSearch
) -> None:
    """Sum `projections` for every cut, and add what that target or class gains to the scores."""
    context = search.context
    buffers = search.buffers
    scale = search.scale
    weight = search.node.weight_count >> context.params.weight_shift
    summand = Summand(buffers.projections, 0, search.n_rows)
    sum_lefts(context.work.sides, summand, n_slots, n_probes, buffers.left_sums, buffers)
    total = total_of(summand)  # which would be 0, but for rounding

    unit = 1 / (steps_per_unit * weight)  # of a sum, as a mean over the node
    mean = context.scratch.means[at(label)] / unit
    other_mean = 1 / unit - mean
    factor = weight * unit / (scale.rate * context.objective.n_targets)
    by_poisson = context.params.entropy or context.objective.loss == POISSON
    if context.params.entropy:
        factor /= _LN_2
    elif not by_poisson:
        factor *= unit * (1 + is_one_of_two)

    for i in strides(0, buffers.slots[at(n_slots - 1)].stop):
        left_weights = load(buffers.left_weights, i)
        left = as_float32(left_weights) * (1 / scale.weight)
        right = as_float32(scale.weight - left_weights) * (1 / scale.weight)
        excesses = as_float32(load(buffers.left_sums, i)) - left * float(total)
        if by_poisson:
            gains = _poisson_gains(excesses, left, right, mean) * (mean * factor)
            if is_one_of_two:
                gains = gains + _poisson_gains(0 - excesses, left, right, other_mean) * (other_mean * factor)
        else:
            gains = excesses * excesses * factor / (left * right)
        scores = load(buffers.scores, i)
        store(buffers.scores, i, pick(scores > -math.inf, scores + gains, scores))


@called
def _refuse_zeros(n_slots: int, n_probes: int, target: int, search: NodeSearch) -> None:
    """Give -inf to each cut that has only zeros of this target on one side."""
    buffers = search.buffers
    for i in strides(0, search.n_rows):
        store(buffers.projections, i, pick(_numbers_from(i, target, search) > 0.0, as_int32(1), 0))
    summand = Summand(buffers.projections, 0, search.n_rows)
    n_positive = total_of(summand)
    if n_positive == search.n_rows:
        return
    sum_lefts(search.context.work.sides, summand, n_slots, n_probes, buffers.left_sums, buffers)
    for i in strides(0, buffers.slots[at(n_slots - 1)].stop):
        on_left = load(buffers.left_sums, i)
        store(buffers.scores, i, pick((on_left > 0) & (on_left < n_positive), load(buffers.scores, i), -math.inf))
