"""The pruning of a tree that gains the most with a given number of leaves, found exactly as a knapsack."""

import numpy as np

from whytree.arrays import Array
from whytree.model.tree import Tree

_ROUNDING = 1e-12  # total gains that differ by less than this share are a tie, which the smaller tree wins


def leaves_added(tree: Tree) -> Array:
    """By node, how many leaves its split adds to the tree."""
    return np.maximum(tree.branches - 1, 0)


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
