"""Have the second half of a forest for a number make up for the errors of the first.

A forest's answers are averages of nearby rows, so they fall short of a smooth target's peaks and dips. The first half's
out-of-bag errors show by how much. If a trial finds that those errors can be predicted, the second half learns targets
that are moved by them (after Breiman's iterated bagging, 2001). Each tree still predicts the target, in its own units,
and the forest is still their plain mean.
"""

import numpy as np

from whytree.arrays import Array
from whytree.learn.context import TrainingContext
from whytree.learn.trials import run_trials, trial_rows
from whytree.learn.validation import out_of_bag
from whytree.model.mixture import Recipe

_MIN_TREES = 20  # the out-of-bag errors of fewer are mostly the luck of their few voters
_TRIAL_LEAF_SIZE = 15  # errors are mostly noise, and a row's own target bears on its neighbours' errors
# The slope of the errors on the trial's predictions of them. With less, correcting adds more noise than it saves.
_MIN_SLOPE = 0.25
_STEP = 1.7  # the share of its error by which a target is moved. At 2, half of the trees would make up for all of it.


def can_correct(context: TrainingContext, n_trees: int) -> bool:
    """Whether further trees may correct the errors of so many."""
    has_one_mean = context.is_plain and context.target.outcome.classes is None
    has_out_of_bag_rows = context.settings.bootstrap and context.later is None
    return has_one_mean and has_out_of_bag_rows and n_trees >= _MIN_TREES


def errors_of(predictions: Array, context: TrainingContext) -> Array:
    """By row, half of its number less half of its prediction, since the whole might overflow; 0 if it has none."""
    return np.nan_to_num(context.target.values / 2 - predictions[:, 0] / 2)


def can_be_predicted(errors: Array, recipe: Recipe, context: TrainingContext) -> bool:
    """Whether trial trees that learn the errors predict them well enough on other rows."""
    leaf_size = max(recipe.min_samples_leaf, round(_TRIAL_LEAF_SIZE * context.target.rows_per_case))
    context = context.learning(errors).using(**recipe._replace(min_samples_leaf=leaf_size)._asdict())
    (trial,) = run_trials([context], trial_rows(context, out_of_bag(context.rows)), "Trying a correction")
    return trial.slope >= _MIN_SLOPE


def corrected_targets(errors: Array, context: TrainingContext) -> Array:
    """The targets, moved by their errors but kept within their range, so that no answer is outside it.

    That cuts some moves short, as for the many zeros of an amount. Those the other way are then shortened to match, so
    that the mean does not drift.
    """
    halves = context.target.values / 2
    moves = np.clip(_STEP * errors, halves.min() - halves, halves.max() - halves)
    shares = np.ones(context.rows) if context.weights is None else context.weights / context.weights.max()
    shares /= context.rows
    up = np.maximum(moves, 0) @ shares
    down = np.maximum(-moves, 0) @ shares
    if up and down:
        moves *= np.where(moves > 0, min(1, down / up), min(1, up / down))
    return np.clip(2 * (halves + moves), context.target.values.min(), context.target.values.max())
