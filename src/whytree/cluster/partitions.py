"""A table in partitions, which stay on the workers. They agree on a schema, and each converts its rows to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.columns import ColumnSummary, common_column, summary_of
from whytree.cluster.parts import Part
from whytree.errors import WhytreeError, noted
from whytree.table.cells import Cells
from whytree.table.frames import Frame, frame_of, training_table
from whytree.table.matching import matched_table, matched_target
from whytree.table.schema import Column, Kind, Schema
from whytree.table.target import Outcome, read_target

# Of one column, the most that a partition sends to the client. More may be prose, and a worker gathers them instead.
_MAX_LABELS_SENT = 256


class _PartitionSummary(NamedTuple):
    """What the schema needs to know of one partition."""

    rows: int  # that have any weight
    headings: Schema  # only the names are settled
    columns: list[ColumnSummary]
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class PartitionedTable:
    """A training table on a cluster, without its empty partitions and its rows of no weight."""

    schema: Schema  # its prose has words, but its dates have no parts yet
    outcome: Outcome
    parts: list[Any]  # each a delayed Part
    sizes: list[int]
    text_bytes: int  # an estimate of what its labels and words would take on one worker

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """The row at which each part starts, and then the number of rows."""
        return list(accumulate(self.sizes, initial=0))


def partitioned_table(client: Any, examples: Sequence[Any], classify: bool, room: float = math.inf) -> PartitionedTable:
    """The table of a delayed (X, y, weights) for each partition, with the schema that it would have in one piece.

    A column whose labels would take more than `room` bytes is judged by those of a sample of its rows.
    """
    summaries = client.gather(client.compute([dask.delayed(_summarise)(partition, classify) for partition in examples]))
    filled = [summary for summary in summaries if summary]
    if not filled:
        raise WhytreeError("the table has no rows")
    if not any(summary.rows for summary in filled):
        raise WhytreeError("every sample_weight is zero")
    headings = filled[0].headings
    if any(summary.headings != headings for summary in filled):
        raise WhytreeError("the partitions do not all have the same columns")

    sizes = [summary.rows for summary in filled if summary.rows]
    partitions = [partition for partition, summary in zip(examples, summaries, strict=True) if summary and summary.rows]
    by_column = list(zip(*(summary.columns for summary in filled), strict=True))
    schema = Schema(_common_columns(client, partitions, headings.names, by_column, room), headings.named)
    outcome = _common_outcome(filled, classify)
    sent_once = dask.delayed(schema, traverse=False, pure=False)  # it may have many thousands of words
    parts = [
        dask.delayed(_convert)(partition, size, sent_once, outcome)
        for partition, size in zip(partitions, sizes, strict=True)
    ]
    return PartitionedTable(schema, outcome, parts, sizes, sum(map(_text_bytes, schema.columns, by_column)))


def _summarise(examples: tuple[Any, Any, Any], classify: bool) -> _PartitionSummary | None:
    """A partition's summary, or None if it has no rows.

    As in a local fit, rows of no weight add to the classes but not to the categories.
    """
    X, y, weights = examples
    frame = frame_of(X)
    if not frame.rows:
        return None
    # A table with these columns and no rows is enough for the checks on their names and number.
    headings = training_table(replace(frame, rows=0, matrix=np.empty((0, frame.width))), None, 1).schema
    weightless = weights is not None and not np.any(np.asarray(weights))  # no error, if another partition has weight
    target = read_target(y, classify, frame.rows, None if weightless else weights)
    kept = _weighted_rows(_unscaled(weights, frame.rows))
    columns = []
    for place in range(frame.width):
        summary = summary_of(frame.name(place), _cells_at(frame, place, kept))
        is_too_long = summary.cells.may_be_retyped and len(summary.cells.labels) > _MAX_LABELS_SENT
        columns.append(summary.without_labels() if is_too_long else summary)
    return _PartitionSummary(frame.rows if kept is None else len(kept), headings, columns, target.outcome)


def _cells_at(frame: Frame, place: int, rows: Array | None) -> Cells:
    return frame.cells(place) if rows is None else frame.cells(place).take(rows)


def _unscaled(weights: Any, rows: int) -> Array | None:
    """Each row's weight as it was given.

    `read_target` scales extreme weights by their largest, which would differ from one partition to the next.
    """
    return None if weights is None else np.full(rows, np.asarray(weights, np.float64))


def _weighted_rows(weights: Array | None) -> Array | None:
    """The rows that have any weight, or None if all do."""
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def _common_columns(
    client: Any,
    partitions: Sequence[Any],
    names: Sequence[str],
    by_column: Sequence[Sequence[ColumnSummary]],
    room: float,
) -> tuple[Column, ...]:
    """Each column, from its summaries. Those with many labels share one more pass, and are settled on the workers."""
    delayed = {}
    for place, summaries in enumerate(by_column):
        if any(summary.lacks_labels for summary in summaries):
            share = room / sum(summary.label_bytes for summary in summaries)
            full = [dask.delayed(_with_labels)(partition, place, share) for partition in partitions]
            delayed[place] = dask.delayed(noted)(common_column, names[place], full)
    settled = dict(zip(delayed, client.gather(client.compute(list(delayed.values()))), strict=True))
    return tuple(
        settled[place].told() if place in settled else common_column(name, by_column[place])
        for place, name in enumerate(names)
    )


def _with_labels(examples: tuple[Any, Any, Any], place: int, share: float) -> ColumnSummary:
    """One column's summary with all of its labels, in about this share of a partition's rows."""
    X, _, weights = examples
    frame = frame_of(X)
    rows = _weighted_rows(_unscaled(weights, frame.rows))
    if share < 1:
        among = np.arange(frame.rows) if rows is None else rows
        rows = np.random.default_rng(0).choice(among, math.ceil(share * len(among)), replace=False)
    return summary_of(frame.name(place), _cells_at(frame, place, rows))


def _text_bytes(column: Column, summaries: Sequence[ColumnSummary]) -> int:
    """What a column's labels and words would take on one worker. A few categories count for nothing."""
    if column.kind == Kind.TEXT:
        return sum(summary.label_bytes + summary.word_bytes for summary in summaries)
    if column.has_categories and any(summary.lacks_labels for summary in summaries):
        return sum(summary.label_bytes for summary in summaries)
    return 0


def _common_outcome(summaries: list[_PartitionSummary], classify: bool) -> Outcome:
    """The outcome, with every class that any partition has."""
    first = summaries[0].outcome
    if not classify:
        return first
    labels = np.concatenate([summary.outcome.classes for summary in summaries])
    return replace(read_target(labels, True, len(labels)).outcome, name=first.name)


def _convert(examples: tuple[Any, Any, Any], rows: int, schema: Schema, outcome: Outcome) -> Part:
    """A partition's rows that have any weight, in the common schema.

    The partition is read anew for each pass, and the learner relies on its having the `rows` that were first counted.
    """
    X, y, weights = examples
    table = matched_table(frame_of(X), schema, 1, quiet=True)
    target = matched_target(read_target(y, outcome.classes is not None, table.rows, weights), outcome)
    target = replace(target, outcome=outcome, weights=_unscaled(weights, table.rows))
    kept = _weighted_rows(target.weights)
    part = Part(table, target) if kept is None else Part(table.take(kept), target.take(kept))
    if part.table.rows != rows:
        raise WhytreeError("a partition changed between two readings; seed any random step, or persist() the table")
    return part
