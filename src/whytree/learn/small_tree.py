"""A tree with a limit on its depth or leaves: the best that is found within it, less any split that fits only noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.learn.ahead.search import can_look_ahead, improved
from whytree.learn.context import TEXTBOOK_ROWS, TrainingContext
from whytree.learn.folds import Fold, strengths_for
from whytree.learn.monotonic import constrained_tree, constraints_in
from whytree.learn.pruning import Prunable, shrunk_values
from whytree.learn.pruning_path import cross_validated_path
from whytree.learn.validation import Validation
from whytree.model.best_subtree import best_splits
from whytree.model.questions import questions_in
from whytree.model.settings import Settings
from whytree.model.tree import Tree

# Under a limit on leaves, a tree is grown so many times larger, and its best part is kept. The search for that part
# takes time in proportion to the square of the limit, so a larger limit is met by growing the best split first.
_OVERGROWTH = 4
_MAX_OVERGROWN_LIMIT = 128

# A split needs no validation if it saves so many rows' worth of its node's loss, which is about its chi-squared, and
# each branch has so many rows. By chance, the best of a billion cuts would save less.
_SURE_SAVING = 50
_SURE_ROWS = 20
_SAVING_BY_CATEGORY = 4  # more, for each that it names

_ENOUGH_JUDGED = 20_000  # rows


class Restraint(NamedTuple):
    """How a tree is kept from fitting noise."""

    penalty: float  # for a leaf, as in `Prunable.penalties`; 0 if the limits are enough
    strength: float  # of shrinkage


def is_small_tree(settings: Settings) -> bool:
    """Whether the settings ask for the best tree of a given size, and not for the textbook's."""
    has_limit = settings.max_depth is not None or settings.max_leaf_nodes is not None
    return has_limit and settings.prune == "auto" and not settings.ccp_alpha and not settings.multiway


def overgrowing(context: TrainingContext) -> TrainingContext:
    """The context for the greedy tree of which the best part is kept."""
    limit = context.settings.max_leaf_nodes
    return context.using(max_leaf_nodes=limit * _OVERGROWTH) if limit and limit <= _MAX_OVERGROWN_LIMIT else context


def is_beyond_doubt(full: Prunable, context: TrainingContext) -> bool:
    """Whether the rows are independent, and each split that fits the limits gains far more than chance could."""
    target = context.target
    if not context.is_plain or context.weights is not None or target.groups is not None or context.later is not None:
        return False
    tree = _best_part(full, 0.0, context.settings)
    splits = ~tree.is_leaf
    costs = tree.sizes * tree.impurities("gini", relative=True)
    savings = tree.cost_decreases(costs)[splits] * tree.sizes[splits]
    needed = (_SURE_SAVING + _SAVING_BY_CATEGORY * questions_in([tree]).n_named) * costs[splits]
    return bool(tree.sizes.min() >= _SURE_ROWS and (savings >= needed).all())


def folds_needed(validation: Validation) -> int:
    """How many of a validation's pairs it takes to tell noise. Each costs a tree, and a large table's one is enough."""
    if validation.source == "later rows":  # which differ from each other by more than chance
        return len(validation.pairs)
    return min(len(validation.pairs), math.ceil(_ENOUGH_JUDGED / len(validation.pairs[0].judged)))


def restraint_for(full: Prunable, folds: Sequence[Fold], context: TrainingContext) -> Restraint:
    """What the folds show that the tree needs. With none, it gets only the least shrinkage, or as a textbook's none."""
    if not folds:
        return Restraint(0.0, strengths_for(full.tree)[0] if context.rows >= TEXTBOOK_ROWS else 0.0)
    path = cross_validated_path(full, folds, 0.0)
    largest = int((path.leaf_counts() <= (context.settings.max_leaf_nodes or np.inf)).argmax())
    step = path.step_without_noise(sum(len(fold.rows) for fold in folds))
    if step <= largest:
        return Restraint(0.0, float(path.strengths[largest]))
    return Restraint(float(path.penalties[step]), float(path.strengths[step]))


def may_be_boosted(context: TrainingContext) -> bool:
    """Whether it is a classifier whose rows' weights add up to 1, as in AdaBoost, which ends at a tree with no split.

    Each of those trees is too weak for validation to tell from noise, but their sum is not. So they stay greedy.
    """
    weights = context.target.weights
    return context.target.outcome.classes is not None and weights is not None and math.isclose(weights.sum(), 1)


def small_tree(overgrown: Prunable, rows: Array, restraint: Restraint, context: TrainingContext) -> Tree:
    """The finished tree, from a greedy one that was grown on these rows."""
    tree = _best_part(overgrown, restraint.penalty, context.settings)
    if context.rows >= TEXTBOOK_ROWS and can_look_ahead(context):
        tree = improved(tree, overgrown.tree, restraint.penalty > 0, rows, context)
    tree = tree.predicting(shrunk_values(tree, restraint.strength))
    if context.directions is None:
        return tree
    return constrained_tree(tree, constraints_in(context), overgrown.unit)


def _best_part(overgrown: Prunable, penalty: float, settings: Settings) -> Tree:
    """The part of a tree that gains the most within the limit on leaves, once it is pruned at a penalty."""
    tree, penalties, _ = overgrown
    if penalty:
        tree = tree.pruned(penalties > penalty)
    if tree.leaf_count <= (settings.max_leaf_nodes or np.inf):
        return tree
    costs = tree.total_weights / tree.total_weights[0] * tree.impurities("gini", relative=True)
    return tree.pruned(best_splits(tree, tree.cost_decreases(costs), settings.max_leaf_nodes or 0))
