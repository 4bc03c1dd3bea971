"""Find which of a tree's leaves must not be above which.

As a constrained feature rises and all else stays, a row passes from leaf to leaf, each time across a split on that
feature. So it is enough to order the pairs of leaves that face each other across such a split: both touch its
threshold, and some row could reach either. They are found by going down the split's two sides together.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_float, at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.monotonic.regions import Region, branch_count, narrow, restore
from whytree.kernels.node_bits import COLUMN_SHIFT, KIND, THRESHOLD

# A step that is still to be taken: from a node, or from a pair of nodes that face each other, down one branch.
STEP = np.dtype(
    [
        ("low", "i4"),
        ("high", "i4"),
        ("split", "i4"),  # whichever of those is to be replaced by its child
        ("branch", "i4"),
        ("n_changes", "i8"),  # the length of the region's trail before the step
    ],
    align=True,
)


class Shape(NamedTuple):
    """A tree's splits."""

    nodes: Array
    members: Array
    leaves_below: Array  # by node. One that has 1 is taken for a leaf, whatever is under it.


class Order(NamedTuple):
    """Pairs of leaves, of which the first must not be above the second; and all that is needed to find them."""

    pairs: Array  # int32, with two columns
    directions: Array  # int8, by feature
    region: Region  # which starts and ends as the whole of space
    steps: Array  # STEP


@inlined
def direction_at(node: Any, directions: Array) -> int:
    """1 if a split's second branch must not be below its first, -1 if not above, and otherwise 0."""
    return directions[at(node.rule >> COLUMN_SHIFT)] if node.rule & KIND == THRESHOLD else 0


@inlined
def _at_threshold(number: int, shape: Shape, across: Any, is_above: bool) -> int:
    """Where a value that just touches a split's threshold gets to from a node, by splits on that same feature."""
    threshold = as_float(across.test)
    node = shape.nodes[at(number)]
    while shape.leaves_below[at(number)] > 1 and node.rule >> COLUMN_SHIFT == across.rule >> COLUMN_SHIFT:
        other = as_float(node.test)
        is_second = (node.rule & KIND != THRESHOLD) | (threshold > other) | (is_above & (threshold == other))
        number = node.child + is_second
        node = shape.nodes[at(number)]
    return number


@inlined
def _stack_branches(steps: Array, n_steps: int, shape: Shape, pair: tuple[int, int], n_changes: int) -> int:
    """Stack a step down each branch of the larger of a pair of nodes, and return the new number of steps."""
    low, high = pair
    split = low if shape.leaves_below[at(low)] >= shape.leaves_below[at(high)] else high
    for branch in range(branch_count(shape.nodes[at(split)], shape.members)):
        step = steps[at(n_steps)]
        step.low = low
        step.high = high
        step.split = split
        step.branch = branch
        step.n_changes = n_changes
        n_steps += 1
    return n_steps


@called
def _pair_across(across: Any, shape: Shape, order: Order, so_far: tuple[int, int, int]) -> int:
    """Add the pairs that face each other across a split, and return the count. It stops at one more than fits.

    `so_far` has the numbers of pairs, of stacked steps and of changes to the region, which is left as it was found.
    """
    n_pairs, first_step, first_change = so_far
    falls = direction_at(across, order.directions) < 0
    low = across.child + falls
    high = across.child + (not falls)
    n_steps = first_step
    n_changes = first_change
    is_reached = True
    while True:
        if is_reached:
            low = _at_threshold(low, shape, across, falls)
            high = _at_threshold(high, shape, across, not falls)
            if shape.leaves_below[at(low)] > 1 or shape.leaves_below[at(high)] > 1:
                n_steps = _stack_branches(order.steps, n_steps, shape, (low, high), n_changes)
            else:
                if n_pairs < len(order.pairs):
                    order.pairs[at(n_pairs), 0] = low
                    order.pairs[at(n_pairs), 1] = high
                n_pairs += 1
        if n_steps == first_step or n_pairs > len(order.pairs):
            restore(order.region, n_changes, first_change)
            return n_pairs
        n_steps -= 1
        step = order.steps[at(n_steps)]
        restore(order.region, n_changes, step.n_changes)
        node = shape.nodes[at(step.split)]
        n_changes, is_reached = narrow(order.region, node, step.branch, shape.members, step.n_changes)
        low = node.child + step.branch if step.split == step.low else step.low
        high = node.child + step.branch if step.split == step.high else step.high


@called
def find_order(shape: Shape, order: Order) -> int:
    """Fill `order.pairs`, and return their number; or a number more than there is room for, if they do not fit."""
    n_pairs = plain(0)
    n_steps = plain(0)
    n_changes = plain(0)
    number = plain(0)
    while True:
        if shape.leaves_below[at(number)] > 1:
            node = shape.nodes[at(number)]
            if direction_at(node, order.directions):
                n_pairs = _pair_across(node, shape, order, (n_pairs, n_steps, n_changes))
            n_steps = _stack_branches(order.steps, n_steps, shape, (number, number), n_changes)
        if n_steps == 0 or n_pairs > len(order.pairs):
            restore(order.region, n_changes, plain(0))
            return n_pairs
        n_steps -= 1
        step = order.steps[at(n_steps)]
        node = shape.nodes[at(step.split)]
        number = node.child + step.branch
        if shape.leaves_below[at(number)] > 1:
            restore(order.region, n_changes, step.n_changes)
            n_changes, _ = narrow(order.region, node, step.branch, shape.members, step.n_changes)
