"""Find the columns that give the target away: rows that are neighbours in one nearly always have the same answer."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded, encode
from whytree.kernels.checks.leaks import BUCKET, MAX_BUCKETS, SampledRows, measure_columns
from whytree.kernels.layout import Codes
from whytree.learn.bagging import sampled_rows
from whytree.table.table import Table
from whytree.table.target import Target

_SAMPLED_ROWS = 2000  # enough to tell a leak from a strong column, and a small part of any fit
_MIN_ROWS = 20  # in fewer, an honest column often sorts the answers perfectly
# A leak has at most this share of the loss of random pairs of rows. That is stricter for numbers,
# since squaring shrinks small differences in rank.
_CLASS_LOSS = 0.05
_NUMBER_LOSS = 0.01
# Random pairs must lose at least so much in all, or a column could lose nothing by chance.
_MIN_CLASS_CHANCE = 10
_MIN_NUMBER_CHANCE = 1


def leaking_columns(coded: Coded, target: Target, time: int | None) -> list[int]:
    """The places of the columns that give the target away. `time` is that of the column that tells the time.

    A target that follows a date, or one of its parts, has a trend or a season. A date leaks only by being blank.
    """
    schema = coded.table.schema
    return [
        place
        for place in _near_perfect_features(coded, target)
        if place < len(schema)
        and (not (schema[place].is_date or place == time) or _blanks_tell(coded.table.column(place), target))
    ]


def _blanks_tell(dates: Array, target: Target) -> bool:
    """Whether the rows that lack a date nearly all have one answer, which those that have a date seldom do."""
    is_blank = np.isnan(dates)
    if not is_blank.any() or is_blank.all():
        return False
    answers, counts = np.unique(target.values[is_blank], return_counts=True)
    has_it = target.values == answers[counts.argmax()]
    return bool(has_it[is_blank].mean() >= 1 - _CLASS_LOSS and has_it[~is_blank].mean() <= _CLASS_LOSS)


def _near_perfect_features(coded: Coded, target: Target) -> list[int]:
    """The dense features that each predict the target almost perfectly."""
    rows = _independent_sample(target)
    if len(rows) < _MIN_ROWS:
        return []
    answers = target.values[rows]
    if target.outcome.classes is None:
        return _leaks_of_a_number(coded, rows, answers)
    counts = np.bincount(answers)
    pair_loss = 1 - int(counts @ counts) / len(rows) ** 2  # the chance that two rows differ
    boundaries = np.count_nonzero(counts) - 1  # each class must end somewhere
    if 2 * boundaries > pair_loss * len(rows):  # so many classes leave too few other pairs to judge by
        return []
    sample = SampledRows(rows, answers.astype(float), _CLASS_LOSS * pair_loss * len(rows) + boundaries)
    return [
        column
        for column, (all_loss, counted_loss, pairs) in _measured(coded, sample).items()
        if pair_loss * pairs >= _MIN_CLASS_CHANCE
        and min(counted_loss, all_loss - boundaries) <= _CLASS_LOSS * pair_loss * pairs
    ]


def _leaks_of_a_number(coded: Coded, rows: Array, numbers: Array) -> list[int]:
    """Ranks are compared, so that a few large numbers do not decide it."""
    order = np.argsort(numbers)
    ordered = numbers[order]
    ranks = np.empty(len(rows))
    ranks[order] = np.searchsorted(ordered, ordered) / len(rows)
    pair_loss = 2 * float(ranks.var())
    sample = SampledRows(rows, ranks, _NUMBER_LOSS * pair_loss * len(rows))
    return [
        column
        for column, (_, counted_loss, pairs) in _measured(coded, sample).items()
        if pair_loss * pairs > _MIN_NUMBER_CHANCE and counted_loss <= _NUMBER_LOSS * pair_loss * pairs
    ]


def _independent_sample(target: Target) -> Array:
    """Some of the rows, and no two of one group or one set of copies, which would agree in any case."""
    seed = (0, 0)
    if target.groups is None:
        return sampled_rows(target, _SAMPLED_ROWS, seed)[0]
    _, firsts = np.unique(target.groups, return_index=True)
    return firsts[sampled_rows(target.take(firsts), _SAMPLED_ROWS, seed)[0]]


def _measured(coded: Coded, sample: SampledRows) -> dict[int, list[float]]:
    """The three sums of `measure_columns`, for each column that is not clearly over the sample's limit."""
    measured = _measured_in(coded.codes, np.arange(len(coded.surveys))[coded.coded_densely], sample)
    if coded.matrix_columns is None:
        return measured
    sampled = coded.table.take(sample.rows)
    columns = np.intersect1d(
        _marking_columns(sampled, sample.answers), coded.matrix_columns[len(coded.codes.columns) :]
    )
    if len(columns):
        few = sampled.narrowed(columns)
        codes = encode(replace(few, values=few.by_row(range(few.rows))), 1).codes
        measured |= _measured_in(codes, columns, sample._replace(rows=np.arange(few.rows)))
    return dict(sorted(measured.items()))


def _measured_in(codes: Codes, columns: Array, sample: SampledRows) -> dict[int, list[float]]:
    """`_measured` for the codes of these columns."""
    results = np.empty((len(columns), 3))
    measure_columns(codes, sample, np.empty(MAX_BUCKETS, BUCKET), results)
    suspects = (results[:, 1] <= sample.most_loss).nonzero()[0]
    return dict(zip(columns[suspects].tolist(), results[suspects].tolist(), strict=True))


def _marking_columns(table: Table, answers: Array) -> Array:
    """The columns of a sparse table that store a value in most of the rows that lack the commonest answer.

    No other column that is mostly 0 can be a leak, since the rows in which a leak is 0 nearly all have one answer.
    """
    distinct, counts = np.unique(answers, return_counts=True)
    others = np.flatnonzero(answers != distinct[counts.argmax()])
    return np.flatnonzero(2 * np.bincount(table.values[others].indices) > len(others))
