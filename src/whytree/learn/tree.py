"""Learn one tree, and let cross-validation choose how far to prune it and to shrink its values."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.learn.folds import Fold, evaluated_fold, held_out_rows, leaves_of
from whytree.learn.growing import TEXTBOOK_ROWS, Grown, TrainingContext, seeds_for, task_for
from whytree.learn.pruning import Prunable, best_splits, prunable_of, pruned_at
from whytree.learn.pruning_path import PruningPath, cross_validated_path
from whytree.learn.staging import grow_in_stages
from whytree.model.scores import Score, score_of
from whytree.model.settings import Settings
from whytree.model.tree import pack_trees, trees_of
from whytree.threads import in_threads

# Under a limit on leaves, a tree is grown so many times larger, and its best part is kept. The search for that part
# takes time in proportion to the square of the limit, so a larger limit is met by growing the best split first.
_OVERGROWTH = 8
_MAX_SEARCHED_LEAVES = 128


class LearnedTree(NamedTuple):
    """A tree, with what cross-validation chose for it and found out about it."""

    packed: PackedTrees
    chosen: dict[str, int | float | str]
    held_out: Array | None  # each row's prediction from a tree that did not learn from it
    sizes: dict[int, Score]  # by number of leaves, how other prunings would do
    folds: list[tuple[PackedTrees, Array]]  # if it was to be scored: each fold's tree, and the rows that it held out


def is_pruned(settings: Settings, rows: int) -> bool:
    """Whether cross-validation is to choose the tree's size."""
    if settings.prune == "auto":
        return not settings.limits_size and rows >= TEXTBOOK_ROWS
    return settings.prune is True


def learn_tree(context: TrainingContext, scored: bool) -> LearnedTree:
    """Learn a tree. Unless it is to be `scored`, it gets only the cross-validation that pruning needs."""
    if is_pruned(context.settings, context.rows):
        held_rows = held_out_rows(context, context.target.groups)
        if held_rows:
            return _pruned_tree(context, held_rows, scored)
    return _unpruned_tree(context, held_out_rows(context, context.target.scoring_groups) if scored else [])


def _pruned_tree(context: TrainingContext, held_rows: list[Array], scored: bool) -> LearnedTree:
    """Grow a tree in full, prune it to the smallest that cross-validates nearly as well as the best, and shrink it."""
    full, folds = _full_tree_and_folds(context, held_rows)
    path = cross_validated_path(full, folds, context.settings.ccp_alpha)
    step = path.chosen_step()
    packed = pack_trees([path.tree_at(step)])

    folds, fold_steps = _scoring_folds(context, path, folds, step)
    held_out = path.held_out_predictions(folds, fold_steps)
    if not scored:
        return LearnedTree(packed, path.settings_at(step), held_out, {}, [])
    sizes = _scores_of_other_sizes(context, path, folds, step)
    fold_trees = [
        (pack_trees([path.fold_tree_at(fold, fold_step)]), fold.rows)
        for fold, fold_step in zip(folds, fold_steps, strict=True)
    ]
    return LearnedTree(packed, path.settings_at(step), held_out, sizes, fold_trees)


def _full_tree_and_folds(context: TrainingContext, held_rows: list[Array]) -> tuple[Prunable, list[Fold]]:
    """The tree of all rows and the folds' trees, which are grown side by side."""
    per_tree = _sharing_threads(context, 1 + len(held_rows))

    def grow(held: Array | None) -> Prunable | Fold:
        return prunable_tree(per_tree, None, until_pure=False) if held is None else _grow_fold(per_tree, held)

    full, *folds = in_threads(grow, [None, *held_rows], context.threads, "Growing and pruning")
    assert isinstance(full, Prunable)
    return full, [fold for fold in folds if isinstance(fold, Fold)]


def _grow_fold(context: TrainingContext, held: Array) -> Fold:
    return evaluated_fold(prunable_tree(context, held, until_pure=False), held, context)


def _scoring_folds(
    context: TrainingContext, path: PruningPath, folds: list[Fold], step: int
) -> tuple[list[Fold], list[int]]:
    """Folds that give an honest score, and the step to which each is pruned.

    If rows have copies, the chosen step is scored on new folds that keep each row with its copies.
    """
    if context.target.copies is None:
        return folds, path.steps_chosen_by_other_folds()
    held_rows = held_out_rows(context, context.target.copies)
    per_tree = _sharing_threads(context, 1 + len(folds))
    folds = in_threads(lambda held: _grow_fold(per_tree, held), held_rows, context.threads, "Scoring")
    return folds, [step] * len(folds)


def _scores_of_other_sizes(
    context: TrainingContext, path: PruningPath, folds: list[Fold], chosen: int
) -> dict[int, Score]:
    """By number of leaves, the cross-validated scores of a few smaller and larger prunings."""
    scores = {}
    for step, n_leaves in path.other_sizes(chosen).items():
        predictions = path.held_out_predictions(folds, [step] * len(folds))
        scores[n_leaves] = score_of(predictions, context.target, "cross-validation")
    return scores


def _unpruned_tree(context: TrainingContext, held_rows: list[Array]) -> LearnedTree:
    """Grow a tree as its settings say. Any folds serve only to score it."""
    per_tree = _sharing_threads(context, 1 + len(held_rows))
    packed, *fold_packs = in_threads(
        lambda held: _grow_within_limits(per_tree, held), [None, *held_rows], context.threads, "Growing"
    )
    if not held_rows:
        return LearnedTree(packed, {}, None, {}, [])
    width = context.target.outcome.width
    folds = list(zip(fold_packs, held_rows, strict=True))
    held_out = np.empty((context.rows, width))
    for fold_pack, held in folds:
        tree = trees_of(fold_pack, width)[0]
        held_out[held] = tree.values[leaves_of(tree, context.coded.table, held)]
    return LearnedTree(packed, {}, held_out, {}, folds)


def _grow_within_limits(context: TrainingContext, held: Array | None) -> PackedTrees:
    """A tree from all rows but the `held` ones, whose size only the user's limits decide."""
    settings = context.settings
    width = context.target.outcome.width
    most_leaves = settings.max_leaf_nodes or 0
    can_search = settings.prune == "auto" and not settings.ccp_alpha and not settings.multiway
    if can_search and 0 < most_leaves <= _MAX_SEARCHED_LEAVES:
        grown, _ = _grow(context.using(max_leaf_nodes=most_leaves * _OVERGROWTH), held, until_pure=True)
        tree = trees_of(grown.packed, width)[0]
        return pack_trees([tree.pruned(best_splits(tree, grown.gains, most_leaves))])
    grown, unit = _grow(context, held, until_pure=True)
    return pruned_at(settings.ccp_alpha, grown, width, unit)


def prunable_tree(context: TrainingContext, held: Array | None, until_pure: bool) -> Prunable:
    """A full tree from all rows but the `held` ones, with its nodes' penalties."""
    grown, unit = _grow(context, held, until_pure)
    tree = trees_of(grown.packed, context.target.outcome.width)[0]
    return prunable_of(tree, grown.gains, unit)


def _grow(context: TrainingContext, held: Array | None, until_pure: bool) -> tuple[Grown, float]:
    """A tree from all rows but the `held` ones, and the unit of the target in its gains."""
    rows = None if held is None else np.delete(np.arange(context.rows), held)
    task = task_for(context, rows, until_pure=until_pure)
    grown = grow_in_stages(task, seeds_for(context.settings, 1), context.threads)
    context.coded.place_thresholds([grown.packed], context.threads)
    return grown, task.params.target_unit


def _sharing_threads(context: TrainingContext, n_trees: int) -> TrainingContext:
    """The context with one tree's share of the threads, for when so many trees are grown at once."""
    return replace(context, threads=math.ceil(context.threads / n_trees))
