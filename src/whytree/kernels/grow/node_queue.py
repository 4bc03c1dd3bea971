"""The nodes that wait for the grower: a stack of new ones, and a heap of split ones whose children are not yet made."""

from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, plain
from whytree.kernels.compiler.jit import called, inlined


class Job(NamedTuple):
    node: int
    start: int
    stop: int
    depth: int
    constants: int  # columns known to have one value
    middle: int  # where the second branch starts
    branches: int  # 0 until the node has been split
    priority: int


@inlined
def child_of(parent: Job, node: int, start: int, stop: int) -> Job:
    return Job(node, start, stop, parent.depth + 1, parent.constants, plain(0), plain(0), plain(0))


@inlined
def put(jobs: Array, place: int, job: Job) -> None:
    row = jobs[at(place)]
    row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7] = job


@inlined
def get(jobs: Array, place: int) -> Job:
    row = jobs[at(place)]
    return Job(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@inlined
def split_job(job: Job, constants: int, middle: int, branches: int, gain: float) -> Job:
    """Priority is by gain. Gains that agree to about nine digits are a tie, which the earlier node wins."""
    priority = (as_bits(max(gain, 0.0)) + (1 << 21)) >> 22 << 22 | max(0, (1 << 22) - 1 - job.node)
    return Job(job.node, job.start, job.stop, job.depth, constants, middle, branches, priority)


@called
def heap_push(heap: Array, size: int, job: Job) -> None:
    place = size
    while place and get(heap, (place - 1) >> 1).priority < job.priority:
        put(heap, place, get(heap, (place - 1) >> 1))
        place = (place - 1) >> 1
    put(heap, place, job)


@called
def heap_pop(heap: Array, size: int) -> Job:
    top, last, place = get(heap, plain(0)), get(heap, size - 1), plain(0)
    while 2 * place + 1 < size - 1:
        child = 2 * place + 1
        child += get(heap, child + 1).priority > get(heap, child).priority
        if get(heap, child).priority <= last.priority:
            break
        put(heap, place, get(heap, child))
        place = child
    put(heap, place, last)
    return top
