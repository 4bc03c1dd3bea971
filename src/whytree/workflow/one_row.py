"""One row to explain: from a file, from typed values, or from both."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, counted, listed, quoted, warn
from whytree.model.model import Model
from whytree.table.schema import LabelIndex
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.table import Table
from whytree.workflow.new_rows import rows_for, sheet_for


def one_row(
    model: Model, data: Path | None, number: int | None, settings: Sequence[str], reading: ReadOptions
) -> Table:
    """Row `number` of a file, with the values that `settings` such as "age=45" give in place of its own."""
    typed = dict(_column_and_text(model, setting) for setting in settings)
    if data is None and (number is not None or not typed):
        raise WhytreeError("give a table and its --row, or values with --set COLUMN=VALUE")
    names = model.schema.names
    cells = {name: pl.Series([typed.get(place)], dtype=pl.String) for place, name in enumerate(names)}
    given = rows_for(model, Sheet("--set", pl.DataFrame(cells), is_text=True), reading, 1)
    if data is None:
        if unset := [quoted(name) for place, name in enumerate(names) if place not in typed]:
            warn(f"took {listed(unset)} as blank; --set gives a value")
        return given
    in_file = _row_of(model, sheet_for(model, data, reading), number, reading)
    tables = [given if place in typed else in_file for place in range(len(names))]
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


def _row_of(model: Model, sheet: Sheet, number: int | None, reading: ReadOptions) -> Table:
    """One row, counting from 1. The whole file is typed, since other rows may show how its values are written."""
    if number is None and sheet.cells.height == 1:
        number = 1
    if number is None or not 1 <= number <= sheet.cells.height:
        rows = counted(sheet.cells.height, "row")
        raise WhytreeError(f"{sheet.source} has {rows}; choose one with --row, counting from 1 under the header")
    with warnings.catch_warnings(action="ignore"):  # they would be about other rows; the explanation covers this one
        return rows_for(model, sheet, reading, 1).take(np.array([number - 1]))
