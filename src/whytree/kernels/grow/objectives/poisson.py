"""Poisson loss, which is half the deviance: y ln(y / p) - y + p. A node's mean has the least of it."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.exact.sweeps import CutRange
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.split_rules import log2
from whytree.kernels.grow.state import Entries, GrowerContext, NodeStats

_LN_2 = math.log(2)
_MIN_SHARE = 1e-14  # of a node's sum: a side with less has only zeros, but for rounding


@called
def poisson_cost(samples: Array, target: int, mean: float, context: GrowerContext) -> float:
    """The weighted sum of the loss of one target about its mean, which is above 0."""
    params = context.params
    cost = 0.0
    for i in range(len(samples)):
        number = context.targets.numbers[at(row_of(samples[i], params) * context.objective.n_targets + target)]
        cost += (number * log2(number / mean) * _LN_2 - (number - mean)) * (samples[i] >> params.weight_shift)
    return cost


@inlined
def has_lone_count(samples: Array, context: GrowerContext) -> bool:
    """Whether some target is above 0 in just one of these rows."""
    n_targets = context.objective.n_targets
    for target in range(n_targets):
        n_positive = 0
        for i in range(len(samples)):
            n_positive += context.targets.numbers[at(row_of(samples[i], context.params) * n_targets + target)] > 0
            if n_positive > 1:
                break
        if n_positive == 1:
            return True
    return False


@inlined
def poisson_gain(left_sum: float, right_sum: float, left_weight: int, right_weight: int) -> float:
    """The fall in cost when a node is cut into sides with these weighted sums.

    A side with only zeros is refused, since it would predict 0, and any other count would then have an infinite loss.
    """
    total = left_sum + right_sum
    weight_per_unit = (left_weight + right_weight) / total
    left_term = left_sum * log2(left_sum * weight_per_unit / left_weight)
    right_term = right_sum * log2(right_sum * weight_per_unit / right_weight)
    return (left_term + right_term) * _LN_2 if min(left_sum, right_sum) > _MIN_SHARE * total else -math.inf


@called
def write_poisson_gains(entries: Entries, cuts: CutRange, node: NodeStats, context: GrowerContext) -> None:
    """Write the gain of each cut, for one target. Its sums are in fixed point, in steps of `node.cost_scale`."""
    keys, weight_counts, target_sums = entries
    weight_shift = context.params.weight_shift
    weight = node.weight_count >> weight_shift
    left_weight = 0
    left_sum = 0
    for i in range(-cuts.n_blanks, cuts.stop):
        left_weight += weight_counts[i] >> weight_shift
        left_sum += target_sums[i]
        if i >= cuts.first and keys[at(i)] != keys[at(i + 1)]:
            gain = poisson_gain(float(left_sum), float(node.target_sum - left_sum), left_weight, weight - left_weight)
            context.scratch.gains[at(i)] = gain * node.cost_scale
