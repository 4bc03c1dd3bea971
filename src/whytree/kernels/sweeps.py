"""Find the best cut through sorted entries. Among equal cuts the first wins."""

import math

from whytree.kernels.intrinsics import at, pick
from whytree.kernels.jit import called, inlined
from whytree.kernels.layout import Array
from whytree.kernels.nodes import cost_of, n_log_n, rows_in, term
from whytree.kernels.state import ENTROPY, Entries, Node, Rules, Workspace

# Entries from the first of these to the second start on the left; negative places count from the end, where blanks are.
# A cut is then tried after each entry from the second to the third.
Reach = tuple[int, int, int]
Cut = tuple[float, int, int]  # its gain (-inf if none is allowed), the last entry on the left, and the mass on the left


@inlined
def allowed(left: int, node: Node, rules: Rules) -> bool:
    """Whether both branches are large enough."""
    right = node.mass - left
    return (min(rows_in(left, rules), rows_in(right, rules)) >= rules.min_leaf_rows) & (
        min(left, right) >> rules.shift >= node.min_leaf_weight
    )


@inlined
def _better(best: Cut, gain: float, i: int, left: int, usable: bool, tolerance: float) -> Cut:
    """While a sweep runs, the gain held in `best` has the tolerance added, so that only a clear win replaces it."""
    wins = pick(usable, gain, -math.inf) > best[0]
    return pick(wins, gain + tolerance, best[0]), pick(wins, i, best[1]), pick(wins, left, best[2])


@inlined
def sweep_paired(entries: Entries, reach: Reach, node: Node, rules: Rules, table: Array) -> Cut:
    keys, masses, extras = entries
    left, extra, best = 0, 0, (-math.inf, 0, 0)
    for i in range(reach[0], reach[1]):
        left += masses[i]
        extra += extras[i]
    weight = node.mass >> rules.shift
    if rules.impurity != ENTROPY:
        mean, scale = node.extra / weight, node.scale * weight
        for i in range(max(0, reach[1]), reach[2]):
            left += masses[i]
            extra += extras[i]
            a = left >> rules.shift
            excess = extra - a * mean
            gain = excess * excess * scale / (float(a) * (weight - a))
            best = _better(best, gain, i, left, (keys[i] != keys[i + 1]) & allowed(left, node, rules), node.tolerance)
    else:
        for i in range(max(0, reach[1]), reach[2]):
            left += masses[i]
            extra += extras[i]
            a, b, other = left >> rules.shift, weight - (left >> rules.shift), node.extra - extra
            if weight < len(table):  # the same sum twice: this form spares six tests
                first = table[at(a)] - table[at(extra)] - table[at(a - extra)]
                second = table[at(b)] - table[at(other)] - table[at(b - other)]
            else:
                first, second = paired_entropy(a, extra, table), paired_entropy(b, other, table)
            gain = node.cost - (first + second)
            best = _better(best, gain, i, left, (keys[i] != keys[i + 1]) & allowed(left, node, rules), node.tolerance)
    return best[0] - node.tolerance, best[1], best[2]


@called
def paired_entropy(weight: int, second: int, table: Array) -> float:
    return n_log_n(weight, table) - n_log_n(second, table) - n_log_n(weight - second, table)


@inlined
def move_left(
    label: int, weight: int, terms: tuple[float, float], rules: Rules, table: Array, work: Workspace
) -> tuple[float, float]:
    """Move weight of one class across the cut, and update each side's sum of terms at a cost that ignores the rest."""
    a = work.left[at(label)]
    b = (work.totals[at(label)] >> rules.shift) - a
    work.left[at(label)] = a + weight
    return (
        terms[0] + (term(a + weight, rules, table) - term(a, rules, table)),
        terms[1] + (term(b - weight, rules, table) - term(b, rules, table)),
    )


@inlined
def gain_of(left: int, terms: tuple[float, float], node: Node, rules: Rules, table: Array) -> float:
    a, b = left >> rules.shift, (node.mass - left) >> rules.shift
    return node.cost - (cost_of(a, terms[0], rules, table) + cost_of(b, terms[1], rules, table))


@inlined
def sweep_classes(
    entries: Entries, reach: Reach, node: Node, rules: Rules, table: Array, work: Workspace
) -> Cut:
    keys, masses, labels = entries
    for i in range(node.classes):
        work.left[at(work.present[i])] = 0
    left, terms, best = 0, (0.0, node.terms), (-math.inf, 0, 0)
    for i in range(reach[0], reach[1]):
        left += masses[i]
        terms = move_left(labels[i], masses[i] >> rules.shift, terms, rules, table, work)
    for i in range(max(0, reach[1]), reach[2]):
        left += masses[i]
        terms = move_left(labels[i], masses[i] >> rules.shift, terms, rules, table, work)
        gain = gain_of(left, terms, node, rules, table)
        best = _better(best, gain, i, left, (keys[i] != keys[i + 1]) & allowed(left, node, rules), node.tolerance)
    return best[0] - node.tolerance, best[1], best[2]
