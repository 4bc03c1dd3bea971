"""A row's own values, and what is unusual about them."""

import datetime as dt
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from whytree.errors import listed, printable, quoted
from whytree.kernels.layout import Array
from whytree.model.conditions import plain_value, value_text
from whytree.model.model import Model
from whytree.table.schema import spelled
from whytree.table.table import Table


class Oddity(IntEnum):
    NONE = 0
    BLANK = 1
    UNSEEN = 2
    OUT_OF_RANGE = 3


def oddities(model: Model, table: Table, rows: range) -> Array:
    """By row and column."""
    values = table.by_row(rows)
    found = np.isnan(values).view(np.uint8) + model.training.outside(values) * np.uint8(Oddity.OUT_OF_RANGE)
    for column, cells in table.unseen.items():
        found[cells.values[rows.start : rows.stop] >= 0, column] = Oddity.UNSEEN
    return found


def cell_of(table: Table, row: int, column: int, value: float) -> tuple[Any, str]:
    """A value as the user gave it, and in words."""
    if value == value:
        if abs(value) < 1e7 and float(np.float32(value)) == value and len(str(value)) > 12:  # 0.1, held as float32
            return float(value), str(np.float32(value))
        return plain_value(value, table.schema[column]), value_text(value, table.schema[column])
    cells = table.unseen.get(column)
    if cells is None or cells.values[row] < 0:
        return None, "blank"
    label = cells.labels[cells.values[row]]
    return label, quoted(spelled(label))


def for_json(value: Any) -> Any:
    if isinstance(value, dt.date):
        return value.isoformat()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def caution_text(model: Model, oddity: int, columns: Sequence[int]) -> str:
    names, one = listed([printable(model.schema[column].name) for column in columns]), len(columns) == 1
    if oddity == Oddity.BLANK:
        never = not model.is_imported and not model.training.ranges["blanks"][list(columns)].any()
        return f"{names} {'is' if one else 'are'} blank{', which no training row was' * never}."
    if oddity == Oddity.UNSEEN:
        return f"{names} {'has' if one else 'have'} a value that training never saw, which counts as a blank."
    low, high = (
        value_text(model.training.ranges[end][columns[0]], model.schema[columns[0]]) for end in ("low", "high")
    )
    return f"{names} {'is' if one else 'are'} outside the training range{f', {low} to {high}' * one}."
