"""Passes over one tree's nodes. `parents` gives each node's parent, which always comes before it."""

from whytree.arrays import Array
from whytree.kernels.compiler.jit import called, kernel

# The columns of `links`: a node's two children in the skew heap that it is in, and the top of the heap below it.
_LEFT = 0
_RIGHT = 1
_HEAP_BELOW = 2


@kernel
def add_up(parents: Array, values: Array) -> None:
    """Add each row of `values` to its ancestors'."""
    for node in range(len(parents) - 1, 0, -1):
        for column in range(values.shape[1]):
            values[parents[node], column] += values[node, column]


@kernel
def add_down(parents: Array, shares: Array, values: Array) -> None:
    """From the top, add to each row of `values` its share of its parent's."""
    for node in range(1, len(parents)):
        for column in range(values.shape[1]):
            values[node, column] += shares[node] * values[parents[node], column]


@called
def _merge(heap: int, other: int, keys: Array, links: Array) -> int:
    """Merge two skew heaps that have their largest keys on top, and return the new top. -1 is the empty heap."""
    root = -1
    last = -1
    while heap >= 0 or other >= 0:
        if heap < 0 or (other >= 0 and keys[other] > keys[heap]):
            heap, other = other, heap
        if last < 0:
            root = heap
        else:
            links[last, _LEFT] = heap
        if other < 0:
            break
        last = heap
        heap = links[last, _RIGHT]
        links[last, _RIGHT] = links[last, _LEFT]  # swapping the children is what keeps a skew heap shallow
    return root


@kernel
def find_penalties(parents: Array, gains: Array, sizes: Array, links: Array, penalties: Array) -> None:
    """Fill `penalties` with the penalty for a leaf at which cost-complexity pruning turns each node into a leaf.

    `gains` and `sizes` are what each split saves and the leaves that it adds; they are overwritten. `links` is scratch:
    three columns of -1. From the bottom, a split takes into its group each group below that saves more for each leaf,
    best first, since those can only go when it goes.
    """
    for node in range(len(parents) - 1, -1, -1):
        penalties[node] = 0.0
        if not sizes[node]:
            continue
        below = links[node, _HEAP_BELOW]
        while below >= 0 and penalties[below] * sizes[node] >= gains[node]:
            gains[node] += gains[below]
            sizes[node] += sizes[below]
            below = _merge(links[below, _LEFT], links[below, _RIGHT], penalties, links)
        penalties[node] = gains[node] / sizes[node]
        if node:
            parent = parents[node]
            groups = _merge(node, below, penalties, links)
            links[parent, _HEAP_BELOW] = _merge(links[parent, _HEAP_BELOW], groups, penalties, links)
    for node in range(1, len(parents)):  # no split outlasts its parent
        penalties[node] = min(penalties[node], penalties[parents[node]])
