"""From a file to the rows that a model is used on, read with the model's types."""

import polars as pl

from whytree.cli.examples import column_named, with_known_target
from whytree.errors import WhytreeError, counted
from whytree.model.model import Model
from whytree.table.frames import frame_of
from whytree.table.inference import typed_columns
from whytree.table.matching import matched_table, matched_target, places_of
from whytree.table.reading import without_totals
from whytree.table.schema import Column, Kind
from whytree.table.sheet import Reading, Sheet
from whytree.table.table import Table
from whytree.table.target import Target, read_target


def rows_for(model: Model, sheet: Sheet, reading: Reading, threads: int) -> Table:
    return _matched(
        model, typed_columns(sheet, _wanted(model, sheet, None), reading, model.training.habits)[0], threads
    )


def rows_with_answers(
    model: Model, sheet: Sheet, target: str | None, reading: Reading, threads: int
) -> tuple[Table, Target]:
    """Only the rows whose answer is known. The `target` column is by default named as in training."""
    target, sheet = target or model.outcome.name, without_totals(sheet)
    if target is None:
        raise WhytreeError("the model's target had no name; say which column it is with --target")
    if not sheet.cells.height:
        raise WhytreeError(f"{sheet.source} has no rows of data")
    target = column_named(target, sheet)
    wanted = _wanted(model, sheet, target)
    wanted.setdefault(target, _target_column(model, target))
    table = with_known_target(typed_columns(sheet, wanted, reading, model.training.habits)[0], target)
    answers = read_target(table[target], model.outcome.classes is not None, table.height)
    return _matched(model, table, threads), matched_target(answers, model.outcome)


def _wanted(model: Model, sheet: Sheet, target: str | None) -> dict[str, Column | None]:
    """By its name in the sheet, each of the model's columns."""
    names, schema = sheet.cells.columns, model.schema
    if schema.named or set(schema.names) <= set(names):
        names = [names[place] for place in places_of(schema.names, names, sheet.source)]
    elif len(names := [name for name in names if name != target]) != len(schema):
        raise WhytreeError(
            f"the model takes {counted(len(schema), 'unnamed column')}, but {sheet.source} has {len(names)}"
        )
    return dict(zip(names, schema.columns, strict=True))


def _matched(model: Model, table: pl.DataFrame, threads: int) -> Table:
    return matched_table(
        frame_of(pl.DataFrame(dict(zip(model.schema.names, table, strict=False)))), model.schema, threads
    )


def _target_column(model: Model, name: str) -> Column:
    classes = model.outcome.classes
    if classes is None or classes.dtype.kind in "iuf":
        return Column(name)
    return Column(name, Kind.BOOLEAN) if classes.dtype == bool else Column(name, Kind.CATEGORY, tuple(classes.tolist()))
