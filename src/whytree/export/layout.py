"""Which of a tree's nodes a picture shows, and where."""

from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.model.tree import Tree

_WHOLE_UP_TO, _MOST_ENDS, _MOST_LEVELS = 20, 12, 12
_MOST_BRANCHES = 12


def depth_that_fits(tree: Tree) -> int:
    """All of a small tree, or as many levels as can be read side by side."""
    widths = np.bincount(tree.depths)
    ends = widths + np.append(0, np.cumsum(np.bincount(tree.depths, tree.is_leaf)))[:-1]
    fitting = len(widths) if tree.leaf_count <= _WHOLE_UP_TO else int(np.searchsorted(ends, _MOST_ENDS, side="right"))
    return min(max(1, fitting - 1), _MOST_LEVELS)


def shown_children(tree: Tree, depth: int, path: Sequence[int]) -> dict[int, list[int]]:
    """By node, parents first. The `path` is followed to its end, and of very many branches the largest are shown."""
    shown: dict[int, list[int]] = {}
    waiting, on_path = [0], {0, *path} if path else set()
    while waiting:
        node = waiting.pop()
        children = tree.children(node) if tree.depths[node] < depth or node in on_path else ()
        shown[node] = sorted(sorted(children, key=lambda c: (c not in on_path, -tree.sizes[c]))[:_MOST_BRANCHES])
        waiting += reversed(shown[node])
    return shown


def positions(children: dict[int, list[int]]) -> dict[int, float]:
    """Across, in widths of a node. Subtrees sit as close as their outlines allow, with a parent midway above them."""
    offsets, outlines = {0: 0.0}, dict[int, Array]()  # from the parent; by level, a subtree's left and right edges
    for node in reversed(children):
        outline = np.empty((0, 2))
        for child in children[node]:
            own = outlines.pop(child)
            both = min(len(own), len(outline))
            offsets[child] = float((outline[:both, 1] - own[:both, 0]).max()) + 1 if both else 0.0
            own = own + offsets[child]
            outline[:both, 1] = own[:both, 1]
            outline = np.concatenate([outline, own[both:]])
        middle = offsets[children[node][-1]] / 2 if children[node] else 0.0
        offsets |= {child: offsets[child] - middle for child in children[node]}
        outlines[node] = np.concatenate([np.zeros((1, 2)), outline - middle])
    offsets[0] = -float(outlines[0].min())
    for node, own in children.items():  # type: ignore[assignment]
        offsets |= {child: offsets[child] + offsets[node] for child in own}
    return offsets
