"""Learn one tree, and let cross-validation choose how far to prune it and to shrink its values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.learn.folds import Fold, held_out_rows, leaves_of, strengths_for, tried_out
from whytree.learn.growing import TEXTBOOK_ROWS, Grown, TrainingContext, seeds_for, task_for
from whytree.learn.pruning import Prunable, best_splits, prunable_of, pruned_at, shrunk_values
from whytree.learn.staging import grow_in_stages
from whytree.model.scores import Score, score_of
from whytree.model.settings import Settings
from whytree.model.tree import pack_trees, trees_of
from whytree.threads import in_threads

# A smaller tree may lose these shares of the best tree's loss and of the always-guess loss. But it may not double the
# loss, nor lose more than this share of what the best tree gains over always guessing,
_OF_BEST, _OF_GUESS, _OF_GAIN = 0.03, 0.003, 0.15
# nor give up on a class, which adds 1 or more to the sum of the classes' own Brier scores.
_OF_CLASS = 0.3
_LOOK_AHEAD, _SEARCH_UP_TO = 8, 128  # under a limit of so few leaves, the best are picked from this many times more


class LearnedTree(NamedTuple):
    packed: PackedTrees
    chosen: dict[str, int | float | str]
    held_out: Array | None  # each row's prediction from a tree that did not learn from it
    sizes: dict[int, Score]  # by number of leaves, how other prunings would do
    folds: list[tuple[PackedTrees, Array]]  # if it was to be scored: each fold's tree, and the rows that it held out


def is_pruned(settings: Settings, rows: int) -> bool:
    """Whether cross-validation is to choose the tree's size."""
    return settings.prune is True or (settings.prune == "auto" and not settings.limits_size and rows >= TEXTBOOK_ROWS)


def learn_tree(context: TrainingContext, scored: bool) -> LearnedTree:
    """If it is not to be `scored`, it is spared the cross-validation that pruning does not need."""
    settings, width = context.settings, context.target.outcome.width
    if is_pruned(settings, context.rows) and (folds := held_out_rows(context, context.target.groups)):
        return _pruned_tree(context, folds, scored)
    folds = held_out_rows(context, context.target.together) if scored else []
    each = _shared(context, 1 + len(folds))
    packed, *others = in_threads(lambda held: _unpruned_tree(each, held), [None, *folds], context.threads, "Growing")
    held_out = np.empty((context.rows * bool(folds), width))
    for held, other in zip(folds, others, strict=True):
        tree = trees_of(other, width)[0]
        held_out[held] = tree.values[leaves_of(tree, context.coded.table, held)]
    return LearnedTree(packed, {}, held_out if folds else None, {}, list(zip(others, folds, strict=True)))


def _shared(context: TrainingContext, trees: int) -> TrainingContext:
    """With each tree's share of the threads, when so many are grown at once."""
    return replace(context, threads=-(-context.threads // trees))


def prunable_tree(context: TrainingContext, held: Array | None, until_pure: bool) -> Prunable:
    grown, unit = _grown(context, held, until_pure)
    return prunable_of(trees_of(grown.packed, context.target.outcome.width)[0], grown.gains, unit)


def _grown(context: TrainingContext, held: Array | None, until_pure: bool) -> tuple[Grown, float]:
    """A tree from all rows but these, and the unit of the target in its gains."""
    task = task_for(context, None if held is None else np.delete(np.arange(context.rows), held), until_pure=until_pure)
    grown = grow_in_stages(task, seeds_for(context.settings, 1), context.threads)
    context.coded.place_thresholds([grown.packed], context.threads)
    return grown, task.params.target_unit


def _unpruned_tree(context: TrainingContext, held: Array | None) -> PackedTrees:
    settings, width, most = context.settings, context.target.outcome.width, context.settings.max_leaf_nodes or 0
    search = settings.prune == "auto" and 0 < most <= _SEARCH_UP_TO and not (settings.ccp_alpha or settings.multiway)
    grown, unit = _grown(context.using(max_leaf_nodes=most * _LOOK_AHEAD) if search else context, held, until_pure=True)
    if not search:
        return pruned_at(settings.ccp_alpha, grown, width, unit)
    tree = trees_of(grown.packed, width)[0]
    return pack_trees([tree.pruned(best_splits(tree, grown.gains, most))])


def _pruned_tree(context: TrainingContext, held_rows: list[Array], scored: bool) -> LearnedTree:
    def work(held: Array | None) -> Prunable | Fold:
        prunable = prunable_tree(_shared(context, 1 + len(held_rows)), held, until_pure=False)
        return prunable if held is None else tried_out(prunable, held, context)

    whole, *rest = in_threads(work, [None, *held_rows], context.threads, "Growing and pruning")
    folds = [fold for fold in rest if isinstance(fold, Fold)]
    assert isinstance(whole, Prunable)
    # Each pruning of the whole tree is best over a range of penalties, and is judged at that range's geometric middle.
    steps = np.unique(np.maximum(whole.penalties, context.settings.ccp_alpha / whole.unit / whole.unit))
    penalties = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
    losses = np.array([fold.losses_at(penalties) for fold in folds])

    strengths = np.array(strengths_for(whole.tree))[_best_strengths(losses)]

    def predictions(choices: list[int]) -> Array:
        held_out = np.empty((context.rows, context.target.outcome.width))
        for fold, choice in zip(folds, choices, strict=True):
            held_out[fold.rows] = fold.predict(penalties[choice], strengths[choice])
        return held_out

    step, sizes = _smallest_good_enough(losses), {}
    # To keep the score honest, each fold's size is chosen by the other folds.
    choices = [_smallest_good_enough(np.delete(losses, fold, axis=0)) for fold in range(len(folds))]
    if context.target.copies is not None:  # the same choice, scored on folds that keep the copies together
        apart = in_threads(work, held_out_rows(context, context.target.copies), context.threads, "Scoring")
        folds, choices = [fold for fold in apart if isinstance(fold, Fold)], [step] * len(apart)
    held_out, pairs = predictions(choices), zip(folds, choices, strict=True) if scored else ()
    judges = [(pack_trees([fold.tree_at(penalties[choice], strengths[choice])]), fold.rows) for fold, choice in pairs]
    for other, leaves in _ladder(whole, steps, step).items() if scored else ():
        sizes[leaves] = score_of(predictions([other] * len(folds)), context.target, "cross-validation")
    tree, strength = whole.tree.pruned(whole.penalties > steps[step]), float(strengths[step])
    penalty = min(float(steps[step]) * whole.unit * whole.unit, 1e308)
    packed = pack_trees([tree.predicting(shrunk_values(tree, strength))])
    return LearnedTree(packed, {"ccp_alpha": penalty, "shrinkage": strength}, held_out, sizes, judges)


def _best_strengths(losses: Array) -> Array:
    """By penalty, the place of the strength of shrinkage with the least loss."""
    return losses[:, 0].sum(axis=0).argmin(axis=0)


def _smallest_good_enough(losses: Array) -> int:
    """From losses by fold, weighting, strength and penalty: the largest penalty whose loss is close to the best."""
    totals, strengths = losses.sum(axis=0), _best_strengths(losses)
    by_rows, by_classes = totals[[0, -1]][:, strengths, np.arange(len(strengths))]
    best, guess = int(by_rows.argmin()), by_rows[-1]
    gains = losses[:, 0, strengths[-1], -1] - losses[:, 0, strengths[best], best]
    if gains.sum() <= gains.std() * np.sqrt(len(gains)):  # within a standard error of nothing
        return len(by_rows) - 1
    least = max(by_rows[best], 1e-12 * guess)
    slack = min(_OF_BEST * least + _OF_GUESS * guess, _OF_GAIN * (guess - least), least)
    good = by_rows <= by_rows[best] + slack
    if len(totals) > 1:
        good &= by_classes <= by_classes[best] * (1 + _OF_BEST) + _OF_CLASS
    return int(np.flatnonzero(good)[-1])


def _ladder(whole: Prunable, steps: Array, chosen: int) -> dict[int, int]:
    """Steps with about a quarter, a half, twice and four times the chosen one's leaves, and their counts of leaves."""
    order = np.argsort(whole.penalties)
    added = np.maximum(whole.tree.branches - 1, 0)[order]
    leaves = 1 + added.sum() - np.cumsum(added)[np.searchsorted(whole.penalties[order], steps, side="right") - 1]
    nearest = [int(np.abs(np.log(leaves / (leaves[chosen] * times))).argmin()) for times in (0.25, 0.5, 2, 4)]
    return {step: int(leaves[step]) for step in nearest if step != chosen}
