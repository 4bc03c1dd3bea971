"""Carry out a split that has a branch for each category."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.grow.exact.entries import read_keys
from whytree.kernels.grow.node_queue import PendingNode, new_node, write_node
from whytree.kernels.grow.partition import Partition
from whytree.kernels.grow.sorting import place_in, sort_keys
from whytree.kernels.grow.state import GrowerContext, NodeStats, Split
from whytree.kernels.node_bits import LOW_HALF, MULTIWAY


@called
def split_by_category(coding: Any, split: Split, node: NodeStats, context: GrowerContext, members: Array) -> Partition:
    """Write the node's members and sort its samples by branch. Blanks have the last branch, or join the heaviest."""
    work = context.work
    levels = context.categories.best_levels
    blanks_are_alone = levels[split.high - 1] == coding.blank
    n_named = split.high - 1 if blanks_are_alone else split.high
    members[0] = split.low
    for branch in range(n_named):
        members[branch + 1] = levels[branch]
    samples = sliced(work.samples, node.start, node.stop)
    keys = work.entries.keys
    _read_branches(coding, sliced(members, 0, n_named + 1), samples, keys, context)
    sort_keys(keys, len(samples), work.spare, work.sort_scratch)
    for i in range(len(samples)):
        work.spare[i] = samples[at(keys[i] & LOW_HALF)]
    for i in range(len(samples)):
        samples[i] = work.spare[i]
    return Partition(test=(n_named + 1) << 32, kind=MULTIWAY, middle=node.start, n_branches=split.high)


@called
def _read_branches(coding: Any, members: Array, samples: Array, keys: Array, context: GrowerContext) -> None:
    """Write sort keys for these samples: keys[i] = the branch of a multiway split that sample i takes << 32 | i."""
    read_keys(coding, samples, keys, context)
    for i in range(len(samples)):
        place = place_in(after(members, 1), keys[i] >> 32)
        branch = place if place >= 0 else members[0]
        keys[i] = branch << 32 | i


@called
def stack_branches(
    coding: Any, members: Array, parent: PendingNode, first_child: int, stack: Array, context: GrowerContext
) -> None:
    """Write the children of a multiway split to the front of `stack`, the first on top."""
    samples = sliced(context.work.samples, parent.start, parent.stop)
    keys = context.work.entries.keys
    _read_branches(coding, members, samples, keys, context)
    start = 0
    branch = 0
    for stop in range(1, len(samples) + 1):
        if stop == len(samples) or keys[stop] >> 32 != keys[start] >> 32:
            number = first_child + branch
            child = new_node(number, parent.start + start, parent.start + stop, parent.depth + 1, parent.n_constant)
            write_node(stack, parent.n_branches - 1 - branch, child)
            start = stop
            branch += 1
