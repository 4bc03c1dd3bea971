"""One row to explain, from a file, from typed values or from both; and the past cases to compare it with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, collecting_notes, counted, listed, quoted, warn
from whytree.explain.similar import PastCases
from whytree.model.model import Model
from whytree.table.inference import typed_columns
from whytree.table.schema import LabelIndex
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.table import Table
from whytree.workflow.examples import column_named, rows_with_known_target
from whytree.workflow.new_rows import rows_for, sheet_for, target_column


class RowSource(NamedTuple):
    """Row `number` of a file, with the values that `settings` such as "age=45" give in place of its own."""

    data: Path | None
    number: int | None  # counting from 1
    settings: Sequence[str]


class RowAndCases(NamedTuple):
    """A row, and the other rows that came with it."""

    row: Table
    real: Table | None  # rows that show which values go together
    past: PastCases | None


class _File(NamedTuple):
    sheet: Sheet
    table: Table


def row_and_cases(
    model: Model, source: RowSource, cases: Path | None, target: str | None, reading: ReadOptions
) -> RowAndCases:
    """The row, and the file of past `cases`. That is by default the row's own file, if it has the `target`."""
    typed = dict(_column_and_text(model, setting) for setting in source.settings)
    if source.data is None and (source.number is not None or not typed):
        raise WhytreeError("give a table and its --row, or values with --set COLUMN=VALUE")
    row = _typed_row(model, typed, reading)
    file = None
    row_place = None
    if source.data is not None:
        file = _read(model, source.data, reading)
        row_place = _place_of(file.sheet, source.number)
        row = _overlaid(file.table.take(np.array([row_place])), row, typed)
    elif unset := [quoted(name) for place, name in enumerate(model.schema.names) if place not in typed]:
        warn(f"took {listed(unset)} as blank; --set gives a value")

    if cases is not None and (source.data is None or cases.resolve() != source.data.resolve()):
        file = _read(model, cases, reading)
        row_place = None
    if file is None:
        return RowAndCases(row, None, None)
    outcomes = _outcomes(model, file.sheet, target, reading)
    if outcomes is None and cases is None:  # these are new rows, and not past cases
        return RowAndCases(row, file.table, None)
    return RowAndCases(row, file.table, _past_cases(file.table, outcomes, row_place))


def _typed_row(model: Model, typed: dict[int, str], reading: ReadOptions) -> Table:
    """A row with these texts, which are by column, and otherwise blanks."""
    cells = {name: pl.Series([typed.get(place)], dtype=pl.String) for place, name in enumerate(model.schema.names)}
    return rows_for(model, Sheet("--set", pl.DataFrame(cells), is_text=True), reading, 1)


def _overlaid(in_file: Table, given: Table, typed: dict[int, str]) -> Table:
    """A file's row, with the `typed` columns of the given one."""
    tables = [given if place in typed else in_file for place in range(len(given.schema))]
    columns = tuple(table.schema[place] for place, table in enumerate(tables))  # each holds its own texts
    values = [table.column(place) for place, table in enumerate(tables)]
    unseen = {place: cells for place, cells in in_file.unseen.items() if place not in typed}
    return Table(replace(given.schema, columns=columns), 1, values, {**unseen, **given.unseen})


def _column_and_text(model: Model, setting: str) -> tuple[int, str]:
    """The column and the value in "COLUMN=VALUE". Either side may hold an equals sign of its own."""
    marks = [place for place, letter in enumerate(setting) if letter == "="]
    if not marks:
        raise WhytreeError(f"--set takes COLUMN=VALUE, not {quoted(setting)}")
    finder = LabelIndex(model.schema.names)
    mark = next((mark for mark in reversed(marks) if finder.find(setting[:mark]) >= 0), marks[0])
    return model.schema.place_of(setting[:mark]), setting[mark + 1 :]


def _read(model: Model, path: Path, reading: ReadOptions) -> _File:
    """A whole file. Even for one row it is all typed, since other rows may show how its values are written."""
    sheet = sheet_for(model, path, reading)
    with collecting_notes():  # they would be about other rows; the explanation covers this one
        return _File(sheet, rows_for(model, sheet, reading, 1))


def _place_of(sheet: Sheet, number: int | None) -> int:
    if number is None and sheet.cells.height == 1:
        number = 1
    if number is None or not 1 <= number <= sheet.cells.height:
        rows = counted(sheet.cells.height, "row")
        raise WhytreeError(f"{sheet.source} has {rows}; choose one with --row, counting from 1 under the header")
    return number - 1


def _outcomes(model: Model, sheet: Sheet, target: str | None, reading: ReadOptions) -> pl.Series | None:
    """The sheet's true answers, with nulls for blanks, or None if it has none."""
    if target is not None:
        return _answers_in(model, sheet, column_named(target, sheet), reading)
    if model.outcome.name is None:
        return None
    try:
        return _answers_in(model, sheet, column_named(model.outcome.name, sheet), reading)
    except WhytreeError:  # new rows may lack the column, or have "pending" in it
        return None


def _answers_in(model: Model, sheet: Sheet, name: str, reading: ReadOptions) -> pl.Series:
    with collecting_notes():
        typed, _ = typed_columns(sheet, {name: target_column(model, name)}, reading, model.training.conventions)
        answers = typed[name]
        return pl.select(pl.when(rows_with_known_target(answers)).then(answers)).to_series()


def _past_cases(table: Table, outcomes: pl.Series | None, row_place: int | None) -> PastCases:
    """A file's rows but for the row itself and any whose outcome is not known."""
    is_case = np.ones(table.rows, bool) if outcomes is None else outcomes.is_not_null().to_numpy().copy()
    if row_place is not None:
        is_case[row_place] = False
    places = np.flatnonzero(is_case)
    known = None if outcomes is None else outcomes.gather(places).to_numpy()
    return PastCases(table.take(places), known, numbers=places + 1)
