"""A table in partitions, which stay on the workers. They agree on a schema, and each converts its rows to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted
from whytree.table.cells import Cells, cells_of
from whytree.table.frames import are_long_codes, distinct_labels, frame_of, training_table
from whytree.table.matching import matched_table, matched_target
from whytree.table.schema import Column, Kind, Schema
from whytree.table.table import Table
from whytree.table.target import Outcome, Target, read_target
from whytree.table.zones import UTC

# Long numbers that would merge may lie in different partitions, so each sends the client about this many to compare.
_SAMPLED_NUMBERS = 200


class Part(NamedTuple):
    """Some rows, converted to the schema of the whole table."""

    table: Table
    target: Target


class _ColumnSummary(NamedTuple):
    """What the schema needs to know of one column in one partition."""

    cells: Cells  # its kind, and one of each label
    blank: bool  # in every row
    long_numbers: list[Any]  # a sample of its cells, if they are whole numbers that a float64 would round


class _PartitionSummary(NamedTuple):
    """What the schema needs to know of one partition."""

    rows: int  # that have any weight
    headings: Schema  # only the names are settled
    columns: list[_ColumnSummary]
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class PartitionedTable:
    """A training table on a cluster, without its empty partitions and its rows of no weight."""

    schema: Schema
    outcome: Outcome
    parts: list[Any]  # each a delayed Part
    sizes: list[int]

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """The row at which each part starts, and then the number of rows."""
        return list(accumulate(self.sizes, initial=0))


def partitioned_table(client: Any, examples: Sequence[Any], classify: bool) -> PartitionedTable:
    """The table of a delayed (X, y, weights) for each partition, with the schema that it would have in one piece."""
    summaries = client.gather(client.compute([dask.delayed(_summarise)(partition, classify) for partition in examples]))
    filled = [summary for summary in summaries if summary]
    if not filled:
        raise WhytreeError("the table has no rows")
    if not any(summary.rows for summary in filled):
        raise WhytreeError("every sample_weight is zero")
    schema = _common_schema(filled)
    outcome = _common_outcome(filled, classify)
    parts = []
    sizes = []
    for partition, summary in zip(examples, summaries, strict=True):
        if summary and summary.rows:
            parts.append(dask.delayed(_convert)(partition, summary.rows, schema, outcome))
            sizes.append(summary.rows)
    return PartitionedTable(schema, outcome, parts, sizes)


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
    columns = [_summarise_column(frame.name(place), frame.cells(place), kept) for place in range(frame.width)]
    return _PartitionSummary(frame.rows if kept is None else len(kept), headings, columns, target.outcome)


def _unscaled(weights: Any, rows: int) -> Array | None:
    """Each row's weight as it was given.

    `read_target` scales extreme weights by their largest, which would differ from one partition to the next.
    """
    return None if weights is None else np.full(rows, np.asarray(weights, np.float64))


def _weighted_rows(weights: Array | None) -> Array | None:
    """The rows that have any weight, or None if all do."""
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def _summarise_column(name: str, cells: Cells, kept: Array | None) -> _ColumnSummary:
    if kept is not None:
        cells = cells.take(kept)
    _refuse_long_codes(name, cells)
    labels = distinct_labels(cells) if cells.kind in (Kind.CATEGORY, Kind.ORDERED) else []
    blank = not labels and (cells.kind == Kind.CATEGORY or bool(np.isnan(cells.values).all()))
    one_of_each = replace(cells, values=np.arange(len(labels)), labels=labels, zoneless=None, exact=None)
    return _ColumnSummary(one_of_each, blank, _long_numbers(cells))


def _long_numbers(cells: Cells) -> list[Any]:
    if not cells.are_rounded:
        return []
    rows = len(cells.values)
    sample = cells.take(np.arange(0, rows, 1 + rows // _SAMPLED_NUMBERS)).as_categories()
    return [sample.labels[place] for place in sample.values.tolist() if place >= 0]


def _refuse_long_codes(name: str, cells: Cells) -> None:
    if are_long_codes(cells):
        problem = f"column {quoted(name)} has whole numbers that are too long to tell apart as numbers"
        raise WhytreeError(f"{problem}; on a cluster, give it as text")


def _common_schema(summaries: list[_PartitionSummary]) -> Schema:
    headings = summaries[0].headings
    if any(summary.headings != headings for summary in summaries):
        raise WhytreeError("the partitions do not all have the same columns")
    columns = tuple(
        _common_column(name, [summary.columns[place] for summary in summaries])
        for place, name in enumerate(headings.names)
    )
    return Schema(columns, headings.named)


def _common_column(name: str, summaries: list[_ColumnSummary]) -> Column:
    """The column that all of its partitions make together.

    A partition in which it is blank may have any type for it, so that counts only if there is no other.
    """
    long_numbers = [number for summary in summaries for number in summary.long_numbers]
    if long_numbers:
        _refuse_long_codes(name, cells_of(np.array(long_numbers, object), name))
    filled = [summary.cells for summary in summaries if not summary.blank] or [summaries[0].cells]
    kinds = {cells.kind for cells in filled}
    if Kind.DATETIME in kinds and kinds <= {Kind.DATE, Kind.DATETIME}:
        zones = {cells.zone for cells in filled} - {None}
        return Column(name, Kind.DATETIME, zone=UTC if len(zones) > 1 else next(iter(zones), None))
    if len(kinds) > 1:
        raise WhytreeError(f"column {quoted(name)} is {' in some partitions and '.join(sorted(kinds))} in others")
    if all(cells.is_clock for cells in filled):
        return Column(name, is_clock=True)
    labels = list(dict.fromkeys(label for cells in filled for label in cells.labels))
    joined = Cells(kinds.pop(), np.arange(len(labels)), labels, any(cells.declared for cells in filled))
    return Column(name) if joined.as_numbers() else Column(name, joined.kind, tuple(distinct_labels(joined)))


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


def joined_target(targets: Sequence[Target]) -> Target:
    """The parts' targets end to end, with their weights scaled together as a local fit would scale them."""
    values = np.concatenate([target.values for target in targets])
    places = None if targets[0].places is None else np.concatenate([target.places for target in targets])
    joined = replace(targets[0], values=values, places=places)
    if joined.weights is None:
        return joined
    weights = np.concatenate([target.weights for target in targets])
    return replace(joined, weights=read_target(values, False, len(values), weights).weights)
