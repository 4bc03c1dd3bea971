"""From a file to the rows that a model is used on, read with the model's types."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from whytree.errors import WhytreeError, counted
from whytree.files.reading import read_examples, read_sheet
from whytree.model.model import Model
from whytree.table.inference import ColumnParser, typed_columns
from whytree.table.matching import places_of
from whytree.table.schema import Column, Kind, LabelIndex
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.table import Table
from whytree.table.target import Target, read_target, read_weights
from whytree.workflow.breakdown import Breakdown, breakdown_of
from whytree.workflow.examples import column_named, require_rows, rows_with_known_target
from whytree.workflow.novelty import Novelty


def with_expected_columns(model: Model, reading: ReadOptions) -> ReadOptions:
    """The reading, told which columns the model needs, since they show where a header is."""
    return replace(reading, expected=model.schema.names if model.schema.named else ())


def sheet_for(model: Model, data: Path, reading: ReadOptions) -> Sheet:
    """Every row of a file, as `predict` counts them. There must be at least one."""
    return require_rows(read_sheet(data, with_expected_columns(model, reading), _categorical(model)))


def typed_for(model: Model, sheet: Sheet, reading: ReadOptions) -> pl.DataFrame:
    """The model's columns, under its names and with its types."""
    typed, _ = typed_columns(sheet, _model_columns(model, sheet, None), reading, model.training.conventions)
    return _under_model_names(model, typed)


def rows_for(model: Model, sheet: Sheet, reading: ReadOptions, threads: int) -> Table:
    """The sheet's rows, matched to the model, with even the columns that it does not use."""
    return model.table_for(typed_for(model, sheet, reading), threads, every_column=True)


def rows_in_batches(
    model: Model, batches: Iterable[Sheet], reading: ReadOptions, threads: int, every_column: bool = False
) -> Iterator[tuple[Sheet, Table]]:
    """Each batch, with its rows matched to the model. Notes are about the whole file, and come before the last."""
    novelty = Novelty(model)
    for sheet, typed, is_last in _typed_batches(model, batches, reading):
        table = model.table_for(_under_model_names(model, typed), threads, quiet=True, every_column=every_column)
        novelty.add(table)
        if is_last:
            novelty.warn_of_new_categories()
            novelty.warn_of_strays()
        yield sheet, table


def _typed_batches(
    model: Model, batches: Iterable[Sheet], reading: ReadOptions
) -> Iterator[tuple[Sheet, pl.DataFrame, bool]]:
    """Each batch, its typed columns, and whether it is the last."""
    parser = None
    has_studied_all = False
    done = 0
    sheets = _marking_last(batches)
    while entry := next(sheets, None):
        sheet, is_last = entry
        parser = parser or ColumnParser(_model_columns(model, sheet, None), reading, model.training.conventions)
        if not (has_studied_all or parser.study(sheet) or is_last):
            # This batch leaves the types in doubt, so look at all of the rest, and then come back to it.
            for later, _ in sheets:
                parser.study(later)
            has_studied_all = True
            sheets = islice(_marking_last(batches), done, None)
            continue
        typed = parser.typed(sheet)
        if is_last:
            parser.finish()
        yield sheet, typed, is_last
        done += 1


def _marking_last(batches: Iterable[Sheet]) -> Iterator[tuple[Sheet, bool]]:
    return ((sheet, after is None) for sheet, after in pairwise(chain(batches, [None])) if sheet)


def rows_with_answers(
    model: Model, data: Path, target: str | None, reading: ReadOptions, threads: int
) -> tuple[Table, Target]:
    """A file's rows whose answer is known, and those answers. The `target` is by default named as in training."""
    table, answers, _ = rows_with_breakdown(model, data, target, None, reading, threads)
    return table, answers


def rows_with_breakdown(
    model: Model, data: Path, target: str | None, by: str | None, reading: ReadOptions, threads: int
) -> tuple[Table, Target, Breakdown | None]:
    """`rows_with_answers`, and the groups that the column `by` makes of those rows."""
    target = target or model.outcome.name
    if target is None:
        raise WhytreeError("the model's target had no name; say which column it is with --target")
    as_text = [target, *_categorical(model), *model.training.roles.values()]
    sheet = require_rows(read_examples(data, with_expected_columns(model, reading), as_text))
    target = column_named(target, sheet)
    weight = _column_in_role(model, sheet, "weight")
    group = _column_in_role(model, sheet, "group")
    by = by and column_named(by, sheet)

    wanted = _model_columns(model, sheet, target, by)
    wanted.setdefault(target, target_column(model, target))
    if weight:
        wanted.setdefault(weight, Column(weight, Kind.NUMBER))
    if group:
        wanted.setdefault(group, Column(group, Kind.CATEGORY))
    if by:
        wanted.setdefault(by, None)
    typed, _ = typed_columns(sheet, wanted, reading, model.training.conventions)
    known = rows_with_known_target(typed[target])
    if weight:  # before rows go, while a message can still give a bad weight's row
        read_weights(typed[weight].set(~known, 0), typed.height)
    typed = typed.filter(known)

    weights = typed[weight] if weight else None
    groups = typed[group] if group else None
    answers = read_target(typed[target], model.outcome.classes is not None, typed.height, weights, groups)
    table = model.table_for(_under_model_names(model, typed), threads, every_column=True)
    return table, model.target_for(answers), breakdown_of(by, typed[by], typed.height) if by else None


def _categorical(model: Model) -> list[str]:
    return [column.name for column in model.schema.columns if column.is_read_as_text]


def _column_in_role(model: Model, sheet: Sheet, role: str) -> str | None:
    """The sheet's name for the column that gave training its "weight" or its "group", if it has that column."""
    if role not in model.training.roles:
        return None
    place = LabelIndex(sheet.cells.columns).find(model.training.roles[role])
    return sheet.cells.columns[place] if place >= 0 else None


def _model_columns(model: Model, sheet: Sheet, target: str | None, by: str | None = None) -> dict[str, Column | None]:
    """Each of the model's columns, by its name in the sheet. The column `by` may or may not be one of them."""
    names = sheet.cells.columns
    schema = model.schema
    if target is None and not sheet.headings and model.outcome.name in names and _lacks_a_column(model, names):
        names_in_training = [name for name in (*names, f"column_{len(names) + 1}") if name != model.outcome.name]
        return {names[names_in_training.index(column.name)]: column for column in schema.columns}
    if schema.named or set(schema.names) <= set(names):
        names = [names[place] for place in places_of(schema.names, names, sheet.source)]
    else:
        names = [name for name in names if name != target]
        if len(names) > len(schema):
            names = [name for name in names if name != by]
    if len(names) != len(schema):
        raise WhytreeError(
            f"the model takes {counted(len(schema), 'unnamed column')}, but {sheet.source} has {len(names)}"
        )
    return dict(zip(names, schema.columns, strict=True))


def _lacks_a_column(model: Model, names: list[str]) -> bool:
    """Whether a file with no header is the training file less its target, so that its later columns moved up."""
    width = model.training.conventions.headerless_width
    if width is not None:
        return len(names) == width - 1
    last = f"column_{len(names) + 1}"  # the model may not know that width
    return last in model.schema.names and set(model.schema.names) <= {*names, last}


def _under_model_names(model: Model, typed: pl.DataFrame) -> pl.DataFrame:
    """The model's columns, which come first in the frame, without any that follow them."""
    return pl.DataFrame(dict(zip(model.schema.names, typed, strict=False)))


def target_column(model: Model, name: str) -> Column:
    """The type to read the true answers as."""
    classes = model.outcome.classes
    if classes is None or classes.dtype.kind in "iuf":
        return Column(name)
    if classes.dtype == bool:
        return Column(name, Kind.BOOLEAN)
    return Column(name, Kind.CATEGORY, tuple(classes.tolist()))
