"""Learn one tree, and let cross-validation choose how far to prune it and to shrink its values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import with_bins_by_row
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

# Rows times the columns that have more values than bins. From here the folds of a pruned or a small tree use the
# binned search, and the tree itself sorts only each node's most promising columns.
BINNED_FROM = 1 << 20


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
    greedy = _guided_if_large(overgrowing(context))
    is_textbook = context.rows < TEXTBOOK_ROWS
    (full,) = prunable_trees(greedy, [None], until_pure=True)
    is_in_doubt = not (is_textbook or is_beyond_doubt(full, context))
    first = _validation_for(context) if is_in_doubt or scored else None
    validations = [] if first is None else [first]
    if validations and second is not None and scored:
        validations.append(second)
    n_deciding = folds_needed(first) if first and is_in_doubt else 0
    pairs = [pair for validation in validations for pair in validation.pairs][: None if scored else n_deciding]
    folds = _evaluated(prunable_trees(greedy, pairs, until_pure=True), pairs, greedy)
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
    context = _guided_if_large(context)
    full, *of_folds = prunable_trees(context, [None, *pairs], until_pure=False)
    return full, _evaluated(of_folds, pairs, context)


def _guided_if_large(context: TrainingContext) -> TrainingContext:
    """The context, with bins to guide the search if that would be slow without them."""
    if not _sorting_is_slow(context):
        return context
    codes = with_bins_by_row(context.coded.codes, context.threads)
    return replace(context, coded=replace(context.coded, codes=codes), uses_binned_search=True)


def _sorting_is_slow(context: TrainingContext) -> bool:
    """Whether the exact search would sort so much that bins should guide it, and the settings allow them to."""
    settings = context.settings
    coded = context.coded
    n_sorted_columns = np.count_nonzero(coded.codes.columns["digits"])
    if context.rows * n_sorted_columns < BINNED_FROM or coded.sparse is not None:
        return False
    tries_every_cut = settings.max_features is None and settings.splitter != "random"
    is_usual = context.is_plain and context.directions is None and not (settings.multiway or context.objective.by_ratio)
    return tries_every_cut and is_usual


def _evaluated(prunables: list[Prunable], pairs: list[Pair], context: TrainingContext) -> list[Fold]:
    """The fold of each pair's tree."""
    return in_threads(
        lambda job: evaluated_fold(*job, context), list(zip(prunables, pairs, strict=True)), context.threads
    )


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
    pairs = [None, *(pair for validation in validations for pair in validation.pairs)]
    per_tree = _sharing_threads(context, len(pairs))
    packed, *fold_packs = in_threads(partial(_grow_as_set, per_tree), pairs, context.threads, "Growing")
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


def _grow_as_set(context: TrainingContext, pair: Pair | None) -> PackedTrees:
    """A pair's tree, or that of all rows, within the user's limits and constraints. prune=False is the textbook's."""
    grown, unit = _grow(context, pair, until_pure=True)
    context.coded.place_thresholds([grown.packed.nodes], context.threads)
    packed = pruned_at(context.settings.ccp_alpha, grown, context.target.outcome.width, unit)
    if context.directions is None:
        return packed
    tree = trees_of(packed, context.target.outcome.width)[0]
    by_midpoints = context.settings.prune is False
    return pack_trees([constrained_tree(tree, constraints_in(context), unit, by_midpoints)])


def prunable_trees(context: TrainingContext, pairs: Sequence[Pair | None], until_pure: bool) -> list[Prunable]:
    """A full tree with its nodes' penalties for each pair, or for all rows where that is None.

    Their thresholds are placed together, since on a large table that sorts every column again.
    """
    per_tree = _sharing_threads(context, max(1, len(pairs)))

    def grow(pair: Pair | None) -> Prunable:
        grown, unit = _grow(per_tree, pair, until_pure)
        tree = trees_of(grown.packed, context.target.outcome.width)[0]
        return prunable_of(tree, grown.gains, unit)

    prunables = in_threads(grow, pairs, context.threads, "Growing and pruning")
    if prunables:
        context.coded.place_thresholds([prunable.tree.nodes for prunable in prunables], context.threads)
    return prunables


def _grow(context: TrainingContext, pair: Pair | None, until_pure: bool) -> tuple[Grown, float]:
    """A pair's tree or that of all rows, whose thresholds are not yet placed; and the target's unit in its gains."""
    if pair is None:
        task = task_for(replace(context, has_finalists=context.uses_binned_search), until_pure=until_pure)
    else:
        task = task_for(context.for_fold(len(pair.learned)), pair.learned, until_pure=until_pure)
    return grow_in_stages(task, seeds_for(context.settings, 1), context.threads), task.params.target_unit


def _sharing_threads(context: TrainingContext, n_trees: int) -> TrainingContext:
    """The context with one tree's share of the threads, for when so many trees are grown at once."""
    return replace(context, threads=math.ceil(context.threads / n_trees))
