"""The one way in to learning: code the table, learn a tree or a forest, and score it."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, noted, warn
from whytree.features.choosing import with_all_words, with_features
from whytree.features.coding import encode, with_bins_by_row
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import validation_sample
from whytree.learn.context import TEXTBOOK_ROWS, TrainingContext, cancellation
from whytree.learn.draws import Draws
from whytree.learn.feature_choice import with_features_chosen
from whytree.learn.forest import KeptTrees, later_forest, learn_forest, mean_votes
from whytree.learn.intervals import MIN_JUDGED_ROWS, measured_intervals
from whytree.learn.outliers import capped, far_out_note, far_out_rows
from whytree.learn.small_tree import is_small_tree
from whytree.learn.timeline import Timeline, timeline_of, times_in
from whytree.learn.tree import is_pruned, learn_tree, prunable_trees
from whytree.learn.validation import (
    LAST_THREE_TENTHS,
    LATEST_FIFTH,
    HeldOut,
    Judges,
    Validation,
    is_well_cut,
    later_rows,
)
from whytree.learn.weights import learning_weights
from whytree.memory import explaining_shortage
from whytree.model.calibration import Calibrations
from whytree.model.deferred import Deferred, settled
from whytree.model.finishing import finished
from whytree.model.intervals import NO_INTERVALS, Intervals
from whytree.model.mixture import uncorrected
from whytree.model.model import NO_ROW_HASHES, RANGE, Model, Training
from whytree.model.objective import OBJECTIVES
from whytree.model.patterns import deferred_groups
from whytree.model.scores import Judged, Score, held_out_score
from whytree.model.settings import Settings
from whytree.table.frames import Frame, training_table
from whytree.table.joint import joint_target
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
    held_out: Array | None  # by row, its out-of-bag or cross-validated prediction; NaN if it has none
    sizes: dict[int, Score]  # for a pruned tree that was to be scored: how it would do with other numbers of leaves
    judged: Judged | None = None  # what the model's score comes from
    draws: tuple[Draws, ...] = ()  # of a forest's trees


class Learned(NamedTuple):
    """A model before it is given its scores."""

    model: Model
    held_out: list[HeldOut]  # for its score, and then for its other score
    sizes: dict[int, Score]
    judges: Callable[[], Judges] | None = None  # gives trees for its validation, unless those are its own
    drawn: Array | None = None  # by tree, a bit for each row that it drew, if it is a forest that has those


def table_to_learn(frame: Frame, rows: Array | None, threads: int) -> Table:
    """A user's table, or these rows of it, with the features that its dates and texts give."""
    return with_features(training_table(frame, rows, threads))


@contextmanager
def training_context(
    given: Frame | Table, target: Target, settings: Settings, threads: int, keeps_words: bool = False
) -> Iterator[tuple[TrainingContext, Array | None]]:
    """The coded table with all else that learning needs, but for its time. A Table keeps the features that it has.

    Rows of no weight are left out from the start. If there are any, this also gives the places of the others.
    A Table's texts get all of their common words, unless it `keeps_words` that were settled on a larger table.
    """
    settings.check(classify=target.outcome.classes is not None)
    if target.outcome.parts and settings.voting == "hard":
        raise WhytreeError('voting="hard" is for one target; with several, use "calibrated" or "soft"')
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
            table = given if rows is None else given.take(rows)
            coded = encode(table if keeps_words else with_all_words(table), threads)
        else:
            coded = encode(table_to_learn(given, rows, threads), threads)
        if settings.uses_binned_search:
            coded = replace(coded, codes=with_bins_by_row(coded.codes, threads))
        yield TrainingContext(coded, target, weights, settings, threads, cancelled, settings.uses_binned_search), rows


def with_time(context: TrainingContext) -> TrainingContext:
    """The context with its timeline, if it has one, and with later rows to judge on if its rows are in time."""
    timeline = timeline_of(context.coded.table, context.settings.time, context.target.groups)
    if timeline is None:
        return context
    later = _later_rows(context, timeline)
    if context.settings.time == "auto" and later is not None and not is_well_cut(later, context.rows):
        return context
    return replace(context, timeline=timeline, later=later if timeline.is_followed else None)


def _later_rows(context: TrainingContext, timeline: Timeline) -> Validation | None:
    cuts = LATEST_FIFTH if context.settings.forest else LAST_THREE_TENTHS
    return later_rows(timeline, context.target, context.settings.random_state, cuts)


def fit(
    frame: Frame | Table,
    target: Target,
    settings: Settings,
    threads: int,
    scored: bool = False,
    prepare: Callable[[TrainingContext], TrainingContext] = with_time,
) -> Fit:
    """Learn a model. A tree is scored if it was pruned or `scored` asks; a forest, if it has a date or `oob_score`.

    `prepare` sees the coded table before anything is learned from it. It finds its time, and may group its copied rows.
    """
    with training_context(frame, target, settings, threads) as (context, rows):
        context = with_outliers_capped(prepare(context))
        learned = learned_model(with_features_chosen(context), scored)
    fitted = finished_fit(learned, context, rows, frame, target)
    if not settings.forest:
        return fitted
    return fitted._replace(draws=(draws_in(context.using(**fitted.model.chosen), rows),))


def draws_in(context: TrainingContext, rows: Array | None, first_tree: int = 0) -> Draws:
    """How a forest's trees, from this one on, draw from the context's table, which is these rows of the user's."""
    trees = range(first_tree, context.settings.n_estimators)
    return Draws(trees, context.settings, context.coded.fingerprint, context.rows, context.target.groups, rows)


def finished_fit(
    learned: Learned, context: TrainingContext, rows: Array | None, given: Frame | Table, target: Target
) -> Fit:
    """The fit with its scores, and with a prediction for every row that was `given`. It learned from these `rows`."""
    if rows is None:
        return _with_scores(learned, context.target)
    held_out = [_for_every_row(each, rows, learned.model, given, context.threads) for each in learned.held_out]
    answers = target.values.copy()
    answers[rows] = context.target.values
    return _with_scores(learned._replace(held_out=held_out), replace(target, values=answers))


def _for_every_row(held_out: HeldOut, rows: Array, model: Model, frame: Frame | Table, threads: int) -> HeldOut:
    """The predictions for these rows, among those for the rows of no weight, from which no tree learned."""
    whole = (
        frame
        if isinstance(frame, Table)
        else matched_table(frame, model.schema, threads, quiet=True, every_column=True)
    )
    predictions = model.values(whole, threads)
    if held_out.source == "later rows" and model.training.time is not None:
        times = times_in(whole, model.training.time)
        first_judged = times[rows][~np.isnan(held_out.predictions[:, 0])].min()
        predictions[~(times >= first_judged)] = np.nan
    predictions[rows] = held_out.predictions
    return HeldOut(held_out.source, predictions)


def fit_in_context(context: TrainingContext, scored: bool) -> Fit:
    """`fit`, for a table that is already coded."""
    return _with_scores(learned_model(with_features_chosen(context), scored), context.target)


def unfinished_fit(context: TrainingContext, scored: bool) -> Fit:
    """`fit_in_context` once the features are chosen. The model keeps all of them, so that more trees can join it."""
    learned = _unfinished(context, scored)
    intervals = _intervals(learned.model, learned, context)
    measured = settled(intervals.get())  # now, before its features are numbered anew
    return _with_scores(learned._replace(model=replace(learned.model, intervals=measured)), context.target)


def with_outliers_capped(context: TrainingContext) -> TrainingContext:
    """The context, with any target value that looks mistyped drawn in to the others, and a note."""
    parts = context.target.parts()
    tamed = [_with_outliers_capped(part, context) for part in parts]
    return context if all(map(operator.is_, tamed, parts)) else replace(context, target=joint_target(tamed))


def _with_outliers_capped(target: Target, context: TrainingContext) -> Target:
    wild = outlier_rows(context.coded.table, target, context.settings)
    if not len(wild):
        return target
    tamed = capped(target, wild)
    values = listed([f"{value:.10g}" for value in np.unique(tamed.values[wild]).tolist()])
    warn(
        f"{far_out_note(target, wild)}; it would outweigh all the other rows, so it is learned and scored as "
        f"{values}, the nearest of theirs"
    )
    return tamed


def caps_outliers(settings: Settings, rows: int) -> bool:
    """Whether a model caps them. One that chooses its own settings by squared error must, or they would mislead it."""
    if OBJECTIVES[settings.criterion].is_robust:
        return False
    if settings.forest:
        return settings.leaves_a_choice
    return is_pruned(settings, rows) or (is_small_tree(settings) and rows >= TEXTBOOK_ROWS)


def outlier_rows(table: Table, target: Target, settings: Settings) -> Array:
    """The rows whose numbers this model caps: they lie far beyond all the others, and their columns do not say why."""
    if caps_outliers(settings, table.rows):
        for rows in far_out_rows(target):
            if not _can_be_predicted(rows, table, target, settings):
                return rows
    return np.empty(0, np.int64)


def _can_be_predicted(rows: Array, table: Table, target: Target, settings: Settings) -> bool:
    """Whether a model that has seen only some of these rows can pick out the rest from among ordinary ones."""
    far_out = table.excerpt(rows).without_empty_columns()
    group = rows[_without_copies(far_out.by_row(range(far_out.rows)), target.values[rows])]
    if len(group) < 2:
        return False
    count = min(table.rows, max(_ORDINARY_ROWS, _ORDINARY_FOR_EACH * len(group)))
    ordinary = np.setdiff1d(np.arange(count) * table.rows // count, rows)
    few = table.excerpt(np.concatenate([group, ordinary]))
    is_member = (np.arange(few.rows) < len(group)).astype(np.int16)
    # The same kind of model is used, so that no other kernel has to be compiled.
    trial = Settings(
        forest=settings.forest,
        prune=False,
        n_estimators=_TRIAL_TREES,
        voting="soft",
        oob_score=settings.forest,
        time=None,
    )
    membership = Target(Outcome(None, np.array([False, True])), is_member)
    held_out = fit(few, membership, trial, 1, scored=True).held_out
    return held_out is not None and bool(np.nanmean(held_out[: len(group), 1]) >= _PICKED_OUT)


def _without_copies(rows: Array, answers: Array) -> Array:
    """The places of the rows, with a few copies of one counted once, since they would vouch for each other."""
    whole = np.nan_to_num(np.column_stack([rows, answers]), nan=np.inf)
    _, firsts, counts = np.unique(whole, axis=0, return_index=True, return_counts=True)
    return np.repeat(firsts, np.where(counts > _MAX_COPIES, counts, 1))


def learned_model(context: TrainingContext, scored: bool, kept: KeptTrees | None = None) -> Learned:
    """A finished model, once its features are chosen. A forest starts with any trees that are `kept`."""
    learned = _unfinished(context, scored, kept)
    model = finished(learned.model, context.coded.table, context.coded.unasked)
    if model.outcome.classes is None and not model.outcome.parts:
        model = replace(model, intervals=_intervals(model, learned, context))
    return learned._replace(model=model)


def _intervals(model: Model, learned: Learned, context: TrainingContext) -> Deferred[Intervals | None]:
    """A model's intervals, from the rows on which it was validated."""
    if model.outcome.classes is not None:
        return NO_INTERVALS
    later = context.later if learned.judges else None
    sample = validation_sample(context, np.arange(context.rows) if later is None else later.judged)
    features = context.coded.features
    if (judges := learned.judges) is not None:
        intervals = Deferred(lambda: measured_intervals(*judges(), features, sample, model))
        if model.settings.forest:
            intervals.get()  # now, since its judges are too large to keep
        return intervals
    if (drawn := learned.drawn) is not None:
        return Deferred(lambda: measured_intervals(model.packs, drawn, model.features, sample, model))
    target = replace(context.target.take(sample.rows), weights=sample.weights)
    settings = model.grown_settings if model.settings.forest else model.settings
    return Deferred(partial(_intervals_of_a_refit, sample.table, target, settings))


def _intervals_of_a_refit(table: Table, target: Target, settings: Settings) -> Intervals | None:
    """For a model that was never validated, the intervals of one like it that is, on a sample of its rows.

    They are ratios to a row's spread, and so change little with the size of the table.
    """
    if table.rows < MIN_JUDGED_ROWS or (target.groups is not None and not np.ptp(target.groups)):
        return None
    return noted(fit, table, target, replace(settings, bootstrap=True), 1, True).result.model.intervals.get()


def _unfinished(context: TrainingContext, scored: bool, kept: KeptTrees | None = None) -> Learned:
    # Rows that have a date but are not in its order are scored on later rows as well.
    timeline = context.timeline
    second = _later_rows(context, timeline) if timeline is not None and not timeline.is_followed else None
    if context.settings.forest:
        return _learned_forest(context, second, kept)
    return _learned_tree(context, scored, second)


def _learned_tree(context: TrainingContext, scored: bool, second: Validation | None) -> Learned:
    tree = learn_tree(context, scored, second)
    return Learned(_model(context, (tree.packed,), tree.chosen), tree.held_out, tree.sizes, tree.judges)


def _learned_forest(context: TrainingContext, second: Validation | None, kept: KeptTrees | None) -> Learned:
    settings = context.settings
    scores_out_of_bag = settings.oob_score or (second is not None and settings.bootstrap)
    forest = learn_forest(context, scores_out_of_bag, kept)
    model = replace(_model(context, forest.packs, forest.chosen, forest.calibrations), mixture=forest.mixture)

    held_out = []
    if forest.later is not None:
        held_out.append(HeldOut("later rows", forest.later.predictions))
    if scores_out_of_bag:
        votes = mean_votes(context, Judges(forest.packs, forest.drawn))
        held_out.append(HeldOut("out-of-bag", model.calibrated(votes)))
    if scores_out_of_bag and second is not None:
        on_later = later_forest(context.using(**forest.chosen), second, uncorrected(forest.mixture))
        held_out.append(HeldOut("later rows", on_later.predictions))
    if (later := forest.later) is not None:
        return Learned(model, held_out, {}, judges=lambda: later.judges)
    return Learned(model, held_out, {}, drawn=forest.drawn if settings.bootstrap else None)


def _model(
    context: TrainingContext,
    packs: tuple[PackedTrees, ...],
    chosen: dict[str, int | float | str],
    calibrations: Calibrations = (),
) -> Model:
    schema = context.coded.table.schema
    training = _training(context)
    model = Model(schema, context.target.outcome, packs, context.settings, chosen, training)
    if not any(calibrations):
        return model
    return (
        replace(model, calibrations=calibrations)
        if model.outcome.parts
        else replace(model, calibration=calibrations[0])
    )


def _with_scores(learned: Learned, target: Target) -> Fit:
    """The fit, whose model has the scores of its held-out predictions."""
    model = learned.model
    scores = []
    shuffled = None
    for source, predictions in learned.held_out:
        score = held_out_score(predictions, target, source, model.loss)
        if source != "later rows":
            shuffled = predictions
        elif score is not None:
            score = replace(score, time=model.time_column)
        scores.append(score)
    if scores:
        model = replace(model, score=scores[0], other_score=scores[1] if len(scores) > 1 else None)
    judged = Judged(learned.held_out[0].predictions, target) if model.score else None
    return Fit(model, shuffled, learned.sizes, judged)


def pruning_path(frame: Frame, target: Target, settings: Settings, threads: int) -> tuple[Array, Array]:
    """The penalties at which the full tree loses splits, and the impurity of its leaves at each."""
    with training_context(frame, target, settings, threads) as (context, _):
        tree, penalties, unit = prunable_trees(context, [None], until_pure=True)[0]
    weights = tree.total_weights
    splits = ~tree.is_leaf
    costs = weights / weights[0] * tree.impurities(settings.criterion)
    gains = tree.cost_decreases(costs)
    steps, step_of = np.unique(penalties, return_inverse=True)
    return steps * unit * unit, costs[~splits].sum() + np.cumsum(np.bincount(step_of, gains * splits))


def _training(context: TrainingContext) -> Training:
    """What the model is to remember of its table."""
    surveys = context.coded.surveys[: len(context.coded.table.schema)]
    ranges = np.empty(len(surveys), RANGE)
    for name in RANGE.names or ():
        ranges[name] = surveys[name]
    return Training(
        rows=context.rows,
        ranges=ranges,
        fingerprint=context.coded.fingerprint,
        row_hashes=NO_ROW_HASHES,
        roles=dict(context.target.names),
        one_hot=deferred_groups(context.coded),
        time=None if context.timeline is None else context.timeline.column,
        is_in_time=context.later is not None,
    )
