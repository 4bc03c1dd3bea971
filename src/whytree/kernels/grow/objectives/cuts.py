"""The best cut through sorted entries under an objective."""

import math

from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.sweeps import Cut, CutRange, better_cut, sweep
from whytree.kernels.grow.objectives.medians import add_median_gains
from whytree.kernels.grow.objectives.poisson import write_poisson_gains
from whytree.kernels.grow.objectives.several import write_joint_gains, write_squares_gains
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, PLAIN, SQUARED_ERROR, Direction
from whytree.kernels.grow.split_rules import Criterion
from whytree.kernels.grow.state import Entries, GrowerContext, NodeStats


@called
def sweep_by_objective(
    entries: Entries,
    cuts: CutRange,
    direction: Direction,
    node: NodeStats,
    criterion: Criterion,
    context: GrowerContext,
) -> Cut:
    """The best of these cuts that does not go against the direction."""
    objective = context.objective
    gains = context.scratch.gains
    if direction.sign and not objective.by_rows:
        entries = _without_wrong_ways(entries, cuts, direction, node, context)
    if objective.loss == PLAIN:
        return sweep(entries, cuts, node, criterion, context)

    if objective.loss == ABSOLUTE_ERROR:
        for i in range(cuts.first, cuts.stop):
            gains[at(i)] = 0.0
        for target in range(objective.n_targets):
            add_median_gains(entries, cuts, direction, target, node, context)
    elif objective.loss == SQUARED_ERROR:
        write_squares_gains(entries, cuts, node, context)
    elif objective.by_rows:
        write_joint_gains(entries, cuts, node, criterion, context)
    else:
        write_poisson_gains(entries, cuts, node, context)

    best = Cut(-math.inf, cuts.first, node.weight_count)
    left = plain(0)
    for i in range(-cuts.n_blanks, cuts.first):
        left += entries.weight_counts[i]
    for i in range(cuts.first, cuts.stop):
        left += entries.weight_counts[at(i)]
        best = better_cut(best, Cut(gains[at(i)], i, left), entries.keys, node.tolerance)
    return Cut(best.gain - node.tolerance, best.last, best.left)


@inlined
def _without_wrong_ways(
    entries: Entries, cuts: CutRange, direction: Direction, node: NodeStats, context: GrowerContext
) -> Entries:
    """The entries with new keys, which are equal across each cut whose sides' means go against the direction."""
    keys, weight_counts, target_sums = entries
    weight_shift = context.params.weight_shift
    mean = node.target_sum / (node.weight_count >> weight_shift)
    new_keys = sliced(context.scratch.keys, 0, len(keys))
    new_keys[at(cuts.first)] = 0
    left_weight = 0
    left_sum = 0
    for i in range(-cuts.n_blanks, cuts.stop):
        left_weight += weight_counts[i] >> weight_shift
        left_sum += target_sums[i]
        if i >= cuts.first:
            is_allowed = (direction.sign * (left_sum - left_weight * mean) <= 0) | (keys[at(i + 1)] == direction.blank)
            new_keys[at(i + 1)] = new_keys[at(i)] + (is_allowed & (keys[at(i)] != keys[at(i + 1)]))
    return Entries(new_keys, weight_counts, target_sums)
