"""A table in partitions, which stay on the workers. They agree on a schema, and each converts its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dask
import numpy as np

from whytree.errors import WhytreeError, quoted
from whytree.kernels.layout import Array
from whytree.table.cells import Cells, is_from
from whytree.table.frames import distinct_labels, frame_of, is_dask
from whytree.table.matching import matched_table, matched_target
from whytree.table.schema import Column, Kind, Schema
from whytree.table.table import Table
from whytree.table.target import Outcome, Target, read_target


class Part(NamedTuple):
    table: Table
    target: Target


class _Seen(NamedTuple):
    """What one partition holds. A column is its kind and labels, or None if it is all blank."""

    rows: int
    names: list[str] | None
    columns: list[Cells | None]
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


def pieces_of(table: Any) -> list[Any]:
    """A Dask frame, series or array as a delayed value for each block of rows."""
    if is_from("dask.array", "Array", table):
        return list(table.rechunk(dict.fromkeys(range(1, table.ndim), -1)).to_delayed().ravel())
    return list(table.to_delayed())


def aligned(X: Any, *others: Any) -> list[Any]:
    """For each partition of X, a delayed tuple of it and of the same rows of the others, each of which may be None."""
    pieces, columns, sizes = pieces_of(X), [], None
    for other in others:
        both_frames = is_dask(other) and not any(is_from("dask.array", "Array", own) for own in (X, other))
        if other is None or (both_frames and other.npartitions == X.npartitions):
            columns.append([None] * len(pieces) if other is None else pieces_of(other))
            continue
        sizes = sizes or dask.compute(*map(dask.delayed(len), pieces))
        if is_dask(other):
            other = other.compute_chunk_sizes() if hasattr(other, "chunks") else other.to_dask_array(lengths=True)
        if len(other) != sum(sizes):
            raise WhytreeError(f"X has {sum(sizes):,} rows, but what goes with it has {len(other):,}")
        columns.append(
            pieces_of(other.rechunk({0: sizes}))
            if is_dask(other)
            else np.split(np.asarray(other), np.cumsum(sizes)[:-1])
        )
    return [dask.delayed(own) for own in zip(pieces, *columns, strict=True)]


def agreed(client: Any, examples: Sequence[Any], classify: bool) -> Partitions:
    """From a delayed (X, y, weights) for each partition. The schema is the one that the whole table would have."""
    found = client.gather(client.compute([dask.delayed(_look)(own, classify) for own in examples]))
    examples, seen = [own for own, it in zip(examples, found, strict=True) if it], [it for it in found if it]
    if not seen:
        raise WhytreeError("the table has no rows, or none with any weight")
    if any(own.names != seen[0].names or len(own.columns) != len(seen[0].columns) for own in seen):
        raise WhytreeError("the partitions do not all have the same columns")
    names = seen[0].names or [f"x{place}" for place in range(len(seen[0].columns))]
    columns = (_column(name, [own.columns[place] for own in seen]) for place, name in enumerate(names))
    schema, outcome = Schema(tuple(columns), seen[0].names is not None), seen[0].outcome
    if classify:
        labels = np.concatenate([own.outcome.classes for own in seen])
        outcome = replace(read_target(labels, True, len(labels)).outcome, name=outcome.name)
    parts = [dask.delayed(_convert)(own, schema, outcome) for own in examples]
    return Partitions(schema, outcome, parts, [own.rows for own in seen])


def _kept(weights: Any) -> Array | None:
    """The rows that have any weight, if not all do."""
    return None if weights is None or np.all(np.asarray(weights)) else np.flatnonzero(np.asarray(weights))


def _look(examples: tuple[Any, Any, Any], classify: bool) -> _Seen | None:
    frame, kept = frame_of(examples[0]), _kept(examples[2])
    if not (frame.rows if kept is None else len(kept)):
        return None
    outcome, columns = read_target(examples[1], classify, frame.rows, examples[2]).outcome, list[Cells | None]()
    for cells in map(frame.cells, range(frame.width)):
        cells = cells if kept is None else cells.take(kept)
        labels = distinct_labels(cells) if cells.kind in (Kind.CATEGORY, Kind.ORDERED) else []
        blank = not labels and (cells.kind == Kind.CATEGORY or np.isnan(cells.values).all())
        columns.append(None if blank else replace(cells, values=np.arange(len(labels)), labels=labels))
    names = None if frame.names is None else [str(name) for name in frame.names]
    return _Seen(frame.rows if kept is None else len(kept), names, columns, outcome)


def _column(name: str, seen: list[Cells | None]) -> Column:
    filled = [own for own in seen if own is not None]
    kinds = {own.kind for own in filled} or {Kind.NUMBER}
    if kinds == {Kind.DATE, Kind.DATETIME}:
        return Column(name, Kind.DATETIME)
    if len(kinds) > 1:
        raise WhytreeError(f"column {quoted(name)} is {' in some partitions and '.join(sorted(kinds))} in others")
    labels = list(dict.fromkeys(label for own in filled for label in own.labels))
    cells = Cells(kinds.pop(), np.arange(len(labels)), labels, any(own.declared for own in filled))
    return Column(name) if cells.as_numbers() else Column(name, cells.kind, tuple(distinct_labels(cells)))


def _convert(examples: tuple[Any, Any, Any], schema: Schema, outcome: Outcome) -> Part:
    table, kept = matched_table(frame_of(examples[0]), schema, 1, quiet=True), _kept(examples[2])
    target = read_target(examples[1], outcome.classes is not None, table.rows, examples[2])
    target = replace(matched_target(target, outcome), outcome=outcome)
    return Part(table, target) if kept is None else Part(table.take(kept), target.take(kept))


def joined_target(targets: Sequence[Target]) -> Target:
    weights = None if targets[0].weights is None else np.concatenate([own.weights for own in targets])
    return replace(targets[0], values=np.concatenate([own.values for own in targets]), weights=weights)
