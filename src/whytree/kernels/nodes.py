"""Sum a node's rows, and measure impurity."""

import math

from whytree.kernels.intrinsics import as_bits, as_float, at
from whytree.kernels.jit import inlined
from whytree.kernels.layout import Array
from whytree.kernels.state import ENTROPY, Node, Rules, Targets, Workspace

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
def n_log_n(n: int, table: Array) -> float:
    return table[at(n)] if n < len(table) else n * math.log2(n)


@inlined
def term(weight: int, rules: Rules, table: Array) -> float:
    """One class's part in an impurity."""
    return n_log_n(weight, table) if rules.impurity == ENTROPY else float(weight) * weight


@inlined
def cost_of(weight: int, terms: float, rules: Rules, table: Array) -> float:
    """Weight times impurity, from the sum of the classes' terms: n log n - sum(c log c), or n - sum(c * c) / n."""
    return n_log_n(weight, table) - terms if rules.impurity == ENTROPY else weight - terms / weight


@inlined
def sum_classes(start: int, stop: int, least: int, rules: Rules, targets: Targets, work: Workspace) -> Node:
    items, totals = work.items[start:stop], work.totals
    mass, second = 0, 0
    if rules.classes == 2:
        for i in range(len(items)):
            mass += mass_of(items[i], rules)
            second += mass_of(items[i], rules) & -(items[i] >> rules.row_bits & 1)
        totals[0], totals[1] = mass - second, second
    else:
        for label in range(rules.classes):
            totals[label] = 0
        for i in range(len(items)):
            mass += mass_of(items[i], rules)
            totals[at(label_of(items[i], rules))] += mass_of(items[i], rules)
    classes, terms = 0, 0.0
    for label in range(rules.classes):
        work.present[at(classes)] = label
        classes += totals[label] != 0
    for i in range(classes):
        terms += term(totals[at(work.present[i])] >> rules.shift, rules, targets.n_log_n)
    weight = mass >> rules.shift
    cost = cost_of(weight, terms, rules, targets.n_log_n) if classes > 1 else 0.0
    tolerance = _TIE * weight + 128 * rules.rounded_weights
    # For two classes, Gini impurity is twice the variance of the label.
    return Node(start, stop, mass, second >> rules.shift, classes, cost, terms, 2.0, tolerance, least, 0.0)


@inlined
def sum_numbers(start: int, stop: int, least: int, rules: Rules, targets: Targets, work: Workspace) -> Node:
    """Also leaves each row's extra in `spare`."""
    items, extras = work.items[start:stop], work.spare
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
    return Node(start, stop, mass, extra, 1, max(cost, 0.0), 0.0, step * step, tolerance, least, origin + shift)
