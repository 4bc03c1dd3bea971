"""Cut a tree down, by cost-complexity (Breiman et al. 1984) or to a number of leaves, and shrink its values."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.kernels.prune.tree_passes import find_penalties
from whytree.learn.growing import Grown
from whytree.model.tree import Tree, pack_trees, trees_of

# The largest tree that cross-validation considers, in leaves and in leaves times classes. Each fold works out a value
# for every node, class and strength of shrinkage, so these bound its time and memory.
_MAX_LEAVES = 1 << 14
_MAX_CELLS = 1 << 21
_ROUNDING = 1e-12  # total gains that differ by less than this share are a tie, which the smaller tree wins


class Prunable(NamedTuple):
    """A tree, with the penalty from which each of its nodes is a leaf."""

    tree: Tree
    penalties: Array
    unit: float  # of the target, in which penalties and losses are measured

    def pruned_and_shrunk(self, penalty: float, strength: float) -> Tree:
        tree = self.tree.pruned(self.penalties > penalty)
        return tree.predicting(shrunk_values(tree, strength))


def leaves_added(tree: Tree) -> Array:
    """By node, how many leaves its split adds to the tree."""
    return np.maximum(tree.branches - 1, 0)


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
    is_kept = is_split[tree.parents]
    is_kept[0] = True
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


def best_splits(tree: Tree, gains: Array, most_leaves: int) -> Array:
    """By node, whether it is split in the subtree that gains the most with at most so many leaves.

    Growing the best split first would miss a poor split that opens the way to good ones.
    """
    root_gains, child_budgets = _solve_knapsack(tree, gains, most_leaves)
    is_best = root_gains >= root_gains.max() * (1 - _ROUNDING)
    is_split = np.zeros(len(tree), bool)
    stack = [(0, int(is_best.argmax()))]
    while stack:
        node, budget = stack.pop()
        if budget <= 0:
            continue
        is_split[node] = True
        budget -= tree.branches[node] - 1
        for child in reversed(tree.children(node)):
            child_budget = child_budgets[child][budget]
            stack.append((child, child_budget))
            budget -= child_budget
    return is_split


def _solve_knapsack(tree: Tree, gains: Array, most_leaves: int) -> tuple[Array, dict[int, Array]]:
    """Share out a budget of added leaves among the splits, from the bottom up.

    It returns the whole tree's best gain for each budget. It also returns, for each node and each budget that the node
    shares with its earlier siblings, how much of that budget the node should get.
    """
    best_gains: dict[int, Array] = {}  # by node and budget
    child_budgets: dict[int, Array] = {}
    for node in reversed(range(len(tree))):
        below = np.zeros(1)  # the best gain of the children so far, by budget
        for child in tree.children(node):
            totals = _total_gains(best_gains.pop(child), below)
            below = totals.max(axis=0)[:most_leaves]
            child_budgets[child] = totals.argmax(axis=0)
        n_added = tree.branches[node] - 1
        if n_added > 0:
            too_few = np.full(n_added - 1, -np.inf)  # budgets that are not zero, but do not pay for this split
            below = np.concatenate([[0.0], too_few, gains[node] + below])
        best_gains[node] = below[:most_leaves]
    return best_gains[0], child_budgets


def _total_gains(child: Array, siblings: Array) -> Array:
    """The gain of a child and its siblings together, by the child's budget and their joint budget."""
    totals = np.full((len(child), len(siblings) + len(child) - 1), -np.inf)
    budgets = np.arange(len(child))[:, None]
    totals[budgets, budgets + np.arange(len(siblings))] = child[:, None] + siblings
    return totals


def shrunk_values(tree: Tree, strength: float) -> Array:
    """By node, its centre as if it also held `strength` rows like its parent's value: small leaves claim less."""
    parent_share = strength / (tree.sizes + strength)
    parent_share[0] = 0
    return tree.summed_down(tree.centres * (1 - parent_share[:, None]), parent_share)
