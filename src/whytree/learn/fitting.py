"""The one way in to learning: code the table, learn a tree or a forest, and score it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed, warn
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import mean_of
from whytree.learn.forest import Forest, forest_for_scoring, learn_forest
from whytree.learn.growing import TrainingContext, cancellation
from whytree.learn.outliers import capped, far_out_note, far_out_rows
from whytree.learn.tree import is_pruned, learn_tree, prunable_tree
from whytree.learn.weights import learning_weights
from whytree.memory import explaining_shortage
from whytree.model.calibration import Calibration
from whytree.model.model import RANGE, Model, Training
from whytree.model.prediction import Walker
from whytree.model.scores import Score, score_of
from whytree.model.settings import Settings
from whytree.table.coding import encode, with_bins_by_row
from whytree.table.frames import Frame, training_table
from whytree.table.matching import matched_table
from whytree.table.table import Table
from whytree.table.target import Outcome, Target

# To see whether far-out rows can be predicted, a small model tries to tell them from a sample of ordinary rows.
_TRIAL_TREES = 20  # the fewest that leave nearly every row out of some bag
_ORDINARY_ROWS = 4000
_ORDINARY_FOR_EACH = 20  # ordinary rows, at least, so that a far-out row's probability by chance is a twentieth at most
_PICKED_OUT = 1 / 3  # the mean held-out probability that shows they can be
_MAX_COPIES = 3  # more equal rows than this are a kind of case, and not copies of one mistake


class Fit(NamedTuple):
    """A model, and what validating it showed."""

    model: Model
    held_out: Array | None  # by row, its prediction from trees that did not learn from it; NaN if there were none
    sizes: dict[int, Score]  # for a pruned tree that was to be scored: how it would do with other numbers of leaves


def scored_rows(held_out: Array, target: Target) -> Array:
    """Which rows a held-out score counts."""
    was_held_out = ~np.isnan(held_out[:, 0])
    return was_held_out if target.weights is None else was_held_out & (target.weights > 0)


@contextmanager
def training_context(
    given: Frame | Table, target: Target, settings: Settings, threads: int
) -> Iterator[tuple[TrainingContext, Array | None]]:
    """The coded table with all else that learning needs.

    Rows of no weight are left out from the start. If there are any, this also gives the places of the others.
    """
    settings.check(classify=target.outcome.classes is not None)
    weights = learning_weights(target, settings)
    rows = None
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        weights = weights[rows]
        target = target.take(rows)
        if target.places is None:
            target = replace(target, places=rows + 1)
    cure = "use fewer rows, columns or trees, or a limit such as min_samples_leaf"
    with explaining_shortage("learning from this table", cure), cancellation() as cancelled:
        if isinstance(given, Table):
            coded = encode(given if rows is None else given.take(rows), threads)
        else:
            coded = encode(training_table(given, rows, threads), threads)
        if settings.uses_binned_search:
            coded = replace(coded, codes=with_bins_by_row(coded.codes, threads))
        yield TrainingContext(coded, target, weights, settings, threads, cancelled), rows


def fit(
    frame: Frame | Table,
    target: Target,
    settings: Settings,
    threads: int,
    scored: bool = False,
    check: Callable[[TrainingContext], TrainingContext] | None = None,
) -> Fit:
    """Learn a model. A tree is scored if it was pruned or if `scored` asks; a forest, if its settings ask.

    `check` sees the coded table before anything is learned from it, and may mark its copied rows.
    """
    with training_context(frame, target, settings, threads) as (context, rows):
        if check is not None:
            context = check(context)
        context = with_outliers_capped(context)
        if rows is None:
            return fit_in_context(context, scored)
        model, learned, sizes = _learned(context, scored)
    if learned is None:
        return Fit(model, learned, sizes)
    whole = frame if isinstance(frame, Table) else matched_table(frame, model.schema, threads, quiet=True)
    held_out = model.values(whole, threads)  # no tree learned from the rows that were left out
    held_out[rows] = learned
    answers = target.values.copy()
    answers[rows] = context.target.values
    return Fit(_with_score(model, held_out, replace(target, values=answers)), held_out, sizes)


def fit_in_context(context: TrainingContext, scored: bool) -> Fit:
    """`fit`, for a table that is already coded."""
    model, held_out, sizes = _learned(context, scored)
    return Fit(model if held_out is None else _with_score(model, held_out, context.target), held_out, sizes)


def with_outliers_capped(context: TrainingContext) -> TrainingContext:
    """The context, with any target value that looks mistyped drawn in to the others, and a note."""
    wild = outlier_rows(context.coded.table, context.target, context.settings)
    if not len(wild):
        return context
    tamed = capped(context.target, wild)
    values = listed([f"{value:.10g}" for value in np.unique(tamed.values[wild]).tolist()])
    warn(
        f"{far_out_note(context.target, wild)}; it would outweigh all the other rows, so it is learned and scored as "
        f"{values}, the nearest of theirs"
    )
    return replace(context, target=tamed)


def caps_outliers(settings: Settings, rows: int) -> bool:
    """Whether a model caps them. One that chooses its own settings by squared error must, or they would mislead it."""
    return settings.leaves_a_choice if settings.forest else is_pruned(settings, rows)


def outlier_rows(table: Table, target: Target, settings: Settings) -> Array:
    """The rows whose numbers this model caps: they lie far beyond all the others, and their columns do not say why."""
    if caps_outliers(settings, table.rows):
        for rows in far_out_rows(target):
            if not _can_be_predicted(rows, table, target, settings):
                return rows
    return np.empty(0, np.int64)


def _can_be_predicted(rows: Array, table: Table, target: Target, settings: Settings) -> bool:
    """Whether a model that has seen only some of these rows can pick out the rest from among ordinary ones."""
    group = _without_copies(table.by_row(rows), target.values[rows])
    if len(group) < 2:
        return False
    count = min(table.rows, max(_ORDINARY_ROWS, _ORDINARY_FOR_EACH * len(group)))
    ordinary = np.setdiff1d(np.arange(count) * table.rows // count, rows)
    values = np.concatenate([group, table.by_row(ordinary)])
    is_member = (np.arange(len(values)) < len(group)).astype(np.int16)
    # The same kind of model is used, so that no other kernel has to be compiled.
    trial = Settings(
        forest=settings.forest, prune=False, n_estimators=_TRIAL_TREES, voting="soft", oob_score=settings.forest
    )
    membership = Target(Outcome(None, np.array([False, True])), is_member)
    held_out = fit(Table(table.schema, len(values), values), membership, trial, 1, scored=True).held_out
    return held_out is not None and bool(np.nanmean(held_out[: len(group), 1]) >= _PICKED_OUT)


def _without_copies(rows: Array, answers: Array) -> Array:
    """The rows, with a few copies of one counted once, since they would vouch for each other."""
    whole = np.nan_to_num(np.column_stack([rows, answers]), nan=np.inf)
    _, firsts, counts = np.unique(whole, axis=0, return_index=True, return_counts=True)
    return rows[np.repeat(firsts, np.where(counts > _MAX_COPIES, counts, 1))]


def _learned(context: TrainingContext, scored: bool) -> Fit:
    """The model and its held-out predictions, before it is given a score."""
    fitted = _learned_forest(context) if context.settings.forest else _learned_tree(context, scored)
    return fitted._replace(model=fitted.model.finished(context.coded.table))


def _learned_tree(context: TrainingContext, scored: bool) -> Fit:
    tree = learn_tree(context, scored)
    return Fit(_model(context, (tree.packed,), tree.chosen), tree.held_out, tree.sizes)


def _learned_forest(context: TrainingContext) -> Fit:
    forest = learn_forest(context)
    model = _model(context, forest.packs, forest.chosen, forest.calibration)
    if not context.settings.oob_score:
        return Fit(model, None, {})
    judged = forest if context.target.copies is None else forest_for_scoring(context, forest.chosen)
    return Fit(model, model.calibrated(_out_of_bag(context, judged)), {})


def _model(
    context: TrainingContext,
    packs: tuple[PackedTrees, ...],
    chosen: dict[str, int | float | str],
    calibration: Calibration | None = None,
) -> Model:
    schema = context.coded.table.schema
    training = _training(context)
    return Model(schema, context.target.outcome, packs, context.settings, chosen, training, calibration=calibration)


def _with_score(model: Model, held_out: Array, target: Target) -> Model:
    """The model, with the score of these held-out predictions if there are any."""
    counted = scored_rows(held_out, target)
    if not counted.any():
        return model
    source = "out-of-bag" if model.settings.forest else "cross-validation"
    return replace(model, score=score_of(held_out[counted], target.take(counted), source))


def _out_of_bag(context: TrainingContext, forest: Forest) -> Array:
    """By row, the mean vote of the trees that did not draw it."""
    width = context.target.outcome.width
    hard = context.settings.voting == "hard"
    if context.remote:
        sums, voters = context.remote.out_of_bag(forest.packs, width, forest.drawn, hard)
    else:
        sums, voters = Walker(forest.packs, width).out_of_bag(context.coded.table, forest.drawn, context.threads, hard)
    return mean_of(sums, voters)


def pruning_path(frame: Frame, target: Target, settings: Settings, threads: int) -> tuple[Array, Array]:
    """The penalties at which the full tree loses splits, and the impurity of its leaves at each."""
    with training_context(frame, target, settings, threads) as (context, _):
        tree, penalties, unit = prunable_tree(context, None, until_pure=True)
    weights = tree.total_weights
    splits = ~tree.is_leaf
    costs = weights / weights[0] * tree.impurities(settings.criterion)
    gains = tree.cost_decreases(costs)
    steps, step_of = np.unique(penalties, return_inverse=True)
    return steps * unit * unit, costs[~splits].sum() + np.cumsum(np.bincount(step_of, gains * splits))


def _training(context: TrainingContext) -> Training:
    """What the model is to remember of its table."""
    surveys = context.coded.surveys
    ranges = np.empty(len(surveys), RANGE)
    for name in RANGE.names or ():
        ranges[name] = surveys[name]
    return Training(context.rows, ranges, context.coded.fingerprint, np.empty(0, np.int64), dict(context.target.names))
