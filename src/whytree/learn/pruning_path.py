"""The sizes to which a tree can be pruned, their cross-validated losses, and the rule that chooses among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.learn.folds import BY_CLASS, BY_ROW, Fold, strengths_for
from whytree.learn.pruning import Prunable
from whytree.model.best_subtree import leaves_added
from whytree.model.tree import Tree

# These trade accuracy for a smaller tree; docs/accuracy.md says how they were chosen. A smaller tree may lose a share
# of the best tree's loss, plus a share of the always-guess loss, which counts when the best tree is nearly perfect.
_SLACK_OF_BEST = 0.03
_SLACK_OF_GUESS = 0.003
# It may not lose more than this share of what the best tree gains over always guessing, or a weak signal would vanish.
_MAX_OF_GAIN = 0.15
# Nor may it give up on a class. That would add 1 or more to the sum of the classes' mean Brier scores.
_CLASS_SLACK = 0.3
# Nor, with two classes, may its AUC be further than this below that of a larger tree which can still be read.
_AUC_SLACK = 0.006
_AUC_ERRORS = 2.0  # the standard errors by which that tree must lead
_MAX_LEAVES_FOR_RANKING = 200
# A tree whose size the user has limited is cut further, unless that loses so many standard errors and rows' worth.
_NOISE_ERRORS = 0.7
_NOISE_ROWS = 6.0
_ROUNDING = 1e-12  # of the always-guess loss: a smaller loss is only rounding error
_LARGEST_ALPHA = 1e308  # with huge targets a penalty overflows, and a saved setting must be finite
_OTHER_SIZES = (0.25, 0.5, 2, 4)  # multiples of the chosen number of leaves, whose scores are shown beside its score


@dataclass(frozen=True, eq=False)
class PruningPath:
    """A full tree's prunings. Each is a step, from the largest tree at step 0 to a single leaf at the last."""

    full: Prunable
    penalties: Array  # by step, the least that gives it
    fold_penalties: Array  # by step, the one at which the folds' trees stand in for it
    strengths: Array  # by step, the shrinkage with the least loss
    losses: Array  # by fold, weighting, strength and step
    aucs: Array  # by fold and step, for two classes; 0 where it was not measured

    def chosen_step(self) -> int:
        """The step of the smallest tree whose loss is close to the best."""
        return _smallest_good_enough(self.losses, self.aucs)

    def step_without_noise(self, n_judged: int) -> int:
        """The step of the smallest tree that no larger one is shown to beat on the folds' rows, which are so many."""
        strengths = _best_strengths(self.losses)
        by_fold = self.losses[:, BY_ROW, strengths, np.arange(len(strengths))]
        excesses = by_fold - by_fold[:, [by_fold.sum(axis=0).argmin()]]
        errors = excesses.std(axis=0) * np.sqrt(len(excesses))
        row_loss = np.median(by_fold.min(axis=1)) * len(by_fold) / n_judged  # which one wild number does not move
        is_as_good = excesses.sum(axis=0) <= np.maximum(_NOISE_ERRORS * errors, _NOISE_ROWS * row_loss)
        step = int(np.flatnonzero(is_as_good)[-1])
        return step if is_as_good[-1] else _large_enough_to_rank(step, self.aucs)

    def steps_chosen_by_other_folds(self) -> list[int]:
        """By fold, the step that would be chosen without it, so that its rows can give an honest score."""
        if len(self.losses) == 1:
            return [self.chosen_step()]
        others = ~np.eye(len(self.losses), dtype=bool)
        return [_smallest_good_enough(self.losses[folds], self.aucs[folds]) for folds in others]

    def tree_at(self, step: int) -> Tree:
        return self.full.pruned_and_shrunk(self.penalties[step], float(self.strengths[step]))

    def settings_at(self, step: int) -> dict[str, int | float | str]:
        """The step's penalty in the target's real units, and its shrinkage."""
        ccp_alpha = float(self.penalties[step]) * self.full.unit * self.full.unit
        return {"ccp_alpha": min(ccp_alpha, _LARGEST_ALPHA), "shrinkage": float(self.strengths[step])}

    def fold_tree_at(self, fold: Fold, step: int) -> Tree:
        return fold.prunable.pruned_and_shrunk(self.fold_penalties[step], self.strengths[step])

    def fold_predictions(self, fold: Fold, step: int) -> Array:
        """The predictions for a fold's held-out rows from its tree at a step."""
        return fold.predict(self.fold_penalties[step], self.strengths[step])

    def held_out_predictions(self, folds: Sequence[Fold], steps: Sequence[int], n_rows: int) -> Array:
        """Each row's prediction from the fold that held it out, with each fold's tree pruned to its step; or NaN."""
        predictions = np.full((n_rows, self.full.tree.width), np.nan)
        for fold, step in zip(folds, steps, strict=True):
            predictions[fold.rows] = self.fold_predictions(fold, step)
        return predictions

    def leaf_counts(self) -> Array:
        """By step, the number of leaves."""
        order = np.argsort(self.full.penalties)
        added = leaves_added(self.full.tree)[order]
        last_pruned = np.searchsorted(self.full.penalties[order], self.penalties, side="right") - 1
        return np.asarray(1 + added.sum() - np.cumsum(added)[last_pruned])

    def other_sizes(self, chosen: int, multiples: Sequence[float] = _OTHER_SIZES) -> dict[int, int]:
        """The steps with nearest to these multiples of the chosen one's leaves, and their numbers of leaves."""
        n_leaves = self.leaf_counts()
        nearest = [int(np.abs(np.log(n_leaves / (n_leaves[chosen] * times))).argmin()) for times in multiples]
        return {step: int(n_leaves[step]) for step in nearest if n_leaves[step] != n_leaves[chosen]}


def cross_validated_path(full: Prunable, folds: Sequence[Fold], least_alpha: float) -> PruningPath:
    """The path of the full tree from the penalty `least_alpha` up, with the folds' losses at each step."""
    penalties = np.unique(np.maximum(full.penalties, least_alpha / full.unit / full.unit))
    # Each pruning is best over a range of penalties, and is judged at that range's geometric middle, as in CART.
    fold_penalties = np.append(np.sqrt(penalties[:-1]) * np.sqrt(penalties[1:]), np.inf)
    losses = np.array([fold.losses_at(fold_penalties) for fold in folds])
    strengths = np.array(strengths_for(full.tree))[_best_strengths(losses)]
    path = PruningPath(full, penalties, fold_penalties, strengths, losses, np.zeros((len(folds), len(penalties))))
    if folds[0].ranking is not None:
        steps = np.flatnonzero(path.leaf_counts() <= _MAX_LEAVES_FOR_RANKING)
        path.aucs[:, steps] = [fold.aucs_at(fold_penalties[steps]) for fold in folds]
    return path


def _best_strengths(losses: Array) -> Array:
    """By step, the place of the strength of shrinkage with the least loss."""
    return losses[:, BY_ROW].sum(axis=0).argmin(axis=0)


def _smallest_good_enough(losses: Array, aucs: Array) -> int:
    """The last step whose loss is close to the best, from losses by fold, weighting, strength and step."""
    strengths = _best_strengths(losses)
    totals = losses.sum(axis=0)[:, strengths, np.arange(len(strengths))]  # by weighting and step
    by_row = totals[BY_ROW]
    best = int(by_row.argmin())
    single_leaf = len(by_row) - 1

    fold_gains = losses[:, BY_ROW, strengths[single_leaf], single_leaf] - losses[:, BY_ROW, strengths[best], best]
    standard_error = fold_gains.std() * np.sqrt(len(fold_gains))
    if fold_gains.sum() <= standard_error:
        return single_leaf

    is_good = by_row <= by_row[best] + _slack(by_row[best], by_row[single_leaf])
    if len(totals) > BY_CLASS:
        by_class = totals[BY_CLASS]
        is_good &= by_class <= by_class[best] * (1 + _SLACK_OF_BEST) + _CLASS_SLACK
    return _large_enough_to_rank(int(np.flatnonzero(is_good)[-1]), aucs)


def _large_enough_to_rank(step: int, aucs: Array) -> int:
    """The step, or an earlier one if larger trees clearly rank the rows better.

    A split between two low chances saves little of the Brier score, but tells safe rows from very safe ones.
    """
    aucs = aucs[:, : step + 1]
    means = aucs.sum(axis=0) / len(aucs)
    if not means[step] or means.max() - means[step] <= _AUC_SLACK:
        return step
    best = int(means.argmax())
    gains = aucs[:, best] - aucs[:, step]
    if gains.mean() <= _AUC_ERRORS * gains.std() / np.sqrt(len(gains)):
        return step
    return int(np.flatnonzero(means >= means[best] - _AUC_SLACK)[-1])


def _slack(best_loss: float, guess_loss: float) -> float:
    """The loss that a smaller tree may add to the best tree's. It may never double it."""
    best_loss = max(best_loss, _ROUNDING * guess_loss)
    allowance = _SLACK_OF_BEST * best_loss + _SLACK_OF_GUESS * guess_loss
    return min(allowance, _MAX_OF_GAIN * (guess_loss - best_loss), best_loss)
