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
from whytree.table.frames import Frame, column_of, recoded
from whytree.table.retyping import labels_read_as, text_read_as
from whytree.table.schema import DAY, Column, Finder, Kind, Label, Schema, spelled
from whytree.table.table import Table
from whytree.table.target import Outcome, Target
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
    finder, exact = Finder(names), set(wanted)
    places = [finder.find(name) for name in wanted]
    # A column that is exactly one of the model's cannot also stand in for another.
    missing = [n for n, p in zip(wanted, places, strict=True) if p < 0 or (names[p] != n and names[p] in exact)]
    if missing:
        hint = did_you_mean(missing[0], set(names) - exact) if len(missing) == 1 else ""
        columns, verb = ("column", "is") if len(missing) == 1 else ("columns", "are")
        raise WhytreeError(f"{columns} {listed([quoted(name) for name in missing])} {verb} missing from {source}{hint}")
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
    """A column whose categories the model forgot is not read, unless `every_column` is wanted, as it is to learn from
    these rows again. It then has the categories that it has here."""
    places = _places_in(frame, schema, owner)
    if frame.matrix is not None and schema.all_numbers and places == range(frame.width):
        return Table(schema, frame.rows, frame.matrix)

    def match(index: int) -> _Matched:
        column = schema[index]
        if not column.forgotten:
            return _match(frame.cells(places[index]), column)
        if not every_column:
            return _Matched(np.zeros(frame.rows, np.float32), column)
        cells = frame.cells(places[index]).as_categories()
        if column.forgotten.numbered:  # so that a file's text has the codes that the numbers had
            cells = replace(cells, labels=[*map(_number_if_plain, cells.labels)])
        found, values = column_of(column.name, cells)
        return _Matched(values, found)

    matched = in_threads(match, range(len(schema)), frame.threads(threads))
    unseen = {index: one.unseen for index, one in enumerate(matched) if one.unseen is not None}
    for index, cells in unseen.items() if not quiet else ():
        counts = label_counts(cells)
        warn(unseen_note(schema[index], counts, counts.total()))
    for one in matched:
        if one.dropped_zone:
            warn(
                f"column {quoted(one.column.name)} had no time zone in training, so its times here, which are in "
                f"{one.dropped_zone}, count as their times in UTC; to use their clock times, remove the zone"
            )
    if every_column and schema.forgotten_columns:
        schema = replace(schema, columns=tuple(one.column for one in matched))
    return Table(schema, frame.rows, [one.values for one in matched], unseen)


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
    counts = np.bincount(cells.values[cells.values >= 0], minlength=len(cells.labels)).tolist()
    return Counter({spelled(label): count for label, count in zip(cells.labels, counts, strict=True) if count})


def unseen_note(column: Column, counts: Counter[str], rows: int) -> str:
    """The `counts` may be of the commonest values only."""
    values = listed([quoted(label) for label in sorted(counts, key=lambda label: (-counts[label], label))])
    where = f"{counted(rows, 'row')}: {values}{' at least' * (counts.total() < rows)}"
    return f"column {quoted(column.name)} has values that training never saw, treated as blank in {where}"


def _match(cells: Cells, column: Column) -> _Matched:
    if column.has_categories:
        return _match_categories(cells, column)
    if cells.kind in (Kind.CATEGORY, Kind.ORDERED):
        cells = text_read_as(cells, column)
    if (cells.kind in _TIMES) != (column.kind in _TIMES) and not np.isnan(cells.values).all():
        raise WhytreeError(f"column {quoted(column.name)} held {column.kind}s in training, but has {cells.kind}s here")
    if column.kind == Kind.BOOLEAN and cells.kind == Kind.NUMBER:
        odd = cells.values[(cells.values != 0) & (cells.values != 1) & ~np.isnan(cells.values)]
        if len(odd):
            raise WhytreeError(f"column {quoted(column.name)} held true and false in training, but has {odd[0]:g} here")
    return _match_times(cells, column) if column.kind in _TIMES else _Matched(cells.values, column)


def _match_times(cells: Cells, column: Column) -> _Matched:
    values = cells.values
    if column.zone is not None and cells.zone is None:
        values = moments_at(values, column.zone)
    elif column.zone is not None and cells.zoneless is not None:
        values = np.where(cells.zoneless, moments_at(values, column.zone), values)
    if column.kind == Kind.DATE and cells.kind == Kind.DATETIME:
        values = np.floor(values / DAY) * DAY
    return _Matched(values, column, None, cells.zone if column.zone is None and cells.zone != UTC else None)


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
    known, given = outcome.classes.tolist(), target.outcome.classes.tolist()
    finder, truths = Finder(known), Finder([int(label) for label in known] if outcome.classes.dtype == bool else [])
    places = [
        max(finder.find(label), finder.find(int(label)) if label is True or label is False else truths.find(label))
        for label in given
    ]
    if max(places) < 0 and isinstance(known[0], str) != isinstance(given[0], str):
        ours, theirs = (listed([quoted(spelled(label)) for label in labels]) for labels in (known, given))
        raise WhytreeError(f"the model's classes are {ours}, but the target here has {theirs}")
    counts = np.bincount(target.values, minlength=len(given)).tolist()
    if unseen := [number for number, place in enumerate(places) if place < 0 and counts[number]]:
        labels = [f"{quoted(spelled(given[number]))} ({counted(counts[number], 'row')})" for number in unseen]
        noun = "class" if len(unseen) == 1 else "classes"
        warn(f"the model never saw the {noun} {listed(labels)}, so it cannot be right in those rows")
    for number, label in enumerate(given):
        if places[number] < 0:
            places[number] = len(known)
            known.append(label)
    return replace(
        target, outcome=Outcome(outcome.name, np.array(known, object)), values=np.array(places, np.int16)[target.values]
    )
