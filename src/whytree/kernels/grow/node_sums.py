"""Sum a node's samples, and measure its cost."""

from whytree.kernels.compiler.intrinsics import at, pick
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lane_memory import load
from whytree.kernels.compiler.lanes import LANES, as_int64, count_of, lane_numbers, sum_of
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.packing import label_of, row_of
from whytree.kernels.grow.split_rules import EXACT_TIE, ROUNDED_WEIGHTS_TIE, cost_of, criterion_for, term
from whytree.kernels.grow.state import GrowerContext, GrowerParams, NodeStats, Workspace

MIN_MIXED_COST = 1e-300  # a node of several classes stays impure, even if rounding takes all of its cost
# A smaller cost could not be scaled to whole numbers. The largest target is within 2 ** ±100, so it is nothing.
_MIN_NUMERIC_COST = 1e-250
FIXED_POINT_STEP = 2.0**-61  # of the sum of all sizes, so that any sum of target sums fits an int64 with room to spare
_TARGET_PRECISION = 2.0**-50  # a few steps of double precision


@inlined
def _sum_each_class(start: int, stop: int, params: GrowerParams, work: Workspace) -> tuple[int, int]:
    """Fill `class_totals`, `present_classes` and `class_ends`. Returns the weight_count and the number of classes."""
    label_mask = (1 << params.weight_shift) - (1 << params.row_bits)
    place = start
    weight_count = 0
    n_classes = 0
    while place < stop:
        class_start = place
        label = label_of(work.samples[at(place)], params)
        weights = as_int64(0)
        while True:
            samples = load(work.samples, place)
            in_class = (samples & label_mask == label << params.row_bits) & (lane_numbers() < stop - place)
            weights = pick(in_class, weights + (samples & (-1 << params.weight_shift)), weights)
            if count_of(in_class) < LANES:
                break
            place += LANES
        place += count_of(in_class)
        class_total = sum_of(weights) | place - class_start
        work.class_totals[at(label)] = class_total
        work.present_classes[at(n_classes)] = label
        work.class_ends[at(n_classes)] = place - start
        weight_count += class_total
        n_classes += 1
    return weight_count, n_classes


@inlined
def sum_classes(start: int, stop: int, min_leaf_weight: int, context: GrowerContext) -> NodeStats:
    """The sums of a node whose target is a class. Each class's part in them is left in the workspace."""
    params = context.params
    work = context.work
    weight_count, n_classes = _sum_each_class(start, stop, params, work)
    second_weight = 0
    terms = 0.0
    cost = 0.0
    tolerance = 0.0
    if n_classes > 1:
        weight = weight_count >> params.weight_shift
        criterion = criterion_for(weight, context)
        for i in range(n_classes):
            terms += term(work.class_totals[at(work.present_classes[i])] >> params.weight_shift, criterion)
        cost = max(cost_of(weight, terms, criterion), MIN_MIXED_COST)
        second_weight = work.class_totals[at(work.present_classes[1])] >> params.weight_shift
        tolerance = tolerance_for(float(weight), weight, params)
    return NodeStats(
        start=start,
        stop=stop,
        weight_count=weight_count,
        n_classes=n_classes,
        target_sum=second_weight,
        cost=cost,
        tolerance=tolerance,
        min_leaf_weight=min_leaf_weight,
        terms=terms,
        cost_scale=2.0,  # for two classes, Gini impurity is twice the variance of the label
        mean=0.0,
        mean_distance=0.0,
    )


@inlined
def sum_numbers(start: int, stop: int, min_leaf_weight: int, context: GrowerContext) -> NodeStats:
    """The sums of a node whose target is a number, but for those that `with_target_sums` adds. Fills `distances`."""
    params = context.params
    numbers = context.targets.numbers
    distances = context.work.distances
    samples = sliced(context.work.samples, start, stop)
    origin = numbers[at(row_of(samples[0], params))]  # measuring from a row of the node cancels any offset
    distances[0] = 0.0
    weight = samples[0] >> params.weight_shift
    total = 0.0
    squares = 0.0
    for i in range(at(1), at(stop - start)):
        distance = numbers[at(row_of(samples[i], params))] - origin
        distances[i] = distance
        sample_weight = samples[i] >> params.weight_shift
        weighted = distance * sample_weight
        weight += sample_weight
        total += weighted
        squares += weighted * distance
    mean = origin
    mean_distance = 0.0
    cost = 0.0
    tolerance = 0.0
    if squares:
        mean_distance = total / weight
        mean = origin + mean_distance
        cost = squares - total * mean_distance
        cost = cost if cost > _MIN_NUMERIC_COST else 0.0
        tolerance = tolerance_for(cost, weight, params)
    return NodeStats(
        start=start,
        stop=stop,
        weight_count=weight << params.weight_shift | stop - start,
        n_classes=1,
        target_sum=0,
        cost=cost,
        tolerance=tolerance,
        min_leaf_weight=min_leaf_weight,
        terms=0.0,
        cost_scale=0.0,
        mean=mean,
        mean_distance=mean_distance,
    )


@inlined
def with_target_sums(node: NodeStats, params: GrowerParams, work: Workspace) -> NodeStats:
    """A numeric node made ready for the exact search. Its `distances` become target sums in fixed point, in `spare`."""
    samples = sliced(work.samples, node.start, node.stop)
    total_size = 0.0
    for i in range(len(samples)):
        work.distances[i] *= samples[i] >> params.weight_shift
        total_size += abs(work.distances[i])
    step = total_size * FIXED_POINT_STEP
    steps_per_unit = 1 / step
    target_sum = 0
    for i in range(len(samples)):
        work.spare[i] = int(work.distances[i] * steps_per_unit)
        target_sum += work.spare[i]
    # The target's last digit is uncertain too, which matters when it has a large offset.
    uncertainty = abs(node.mean - node.mean_distance) * min(total_size * _TARGET_PRECISION, node.cost)
    return NodeStats(
        start=node.start,
        stop=node.stop,
        weight_count=node.weight_count,
        n_classes=1,
        target_sum=target_sum,
        cost=node.cost,
        tolerance=node.tolerance + uncertainty,
        min_leaf_weight=node.min_leaf_weight,
        terms=0.0,
        cost_scale=step * step,
        mean=node.mean,
        mean_distance=node.mean_distance,
    )


@inlined
def tolerance_for(scale: float, weight: int, params: GrowerParams) -> float:
    """The difference under which gains tie, in a node of this weight whose cost is of this scale."""
    return scale * (EXACT_TIE + ROUNDED_WEIGHTS_TIE / weight if params.rounded_weights else EXACT_TIE)


@inlined
def fixed_point(sample: int, origin: float, steps_per_unit: float, context: GrowerContext) -> int:
    """A sample's weight times its number's distance from the origin, as a whole number of steps."""
    distance = context.targets.numbers[at(row_of(sample, context.params))] - origin
    return int(distance * (sample >> context.params.weight_shift) * steps_per_unit)
