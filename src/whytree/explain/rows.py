"""A row's own values: as the user gave them, in words, and for JSON."""

import datetime as dt
import math
from typing import Any

import numpy as np

from whytree.errors import quoted
from whytree.model.conditions import plain_value, value_text
from whytree.table.schema import spelled
from whytree.table.table import Table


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
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
