"""Carry out a split that has a branch for each category."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.jit import called
from whytree.kernels.grow.exact.entries import read_keys
from whytree.kernels.grow.node_queue import Job, child_of, put
from whytree.kernels.grow.sorting import place_in, sort_keys
from whytree.kernels.grow.state import GrowerParams, Node, Ordering, Split, Workspace
from whytree.kernels.node_bits import LOW_HALF


@called
def part_by_category(
    planes: Array,
    coding: Any,
    split: Split,
    node: Node,
    params: GrowerParams,
    work: Workspace,
    ordering: Ordering,
    members: Array,
) -> int:
    """Sorts the samples by branch, and gives the test. Blanks have the last branch, or else join the heaviest."""
    blanks_alone = ordering.kept[split.high - 1] == coding.blank
    size, members[0] = split.high + 1 - blanks_alone, split.low
    for branch in range(size - 1):
        members[branch + 1] = ordering.kept[branch]
    samples, keys = work.samples[node.start : node.stop], work.entries.keys
    _read_branches(planes, coding, members[:size], samples, params, keys)
    sort_keys(keys, len(samples), work.spare, work.scratch)
    for i in range(len(samples)):
        work.spare[i] = samples[keys[i] & LOW_HALF]
    for i in range(len(samples)):
        samples[i] = work.spare[i]
    return size << 32


@called
def _read_branches(
    planes: Array, coding: Any, members: Array, samples: Array, params: GrowerParams, keys: Array
) -> None:
    """keys[i] = the branch of a multiway split that sample i takes << 32 | i."""
    read_keys(planes, coding, samples, params, keys)
    for i in range(len(samples)):
        place = place_in(members[1:], keys[i] >> 32)
        keys[i] = (place if place >= 0 else members[0]) << 32 | i


@called
def stack_branches(
    planes: Array,
    coding: Any,
    members: Array,
    job: Job,
    child: int,
    params: GrowerParams,
    work: Workspace,
    stack: Array,
) -> None:
    """The node's children, the first on top."""
    keys, start, branch = work.entries.keys, job.start, 0
    _read_branches(planes, coding, members, work.samples[job.start : job.stop], params, keys)
    for stop in range(job.start + 1, job.stop + 1):
        if stop == job.stop or keys[stop - job.start] >> 32 != keys[start - job.start] >> 32:
            put(stack, job.branches - 1 - branch, child_of(job, child + branch, start, stop))
            start, branch = stop, branch + 1
