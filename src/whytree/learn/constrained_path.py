"""Choose the pruning of a tree that has monotonic constraints, by the losses of the folds' constrained trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.learn.context import TrainingContext
from whytree.learn.folds import BY_ROW, Fold, _balancing_weights, leaves_of
from whytree.learn.monotonic import constrained_tree, constraints_in
from whytree.learn.pruning_path import PruningPath
from whytree.learn.validation import Pair, is_learnable
from whytree.model.tree import Tree
from whytree.threads import in_threads

# Constraining a tree at every step would take too long. So the steps tried are those that would be chosen and best
# without constraints, a single leaf, and those with about so many times the chosen one's leaves.
_SIZES_TRIED = (0.5, 1.4, 2, 4)


@dataclass(frozen=True, eq=False)
class ConstrainedPath(PruningPath):
    """A few of a full tree's prunings, each with one strength of shrinkage, and constrained after that."""

    constrained: Callable[[Tree], Tree]
    coded: Coded

    def tree_at(self, step: int) -> Tree:
        return self.constrained(super().tree_at(step))

    def fold_tree_at(self, fold: Fold, step: int) -> Tree:
        return self.constrained(super().fold_tree_at(fold, step))

    def fold_predictions(self, fold: Fold, step: int) -> Array:
        # Rows in one leaf of the full tree stay together, so only one of them need be walked.
        row_by_node = np.full(len(fold.prunable.tree), -1)
        row_by_node[fold.leaves] = fold.rows
        reached = np.flatnonzero(row_by_node >= 0)
        tree = self.fold_tree_at(fold, step)
        new_leaves = np.zeros_like(row_by_node)
        new_leaves[reached] = leaves_of(tree, self.coded, row_by_node[reached])
        return tree.values[new_leaves[fold.leaves]]

    def leaf_counts(self) -> Array:
        return np.array([self.tree_at(step).leaf_count for step in range(len(self.penalties))])


def constrained_path(
    free: PruningPath, folds: Sequence[Fold], pairs: Sequence[Pair], context: TrainingContext
) -> ConstrainedPath:
    """The path with constraints, from the one that is `free` of them. Each fold comes from one of the pairs."""
    chosen = free.chosen_step()
    best = int(free.losses[:, BY_ROW].sum(axis=0).min(axis=0).argmin())
    steps = np.unique([chosen, best, len(free.penalties) - 1, *free.other_sizes(chosen, _SIZES_TRIED)])
    n_weightings = free.losses.shape[1]
    path = ConstrainedPath(
        full=free.full,
        penalties=free.penalties[steps],
        fold_penalties=free.fold_penalties[steps],
        strengths=free.strengths[steps],
        losses=np.empty((len(folds), n_weightings, 1, len(steps))),
        aucs=np.zeros((len(folds), len(steps))),
        constrained=partial(constrained_tree, constraints=constraints_in(context), unit=free.full.unit),
        coded=context.coded,
    )

    def judge(number: int) -> None:
        weights = _weightings(pairs[number], context)
        truth = context.target.values[pairs[number].judged]
        for step in range(len(steps)):
            predictions = path.fold_predictions(folds[number], step)
            path.losses[number, :, 0, step] = weights @ _losses_by_row(predictions, truth, context, free.full.unit)

    in_threads(judge, range(len(folds)), context.threads)
    return path


def _weightings(pair: Pair, context: TrainingContext) -> Array:
    """By weighting and judged row, its weight in a loss, as in `Fold.losses`."""
    target = context.target
    weights = np.ones(context.rows) if context.weights is None else context.weights / context.weights.max()
    held = weights[pair.judged]
    if target.outcome.classes is None:
        return held[None]
    if context.later:
        held = held * is_learnable(pair, target)
    return np.array([held, held * _balancing_weights(target, weights, 2)[target.values[pair.judged]]])


def _losses_by_row(predictions: Array, truth: Array, context: TrainingContext, unit: float) -> Array:
    if context.objective.loss is not None:
        return context.objective.loss.of_rows(truth, predictions[:, 0])
    if context.target.outcome.classes is None:
        return (truth / unit - predictions[:, 0] / unit) ** 2
    return 2 * (truth - predictions[:, 1]) ** 2  # the Brier score is summed over both classes
