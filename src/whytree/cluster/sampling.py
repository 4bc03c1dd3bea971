"""Learn from a table that fits on no worker: each batch of trees gets a new sample, drawn from every partition.

The first batch is learned as a local model would be. It finds the time, chooses the features and the settings for all
of the batches, and is judged on its sample's latest rows by trees that learned from the earlier ones.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers, threads_here
from whytree.cluster.draws import HELD_OUT, Sampler, has_copies, sampler_of
from whytree.cluster.partitions import PartitionedTable
from whytree.cluster.parts import Part, rows_of, with_date_parts, without_texts
from whytree.cluster.sharing import Prepare
from whytree.errors import noted, warn
from whytree.features.copies import copies_in, with_copies
from whytree.features.feature import Features
from whytree.kernels.layout import PackedTrees
from whytree.learn.calibrating import calibration_for
from whytree.learn.feature_choice import with_features_chosen
from whytree.learn.fitting import Fit, outlier_rows, training_context, unfinished_fit, with_outliers_capped
from whytree.learn.forest import learn_forest
from whytree.learn.intervals import intervals_from
from whytree.learn.outliers import capped
from whytree.learn.weights import learning_weights
from whytree.model.deferred import settled
from whytree.model.finishing import finished
from whytree.model.intervals import SpreadWalker
from whytree.model.mixture import Mixture, joined
from whytree.model.model import RANGE, Model
from whytree.model.scores import Judged, held_out_score
from whytree.model.settings import Settings
from whytree.table.repeats import hashed_rows
from whytree.table.schema import Schema
from whytree.table.table import Table
from whytree.threads import spans

# More trees to a batch would mean fewer passes over the table, but less room for each sample and fewer rows seen in
# all. Only the last batch is smaller, since the first must have enough trees to choose settings.
TREES_PER_BATCH = 20
_SEED_STRIDE = 1000  # between the batches of consecutive seeds, so that two forests do not share their batches' seeds


class _FirstBatch(NamedTuple):
    """The first trees, and what they settled for all the others."""

    model: Model  # with every feature, and with the batch's own scores and calibration
    unasked: Array  # by dense feature, whether no split may ask about it
    remembered: Table  # the few rows by whose hashes the model will recognise its training table


_Batch: TypeAlias = tuple[tuple[PackedTrees, ...], Mixture]


class _Plan(NamedTuple):
    """How a later batch learns."""

    schema: Schema
    unasked: Array
    joins_copies: bool
    mixture: Mixture


def sampled_model(
    client: Any, workers: Workers, table: PartitionedTable, settings: Settings, rows: int, prepare: Prepare
) -> Fit:
    """A model whose trees learn from samples of about so many `rows`."""
    who = "each batch of trees" if settings.forest else "the tree"
    warn(f"the table is too large for a worker, so {who} learns from about {rows:,} of its {table.rows:,} rows")

    def first_pass(sampler: Sampler, *others: Any) -> list[Any]:
        """The first batch and the held-out rows. All else that needs a pass over the table shares theirs."""
        batch = dask.delayed(partial(noted, _first_batch, settings, prepare))(sampler.sample(table, 1))
        return list(client.gather(client.compute([batch, sampler.sample(table, HELD_OUT), *others])))

    sampler = sampler_of(table, rows, settings.random_state)
    ranges_by_part = map(dask.delayed(_ranges), table.parts)
    result, held_out, is_copied, *ranges = first_pass(sampler, has_copies(table, rows), *ranges_by_part)
    if is_copied:  # few tables are, so the rest are spared a pass to find it out beforehand
        sampler = replace(sampler, joins_copies=True)
        result, held_out = first_pass(sampler)
    first: _FirstBatch = result.told("in a sample of the table, ")

    batches = [
        (first.model.packs, first.model.mixture),
        *_later_trees(client, workers, table, settings, sampler, first),
    ]
    packs = tuple(packed for of_batch, _ in batches for packed in of_batch)
    mixture = joined(*(of_batch for _, of_batch in batches))
    ranges_of_all = _merged_ranges(np.array(ranges))
    training = replace(first.model.training, rows=table.rows, ranges=ranges_of_all, fingerprint="sampled")
    model = replace(first.model, packs=packs, mixture=mixture, settings=settings, training=training)
    return _calibrated_and_scored(finished(model, first.remembered, first.unasked), held_out)


def _later_trees(
    client: Any, workers: Workers, table: PartitionedTable, settings: Settings, sampler: Sampler, first: _FirstBatch
) -> list[_Batch]:
    """The trees of every batch but the first."""
    plan = _Plan(first.model.schema, first.unasked, sampler.joins_copies, first.model.mixture)

    def batch(number: int) -> Any:
        learn = partial(noted, _later_batch, plan, _batch_settings(settings, number, first.model.chosen))
        return dask.delayed(learn)(sampler.sample(table, number))

    batches = []
    numbers = range(2, math.ceil(_n_trees(settings) / TREES_PER_BATCH) + 1)
    for wave in spans(len(numbers), workers.size):  # a worker has room for only one sample at a time
        for result in client.gather(client.compute([*map(batch, numbers[wave.start : wave.stop])])):
            batches.append(result.told())
    return batches


def _n_trees(settings: Settings) -> int:
    return settings.n_estimators if settings.forest else 1


def _batch_settings(settings: Settings, batch: int, chosen: Mapping[str, Any]) -> Settings:
    """The settings of one batch of trees. Calibration and the score wait for the whole forest."""
    trees_left = _n_trees(settings) - (batch - 1) * TREES_PER_BATCH
    return replace(
        settings,
        **chosen,
        n_estimators=min(TREES_PER_BATCH, trees_left),
        random_state=settings.random_state * _SEED_STRIDE + batch,
        voting="soft" if settings.voting == "calibrated" else settings.voting,
        oob_score=False,
    )


def _calibrated_and_scored(model: Model, held_out: Part) -> Fit:
    """The model with its own calibration and scores. It comes with the first batch's, which tell of later rows."""
    is_in_time = model.training.is_in_time
    on_later_rows = next((score for score in (model.score, model.other_score) if score and score.time), None)
    power = model.calibration.power if is_in_time and model.calibration else None

    votes = model.mean_votes(held_out.table, 1)
    calibration = None
    if model.settings.forest and model.settings.voting == "calibrated" and model.outcome.width > 1:
        weights = learning_weights(held_out.target, model.settings)
        if weights is None:
            weights = np.ones(len(votes))
        calibration = calibration_for(votes, held_out.target.values, weights, power)
    model = replace(model, calibration=calibration)

    answers = capped(held_out.target, outlier_rows(held_out.table, held_out.target, model.settings))
    if model.outcome.classes is None and not is_in_time:
        estimates = SpreadWalker(model.packs, model.features, model.settings.forest).estimates(held_out.table, 1)
        weights = np.ones(len(votes)) if answers.weights is None else answers.weights
        model = replace(model, intervals=settled(intervals_from(estimates, answers.values, weights, model)))
    judged = Judged(model.calibrated(votes), answers)
    on_any_rows = held_out_score(*judged, "held-out", model.loss)
    if is_in_time and on_later_rows:
        return Fit(replace(model, score=on_later_rows, other_score=on_any_rows), None, {})
    return Fit(replace(model, score=on_any_rows, other_score=on_later_rows), None, {}, judged)


def _merged_ranges(ranges: Array) -> Array:
    """Each column's RANGE in the whole table, from its ranges by partition and column."""
    merged = np.empty(ranges.shape[1], RANGE)
    merges = {"low": np.fmin, "high": np.fmax, "blanks": np.add, "whole": np.logical_and, "single": np.logical_and}
    for name, merge in merges.items():
        merged[name] = merge.reduce(ranges[name], axis=0)
    return merged


# The rest runs on the workers.


def _first_batch(settings: Settings, prepare: Prepare, sample: Part) -> _FirstBatch:
    table = with_date_parts(sample.table)
    batch_settings = _batch_settings(settings, 1, {})
    with training_context(table, sample.target, batch_settings, threads_here(), keeps_words=True) as (context, _):
        context = with_outliers_capped(prepare(context))
        has_time = context.timeline is not None
        if has_time:  # later rows are judged here, so with the votes as they will be
            context = context.using(voting=settings.voting)
        context = with_features_chosen(context)
        model = unfinished_fit(context, scored=has_time).model
    model = replace(model, schema=without_texts(model.schema))
    return _FirstBatch(model, context.coded.unasked, rows_of(sample.table, hashed_rows(sample.table)))


def _later_batch(plan: _Plan, settings: Settings, sample: Part) -> _Batch:
    pairs = zip(sample.table.schema.columns, plan.schema.columns, strict=True)
    columns = tuple(replace(column, parts=planned.parts) for column, planned in pairs)
    table = replace(sample.table, schema=replace(plan.schema, columns=columns))
    with training_context(table, sample.target, settings, threads_here(), keeps_words=True) as (context, _):
        if plan.joins_copies:
            copies = copies_in(context.coded, context.target.values, None)
            context = replace(context, target=with_copies(context.target, copies))
        context = with_outliers_capped(context).without(plan.unasked)
        forest = learn_forest(context, needs_drawn=False, like=plan.mixture)
    return forest.packs, forest.mixture


def _ranges(part: Part) -> Array:
    """Each column's RANGE in one partition. No sample would show the range of the whole table."""
    dense = Features(part.table.schema).dense_table(part.table)
    return np.array([_range(dense.column(place)) for place in range(len(part.table.schema))], RANGE)


def _range(values: Array) -> tuple[float, float, int, bool, bool]:
    """The lowest and highest value, the number of blanks, and whether all values are whole, and all fit a float32."""
    present = values[~np.isnan(values)]
    with np.errstate(over="ignore"):
        single = bool((present == present.astype(np.float32)).all())
    whole = bool((present == np.floor(present)).all())
    return np.fmin.reduce(values), np.fmax.reduce(values), len(values) - len(present), whole, single
