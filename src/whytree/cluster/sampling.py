"""Learn from a table that fits on no worker: each batch of trees gets a new sample, drawn from every partition."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers
from whytree.cluster.partitions import Part, PartitionedTable, joined_target
from whytree.errors import WhytreeWarning, warn
from whytree.learn.calibrating import calibration_for
from whytree.learn.fitting import Fit, fit, outlier_rows
from whytree.learn.outliers import capped
from whytree.learn.weights import learning_weights
from whytree.model.finishing import finished
from whytree.model.model import RANGE, Model
from whytree.model.scores import score_of
from whytree.model.settings import Settings
from whytree.table.repeats import hashed_rows
from whytree.table.table import Table
from whytree.threads import spans

# More trees to a batch would mean fewer passes over the table, but less room for each sample and fewer rows seen in
# all. Only the last batch is smaller, since the first must have enough trees to choose settings.
TREES_PER_BATCH = 20
_SEED_STRIDE = 1000  # between the batches of consecutive seeds, so that two forests do not share their batches' seeds
# Rows that no sample takes, for calibration and the score. The client gets them all, so their number is capped.
_HELD_OUT_SHARE = 0.05
_MAX_HELD_OUT = 20_000
_HELD_OUT = 0  # the number of their sample. The batches and their samples are numbered from 1.


@dataclass(frozen=True)
class _Sampler:
    """Draws numbered samples of a table. The same number always gives the same rows."""

    seed: int
    held_out_chance: float  # of each row
    batch_chance: float  # of each row that is not held out

    def sample(self, table: PartitionedTable, number: int) -> Any:
        """A delayed Part with the sample's rows from every partition."""
        draws = [
            dask.delayed(self._draw)(part, place, start, number)
            for place, (part, start) in enumerate(zip(table.parts, table.starts, strict=False))
        ]
        return dask.delayed(_joined)(draws)

    def _draw(self, part: Part, place: int, start: int, number: int) -> Part:
        """The sample's rows in the part at this place, which has `start` rows before it."""

        def random_numbers(stream: int) -> Array:
            return np.random.default_rng([self.seed, place, stream]).random(part.table.rows, np.float32)

        is_held_out = random_numbers(_HELD_OUT) < self.held_out_chance
        if number == _HELD_OUT:
            rows = np.flatnonzero(is_held_out)
        else:
            rows = np.flatnonzero(~is_held_out & (random_numbers(number) < self.batch_chance))
        return Part(part.table.take(rows), replace(part.target.take(rows), places=start + rows + 1))


def sampled_model(client: Any, workers: Workers, table: PartitionedTable, settings: Settings, rows: int) -> Fit:
    """A model whose trees learn from samples of about so many `rows`, or from the whole table if it is no larger."""
    if rows >= table.rows:
        whole = dask.delayed(_joined)(table.parts)
        return _with_warnings_repeated(*client.compute(dask.delayed(_fit_on_worker)(whole, settings)).result())
    who = "each batch of trees" if settings.forest else "the tree"
    warn(f"the table is too large for a worker, so {who} learns from about {rows:,} of its {table.rows:,} rows")
    sampler = _sampler_for(table, rows, settings.random_state)

    # The first batch chooses the settings. All else that needs a pass over the table shares its pass.
    first_sample = sampler.sample(table, 1)
    first_pass = [
        dask.delayed(_fit_on_worker)(first_sample, _batch_settings(settings, 1, {})),
        dask.delayed(_rows_to_remember)(first_sample),
        sampler.sample(table, _HELD_OUT),
        *map(dask.delayed(_ranges), table.parts),
    ]
    first_result, remembered, held_out, *ranges = client.gather(client.compute(first_pass))
    first = _with_warnings_repeated(*first_result).model

    packs = list(first.packs)
    later_batches = range(2, math.ceil(_n_trees(settings) / TREES_PER_BATCH) + 1)
    for wave in spans(len(later_batches), workers.size):  # a worker has room for only one sample at a time
        fits = [
            dask.delayed(_fit_on_worker)(sampler.sample(table, batch), _batch_settings(settings, batch, first.chosen))
            for batch in later_batches[wave.start : wave.stop]
        ]
        for result in client.gather(client.compute(fits)):
            packs += _with_warnings_repeated(*result).model.packs

    training = replace(first.training, rows=table.rows, ranges=_merged_ranges(np.array(ranges)), fingerprint="sampled")
    model = finished(
        replace(first, schema=table.schema, packs=tuple(packs), settings=settings, training=training),
        remembered,
        np.zeros(len(table.schema), bool),
    )
    return Fit(_calibrated_and_scored(model, held_out), None, {})


def _sampler_for(table: PartitionedTable, rows: int, seed: int) -> _Sampler:
    share = rows / table.rows
    held_out_chance = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / table.rows, share)
    return _Sampler(seed, held_out_chance, share / (1 - held_out_chance))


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


def _joined(parts: list[Part]) -> Part:
    """The parts' rows, end to end."""
    schema = parts[0].table.schema
    rows = sum(part.table.rows for part in parts)
    columns = [np.concatenate([part.table.column(place) for part in parts]) for place in range(len(schema))]
    return Part(Table(schema, rows, columns), joined_target([part.target for part in parts]))


def _fit_on_worker(part: Part, settings: Settings) -> tuple[Fit, list[str]]:
    """A local fit, and the text of its warnings, which would not otherwise reach the user."""
    from distributed import get_worker

    with warnings.catch_warnings(record=True, action="always", category=WhytreeWarning) as caught:
        fitted = fit(part.table, part.target, settings, get_worker().state.nthreads)
    return fitted._replace(held_out=None), [str(note.message) for note in caught if note.category is WhytreeWarning]


def _with_warnings_repeated(fitted: Fit, notes: list[str]) -> Fit:
    """A worker's fit, once its warnings have been given on the client."""
    for note in notes:
        warn(note)
    return fitted


def _rows_to_remember(part: Part) -> Table:
    """The few rows by whose hashes the model will recognise its training table."""
    return part.table.take(hashed_rows(part.table))


def _calibrated_and_scored(model: Model, held_out: Part) -> Model:
    votes = model.mean_votes(held_out.table, 1)
    weights = learning_weights(held_out.target, model.settings)
    if model.settings.forest and model.settings.voting == "calibrated" and model.outcome.width > 1:
        if weights is None:
            weights = np.ones(len(votes))
        model = replace(model, calibration=calibration_for(votes, held_out.target.values, weights))
    answers = capped(held_out.target, outlier_rows(held_out.table, held_out.target, model.settings))
    return replace(model, score=score_of(model.calibrated(votes), answers, "held-out"))


def _ranges(part: Part) -> Array:
    """Each column's RANGE in one partition. No sample would show the range of the whole table."""
    return np.array([_range(part.table.column(place)) for place in range(len(part.table.schema))], RANGE)


def _range(values: Array) -> tuple[float, float, int, bool, bool]:
    """The lowest and highest value, the number of blanks, and whether all values are whole, and all fit a float32."""
    present = values[~np.isnan(values)]
    with np.errstate(over="ignore"):
        single = bool((present == present.astype(np.float32)).all())
    whole = bool((present == np.floor(present)).all())
    return np.fmin.reduce(values), np.fmax.reduce(values), len(values) - len(present), whole, single


def _merged_ranges(ranges: Array) -> Array:
    """Each column's RANGE in the whole table, from its ranges by partition and column."""
    merged = np.empty(ranges.shape[1], RANGE)
    merges = {"low": np.fmin, "high": np.fmax, "blanks": np.add, "whole": np.logical_and, "single": np.logical_and}
    for name, merge in merges.items():
        merged[name] = merge.reduce(ranges[name], axis=0)
    return merged
