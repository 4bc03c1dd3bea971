"""Sum a node's rows, and measure impurity."""

import math

import numpy as np

from whytree.kernels.intrinsics import as_bits, as_float, at
from whytree.kernels.jit import called, inlined, vectorised
from whytree.kernels.layout import Array
from whytree.kernels.state import BY_LOGS, BY_SQUARES, BY_TABLE, Measure, Node, Rules, Targets, Workspace

_MIDDLES = 1 + (np.arange(1024) + 0.5) / 1024
_LOGS, _LOG2_E = np.column_stack([1 / _MIDDLES, np.log2(_MIDDLES)]), math.log2(math.e)
_TIE = 1e-11  # of a node's cost: far above rounding error, far below any real difference


@inlined
def row_of(item: int, rules: Rules) -> int:
    return item & ((1 << rules.row_bits) - 1)


@inlined
def rows_in(mass: int, rules: Rules) -> int:
    return mass & ((1 << rules.shift) - 1)


@inlined
def label_of(item: int, rules: Rules) -> int:
    return (item & ((1 << rules.shift) - 1)) >> rules.row_bits


@inlined
def mass_of(item: int, rules: Rules) -> int:
    return item & (-1 << rules.shift) | 1


@inlined
def measure_for(weight: int, rules: Rules, table: Array) -> Measure:
    return Measure(BY_SQUARES if not rules.entropy else BY_TABLE if weight < len(table) else BY_LOGS, table)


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


@vectorised
def _sum_two_classes(items: Array, rules: Rules, totals: Array) -> None:
    mass, second = 0, 0
    for i in range(len(items)):
        mass += mass_of(items[i], rules)
        second += mass_of(items[i], rules) & -(items[i] >> rules.row_bits & 1)
    totals[0], totals[1] = mass - second, second


@called
def _sum_many_rows(items: Array, rules: Rules, work: Workspace) -> None:
    """Four sums for each class, so that a run of one class does not wait on a single sum."""
    grid = work.grid
    for i in range(len(items)):
        grid[at(label_of(items[i], rules) << 2 | i & 3)] += mass_of(items[i], rules)
    for label in range(rules.classes):
        work.totals[label] = grid[4 * label] + grid[4 * label + 1] + grid[4 * label + 2] + grid[4 * label + 3]
        grid[4 * label] = grid[4 * label + 1] = grid[4 * label + 2] = grid[4 * label + 3] = 0


@inlined
def sum_classes(start: int, stop: int, least: int, rules: Rules, targets: Targets, work: Workspace) -> Node:
    items, totals, present = work.items[at(start) : at(stop)], work.totals, work.present
    if rules.classes == 2:
        _sum_two_classes(items, rules, totals)
    elif len(items) > 4 * rules.classes:
        _sum_many_rows(items, rules, work)
    else:
        for label in range(rules.classes):
            totals[label] = 0
        for i in range(len(items)):
            totals[at(label_of(items[i], rules))] += mass_of(items[i], rules)
    mass, classes, terms = 0, 0, 0.0
    for label in range(rules.classes):
        present[at(classes)] = label
        classes += totals[label] != 0
        mass += totals[label]
    if classes == 1:
        return Node(start, stop, mass, 0, 1, 0, 0.0, 0.0, 0.0, 0.0, least, 0.0)
    weight, second = mass >> rules.shift, present[1]
    measure, tolerance = measure_for(weight, rules, targets.n_log_n), _TIE * weight + 128 * rules.rounded_weights
    for i in range(classes):
        terms += term(totals[at(present[i])] >> rules.shift, measure)
    cost, extra = max(cost_of(weight, terms, measure), 1e-300), totals[at(second)] >> rules.shift
    # For two classes, Gini impurity is twice the variance of the label.
    return Node(start, stop, mass, extra, classes, second, cost, terms, 2.0, tolerance, least, 0.0)


@inlined
def sum_numbers(start: int, stop: int, least: int, rules: Rules, targets: Targets, work: Workspace) -> Node:
    """Also leaves each row's extra in `spare`."""
    items, extras = work.items[at(start) : at(stop)], work.spare
    origin = targets.numbers[at(row_of(items[0], rules))]  # measuring from a row of the node cancels any offset
    mass, total, squares, reach = 0, 0.0, 0.0, 0.0
    for i in range(len(items)):
        distance = targets.numbers[at(row_of(items[i], rules))] - origin
        weighted = distance * (items[i] >> rules.shift)
        extras[i] = as_bits(weighted)
        mass += mass_of(items[i], rules)
        total += weighted
        squares += weighted * distance
        reach += abs(weighted)
    weight = mass >> rules.shift
    shift = total / weight
    cost, extra, step = squares - total * shift, 0, reach * 2.0**-61
    if cost > 0:
        steps = 1 / step
        for i in range(len(items)):
            extras[i] = int(as_float(extras[i]) * steps)
            extra += extras[i]
    # The target's own last digit is uncertain too, which matters when it has a large offset.
    tolerance = cost * (_TIE + 128 * rules.rounded_weights / weight) + abs(origin) * min(reach * 2.0**-50, cost)
    return Node(start, stop, mass, extra, 1, 0, max(cost, 0.0), 0.0, step * step, tolerance, least, origin + shift)
