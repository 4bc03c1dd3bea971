"""Learn one tree, and let cross-validation choose how far to prune it and to shrink its values."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.learn.constrained_path import constrained_path
from whytree.learn.context import TEXTBOOK_ROWS, Grown, TrainingContext
from whytree.learn.folds import Fold, evaluated_fold, leaves_of
from whytree.learn.growing import seeds_for, task_for
from whytree.learn.monotonic import constrained_tree, constraints_in
from whytree.learn.pruning import Prunable, prunable_of, pruned_at
from whytree.learn.pruning_path import PruningPath, cross_validated_path
from whytree.learn.small_tree import (
    folds_needed,
    is_beyond_doubt,
    is_small_tree,
    may_be_boosted,
    overgrowing,
    restraint_for,
    small_tree,
)
from whytree.learn.staging import grow_in_stages
from whytree.learn.validation import HeldOut, Judges, Pair, Validation, shuffled_folds
from whytree.model.scores import Score, held_out_score
from whytree.model.settings import Settings
from whytree.model.tree import pack_trees, trees_of
from whytree.threads import in_threads


class LearnedTree(NamedTuple):
    """A tree, with what cross-validation chose for it and found out about it."""

    packed: PackedTrees
    chosen: dict[str, int | float | str]
    held_out: list[HeldOut]  # from each validation that it was given, if any
    sizes: dict[int, Score]  # by number of leaves, how other prunings would do
    judges: Callable[[], Judges] | None  # if it was validated: gives each fold's tree, and the rows that it may judge


def is_pruned(settings: Settings, rows: int) -> bool:
    """Whether cross-validation is to choose the tree's size."""
    if settings.prune == "auto":
        return not settings.limits_size and rows >= TEXTBOOK_ROWS
    return settings.prune is True


def learn_tree(context: TrainingContext, scored: bool, second: Validation | None = None) -> LearnedTree:
    """Learn a tree. Unless it is to be `scored`, it gets only the validation that pruning needs.

    A tree that is validated at all is also judged by the `second` validation, which has no say in its pruning.
    """
    if is_small_tree(context.settings) and not may_be_boosted(context):
        return _small_tree(context, scored, second)
    prunes = is_pruned(context.settings, context.rows)
    validation = None
    if prunes or scored:
        validation = _validation_for(context)
    if validation is None:
        return _unpruned_tree(context, [])
    validations = [validation] if second is None else [validation, second]
    return _pruned_tree(context, validations, scored) if prunes else _unpruned_tree(context, validations)


def _validation_for(context: TrainingContext) -> Validation | None:
    return context.later or shuffled_folds(context.target, context.settings.random_state)


def _small_tree(context: TrainingContext, scored: bool, second: Validation | None) -> LearnedTree:
    """Learn the best tree within a limit on depth or leaves. It has folds only if in doubt, or to be scored."""
    greedy = overgrowing(context)
    is_textbook = context.rows < TEXTBOOK_ROWS
    full = prunable_tree(greedy, None, until_pure=True)
    is_in_doubt = not (is_textbook or is_beyond_doubt(full, context))
    first = _validation_for(context) if is_in_doubt or scored else None
    validations = [] if first is None else [first]
    if validations and second is not None and scored:
        validations.append(second)
    n_deciding = folds_needed(first) if first and is_in_doubt else 0
    pairs = [pair for validation in validations for pair in validation.pairs][: None if scored else n_deciding]
    per_tree = _sharing_threads(greedy, max(1, len(pairs)))

    def grow(pair: Pair) -> Fold:
        prunable = prunable_tree(per_tree.for_fold(len(pair.learned)), pair.learned, until_pure=True)
        return evaluated_fold(prunable, pair, per_tree)

    folds = in_threads(grow, pairs, context.threads, "Growing and pruning")
    restraint = restraint_for(full, folds[:n_deciding], context)
    packed = pack_trees([small_tree(full, np.arange(context.rows), restraint, context)])
    chosen: dict[str, int | float | str] = {} if is_textbook else {"shrinkage": restraint.strength}
    if not scored:
        return LearnedTree(packed, chosen, [], {}, None)

    def finish(number: int) -> PackedTrees:
        rows = pairs[number].learned
        of_fold = replace(context.for_fold(len(rows)), threads=1)
        return pack_trees([small_tree(folds[number].prunable, rows, restraint, of_fold)])

    fold_packs = in_threads(finish, range(len(folds)), context.threads, "Scoring")
    return _judged_tree(packed, fold_packs, validations, context)._replace(chosen=chosen)


def _pruned_tree(context: TrainingContext, validations: list[Validation], scored: bool) -> LearnedTree:
    """Grow a tree in full, prune it to the smallest that validates nearly as well as the best, and shrink it."""
    first, *others = validations
    full, all_folds = _full_tree_and_folds(context, [pair for validation in validations for pair in validation.pairs])
    folds = all_folds[: len(first.pairs)]
    path = cross_validated_path(full, folds, context.settings.ccp_alpha)
    if context.directions is not None:
        path = constrained_path(path, folds, first.pairs, context)
    step = path.chosen_step()
    packed = pack_trees([path.tree_at(step)])

    fold_steps = path.steps_chosen_by_other_folds()
    held_out = [HeldOut(first.source, path.held_out_predictions(folds, fold_steps, context.rows))]
    for second in others:
        second_folds = all_folds[len(folds) :]
        predictions = path.held_out_predictions(second_folds, [step] * len(second_folds), context.rows)
        held_out.append(HeldOut(second.source, predictions))
    sizes = _scores_of_other_sizes(context, path, folds, step, first.source) if scored else {}
    judges = partial(_pruned_judges, path, folds, fold_steps, context.rows)
    return LearnedTree(packed, path.settings_at(step), held_out, sizes, judges)


def _pruned_judges(path: PruningPath, folds: list[Fold], steps: list[int], n_rows: int) -> Judges:
    packs = [pack_trees([path.fold_tree_at(fold, step)]) for fold, step in zip(folds, steps, strict=True)]
    return _as_judges([(packed, fold.rows) for packed, fold in zip(packs, folds, strict=True)], n_rows)


def _as_judges(folds: list[tuple[PackedTrees, Array]], n_rows: int) -> Judges:
    """Judges from each fold's tree and the rows that it may judge."""
    is_barred = np.ones((len(folds), n_rows), bool)
    for flags, (_, judged) in zip(is_barred, folds, strict=True):
        flags[judged] = False
    return Judges(tuple(packed for packed, _ in folds), np.packbits(is_barred, axis=1, bitorder="little"))


def _full_tree_and_folds(context: TrainingContext, pairs: list[Pair]) -> tuple[Prunable, list[Fold]]:
    """The tree of all rows and the folds' trees, which are grown side by side."""
    per_tree = _sharing_threads(context, 1 + len(pairs))

    def grow(pair: Pair | None) -> Prunable | Fold:
        if pair is None:
            return prunable_tree(per_tree, None, until_pure=False)
        prunable = prunable_tree(per_tree.for_fold(len(pair.learned)), pair.learned, until_pure=False)
        return evaluated_fold(prunable, pair, per_tree)

    full, *folds = in_threads(grow, [None, *pairs], context.threads, "Growing and pruning")
    assert isinstance(full, Prunable)
    return full, [fold for fold in folds if isinstance(fold, Fold)]


def _scores_of_other_sizes(
    context: TrainingContext, path: PruningPath, folds: list[Fold], chosen: int, source: str
) -> dict[int, Score]:
    """By number of leaves, the held-out scores of a few smaller and larger prunings."""
    scores = {}
    for step, n_leaves in path.other_sizes(chosen).items():
        predictions = path.held_out_predictions(folds, [step] * len(folds), context.rows)
        score = held_out_score(predictions, context.target, source, context.objective.loss)
        if score is not None:
            scores[n_leaves] = score
    return scores


def _unpruned_tree(context: TrainingContext, validations: list[Validation]) -> LearnedTree:
    """Grow a tree as its settings say. Any validations serve only to score it."""
    learned_rows = [None, *(pair.learned for validation in validations for pair in validation.pairs)]
    per_tree = _sharing_threads(context, len(learned_rows))
    packed, *fold_packs = in_threads(partial(_grow_as_set, per_tree), learned_rows, context.threads, "Growing")
    return _judged_tree(packed, fold_packs, validations, context)


def _judged_tree(
    packed: PackedTrees, fold_packs: list[PackedTrees], validations: list[Validation], context: TrainingContext
) -> LearnedTree:
    """A tree with the predictions of others like it, one for each of the validations' pairs."""
    packs = iter(fold_packs)
    width = context.target.outcome.width
    held_out = []
    folds_by_validation = [[(next(packs), pair.judged) for pair in validation.pairs] for validation in validations]
    for validation, folds in zip(validations, folds_by_validation, strict=True):
        predictions = np.full((context.rows, width), np.nan)
        for fold_pack, judged in folds:
            tree = trees_of(fold_pack, width)[0]
            predictions[judged] = tree.values[leaves_of(tree, context.coded, judged)]
        held_out.append(HeldOut(validation.source, predictions))
    judges = partial(_as_judges, folds_by_validation[0], context.rows) if validations else None
    return LearnedTree(packed, {}, held_out, {}, judges)


def _grow_as_set(context: TrainingContext, rows: Array | None) -> PackedTrees:
    """A tree from these rows or else all, within the user's limits and constraints. prune=False is the textbook's."""
    grown, unit = _grow(context if rows is None else context.for_fold(len(rows)), rows, until_pure=True)
    packed = pruned_at(context.settings.ccp_alpha, grown, context.target.outcome.width, unit)
    if context.directions is None:
        return packed
    tree = trees_of(packed, context.target.outcome.width)[0]
    by_midpoints = context.settings.prune is False
    return pack_trees([constrained_tree(tree, constraints_in(context), unit, by_midpoints)])


def prunable_tree(context: TrainingContext, rows: Array | None, until_pure: bool) -> Prunable:
    """A full tree from these rows or else all, with its nodes' penalties."""
    grown, unit = _grow(context, rows, until_pure)
    tree = trees_of(grown.packed, context.target.outcome.width)[0]
    return prunable_of(tree, grown.gains, unit)


def _grow(context: TrainingContext, rows: Array | None, until_pure: bool) -> tuple[Grown, float]:
    """A tree from these rows or else all, and the unit of the target in its gains."""
    task = task_for(context, rows, until_pure=until_pure)
    grown = grow_in_stages(task, seeds_for(context.settings, 1), context.threads)
    context.coded.place_thresholds([grown.packed], context.threads)
    return grown, task.params.target_unit


def _sharing_threads(context: TrainingContext, n_trees: int) -> TrainingContext:
    """The context with one tree's share of the threads, for when so many trees are grown at once."""
    return replace(context, threads=math.ceil(context.threads / n_trees))
