"""Sum a node's rows, and measure impurity."""

import math

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load
from whytree.kernels.compiler.lanes import LANES, as_int64, count_of, lane_numbers, sum_of
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.state import BY_LOGS, BY_SQUARES, BY_TABLE, GrowerParams, Measure, Node, Targets, Workspace

_MIDDLES = 1 + (np.arange(1024) + 0.5) / 1024
_LOGS, _LOG2_E = np.column_stack([1 / _MIDDLES, np.log2(_MIDDLES)]), math.log2(math.e)
_LEAST_COST = 1e-250  # less could not be scaled to whole numbers. The target is near 1, so it is nothing.
_TIE = 1e-11  # of a node's cost: far above rounding error, far below any real difference


@inlined
def row_of(sample: int, params: GrowerParams) -> int:
    return sample & ((1 << params.row_bits) - 1)


@inlined
def rows_in(weight_count: int, params: GrowerParams) -> int:
    return weight_count & ((1 << params.shift) - 1)


@inlined
def label_of(sample: int, params: GrowerParams) -> int:
    return (sample & ((1 << params.shift) - 1)) >> params.row_bits


@inlined
def weight_count_of(sample: int, params: GrowerParams) -> int:
    return sample & (-1 << params.shift) | 1


@inlined
def measure_for(weight: int, params: GrowerParams, table: Array) -> Measure:
    return Measure(BY_SQUARES if not params.entropy else BY_TABLE if weight < len(table) else BY_LOGS, table)


@inlined
def _log2(number: float) -> float:
    """Right to the last few bits, and finite for 0. A call to the C library would cost three times as much.

    The exponent is read off, the top of the mantissa is looked up, and a short series does for what is left.
    """
    bits = as_bits(number)
    row = _LOGS[at(bits >> 42 & 1023)]
    rest = as_float(bits & ((1 << 52) - 1) | 1023 << 52) * row[0] - 1
    series = rest * (_LOG2_E + rest * (-_LOG2_E / 2 + rest * (_LOG2_E / 3 - rest * (_LOG2_E / 4))))
    return (bits >> 52) - 1023 + row[1] + series


@inlined
def term(weight: int, measure: Measure) -> float:
    """One class's part in an impurity: n log n, or n squared."""
    if measure.way == BY_SQUARES:
        return float(weight) * weight
    return measure.table[at(weight)] if measure.way == BY_TABLE else weight * _log2(float(weight))


@inlined
def cost_of(weight: int, terms: float, measure: Measure) -> float:
    """Weight times impurity, from the sum of the classes' terms: n log n - sum(c log c), or n - sum(c * c) / n."""
    return weight - terms / weight if measure.way == BY_SQUARES else term(weight, measure) - terms


@inlined
def pair_cost(weight: int, second: int, measure: Measure) -> float:
    return term(weight, measure) - term(second, measure) - term(weight - second, measure)


@called
def paired_entropy(weight: int, second: int, table: Array) -> float:
    """Weight times the entropy of two classes."""
    return pair_cost(weight, second, Measure(plain(BY_LOGS), table))


@called
def order_by_class(labels: Array, params: GrowerParams, places: Array, order: Array) -> None:
    """A counting sort, which keeps the order within each class. `places` is scratch for each class."""
    classes, place = max(params.classes, 1), 0
    for label in range(classes):
        places[label] = 0
    for label in labels:
        places[at(label)] += 1
    for label in range(classes):
        places[label], place = place, place + places[label]
    for i in range(len(labels)):
        order[at(places[at(labels[i])])] = i
        places[at(labels[i])] += 1


@called
def regroup(samples: Array, params: GrowerParams, work: Workspace) -> None:
    """Put samples that were parted back in order of class."""
    for i in range(len(samples)):
        work.counts[i] = label_of(samples[i], params)
    order_by_class(sliced(work.counts, 0, len(samples)), params, work.totals, work.regrouped)
    for i in range(len(samples)):
        work.spare[i] = samples[work.regrouped[i]]
    for i in range(len(samples)):
        samples[i] = work.spare[i]


@inlined
def sum_classes(start: int, stop: int, least: int, params: GrowerParams, targets: Targets, work: Workspace) -> Node:
    """Also fills `totals`, `present` and `ends`."""
    totals, present, place, weight_count, classes = work.totals, work.present, start, 0, 0
    labels = (1 << params.shift) - (1 << params.row_bits)
    while place < stop:
        first, label, weights = place, label_of(work.samples[at(place)], params), as_int64(0)
        while True:
            samples = load(work.samples, place)
            own = (samples & labels == label << params.row_bits) & (lane_numbers() < stop - place)
            weights = pick(own, weights + (samples & (-1 << params.shift)), weights)
            if count_of(own) < LANES:
                break
            place += LANES
        place += count_of(own)
        class_weight_count = sum_of(weights) | place - first
        totals[at(label)], present[at(classes)], work.ends[at(classes)] = class_weight_count, label, place - start
        weight_count, classes = weight_count + class_weight_count, classes + 1
    if classes == 1:
        return Node(start, stop, weight_count, 0, 1, 0, 0.0, 0.0, 0.0, 0.0, 0.0, least, 0.0)
    weight, second, terms = weight_count >> params.shift, present[1], 0.0
    measure, tolerance = measure_for(weight, params, targets.n_log_n), _TIE * weight + 128 * params.rounded_weights
    for i in range(classes):
        terms += term(totals[at(present[i])] >> params.shift, measure)
    cost, target_sum = max(cost_of(weight, terms, measure), 1e-300), totals[at(second)] >> params.shift
    # For two classes, Gini impurity is twice the variance of the label.
    return Node(start, stop, weight_count, target_sum, classes, second, cost, terms, 2.0, 0.0, tolerance, least, 0.0)


@inlined
def sum_numbers(start: int, stop: int, least: int, params: GrowerParams, targets: Targets, work: Workspace) -> Node:
    """Also fills `distances`. Its `target_sum` and `scale` wait for `fix_target_sums`."""
    samples = sliced(work.samples, start, stop)
    origin = targets.numbers[at(row_of(samples[0], params))]  # measuring from a row of the node cancels any offset
    weight, total, squares, work.distances[0] = samples[0] >> params.shift, 0.0, 0.0, 0.0
    for i in range(at(1), at(stop - start)):
        work.distances[i] = distance = targets.numbers[at(row_of(samples[i], params))] - origin
        weighted = distance * (samples[i] >> params.shift)
        weight, total, squares = weight + (samples[i] >> params.shift), total + weighted, squares + weighted * distance
    weight_count = weight << params.shift | stop - start
    if not squares:
        return Node(start, stop, weight_count, 0, 1, 0, 0.0, 0.0, 0.0, 0.0, 0.0, least, origin)
    offset = total / weight
    cost = squares - total * offset
    cost = cost if cost > _LEAST_COST else 0.0
    tolerance = cost * (_TIE + 128 / weight) if params.rounded_weights else cost * _TIE
    return Node(start, stop, weight_count, 0, 1, 0, cost, 0.0, 0.0, offset, tolerance, least, origin + offset)


@inlined
def fix_target_sums(node: Node, params: GrowerParams, work: Workspace) -> Node:
    """Turn the node's distances into target_sums in fixed point, in `spare`."""
    start, stop, weight_count, _, _, _, cost, _, _, offset, tolerance, least, mean = node
    samples, reach, target_sum = sliced(work.samples, start, stop), 0.0, 0
    for i in range(len(samples)):
        work.distances[i] *= samples[i] >> params.shift
        reach += abs(work.distances[i])
    step = reach * 2.0**-61
    steps = 1 / step
    for i in range(len(samples)):
        work.spare[i] = int(work.distances[i] * steps)
        target_sum += work.spare[i]
    # The target's own last digit is uncertain too, which matters when it has a large offset.
    tolerance += abs(mean - offset) * min(reach * 2.0**-50, cost)
    return Node(start, stop, weight_count, target_sum, 1, 0, cost, 0.0, step * step, offset, tolerance, least, mean)
