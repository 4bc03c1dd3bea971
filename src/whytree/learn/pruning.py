"""Cut a tree down by cost-complexity (Breiman et al. 1984), and shrink its values."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.kernels.prune.tree_passes import find_penalties
from whytree.learn.context import Grown
from whytree.model.best_subtree import leaves_added
from whytree.model.tree import Tree, pack_trees, trees_of

# The largest tree that cross-validation considers, in leaves and in leaves times classes. Each fold works out a value
# for every node, class and strength of shrinkage, so these bound its time and memory.
_MAX_LEAVES = 1 << 14
_MAX_CELLS = 1 << 21


class Prunable(NamedTuple):
    """A tree, with the penalty from which each of its nodes is a leaf."""

    tree: Tree
    penalties: Array
    unit: float  # of the target, in which penalties and losses are measured

    def pruned_and_shrunk(self, penalty: float, strength: float) -> Tree:
        tree = self.tree.pruned(self.penalties > penalty)
        return tree.predicting(shrunk_values(tree, strength))


def penalties_of(tree: Tree, gains: Array) -> Array:
    """By node, the penalty for a leaf from which it is no longer split. Any pruning is then a filter."""
    gains = np.where(tree.is_leaf, 0, np.maximum(gains, 0))
    heap_links = np.full((len(tree), 3), -1)  # the kernel's scratch
    penalties = np.empty(len(tree))
    find_penalties(tree.parents, gains, leaves_added(tree), heap_links, penalties)
    return penalties


def prunable_of(tree: Tree, gains: Array, unit: float) -> Prunable:
    """The tree with its penalties, already pruned if it is larger than cross-validation considers."""
    penalties = penalties_of(tree, gains)
    most_leaves = min(_MAX_LEAVES, _MAX_CELLS // tree.width)
    if tree.leaf_count <= most_leaves:
        return Prunable(tree, penalties, unit)
    is_split = penalties > np.sort(penalties)[-most_leaves]
    is_kept = tree.nodes_under(is_split)
    return Prunable(tree.pruned(is_split), np.where(is_split, penalties, 0)[is_kept], unit)


def pruned_at(penalty: float, grown: Grown, width: int, unit: float) -> PackedTrees:
    """The trees, pruned at the `ccp_alpha` that the user gave."""
    if not penalty:
        return grown.packed
    pruned = []
    for tree, start in zip(trees_of(grown.packed, width), grown.packed.starts[:, 0], strict=False):
        penalties = penalties_of(tree, grown.gains[start : start + len(tree)])
        pruned.append(tree.pruned(penalties > penalty / unit / unit))  # unit squared could overflow
    return pack_trees(pruned)


def shrunk_values(tree: Tree, strength: float) -> Array:
    """By node, its centre as if it also held `strength` rows like its parent's value: small leaves claim less."""
    parent_share = strength / (tree.sizes + strength)
    parent_share[0] = 0
    return tree.summed_down(tree.centres * (1 - parent_share[:, None]), parent_share)
