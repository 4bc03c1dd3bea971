"""From a file to the rows that a model is used on, read with the model's types."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from whytree.cli.examples import column_named, with_known_target, with_rows
from whytree.cli.novelty import Novelty
from whytree.errors import WhytreeError, counted
from whytree.files.reading import read_examples, read_sheet
from whytree.model.model import Model
from whytree.table.inference import ColumnParser, typed_columns
from whytree.table.matching import places_of
from whytree.table.schema import Column, Finder, Kind
from whytree.table.sheet import Reading, Sheet
from whytree.table.table import Table
from whytree.table.target import Target, read_target


def expecting(model: Model, reading: Reading) -> Reading:
    return replace(reading, expected=model.schema.names if model.schema.named else ())


def _categorical(model: Model) -> list[str]:
    return [column.name for column in model.schema.columns if column.has_categories]


def sheet_for(model: Model, data: Path, reading: Reading) -> Sheet:
    """Every row, as `predict` counts them. There must be at least one."""
    return with_rows(read_sheet(data, expecting(model, reading), _categorical(model)))


def typed_for(model: Model, sheet: Sheet, reading: Reading) -> pl.DataFrame:
    """The model's columns, under its names."""
    typed = typed_columns(sheet, _wanted(model, sheet, None), reading, model.training.conventions)[0]
    return pl.DataFrame(dict(zip(model.schema.names, typed, strict=True)))


def rows_for(model: Model, sheet: Sheet, reading: Reading, threads: int) -> Table:
    return _matched(model, typed_for(model, sheet, reading), threads)


def rows_in_batches(
    model: Model, batches: Iterable[Sheet], reading: Reading, threads: int
) -> Iterator[tuple[Sheet, Table]]:
    """Notes are about the whole file, and come before the last batch."""
    novelty, parser, studied, done = Novelty(model), None, False, 0
    sheets = _marking_last(batches)
    while entry := next(sheets, None):
        sheet, last = entry
        parser = parser or ColumnParser(_wanted(model, sheet, None), reading, model.training.conventions)
        if not (studied or parser.study(sheet) or last):
            # This batch leaves the types in doubt, so look at all of the rest, and then come back to it.
            for later, _ in sheets:
                parser.study(later)
            sheets, studied = islice(_marking_last(batches), done, None), True
            continue
        table = _matched(model, parser.typed(sheet), threads, quiet=True)
        novelty.add(table)
        if last:
            parser.finish()
            novelty.tell()
        yield sheet, table
        done += 1


def _marking_last(batches: Iterable[Sheet]) -> Iterator[tuple[Sheet, bool]]:
    return ((sheet, after is None) for sheet, after in pairwise(chain(batches, [None])) if sheet)


def rows_with_answers(
    model: Model, data: Path, target: str | None, reading: Reading, threads: int
) -> tuple[Table, Target]:
    """Only the rows whose answer is known. The `target` column is by default named as in training."""
    target = target or model.outcome.name
    if target is None:
        raise WhytreeError("the model's target had no name; say which column it is with --target")
    as_text = [target, *_categorical(model), *model.training.roles.values()]
    sheet = with_rows(read_examples(data, expecting(model, reading), as_text))
    target = column_named(target, sheet)
    wanted = _wanted(model, sheet, target)
    wanted.setdefault(target, _target_column(model, target))
    places = {role: Finder(sheet.cells.columns).find(name) for role, name in model.training.roles.items()}
    roles = {role: sheet.cells.columns[place] for role, place in places.items() if place >= 0}
    wanted |= {
        name: Column(name, Kind.NUMBER if role == "weight" else Kind.CATEGORY)
        for role, name in roles.items()
        if name not in wanted
    }
    table = with_known_target(typed_columns(sheet, wanted, reading, model.training.conventions)[0], target)
    given = (table[roles[role]] if role in roles else None for role in ("weight", "group"))
    answers = read_target(table[target], model.outcome.classes is not None, table.height, *given)
    return _matched(model, table, threads, every_column=True), model.target_for(answers)


def _wanted(model: Model, sheet: Sheet, target: str | None) -> dict[str, Column | None]:
    """By its name in the sheet, each of the model's columns."""
    names, schema = sheet.cells.columns, model.schema
    if target is None and not sheet.headings and model.outcome.name in names and _lacks_a_column(model, names):
        names_then = [name for name in (*names, f"column_{len(names) + 1}") if name != model.outcome.name]
        return {names[names_then.index(column.name)]: column for column in schema.columns}
    if schema.named or set(schema.names) <= set(names):
        names = [names[place] for place in places_of(schema.names, names, sheet.source)]
    elif len(names := [name for name in names if name != target]) != len(schema):
        raise WhytreeError(
            f"the model takes {counted(len(schema), 'unnamed column')}, but {sheet.source} has {len(names)}"
        )
    return dict(zip(names, schema.columns, strict=True))


def _lacks_a_column(model: Model, names: list[str]) -> bool:
    """Whether a file with no header is the training file less its target, so that its later columns moved up."""
    last = f"column_{len(names) + 1}"
    return last in model.schema.names and set(model.schema.names) <= {*names, last}


def _matched(model: Model, table: pl.DataFrame, threads: int, quiet: bool = False, every_column: bool = False) -> Table:
    """The model's columns come first in the table, and any after them are ignored."""
    own = pl.DataFrame(dict(zip(model.schema.names, table, strict=False)))
    return model.table_for(own, threads, quiet=quiet, every_column=every_column)


def _target_column(model: Model, name: str) -> Column:
    classes = model.outcome.classes
    if classes is None or classes.dtype.kind in "iuf":
        return Column(name)
    return Column(name, Kind.BOOLEAN) if classes.dtype == bool else Column(name, Kind.CATEGORY, tuple(classes.tolist()))
