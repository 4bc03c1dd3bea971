"""A row's values: as the user gave them, in words, and for JSON."""

import datetime as dt
import math
from typing import Any

import numpy as np

from whytree.errors import quoted
from whytree.model.conditions import plain_value, value_text
from whytree.table.schema import spelled
from whytree.table.table import Table

BLOCK_CELLS = 1 << 22  # rows are explained in blocks of so many values, which is 32 MB
_SINGLE_PRECISION_LIMIT = 1e7  # above about this, a float32 has no decimals to shorten
_LONGEST_TYPED_NUMBER = 12  # characters; a longer one that a float32 holds exactly is taken to have been a float32


def cell_of(table: Table, row: int, column: int, value: float) -> tuple[Any, str]:
    """A cell's value as the user gave it, and in words. `value` is the number that the table holds for it."""
    if not math.isnan(value):
        fits_float32 = abs(value) < _SINGLE_PRECISION_LIMIT and float(np.float32(value)) == value
        if fits_float32 and len(str(value)) > _LONGEST_TYPED_NUMBER:
            return float(value), str(np.float32(value))  # 0.1, and not 0.10000000149011612
        described = table.schema[column]
        return plain_value(value, described), value_text(value, described)
    unseen = table.unseen.get(column)
    if unseen is None or unseen.values[row] < 0:
        return None, "blank"
    label = unseen.labels[unseen.values[row]]
    return label, quoted(spelled(label))


def for_json(value: Any) -> Any:
    """The value, or its text if JSON has no type for it."""
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
