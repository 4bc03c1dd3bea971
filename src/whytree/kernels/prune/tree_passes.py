"""Passes over one tree's nodes. `parents` gives each node's parent, which always comes before it."""

from whytree.arrays import Array
from whytree.kernels.compiler.jit import called, kernel


@kernel
def add_up(parents: Array, values: Array) -> None:
    """Add each row of `values` to its ancestors'."""
    for node in range(len(parents) - 1, 0, -1):
        for k in range(values.shape[1]):
            values[parents[node], k] += values[node, k]


@kernel
def add_down(parents: Array, shares: Array, values: Array) -> None:
    """From the top, add to each row of `values` its share of its parent's."""
    for node in range(1, len(parents)):
        for k in range(values.shape[1]):
            values[node, k] += shares[node] * values[parents[node], k]


@called
def _merge(a: int, b: int, keys: Array, links: Array) -> int:
    """Merge two skew heaps, largest key on top. -1 is the empty heap."""
    root, last = -1, -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and keys[b] > keys[a]):
            a, b = b, a
        if last < 0:
            root = a
        else:
            links[last, 0] = a
        if b < 0:
            break
        last, a = a, links[a, 1]
        links[last, 1] = links[last, 0]
    return root


@kernel
def find_penalties(parents: Array, gains: Array, sizes: Array, links: Array, penalties: Array) -> None:
    """The penalty for a leaf at which cost-complexity pruning turns each node into a leaf.

    `gains` and `sizes` are what each split saves and the leaves that it adds; they are used up. `links` is three
    columns of -1. From the bottom, a split takes into its own group each group below that saves more for each leaf,
    best first, since those can only go when it goes.
    """
    for node in range(len(parents) - 1, -1, -1):
        penalties[node] = 0.0
        if sizes[node]:
            below = links[node, 2]
            while below >= 0 and penalties[below] * sizes[node] >= gains[node]:
                gains[node] += gains[below]
                sizes[node] += sizes[below]
                below = _merge(links[below, 0], links[below, 1], penalties, links)
            penalties[node] = gains[node] / sizes[node]
            if node:
                links[parents[node], 2] = _merge(
                    links[parents[node], 2], _merge(node, below, penalties, links), penalties, links
                )
    for node in range(1, len(parents)):
        penalties[node] = min(penalties[node], penalties[parents[node]])
