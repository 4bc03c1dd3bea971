"""What each column held in training, with its extremes rounded, since each of those is one row's value."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.errors import counted
from whytree.model.conditions import clock_time, value_text
from whytree.model.model import Model
from whytree.report.privacy import roughly
from whytree.table.cells import moment_text
from whytree.table.schema import DAY, SECOND, Kind
from whytree.table.zones import UTC, moments_at

_MAX_COLUMNS = 200  # in the table, which can then still be read
_MINUTE = 60  # seconds


class ColumnRow(NamedTuple):
    """A column's row in the table of what was learned from."""

    name: str
    held: str
    blanks: str


def with_rough_ranges(model: Model) -> Model:
    """The model with each column's training range widened to round numbers, whole minutes or days."""
    ranges = model.training.ranges.copy()
    for place in np.flatnonzero(model.used_columns | (np.arange(len(ranges)) < _MAX_COLUMNS)).tolist():
        extent = ranges[place]
        if math.isfinite(extent["low"]) or math.isfinite(extent["high"]):
            extent["low"], extent["high"] = _widened(model, place)
    return replace(model, training=replace(model.training, ranges=ranges))


def days_rounded_to(model: Model, place: int) -> int:
    """The days by which a column of dates is rounded: a hundredth of its range, as a birth date is a person's.

    The time by which rows are ordered is nobody's, and the reader must know just where it ends.
    """
    extent = model.training.ranges[place]
    days = (extent["high"] - extent["low"]) / DAY
    return 1 if place == model.training.time or not math.isfinite(days) else max(1, int(days // 100))


def _widened(model: Model, place: int) -> tuple[float, float]:
    column = model.schema[place]
    extent = model.training.ranges[place]
    low = extent["low"].item()
    high = extent["high"].item()
    if column.is_date:
        step = days_rounded_to(model, place) * DAY
        first_midnight = clock_time(low, column) // step * step
        last_midnight = clock_time(high, column) // step * step + step - DAY
        rest_of_day = 0 if column.kind == Kind.DATE else DAY - _MINUTE * SECOND
        start, end = moments_at(np.array([first_midnight, last_midnight + rest_of_day]), column.zone or UTC).tolist()
        return min(start, low), end
    if column.is_clock:
        return low // _MINUTE * _MINUTE, -(-high // _MINUTE) * _MINUTE
    if column.kind == Kind.NUMBER:
        return roughly(low, extent, "down"), roughly(high, extent, "up")
    return low, high


def column_rows(model: Model) -> list[ColumnRow]:
    """The rows for the first columns of a model that has rough ranges."""
    rows = []
    for place in range(min(len(model.schema), _MAX_COLUMNS)):
        blanks = "not known" if model.is_imported else f"{model.training.ranges[place]['blanks']:,}"
        rows.append(ColumnRow(model.schema[place].name, _contents_text(model, place), blanks))
    return rows


def _contents_text(model: Model, place: int) -> str:
    """What a column held in training, such as "numbers, from about 18 to 90"."""
    column = model.schema[place]
    extent = model.training.ranges[place]
    if extent["blanks"] == model.training.rows:
        return "nothing"
    if model.is_imported:
        return "numbers"
    if column.kind == Kind.TEXT:
        return "text"
    if column.has_categories:
        return counted(column.category_count, "category", "categories")
    if column.kind == Kind.BOOLEAN:
        return "true or false"
    ends = [extent["low"].item(), extent["high"].item()]
    if column.is_date:
        first, last = (moment_text(clock_time(end, column) // DAY * DAY) for end in ends)
        return f"{'dates' if column.kind == Kind.DATE else 'dates and times'}, from about {first} to {last}"
    low, high = (value_text(end, column) for end in ends)
    return f"{'times of day' if column.is_clock else 'numbers'}, from about {low} to {high}"
