"""Which of a tree's nodes a picture shows, and where."""

from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.model.tree import Tree

# These trade how much of a tree is seen against how small its text becomes when the picture is fitted to a page.
_MAX_LEAVES_SHOWN_WHOLE = 20
_MAX_BOXES_ACROSS = 12
_MAX_DEPTH = 12
_MAX_BRANCHES = 12

_LEFT = 0  # the columns of a contour
_RIGHT = 1


def depth_that_fits(tree: Tree) -> int:
    """The depth to draw: all of a small tree, or as many levels as can be read side by side."""
    nodes_by_depth = np.bincount(tree.depths)
    if tree.leaf_count <= _MAX_LEAVES_SHOWN_WHOLE:
        n_levels = len(nodes_by_depth)
    else:
        leaves_by_depth = np.bincount(tree.depths, tree.is_leaf)
        leaves_above = np.cumsum(leaves_by_depth) - leaves_by_depth
        boxes_across = nodes_by_depth + leaves_above  # if the picture stopped at each depth
        n_levels = int(np.searchsorted(boxes_across, _MAX_BOXES_ACROSS, side="right"))
    return min(max(1, n_levels - 1), _MAX_DEPTH)


def shown_children(tree: Tree, depth: int, path: Sequence[int]) -> dict[int, list[int]]:
    """The children to draw under each drawn node, with parents first.

    The `path` is followed to its end, and of very many branches the largest are shown.
    """
    shown: dict[int, list[int]] = {}
    on_path = {0, *path} if path else set()
    stack = [0]
    while stack:
        node = stack.pop()
        children = tree.children(node) if tree.depths[node] < depth or node in on_path else ()
        by_priority = sorted(children, key=lambda child: (child not in on_path, -tree.sizes[child]))
        shown[node] = sorted(by_priority[:_MAX_BRANCHES])
        stack += reversed(shown[node])
    return shown


def positions(children: dict[int, list[int]]) -> dict[int, float]:
    """How far each node is from the left, in widths of a node.

    As in Reingold and Tilford's layout, subtrees sit as close as their contours allow, with a parent midway above them.
    """
    offsets = {0: 0.0}  # from the parent
    contours: dict[int, Array] = {}  # a row for each level of a subtree: its leftmost and rightmost positions
    for node in reversed(children):
        siblings = np.empty((0, 2))  # the contour of the children placed so far
        for child in children[node]:
            contour = contours.pop(child)
            n_shared = min(len(contour), len(siblings))
            overlaps = siblings[:n_shared, _RIGHT] - contour[:n_shared, _LEFT]
            offsets[child] = float(overlaps.max()) + 1 if n_shared else 0.0
            contour = contour + offsets[child]
            siblings[:n_shared, _RIGHT] = contour[:n_shared, _RIGHT]
            siblings = np.concatenate([siblings, contour[n_shared:]])
        middle = offsets[children[node][-1]] / 2 if children[node] else 0.0
        for child in children[node]:
            offsets[child] -= middle
        contours[node] = np.concatenate([np.zeros((1, 2)), siblings - middle])

    from_left = {0: -float(contours[0].min())}
    for node in children:
        for child in children[node]:
            from_left[child] = from_left[node] + offsets[child]
    return from_left
