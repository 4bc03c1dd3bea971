"""What the search judges a tree by."""

import numpy as np

from whytree.arrays import Array
from whytree.learn.pruning import penalties_of
from whytree.model.questions import Questions, questions_in
from whytree.model.tree import Tree

# A tree is read for its classes as well as its chances, so its cost is its Brier score and this much of its error.
ERROR_SHARE = 0.5
# A wider search fits more noise. So a question, and then the tree, must beat the greedy one by so many rows' loss.
MARGIN = 8.0
_CATEGORY_CHARGE = 2.0  # rows' loss for each category that a question names, since the set was chosen on these rows
_FREE_CATEGORIES = 5


def _costs(tree: Tree, error_share: float) -> Array:
    """By node, its weight times its loss as a leaf. The root's Brier score or squared error is 1."""
    impurities = tree.impurities("gini", relative=True)
    errors = 0 if tree.is_regression else 1 - tree.means.max(axis=1)
    return tree.total_weights / tree.total_weights[0] * (impurities + error_share * errors) / (impurities[0] or 1)


def cost_of(tree: Tree, error_share: float = ERROR_SHARE) -> float:
    """The cost that is left in a tree's leaves."""
    return float(_costs(tree, error_share)[tree.is_leaf].sum())


def gains_of(tree: Tree, row_loss: float) -> Array:
    """By node, what its split saves of the cost, less any charge."""
    gains = tree.cost_decreases(_costs(tree, ERROR_SHARE))
    gains[~tree.is_leaf] -= charges_of(questions_in([tree])) * row_loss
    return gains


def next_gain_in(tree: Tree, n_leaves: int, row_loss: float) -> float:
    """The gain for each leaf of the best splits that a tree goes without when it is pruned to so many leaves."""
    penalties = np.sort(penalties_of(tree, gains_of(tree, row_loss)))[::-1]
    return float(penalties[n_leaves - 1]) if n_leaves <= len(penalties) else 0.0


def charges_of(questions: Questions) -> Array:
    """By question, the rows' worth of loss that is taken off its gain."""
    return _CATEGORY_CHARGE * np.maximum(questions.n_named - _FREE_CATEGORIES, 0)
