"""Learn from a table that fits on no worker: each batch of trees has its own sample, drawn from every partition."""

import warnings
from dataclasses import replace
from typing import Any

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers
from whytree.cluster.partitions import Part, Partitions, joined_target
from whytree.errors import WhytreeWarning, warn
from whytree.learn.calibrating import calibration_for
from whytree.learn.fitting import Fit, fit, wild_rows
from whytree.learn.outliers import capped
from whytree.learn.weights import learning_weights
from whytree.model.model import RANGE, Model
from whytree.model.scores import score_of
from whytree.model.settings import Settings
from whytree.table.repeats import hashed_rows
from whytree.table.table import Table
from whytree.threads import spans

BATCH = 20  # trees. Only the last batch is smaller, since the first must have enough to choose settings.
_HELD_OUT, _MOST_HELD_OUT = 0.05, 20_000  # a share of the rows that no sample takes, for calibration and the score


def sampled_model(client: Any, workers: Workers, table: Partitions, settings: Settings, rows: int) -> Fit:
    """Each sample has about so many `rows`."""
    if rows >= table.rows:
        whole = dask.delayed(_joined)(table.parts)
        return _told(*client.compute(dask.delayed(_fit)(whole, settings)).result())
    who = "each batch of trees" if settings.forest else "the tree"
    message = f"the table is too large for a worker, so {who} learns from about {rows:,} of its {table.rows:,} rows"
    warn(message)
    aside, seed = min(_HELD_OUT, _MOST_HELD_OUT / table.rows, rows / table.rows), settings.random_state
    trees = settings.n_estimators if settings.forest else 1
    sizes = [min(BATCH, trees - start) for start in range(0, trees, BATCH)]

    starts = np.cumsum([0, *table.sizes]).tolist()

    def sample(batch: int) -> Any:
        """Batch 0 is the rows that are set aside."""
        share = rows / table.rows / (1 - aside)
        return dask.delayed(_joined)(
            [
                dask.delayed(_draw)(part, (seed, place), starts[place], batch, aside, share)
                for place, part in enumerate(table.parts)
            ]
        )

    def learned(batch: int, part: Any, **chosen: Any) -> Any:
        """Calibration and the score wait for the whole forest."""
        voting = "soft" if settings.voting == "calibrated" else settings.voting
        own = replace(
            settings,
            **chosen,
            n_estimators=sizes[batch - 1],
            random_state=seed * 1000 + batch,
            voting=voting,
            oob_score=False,
        )
        return dask.delayed(_fit)(part, own)

    first_sample = sample(1)
    wanted = [learned(1, first_sample), dask.delayed(_row_hashes)(first_sample), sample(0)]
    first, row_hashes, held, *ranges = client.gather(
        client.compute([*wanted, *map(dask.delayed(_ranges), table.parts)])
    )
    first = _told(*first).model
    packs = list(first.packs)
    for wave in spans(len(sizes) - 1, workers.size):  # more at once would hold more samples than there is room for
        fits = client.gather(client.compute([learned(2 + later, sample(2 + later), **first.chosen) for later in wave]))
        packs += [packed for later in fits for packed in _told(*later).model.packs]
    training = replace(first.training, rows=table.rows, ranges=_merged(np.array(ranges)), fingerprint="sampled")
    model = replace(first, packs=tuple(packs), settings=settings, training=training).remembering(row_hashes)
    return Fit(_judged(model, held), None, {})


def _row_hashes(part: Part) -> Table:
    return part.table.take(hashed_rows(part.table))


def _judged(model: Model, held: Part) -> Model:
    votes, weights = model.mean_votes(held.table, 1), learning_weights(held.target, model.settings)
    if model.settings.forest and model.settings.voting == "calibrated" and model.outcome.width > 1:
        weights = np.ones(len(votes)) if weights is None else weights
        model = replace(model, calibration=calibration_for(votes, held.target.values, weights))
    answers = capped(held.target, wild_rows(held.table, held.target, model.settings))
    return replace(model, score=score_of(model.calibrated(votes), answers, "held-out"))


def _draw(part: Part, seed: tuple[int, int], start: int, batch: int, aside: float, share: float) -> Part:
    """Every batch repeats the draws of batch 0, to keep clear of its rows. The part has `start` rows before it."""
    held, drawn = (np.random.default_rng([*seed, stream]).random(part.table.rows, np.float32) for stream in (0, batch))
    rows = np.flatnonzero((held >= aside) & (drawn < share) if batch else held < aside)
    return Part(part.table.take(rows), replace(part.target.take(rows), places=start + rows + 1))


def _joined(parts: list[Part]) -> Part:
    schema, rows = parts[0].table.schema, sum(part.table.rows for part in parts)
    columns = [np.concatenate([part.table.column(place) for part in parts]) for place in range(len(schema))]
    return Part(Table(schema, rows, columns), joined_target([part.target for part in parts]))


def _fit(part: Part, settings: Settings) -> tuple[Fit, list[str]]:
    """On a worker, whose warnings would not reach the user, so they are sent back."""
    from distributed import get_worker

    with warnings.catch_warnings(record=True, action="always", category=WhytreeWarning) as caught:
        fitted = fit(part.table, part.target, settings, get_worker().state.nthreads)
    return fitted._replace(held_out=None), [str(note.message) for note in caught if note.category is WhytreeWarning]


def _told(fitted: Fit, notes: list[str]) -> Fit:
    for note in notes:
        warn(note)
    return fitted


def _ranges(part: Part) -> Array:
    """Of all the rows, which no one sample shows."""
    return np.array([_range(part.table.column(place)) for place in range(len(part.table.schema))], RANGE)


def _range(values: Array) -> tuple[float, float, int, bool, bool]:
    present = values[~np.isnan(values)]
    with np.errstate(over="ignore"):
        single = bool((present == present.astype(np.float32)).all())
    whole = bool((present == np.floor(present)).all())
    return np.fmin.reduce(values), np.fmax.reduce(values), len(values) - len(present), whole, single


def _merged(ranges: Array) -> Array:
    merged = np.empty(ranges.shape[1], RANGE)
    merges = {"low": np.fmin, "high": np.fmax, "blanks": np.add, "whole": np.logical_and, "single": np.logical_and}
    for name, merge in merges.items():
        merged[name] = merge.reduce(ranges[name], axis=0)
    return merged
