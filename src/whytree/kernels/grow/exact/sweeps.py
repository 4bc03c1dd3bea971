"""Find the best cut through sorted entries. Among equal cuts the first wins."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.node_sums import cost_of, pair_cost, rows_in, term
from whytree.kernels.grow.state import BY_LOGS, BY_SQUARES, BY_TABLE, Entries, GrowerParams, Measure, Node, Workspace

# The last so many entries, which are blanks, start on the left. Then cuts are tried after entries first to stop - 1.
Reach = tuple[int, int, int]
Cut = tuple[
    float, int, int
]  # its gain (-inf if there is none), the last entry on the left, and the weight_count on the left


@inlined
def large_enough(weight_count: int, node: Node, params: GrowerParams) -> bool:
    return (rows_in(weight_count, params) >= params.min_leaf_rows) & (
        weight_count >> params.shift >= node.min_leaf_weight
    )


@called
def narrowed(weight_counts: Array, reach: Reach, node: Node, params: GrowerParams) -> Reach:
    """Without the cuts that would leave a branch too small. Finding these first keeps the test out of the sweep."""
    blanks, first, stop = reach
    left = 0
    for i in range(-blanks, first):
        left += weight_counts[i]
    while first < stop and not large_enough(left + weight_counts[at(first)], node, params):
        left, first = left + weight_counts[at(first)], first + 1
    right = 0
    for i in range(stop, len(weight_counts) - blanks):
        right += weight_counts[at(i)]
    while first < stop and not large_enough(right, node, params):
        right, stop = right + weight_counts[at(stop - 1)], stop - 1
    return blanks, first, stop


@inlined
def _better(best: Cut, gain: float, i: int, left: int, keys: Array, tolerance: float) -> Cut:
    """While a sweep runs, the gain held in `best` has the tolerance added, so that only a clear win replaces it."""
    wins = pick(keys[at(i)] != keys[at(i + 1)], gain, -math.inf) > best[0]
    return pick(wins, gain + tolerance, best[0]), pick(wins, i, best[1]), pick(wins, left, best[2])


@inlined
def _sweep_paired(entries: Entries, reach: Reach, node: Node, params: GrowerParams, measure: Measure) -> Cut:
    keys, weight_counts, target_sums = entries
    left, target_sum, best, weight = 0, 0, (-math.inf, reach[1], node.weight_count), node.weight_count >> params.shift
    for i in range(-reach[0], reach[1]):
        left += weight_counts[i]
        target_sum += target_sums[i]
    if measure.way == BY_SQUARES:
        mean, scale = node.target_sum / weight, node.scale * weight
        for i in range(reach[1], reach[2]):
            left += weight_counts[at(i)]
            target_sum += target_sums[at(i)]
            a = float(left >> params.shift)
            excess = target_sum - a * mean
            best = _better(best, excess * excess * scale / (a * (weight - a)), i, left, keys, node.tolerance)
        return best
    for i in range(reach[1], reach[2]):
        left += weight_counts[at(i)]
        target_sum += target_sums[at(i)]
        a = left >> params.shift
        cost = pair_cost(a, target_sum, measure) + pair_cost(weight - a, node.target_sum - target_sum, measure)
        best = _better(best, node.cost - cost, i, left, keys, node.tolerance)
    return best


@inlined
def move_left(
    label: int, weight: int, terms: tuple[float, float], params: GrowerParams, measure: Measure, work: Workspace
) -> tuple[float, float]:
    """Move weight of one class across the cut, and update each side's sum of terms at a cost that ignores the rest."""
    a = work.left[at(label)]
    b = (work.totals[at(label)] >> params.shift) - a
    work.left[at(label)] = a + weight
    return (
        terms[0] + (term(a + weight, measure) - term(a, measure)),
        terms[1] + (term(b - weight, measure) - term(b, measure)),
    )


@inlined
def gain_of(left: int, terms: tuple[float, float], node: Node, params: GrowerParams, measure: Measure) -> float:
    a, b = left >> params.shift, (node.weight_count - left) >> params.shift
    return node.cost - (cost_of(a, terms[0], measure) + cost_of(b, terms[1], measure))


@inlined
def _sweep_classes(
    entries: Entries, reach: Reach, node: Node, params: GrowerParams, measure: Measure, work: Workspace
) -> Cut:
    keys, weight_counts, labels = entries
    for i in range(node.classes):
        work.left[at(work.present[i])] = 0
    left, terms, best = 0, (0.0, node.terms), (-math.inf, reach[1], node.weight_count)
    for i in range(-reach[0], reach[1]):
        left += weight_counts[i]
        terms = move_left(labels[i], weight_counts[i] >> params.shift, terms, params, measure, work)
    for i in range(reach[1], reach[2]):
        left += weight_counts[at(i)]
        terms = move_left(labels[at(i)], weight_counts[at(i)] >> params.shift, terms, params, measure, work)
        best = _better(best, gain_of(left, terms, node, params, measure), i, left, keys, node.tolerance)
    return best


@inlined
def _sweep(entries: Entries, reach: Reach, node: Node, params: GrowerParams, measure: Measure, work: Workspace) -> Cut:
    if node.classes > 2:
        gain, last, left = _sweep_classes(entries, reach, node, params, measure, work)
    else:
        gain, last, left = _sweep_paired(entries, reach, node, params, measure)
    return gain - node.tolerance, last, left


@called
def _sweep_by_table(
    entries: Entries, reach: Reach, node: Node, params: GrowerParams, table: Array, work: Workspace
) -> Cut:
    return _sweep(entries, reach, node, params, Measure(plain(BY_TABLE), table), work)


@called
def _sweep_by_logs(
    entries: Entries, reach: Reach, node: Node, params: GrowerParams, table: Array, work: Workspace
) -> Cut:
    return _sweep(entries, reach, node, params, Measure(plain(BY_LOGS), table), work)


@called
def _sweep_by_squares(
    entries: Entries, reach: Reach, node: Node, params: GrowerParams, table: Array, work: Workspace
) -> Cut:
    return _sweep(entries, reach, node, params, Measure(plain(BY_SQUARES), table), work)


@inlined
def sweep(entries: Entries, reach: Reach, node: Node, params: GrowerParams, measure: Measure, work: Workspace) -> Cut:
    """In each of these three copies the way of measuring is a constant, so its tests vanish from the loops."""
    if measure.way == BY_TABLE:
        return _sweep_by_table(entries, reach, node, params, measure.table, work)
    if measure.way == BY_SQUARES:
        return _sweep_by_squares(entries, reach, node, params, measure.table, work)
    return _sweep_by_logs(entries, reach, node, params, measure.table, work)
