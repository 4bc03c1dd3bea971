"""Which of a tree's nodes a picture shows, and where."""

from collections.abc import Sequence, Set

import numpy as np

from whytree.arrays import Array
from whytree.model.tree import Tree

_MAX_BRANCHES = 12  # of one split: with more, the text is too small to read once the picture is fitted to a page

_LEFT = 0  # the columns of a contour
_RIGHT = 1


def shown_children(tree: Tree, is_open: Array, path: Sequence[int], left_out: Set[int]) -> dict[int, list[int]]:
    """The children to draw under each drawn node, with parents first. Only a node that is open has any.

    The `path` is followed to its end, and of very many branches the largest that are not `left_out` are shown.
    """
    shown: dict[int, list[int]] = {}
    on_path = {0, *path} if path else set()
    stack = [0]
    while stack:
        node = stack.pop()
        children = tree.children(node) if is_open[node] or node in on_path else ()
        wanted = [child for child in children if child in on_path or child not in left_out]
        by_priority = sorted(wanted, key=lambda child: (child not in on_path, -tree.sizes[child]))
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
