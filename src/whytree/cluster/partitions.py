"""A table in partitions, which stay on the workers. They agree on a schema, and each converts its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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

_SAMPLED_NUMBERS = 200  # from each partition


class Part(NamedTuple):
    table: Table
    target: Target


class _Summary(NamedTuple):
    """Of one column in one partition."""

    cells: Cells  # its kind, and one of each label
    blank: bool  # in every row
    long_numbers: list[Any]  # a sample of its cells, if they are whole numbers that a float64 would round


class _Seen(NamedTuple):
    """What one partition holds."""

    rows: int  # that have any weight
    headings: Schema  # only the names are settled
    columns: list[_Summary]
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Partitions:
    schema: Schema
    outcome: Outcome
    parts: list[Any]  # each a delayed Part
    sizes: list[int]

    @property
    def rows(self) -> int:
        return sum(self.sizes)


def agreed(client: Any, examples: Sequence[Any], classify: bool) -> Partitions:
    """From a delayed (X, y, weights) for each partition. The schema is the one that the whole table would have."""
    found = client.gather(client.compute([dask.delayed(_look)(own, classify) for own in examples]))
    seen = [own for own in found if own]
    weighty = [(piece, own.rows) for piece, own in zip(examples, found, strict=True) if own and own.rows]
    if not weighty:
        raise WhytreeError("every sample_weight is zero" if seen else "the table has no rows")
    headings, outcome = seen[0].headings, seen[0].outcome
    if any(own.headings != headings for own in seen):
        raise WhytreeError("the partitions do not all have the same columns")
    columns = (_column(name, [own.columns[place] for own in seen]) for place, name in enumerate(headings.names))
    schema = Schema(tuple(columns), headings.named)
    if classify:
        labels = np.concatenate([own.outcome.classes for own in seen])
        outcome = replace(read_target(labels, True, len(labels)).outcome, name=outcome.name)
    parts = [dask.delayed(_convert)(piece, rows, schema, outcome) for piece, rows in weighty]
    return Partitions(schema, outcome, parts, [rows for _, rows in weighty])


def _unscaled(weights: Any, rows: int) -> Array | None:
    """`read_target` scales extreme weights by their largest, which would differ from one partition to the next."""
    return None if weights is None else np.full(rows, np.asarray(weights, np.float64))


def _kept(weights: Array | None) -> Array | None:
    """The rows that have any weight, if not all do."""
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def _look(examples: tuple[Any, Any, Any], classify: bool) -> _Seen | None:
    """None if it has no rows. As in a local fit, rows of no weight add to the classes but not to the categories."""
    X, y, weights = examples
    frame = frame_of(X)
    if not frame.rows:
        return None
    # A table with these columns and no rows is enough for the checks on their names and number.
    headings = training_table(replace(frame, rows=0, matrix=np.empty((0, frame.width))), None, 1).schema
    weightless = weights is not None and not np.any(np.asarray(weights))
    target = read_target(y, classify, frame.rows, None if weightless else weights)
    kept = _kept(_unscaled(weights, frame.rows))
    columns = [_summary(frame.name(place), frame.cells(place), kept) for place in range(frame.width)]
    return _Seen(frame.rows if kept is None else len(kept), headings, columns, target.outcome)


def _summary(name: str, cells: Cells, kept: Array | None) -> _Summary:
    cells = cells if kept is None else cells.take(kept)
    _refuse_long_codes(name, cells)
    labels = distinct_labels(cells) if cells.kind in (Kind.CATEGORY, Kind.ORDERED) else []
    blank = not labels and (cells.kind == Kind.CATEGORY or bool(np.isnan(cells.values).all()))
    kind = replace(cells, values=np.arange(len(labels)), labels=labels, zoneless=None, exact=None)
    return _Summary(kind, blank, _long_numbers(cells))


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


def _column(name: str, summaries: list[_Summary]) -> Column:
    """A partition in which it is blank may have any type for it, so that counts only if there is no other."""
    filled = [own.cells for own in summaries if not own.blank] or [summaries[0].cells]
    kinds = {own.kind for own in filled}
    if long_numbers := [number for own in summaries for number in own.long_numbers]:
        _refuse_long_codes(name, cells_of(np.array(long_numbers, object), name))
    if Kind.DATETIME in kinds and kinds <= {Kind.DATE, Kind.DATETIME}:
        zones = {cells.zone for cells in filled} - {None}
        return Column(name, Kind.DATETIME, zone=UTC if len(zones) > 1 else next(iter(zones), None))
    if len(kinds) > 1:
        raise WhytreeError(f"column {quoted(name)} is {' in some partitions and '.join(sorted(kinds))} in others")
    if all(cells.is_clock for cells in filled):
        return Column(name, is_clock=True)
    labels = list(dict.fromkeys(label for own in filled for label in own.labels))
    cells = Cells(kinds.pop(), np.arange(len(labels)), labels, any(own.declared for own in filled))
    return Column(name) if cells.as_numbers() else Column(name, cells.kind, tuple(distinct_labels(cells)))


def _convert(examples: tuple[Any, Any, Any], rows: int, schema: Schema, outcome: Outcome) -> Part:
    """It is read anew for each pass, and the learner relies on its having the `rows` that were first counted."""
    X, y, weights = examples
    table = matched_table(frame_of(X), schema, 1, quiet=True)
    target = matched_target(read_target(y, outcome.classes is not None, table.rows, weights), outcome)
    target = replace(target, outcome=outcome, weights=_unscaled(weights, table.rows))
    kept = _kept(target.weights)
    if rows != (table.rows if kept is None else len(kept)):
        raise WhytreeError("a partition changed between two readings; seed any random step, or persist() the table")
    return Part(table, target) if kept is None else Part(table.take(kept), target.take(kept))


def joined_target(targets: Sequence[Target]) -> Target:
    values = np.concatenate([own.values for own in targets])
    places = None if targets[0].places is None else np.concatenate([target.places for target in targets])
    joined = replace(targets[0], values=values, places=places)
    if joined.weights is None:
        return joined
    weights = np.concatenate([own.weights for own in targets])
    return replace(joined, weights=read_target(values, False, len(values), weights).weights)
