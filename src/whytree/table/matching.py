"""New data, as a Table with a model's schema: columns matched by name, and categories by value."""

import warnings
from collections.abc import Sequence

import numpy as np

from whytree.errors import WhytreeError, WhytreeWarning, counted, did_you_mean, listed, quoted
from whytree.kernels.layout import Array
from whytree.table.cells import Cells, cells_of
from whytree.table.frames import Frame, recoded
from whytree.table.schema import DAY, Column, Finder, Kind, Schema, spelled
from whytree.table.table import Table
from whytree.table.target import Outcome, Target
from whytree.threads import in_threads

_TIMES = (Kind.DATE, Kind.DATETIME)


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


def matched_table(frame: Frame, schema: Schema, threads: int, owner: str = "the model", quiet: bool = False) -> Table:
    if schema.named and frame.names is not None:
        places = places_of(schema.names, [str(name) for name in frame.names])
    elif frame.width == len(schema):
        places = range(frame.width)
    else:
        raise WhytreeError(f"X has {frame.width} features, but {owner} is expecting {len(schema)} features as input")
    if frame.matrix is not None and schema.all_numbers and places == range(frame.width):
        return Table(schema, frame.rows, frame.matrix)
    matched = in_threads(
        lambda i: _match(frame.cells(places[i]), schema[i]), range(len(schema)), frame.threads(threads)
    )
    for _, note in matched:
        if note and not quiet:
            warnings.warn(note, WhytreeWarning, stacklevel=5)
    return Table(schema, frame.rows, [values for values, _ in matched])


def _match(cells: Cells, column: Column) -> tuple[Array, str | None]:
    """The values, and a note if some are new."""
    if column.has_categories:
        return _match_categories(cells.as_categories(), column)
    if cells.kind in (Kind.CATEGORY, Kind.ORDERED):
        cells = _read_as(cells, column)
    if (cells.kind in _TIMES) != (column.kind in _TIMES) and not np.isnan(cells.values).all():
        raise WhytreeError(f"column {quoted(column.name)} held {column.kind}s in training, but has {cells.kind}s here")
    if column.kind == Kind.BOOLEAN and cells.kind == Kind.NUMBER:
        odd = cells.values[(cells.values != 0) & (cells.values != 1) & ~np.isnan(cells.values)]
        if len(odd):
            raise WhytreeError(f"column {quoted(column.name)} held true and false in training, but has {odd[0]:g} here")
    if column.kind == Kind.DATE and cells.kind == Kind.DATETIME:
        return np.floor(cells.values / DAY) * DAY, None
    return cells.values, None


def _read_as(cells: Cells, column: Column) -> Cells:
    """Text, where the model has numbers, booleans or dates."""
    import polars as pl

    from whytree.table.inference import read_as

    text = pl.Series([None if label is None else spelled(label) for label in cells.labels], dtype=pl.String)
    places = pl.Series(np.where(cells.values < 0, len(text), cells.values).astype(np.uint32))
    return cells_of(read_as(text.extend_constant(None, 1).gather(places), column), column.name)


def _match_categories(cells: Cells, column: Column) -> tuple[Array, str | None]:
    codes = [-1 if label is None else column.finder.find(label) for label in cells.labels]
    unseen = [place for place, code in enumerate(codes) if code < 0 and cells.labels[place] is not None]
    note = None
    if unseen:
        counts = np.bincount(cells.values[cells.values >= 0].astype(np.intp), minlength=len(codes))
        values = [
            quoted(spelled(cells.labels[p]))
            for p in sorted(unseen, key=lambda p: (-counts[p], str(cells.labels[p])))
            if counts[p]
        ]
        if values:
            rows = counted(int(counts[unseen].sum()), "row")
            note = f"column {quoted(column.name)} has values that training never saw, treated as blank in {rows}: "
            note += listed(values)
    return recoded(cells, codes), note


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
    for number, label in enumerate(given):
        if places[number] < 0:
            places[number] = len(known)
            known.append(label)
    return Target(Outcome(outcome.name, np.array(known, object)), np.array(places)[target.values], target.weights)
