"""New data, as a Table with a model's schema: columns matched by name, and categories by value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, did_you_mean, listed, quoted, warn
from whytree.table.cells import PLAIN_NUMBER, Cells
from whytree.table.frames import Frame, column_of, dense_places, recoded
from whytree.table.retyping import labels_read_as, text_read_as
from whytree.table.schema import DAY, Column, FileConventions, Kind, Label, LabelIndex, Schema, spelled
from whytree.table.sparse import SparseColumns, joined
from whytree.table.table import Table
from whytree.table.target import Outcome, Target
from whytree.table.texts import text_column
from whytree.table.zones import UTC, moments_at
from whytree.threads import in_threads

_TIMES = (Kind.DATE, Kind.DATETIME)


class _Matched(NamedTuple):
    """One column of new data."""

    values: Array
    column: Column
    unseen: Cells | None = None  # the cells that hold new categories, if there are any
    dropped_zone: str | None = None  # the zone of its times, if the model's had none


def places_of(wanted: tuple[str, ...], names: list[str], source: str = "the table") -> Sequence[int]:
    """Where each wanted column is among `names`."""
    if list(wanted) == names:
        return range(len(names))
    finder = LabelIndex(names)
    wanted_names = set(wanted)
    places = [finder.find(name) for name in wanted]
    missing = []
    for name, place in zip(wanted, places, strict=True):
        # A column that is exactly one of the model's cannot also stand in for another.
        if place < 0 or (names[place] != name and names[place] in wanted_names):
            missing.append(name)
    if len(missing) == 1:
        hint = did_you_mean(missing[0], set(names) - wanted_names)
        raise WhytreeError(f"column {quoted(missing[0])} is missing from {source}{hint}")
    if missing:
        raise WhytreeError(f"columns {listed([quoted(name) for name in missing])} are missing from {source}")
    if len(set(names)) < len(names):
        for place in places:
            if names.count(names[place]) > 1:
                raise WhytreeError(f"{source} has more than one column named {quoted(names[place])}")
    return places


def matched_table(
    frame: Frame,
    schema: Schema,
    threads: int,
    owner: str = "the model",
    quiet: bool = False,
    every_column: bool = False,
) -> Table:
    """The frame's columns in the order of a model's schema, and converted to its types and codes.

    A column whose categories the model forgot is not read, unless `every_column` is wanted, as it is to learn from
    these rows again. It then has the categories that it has here. `quiet` leaves out the warning of new categories.
    """
    places = _places_in(frame, schema, owner)
    if frame.matrix is not None and schema.all_numbers and places == range(frame.width):
        return Table(schema, frame.rows, frame.matrix)

    def match(index: int) -> _Matched:
        column = schema[index]
        if not column.forgotten:
            return _match(frame.cells(places[index]), column, frame.conventions)
        if not every_column:
            return _Matched(np.zeros(frame.rows, np.float32), column)
        cells = frame.cells(places[index]).as_categories()
        if column.forgotten.numbered:  # so that a file's text has the codes that the numbers had
            cells = replace(cells, labels=[*map(_number_if_plain, cells.labels)])
        found, values = column_of(column.name, cells)
        return _Matched(values, found)

    sparse = _staying_sparse(frame, schema, places)
    indices = dense_places(frame.rows, len(schema), None if sparse is None else sparse.places)
    matched = dict(zip(indices, in_threads(match, indices, frame.threads(threads)), strict=True))
    unseen = {index: result.unseen for index, result in matched.items() if result.unseen is not None}
    if not quiet:
        for index, cells in unseen.items():
            counts = label_counts(cells)
            warn(unseen_note(schema[index], counts, counts.total()))
    for result in matched.values():
        if result.dropped_zone:
            warn(
                f"column {quoted(result.column.name)} had no time zone in training, so its times here, which are in "
                f"{result.dropped_zone}, count as their times in UTC; to use their clock times, remove the zone"
            )
    if schema.text_columns or (every_column and schema.forgotten_columns):
        columns = (matched[index].column if index in matched else schema[index] for index in range(len(schema)))
        schema = replace(schema, columns=tuple(columns))
    if sparse is None:
        return Table(schema, frame.rows, [result.values for result in matched.values()], unseen)
    others = {index: result.values for index, result in matched.items()}
    return Table(schema, frame.rows, joined(sparse.places, sparse.matrix, others), unseen)


def _staying_sparse(frame: Frame, schema: Schema, places: Sequence[int]) -> SparseColumns | None:
    """The frame's sparse columns that need no converting, with their places in the schema.

    A table that has dates or texts is never sparse, since their parts and words are derived from dense rows.
    """
    sparse = frame.sparse_columns()
    if sparse is None or schema.text_columns or any(column.is_date for column in schema.columns):
        return None
    in_schema = np.full(frame.width, -1)
    in_schema[np.asarray(places)] = np.arange(len(schema))
    indices = in_schema[sparse.places]
    values = sparse.matrix.data
    may_be_boolean = np.ones(len(indices), bool)
    may_be_boolean[sparse.matrix.indices[(values != 0) & (values != 1)]] = False
    fits = schema.is_kind(Kind.NUMBER)[indices] | (schema.is_kind(Kind.BOOLEAN)[indices] & may_be_boolean)
    return sparse._replace(places=indices).keeping(fits & (indices >= 0))


def _number_if_plain(label: Label | None) -> Label | None:
    return float(label) if isinstance(label, str) and PLAIN_NUMBER.fullmatch(label) else label


def _places_in(frame: Frame, schema: Schema, owner: str) -> Sequence[int]:
    """Where each of the schema's columns is in the frame: by name, or by position if either has no names."""
    if not schema.named or frame.names is None:
        if frame.width != len(schema):
            raise WhytreeError(
                f"X has {frame.width} features, but {owner} is expecting {len(schema)} features as input"
            )
        if _has_numbered_columns(frame) and frame.names != [*range(frame.width)]:
            warn(f"{owner} takes its columns by position, so their labels, which are out of order, are ignored")
        return range(frame.width)
    places = places_of(schema.names, [str(name) for name in frame.names])
    if frame.width > len(schema) and _has_numbered_columns(frame):
        warn(
            f"X has {frame.width:,} numbered columns, and {owner} takes the {len(schema):,} that have its own numbers; "
            "if the columns were numbered afresh, give only those that it learned from"
        )
    return places


def _has_numbered_columns(frame: Frame) -> bool:
    """Whether its labels are the numbers from 0 that pandas gives to columns with no names, in any order."""
    return (
        frame.names is not None
        and isinstance(next(iter(frame.names), None), Integral)
        and {*frame.names} == {*range(frame.width)}
    )


def has_numbers_reordered(frame: Frame, schema: Schema) -> bool:
    """Whether its columns are labelled with the model's own whole numbers, but in another order.

    Either the columns were moved or they were numbered afresh, and scikit-learn would assume the second.
    """
    if not schema.named or not frame.names or not isinstance(frame.names[0], Integral):
        return False
    names = tuple(map(str, frame.names))
    return names != schema.names and sorted(names) == sorted(schema.names)


def label_counts(cells: Cells) -> Counter[str]:
    """How many rows hold each label that occurs."""
    counts = np.bincount(cells.values[cells.values >= 0], minlength=len(cells.labels)).tolist()
    return Counter({spelled(label): count for label, count in zip(cells.labels, counts, strict=True) if count})


def unseen_note(column: Column, counts: Counter[str], rows: int) -> str:
    """The warning that so many rows hold new categories. The `counts` may be of the commonest values only."""
    values = listed([quoted(label) for label in sorted(counts, key=lambda label: (-counts[label], label))])
    where = f"{counted(rows, 'row')}: {values}"
    if counts.total() < rows:
        where += " at least"
    return f"column {quoted(column.name)} has values that training never saw, treated as blank in {where}"


def _match(cells: Cells, column: Column, conventions: FileConventions) -> _Matched:
    if column.kind == Kind.TEXT:
        cells = cells.as_categories()
        with_texts, values = text_column(column, cells.labels, cells.values)
        return _Matched(values, with_texts)
    if column.has_categories:
        return _match_categories(cells, column)
    if cells.kind in (Kind.CATEGORY, Kind.ORDERED):
        cells = text_read_as(cells, column, conventions)
    if (cells.kind in _TIMES) != (column.kind in _TIMES) and not np.isnan(cells.values).all():
        raise WhytreeError(f"column {quoted(column.name)} held {column.kind}s in training, but has {cells.kind}s here")
    if column.kind == Kind.BOOLEAN and cells.kind == Kind.NUMBER:
        odd = cells.values[(cells.values != 0) & (cells.values != 1) & ~np.isnan(cells.values)]
        if len(odd):
            raise WhytreeError(f"column {quoted(column.name)} held true and false in training, but has {odd[0]:g} here")
    return _match_times(cells, column) if column.kind in _TIMES else _Matched(cells.values, column)


def _match_times(cells: Cells, column: Column) -> _Matched:
    """Times with no zone are taken in the column's, and a column of dates drops the time of day."""
    values = cells.values
    if column.zone is not None and cells.zone is None:
        values = moments_at(values, column.zone)
    elif column.zone is not None and cells.zoneless is not None:
        values = np.where(cells.zoneless, moments_at(values, column.zone), values)
    if column.kind == Kind.DATE and cells.kind == Kind.DATETIME:
        values = np.floor(values / DAY) * DAY
    dropped_zone = cells.zone if column.zone is None and cells.zone != UTC else None
    return _Matched(values, column, dropped_zone=dropped_zone)


def _match_categories(given: Cells, column: Column) -> _Matched:
    cells = given.as_categories()
    codes = [-1 if label is None else column.finder.find(label) for label in cells.labels]
    new = [place for place, label in enumerate(cells.labels) if codes[place] < 0 and label is not None]
    if new and given.kind in (Kind.NUMBER, *_TIMES):  # training may have had them as text, such as "Jan-2019"
        by_value = labels_read_as(column, given.kind)
        for place in new:
            codes[place] = by_value.get(cells.labels[place], -1)
        new = [place for place in new if codes[place] < 0]
    if not new:
        return _Matched(recoded(cells, codes), column)
    unseen = np.where(np.isin(cells.values, new), cells.values, -1).astype(np.int32)
    return _Matched(recoded(cells, codes), column, replace(cells, values=unseen) if (unseen >= 0).any() else None)


def matched_target(target: Target, outcome: Outcome) -> Target:
    """The target in a model's terms. Classes that the model never saw come after its own."""
    if target.outcome.classes is None or outcome.classes is None:
        return target
    known = outcome.classes.tolist()
    given = target.outcome.classes.tolist()
    places = _places_of_classes(given, outcome.classes)
    if max(places) < 0 and isinstance(known[0], str) != isinstance(given[0], str):
        raise WhytreeError(f"the model's classes are {_listed(known)}, but the target here has {_listed(given)}")
    counts = np.bincount(target.values, minlength=len(given)).tolist()
    unseen = [code for code, place in enumerate(places) if place < 0 and counts[code]]
    if unseen:
        labels = [f"{quoted(spelled(given[code]))} ({counted(counts[code], 'row')})" for code in unseen]
        noun = "class" if len(unseen) == 1 else "classes"
        warn(f"the model never saw the {noun} {listed(labels)}, so it cannot be right in those rows")
    for code, label in enumerate(given):
        if places[code] < 0:
            places[code] = len(known)
            known.append(label)
    values = np.array(places, np.int16)[target.values]
    return replace(target, outcome=Outcome(outcome.name, np.array(known, object)), values=values)


def _places_of_classes(labels: list[Label], classes: Array) -> list[int]:
    """Each label's index among the classes, or -1. True and false match 1 and 0, whichever side has which."""
    known = classes.tolist()
    finder = LabelIndex(known)
    booleans_as_numbers = LabelIndex([int(label) for label in known] if classes.dtype == bool else [])
    places = []
    for label in labels:
        as_number = finder.find(int(label)) if isinstance(label, bool) else booleans_as_numbers.find(label)
        places.append(max(finder.find(label), as_number))
    return places


def _listed(labels: list[Label]) -> str:
    return listed([quoted(spelled(label)) for label in labels])
