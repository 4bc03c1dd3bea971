"""Divide rows by a column's values: each category, a date's periods, or a number's bands."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, collecting_notes, counted
from whytree.model.conditions import value_text
from whytree.table.frames import Frame, as_array, training_table
from whytree.table.schema import Column, Kind, spelled
from whytree.table.zones import clock_times_at

_MAX_CATEGORIES = 60  # room for a country's states. The smallest of any more are taken together.
_MAX_VALUES = 24  # numbers that are listed one by one, as the hours of a day are
_MAX_PERIODS = 18  # a year and a half by month, which fits a screen
_BANDS = 5  # fifths, each of which still has enough rows to judge
_SLACK = 0.05  # of the rows, which a band may gain or lose in order to end at a round number
_MOST_DIGITS = 17  # tell any two floats apart
_MONDAY = 4  # the first, in days since 1970
_BLANK = "(blank)"
_OTHERS = "(others)"


class Breakdown(NamedTuple):
    """Some rows, divided into named groups."""

    column: str | None
    names: list[str]
    codes: Array  # by row, the place of its group's name


def breakdown_of(name: str | None, cells: Any, n_rows: int) -> Breakdown:
    """The groups that a user's column makes. Its blanks are a group of their own."""
    if not hasattr(cells, "shape"):
        cells = as_array(cells)
    if cells.shape != (n_rows,):
        raise WhytreeError(f"by must be a column's name, or have a value for each of {counted(n_rows, 'row')}")
    with collecting_notes():  # which would be about learning from the column
        table = training_table(Frame(n_rows, 1, [name or "by"], lambda _: cells), None, 1)
    return breakdown_by_column(table.schema[0], table.column(0))._replace(column=name)


def breakdown_by_column(column: Column, values: Array) -> Breakdown:
    """The groups that the values of a table's column make."""
    is_filled = ~np.isnan(values)
    codes = np.zeros(len(values), np.int64)
    names: list[str] = []
    if is_filled.any():
        divide = _by_period if column.is_date else _by_number if column.kind == Kind.NUMBER else _by_category
        names, codes[is_filled] = divide(values[is_filled], column)
    codes[~is_filled] = len(names)
    return Breakdown(column.name, [*names, _BLANK], codes)


def _by_category(values: Array, column: Column) -> tuple[list[str], Array]:
    labels = column.labels if column.texts is None else column.texts.values
    codes = values.astype(np.int64)
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CATEGORIES])
    places = np.full(len(labels), len(largest))
    places[largest] = np.arange(len(largest))
    return [*(spelled(labels[code]) for code in largest), _OTHERS], places[codes]


def _by_number(values: Array, column: Column) -> tuple[list[str], Array]:
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    if len(distinct) <= _MAX_VALUES:
        return [value_text(value, column) for value in distinct.tolist()], np.searchsorted(distinct, values)
    shares = np.arange(1, _BANDS)[:, None] / _BANDS + [-_SLACK, 0, _SLACK]
    ends = sorted({_roundest(*near) for near in ordered[(shares * len(ordered)).astype(np.int64)].tolist()})
    texts = [value_text(end, column) for end in ends]
    between = [f"over {low}, up to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *between, f"over {texts[-1]}"], np.searchsorted(ends, values)


def _roundest(low: float, value: float, high: float) -> float:
    """The value, in the fewest digits that keep it from `low` to `high`."""
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))
    return next(rounding for rounding in roundings if low <= rounding <= high)


def _by_period(values: Array, column: Column) -> tuple[list[str], Array]:
    """The shortest periods of which there are not too many, by the clocks of the column's zone."""
    distinct, places = np.unique(values, return_inverse=True)
    moments = clock_times_at(distinct, column.zone).astype(np.int64).astype("M8[us]")
    days = moments.astype("M8[D]")
    months = moments.astype("M8[M]")
    years = moments.astype("M8[Y]")
    choices: list[tuple[Array, Callable[[Any], str]]] = [
        (days, str),
        (days - (days.astype(np.int64) - _MONDAY) % 7, lambda monday: f"week of {monday}"),
        (months, str),
        (months - months.astype(np.int64) % 3, _quarter_name),
        (years, str),
        (years - years.astype(np.int64) % 10, lambda year: f"{year}s"),
    ]
    if days.min() == days.max() and column.kind == Kind.DATETIME:
        choices = [(moments.astype("M8[h]"), lambda hour: f"{hour}:00".replace("T", " "))]
    starts, name_of = next((choice for choice in choices if len(np.unique(choice[0])) <= _MAX_PERIODS), choices[-1])
    periods, codes = np.unique(starts, return_inverse=True)
    return [name_of(period) for period in periods], codes[places]


def _quarter_name(month: Any) -> str:
    return f"{month.astype('M8[Y]')} Q{month.astype(np.int64) % 12 // 3 + 1}"
