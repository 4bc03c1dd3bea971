"""Measure how well each column predicts the target on its own, by comparing rows that are neighbours in it."""

from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.layout import Codes

MAX_BUCKETS = 4096  # a column with more levels is cut into so many equal ranges, about one for each row of a sample
BUCKET = np.dtype([("rows", "i8"), ("first", "f8"), ("last", "f8")], align=True)  # the answers of two of its rows


class SampledRows(NamedTuple):
    """The rows to compare. They are shuffled in place, so that the table's own order says nothing about tied values."""

    rows: Array
    answers: Array  # each row's class, or the rank of its number from 0 to 1
    most_loss: float  # a column is given up once its loss is over this


@kernel
def measure_columns(codes: Codes, sample: SampledRows, buckets: Array, results: Array) -> None:
    """Fill each column's row of `results` with three sums over the pairs of neighbouring rows.

    They are the loss over all pairs; the loss over the pairs that count; and the number of those. A pair does not count
    if it steps from one set of tied rows to the next, since categories are in no useful order. A pair's loss is its
    squared difference, up to 1, which for classes is 1 if they differ.
    """
    _shuffle(sample)
    for column in range(len(codes.columns)):
        coding = codes.columns[column]
        n_buckets = min(coding.blank + 1, MAX_BUCKETS)
        for bucket in range(n_buckets):
            buckets[bucket].rows = 0
        loss = _fill_buckets(codes.planes, coding, sample, buckets)
        results[column, 0] = loss
        results[column, 1] = loss
        results[column, 2] = 0.0
        if loss <= sample.most_loss:
            _add_steps(buckets, n_buckets, sample.most_loss - loss, results[column])


@inlined
def _shuffle(sample: SampledRows) -> None:
    rows = sample.rows
    answers = sample.answers
    for i in range(1, len(rows)):
        j = at(random_below(random_bits(len(rows), i), i + 1))
        rows[i], rows[j] = rows[j], rows[i]
        answers[i], answers[j] = answers[j], answers[i]


@inlined
def _pair_loss(answer: float, other: float) -> float:
    return min((answer - other) * (answer - other), 1.0)


@inlined
def _fill_buckets(planes: Array, coding: Any, sample: SampledRows, buckets: Array) -> float:
    """Put each row in the bucket of its level. Returns the loss of the pairs within buckets."""
    buckets_per_level = min(1.0, MAX_BUCKETS / (coding.blank + 1))
    loss = 0.0
    for i in range(len(sample.rows)):
        row = at(sample.rows[i])
        level = planes[at(coding.plane), row] * coding.per_bin
        for digit in range(coding.digits):
            level += planes[at(coding.plane + (1 + digit) * coding.stride), row] << 8 * digit
        bucket = buckets[at(int(level * buckets_per_level))]
        answer = sample.answers[i]
        if bucket.rows:
            loss += _pair_loss(answer, bucket.last)
            if loss > sample.most_loss:
                break
        else:
            bucket.first = answer
        bucket.last = answer
        bucket.rows += 1
    return loss


@inlined
def _add_steps(buckets: Array, n_buckets: int, most_loss: float, sums: Array) -> None:
    """Add the pairs that step from one bucket to the next to a column's `sums`, and count all its pairs."""
    rows_before = 0
    answer_before = 0.0
    all_loss = 0.0
    counted_loss = 0.0
    pairs = 0.0
    for place in range(n_buckets):
        bucket = buckets[place]
        if not bucket.rows:
            continue
        pairs += bucket.rows - 1
        if rows_before:
            loss = _pair_loss(bucket.first, answer_before)
            counts = min(rows_before, bucket.rows) == 1
            all_loss += loss
            counted_loss += loss * counts
            pairs += counts
            if counted_loss > most_loss:
                break
        rows_before = bucket.rows
        answer_before = bucket.last
    sums[0] += all_loss
    sums[1] += counted_loss
    sums[2] = pairs
