"""The nodes that wait for the grower: a stack of new ones, and a heap of split ones whose children are not yet made.

Both are arrays with a row for each node.
"""

from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, at, plain
from whytree.kernels.compiler.jit import called, inlined

_TIE_BITS = 22  # of a gain's 52 bits of mantissa, which leaves about nine digits


class PendingNode(NamedTuple):
    """A node that is not yet a leaf and has no children yet."""

    number: int  # its place among the tree's nodes
    start: int  # its range of samples
    stop: int
    depth: int
    n_constant: int  # columns known to have one value
    middle: int  # where the second branch starts
    n_branches: int  # 0 until the node has been split
    priority: int


@inlined
def new_node(number: int, start: int, stop: int, depth: int, n_constant: int) -> PendingNode:
    return PendingNode(number, start, stop, depth, n_constant, middle=0, n_branches=0, priority=0)


@inlined
def with_split(node: PendingNode, n_constant: int, middle: int, n_branches: int, gain: float) -> PendingNode:
    """The node once it has been split. Its priority is its gain, and among equal gains the earlier node's is higher."""
    gain_bits = as_bits(max(gain, 0.0))  # these sort as the gains do
    rounded_gain = (gain_bits + (1 << _TIE_BITS - 1)) >> _TIE_BITS << _TIE_BITS
    earliness = max(0, (1 << _TIE_BITS) - 1 - node.number)
    priority = rounded_gain | earliness
    return PendingNode(node.number, node.start, node.stop, node.depth, n_constant, middle, n_branches, priority)


@inlined
def write_node(queue: Array, place: int, node: PendingNode) -> None:
    row = queue[at(place)]
    row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7] = node


@inlined
def read_node(queue: Array, place: int) -> PendingNode:
    row = queue[at(place)]
    return PendingNode(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@called
def heap_push(heap: Array, size: int, node: PendingNode) -> None:
    """Add a node to a heap that has `size` of them so far."""
    place = size
    while place:
        parent_place = (place - 1) >> 1
        parent = read_node(heap, parent_place)
        if parent.priority >= node.priority:
            break
        write_node(heap, place, parent)
        place = parent_place
    write_node(heap, place, node)


@called
def heap_pop(heap: Array, size: int) -> PendingNode:
    """Take the node of highest priority out of a heap of `size`."""
    place = plain(0)
    top = read_node(heap, place)
    last = read_node(heap, size - 1)
    while 2 * place + 1 < size - 1:
        child_place = 2 * place + 1
        child_place += read_node(heap, child_place + 1).priority > read_node(heap, child_place).priority
        child = read_node(heap, child_place)
        if child.priority <= last.priority:
            break
        write_node(heap, place, child)
        place = child_place
    write_node(heap, place, last)
    return top
