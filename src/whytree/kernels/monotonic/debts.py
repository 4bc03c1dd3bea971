"""Have each of a forest's trees make up for what the constraints did to those before it.

Making one tree monotonic moves its values in much the same way as any other tree's: steeper along the constrained
features, and flatter along the rest. So those errors would not average out. Instead each is kept as a debt, at a sample
of the training rows called probes, and the next tree aims off by as much. This is error diffusion, as in dithering.
"""

from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called, inlined

# The constraints undo a part of each repayment, so some debt would always be left. Interest on it clears that too. At
# several times this rate the trees overshoot.
_INTEREST = 0.05
_PRIOR_PROBES = 5.0  # a node's debt is as if it also had so many probes like its parent's, since it may have none


class Probes(NamedTuple):
    """Some training rows, at which the trees' errors are summed. For a single tree there are none."""

    leaves: Array  # by probe and tree
    places: Array  # by probe, its place among the rows that trees draw from
    drawn: Array  # by tree, a bit for each of those rows that it drew
    debts: Array  # by probe: how far the trees so far are above their aims, in all
    arrears: Array  # by probe: the sum of its debts after each tree
    reach: float  # the share of each leaf's distance from the root's value that the trees aim for


@inlined
def _aim(summaries: Array, node: int, probes: Probes) -> float:
    """The value that a node would have if there were no constraints and no debts."""
    centre = summaries[at(node)].centre
    return centre + (1 - probes.reach) * (summaries[0].centre - centre)


@called
def aim_off(values: Array, summaries: Array, probes: Probes, tree: int) -> None:
    """Set each node's value to its aim, less the mean debt of the probes in it.

    Only probes that the tree drew are counted, since a row's debt tells of its answer. The others stay out of bag.
    """
    for probe in range(len(probes.debts)):
        place = probes.places[probe]
        is_drawn = (probes.drawn[tree, at(place >> 3)] >> (place & 7)) & 1
        leaf = summaries[at(probes.leaves[probe, tree])]
        leaf.debt += is_drawn * (probes.debts[probe] + _INTEREST * probes.arrears[probe])
        leaf.probes += is_drawn
    for number in range(len(values) - 1, 0, -1):
        parent = summaries[at(summaries[at(number)].parent)]
        parent.debt += summaries[at(number)].debt
        parent.probes += summaries[at(number)].probes
    for number in range(len(values)):  # from here on, a node's debt is a mean
        summary = summaries[number]
        inherited = summaries[at(summary.parent)].debt if number else 0.0
        summary.debt = (summary.debt + _PRIOR_PROBES * inherited) / (summary.probes + _PRIOR_PROBES)
        values[number] = _aim(summaries, number, probes) - summary.debt


@called
def add_debts(values: Array, summaries: Array, probes: Probes, tree: int) -> None:
    """Add to each probe's debt how far its leaf's value was moved."""
    for probe in range(len(probes.debts)):
        leaf = probes.leaves[probe, tree]
        probes.debts[probe] += values[at(leaf)] - _aim(summaries, leaf, probes)
        probes.arrears[probe] += probes.debts[probe]
