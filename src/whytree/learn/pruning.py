"""Cut a tree down, by cost-complexity (Breiman et al. 1984) or to a number of leaves, and shrink its values."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.kernels.prune.tree_passes import find_penalties
from whytree.learn.growing import Grown
from whytree.model.tree import Tree, pack_trees, trees_of

# The largest tree that cross-validation considers: its leaves, and its leaves times the classes.
_MOST_LEAVES, _MOST_CELLS = 1 << 14, 1 << 21


class Prunable(NamedTuple):
    tree: Tree
    penalties: Array
    unit: float  # of the target, in which penalties and losses are measured


def penalties_of(tree: Tree, gains: Array) -> Array:
    """By node, the penalty for a leaf from which it is no longer split. Any pruning is then a filter."""
    penalties, added = np.empty(len(tree)), np.maximum(tree.branches - 1, 0)
    gains = np.where(tree.is_leaf, 0, np.maximum(gains, 0))
    find_penalties(tree.parents, gains, added, np.full((len(tree), 3), -1), penalties)
    return penalties


def prunable_of(tree: Tree, gains: Array, unit: float) -> Prunable:
    penalties, most = penalties_of(tree, gains), min(_MOST_LEAVES, _MOST_CELLS // tree.width)
    if tree.leaf_count <= most:
        return Prunable(tree, penalties, unit)
    splits = penalties > np.sort(penalties)[-most]
    return Prunable(tree.pruned(splits), (penalties * splits)[splits[tree.parents] | (np.arange(len(tree)) == 0)], unit)


def pruned_at(penalty: float, grown: Grown, width: int, unit: float) -> PackedTrees:
    """The trees under the user's own `ccp_alpha`."""
    if not penalty:
        return grown.packed
    trees = zip(trees_of(grown.packed, width), grown.packed.starts[:, 0], strict=False)
    return pack_trees(
        [tree.pruned(penalties_of(tree, grown.gains[at:][: len(tree)]) > penalty / unit / unit) for tree, at in trees]
    )


def best_splits(tree: Tree, gains: Array, most_leaves: int) -> Array:
    """Which splits gain the most in all with at most so many leaves. It is a knapsack, solved from the leaves up.

    Growing the best split first would miss a poor split that opens the way to good ones.
    """
    best: dict[int, Array] = {}  # by node and leaves added below it: the most gain
    shares: dict[int, Array] = {}  # by node and leaves added below it and its elder siblings: how many are its own
    for node in range(len(tree) - 1, -1, -1):
        below, added = np.zeros(1), max(tree.branches[node] - 1, 0)
        for child in tree.children(node):
            own = best.pop(child)
            sums = np.full((len(own), len(below) + len(own) - 1), -np.inf)
            sums[np.arange(len(own))[:, None], np.arange(len(own))[:, None] + np.arange(len(below))] = (
                own[:, None] + below
            )
            below, shares[child] = sums.max(axis=0)[:most_leaves], sums.argmax(axis=0)
        split = np.concatenate([[0.0], np.full(added - 1, -np.inf), gains[node] + below]) if added else below
        best[node] = split[:most_leaves]
    splits, waiting = np.zeros(len(tree), bool), [(0, int((best[0] >= best[0].max() * (1 - 1e-12)).argmax()))]
    while waiting:
        node, budget = waiting.pop()
        splits[node], budget = budget > 0, budget - (tree.branches[node] - 1)
        for child in reversed(tree.children(node)) if splits[node] else ():
            waiting.append((child, shares[child][budget]))
            budget -= shares[child][budget]
    return splits


def shrunk_values(tree: Tree, strength: float) -> Array:
    """By node, its mean as if it also held `strength` rows like its parent's value: small leaves claim less."""
    pull = strength / (tree.sizes + strength)
    pull[0] = 0
    return tree.summed_down(tree.means * (1 - pull[:, None]), pull)
