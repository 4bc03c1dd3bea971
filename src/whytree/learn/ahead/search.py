"""Search for a better small tree than the greedy one.

A few varied trees propose questions, and `kernels.rollouts` arranges them on a sample of the rows. The grower then puts
each chosen question as it would have at that node. docs/accuracy.md says what this gains.
"""

import numpy as np

from whytree.arrays import Array
from whytree.learn.ahead.arranging import Limits, limits_of, problem_for
from whytree.learn.ahead.costs import MARGIN, cost_of, gains_of, next_gain_in
from whytree.learn.ahead.finishing import counted, restated
from whytree.learn.ahead.proposing import proposed
from whytree.learn.context import TrainingContext
from whytree.model.best_subtree import best_splits
from whytree.model.questions import Questions
from whytree.model.tree import Tree
from whytree.threads import in_threads

_MAX_CLASSES = 256  # this bounds the time

_MIN_PENALTY = 2.0  # rows' loss, for each split
# Once validation has found that the tree could fit noise, a split pays so many rows' loss, or else so many times the
# gain of the best split that was taken for noise.
_NOISE_PENALTY = 10.0
_NOISE_FACTOR = 1.5

# The search pays for leaves and does not count them. These multiples of the greedy tree's price are each tried.
_PRICES = (0.6, 1.1)
_REPRICED_FROM = 1.5


def can_look_ahead(context: TrainingContext) -> bool:
    """Whether the search serves this target, and can keep to all that the settings ask of a split."""
    settings = context.settings
    serves_target = context.is_plain and context.target.outcome.width <= _MAX_CLASSES
    tries_all = settings.splitter == "best" and settings.max_features is None
    limits_impurity = settings.min_impurity > 0 or settings.min_impurity_decrease > 0
    return serves_target and tries_all and not limits_impurity and context.directions is None


def improved(greedy: Tree, overgrown: Tree, fits_noise: bool, rows: Array, context: TrainingContext) -> Tree:
    """The best tree that is found for these rows, within the limits. It is the greedy one unless clearly better.

    That is a part of `overgrown`. If that `fits_noise`, the part is smaller than the limits allow.
    """
    limits = limits_of(context)
    greedy_cost = cost_of(greedy)
    if limits.max_leaves < max(3, greedy.leaf_count) or not greedy_cost:
        return greedy
    row_loss = greedy_cost * context.target.rows_per_case / len(rows)

    next_gain = next_gain_in(overgrown, greedy.leaf_count, row_loss)
    penalty = max(_NOISE_PENALTY * row_loss, _NOISE_FACTOR * next_gain) if fits_noise else _MIN_PENALTY * row_loss
    prices = [penalty] if fits_noise else sorted({max(penalty, times * next_gain) for times in _PRICES})

    def best_part(tree: Tree) -> Tree:
        return tree.pruned(best_splits(tree, gains_of(tree, row_loss) - penalty, limits.max_leaves))

    def value_of(tree: Tree) -> float:
        return float((gains_of(tree, row_loss) - penalty)[~tree.is_leaf].sum())

    found = _trees_at(prices, proposed(greedy, rows, context), row_loss, limits, rows, context)
    best = max(map(best_part, found), key=value_of, default=greedy)
    is_better = value_of(best) > value_of(greedy) + MARGIN * row_loss
    fits_closer = cost_of(best) < greedy_cost  # or it may merely be smaller
    if not (is_better and fits_closer) or (fits_noise and not _beats_chance(best, len(rows), context)):
        return greedy
    return counted(restated(best, rows, context), rows, context)


def _trees_at(
    prices: list[float], questions: Questions, row_loss: float, limits: Limits, rows: Array, context: TrainingContext
) -> list[Tree]:
    """A tree for each ascending price of a leaf, and perhaps for a higher one. They may have too many leaves."""
    if not len(questions):
        return []
    problem = problem_for(questions, row_loss, limits, rows, context)

    def search(price: float) -> Tree:
        splits = problem.solved(price)
        width = context.target.outcome.width
        shape = questions.take(splits["question"]).as_tree(splits["parent"], splits["branch"], width)
        return _within(limits, counted(shape, rows, context))

    found = in_threads(search, prices, context.threads)
    fair_price = _PRICES[-1] * next_gain_in(found[-1], limits.max_leaves, row_loss)
    if fair_price > _REPRICED_FROM * prices[-1]:  # it found splits so good that it spent far too many leaves
        found.append(search(fair_price))
    return found


def _beats_chance(tree: Tree, n_rows: int, context: TrainingContext) -> bool:
    """Whether its splits repay the penalty for noise by Brier score alone. Errors fall by chance far more than that."""
    left = cost_of(tree, error_share=0)
    row_loss = left * context.target.rows_per_case / n_rows
    return bool(1 - left > _NOISE_PENALTY * row_loss * tree.leaf_count)


def _within(limits: Limits, tree: Tree) -> Tree:
    """The tree without any split that breaks a limit on the size of a node, which a sample can only roughly keep."""
    is_light = tree.total_weights < limits.min_leaf_share * tree.total_weights[0]
    has_small_child = np.bincount(tree.parents, is_light | (tree.sizes < limits.min_leaf_rows), len(tree)) > 0
    is_barred = tree.is_leaf | has_small_child | (tree.sizes < limits.min_split_rows)
    return tree.pruned(tree.summed_down(is_barred) == 0)
