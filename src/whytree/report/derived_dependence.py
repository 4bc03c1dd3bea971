"""Partial dependence on a date's parts and a text's words. Each is set by editing real dates and texts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.gains import leading_words
from whytree.features.dates import MONTHS, WEEKDAYS, part_values
from whytree.features.wording import as_written
from whytree.model.model import Model
from whytree.table.schema import DAY, DAY_SECONDS, SECOND, Column, DatePart, Kind, Texts
from whytree.table.table import Table
from whytree.table.zones import UTC, clock_times_at, moments_at

_WORDS_TRIED = 30  # from which those that move the prediction most are drawn
_TIME_STEP = 1800  # seconds between the points of a day
_WEEK = len(WEEKDAYS) * DAY
_DAYS_IN_LONGEST_MONTH = 31


class Sweep(NamedTuple):
    """One column of a sample of rows, as it is at each point of a plot."""

    axis: Column  # names the plot, and describes its points
    points: Array
    column: Column  # with any texts that the cells stand for
    cells: Array  # by point and row


def word_sweep(model: Model, sample: Table, place: int) -> Sweep:
    """The sample's texts, with each of the column's leading words added in turn."""
    column = sample.schema[place]
    words = leading_words(model, place, _WORDS_TRIED)
    distinct_texts = column.texts.values if column.texts else ()
    texts = ["" if code != code else distinct_texts[int(code)] for code in sample.column(place).tolist()]
    edited = Texts(tuple(f"{text} {word}" for word in words for text in texts))
    axis = Column(f"{column.name}, with a word added", Kind.CATEGORY, tuple(map(as_written, words)))
    cells = np.arange(float(len(edited.values))).reshape(len(words), sample.rows)
    return Sweep(axis, np.arange(float(len(words))), replace(column, texts=edited), cells)


def date_sweeps(model: Model, sample: Table, place: int, grid: Array) -> Iterator[Sweep]:
    """A sweep for each part that the model asks about, and one along the `grid` if it asks about the date itself."""
    column = model.schema[place]
    zone = column.zone or UTC
    moments = sample.column(place)
    is_blank = ~np.isfinite(moments)
    if is_blank.all():
        return
    moments = np.where(is_blank, moments[~is_blank][0], moments)
    clock_times = clock_times_at(moments, zone)

    def sweep(axis: Column, points: Array, moved: Array) -> Sweep:
        return Sweep(axis, points, column, moments_at(moved, zone))

    if DatePart.TIME in column.parts:
        seconds = np.arange(0, DAY_SECONDS, _TIME_STEP, dtype=float)
        axis = Column(f"{DatePart.TIME} of {column.name}", is_clock=True)
        yield sweep(axis, seconds, clock_times // DAY * DAY + seconds[:, None] * SECOND)

    weekdays, days = part_values(moments, column, [DatePart.WEEKDAY, DatePart.DAY])
    if DatePart.WEEKDAY in column.parts:
        points = np.arange(float(len(WEEKDAYS)))
        axis = Column(f"{DatePart.WEEKDAY} of {column.name}", Kind.ORDERED, WEEKDAYS)
        yield sweep(axis, points, clock_times + (points[:, None] - weekdays) * DAY)

    if DatePart.MONTH in column.parts or DatePart.DAY_OF_YEAR in column.parts:
        points = np.arange(float(len(MONTHS)))
        axis = Column(f"{DatePart.MONTH} of {column.name}", Kind.ORDERED, MONTHS)
        yield sweep(axis, points, _in_each_month(clock_times, days))

    if DatePart.DAY in column.parts:
        points = np.arange(1.0, _DAYS_IN_LONGEST_MONTH + 1)
        moved = clock_times + (points[:, None] - days) * DAY
        is_too_short = _month_of(moved) != _month_of(clock_times)  # then the next month is long enough
        next_month = _start_of(_month_of(clock_times) + 1) + clock_times % DAY + (points[:, None] - 1) * DAY
        yield sweep(Column(f"{DatePart.DAY} of {column.name}"), points, np.where(is_too_short, next_month, moved))

    if model.used_features[place]:  # moving by whole weeks keeps each row's weekday and time
        yield sweep(column, grid, clock_times + np.rint((grid[:, None] - moments) / _WEEK) * _WEEK)


def _in_each_month(clock_times: Array, days: Array) -> Array:
    """By month, each time moved into that month of its year, by whole weeks, to about the same day of the month."""
    januaries = _month_of(clock_times).astype("M8[Y]").astype("M8[M]")
    months = januaries + np.arange(len(MONTHS))[:, None]
    wanted = _start_of(months) + (days - 1).astype(float) * DAY + clock_times % DAY
    moved = clock_times + np.rint((wanted - clock_times) / _WEEK) * _WEEK
    return moved - _WEEK * np.sign((_month_of(moved) - months).astype(np.int64))


def _month_of(clock_times: Array) -> Array:
    return clock_times.astype(np.int64).astype("M8[us]").astype("M8[M]")


def _start_of(months: Array) -> Array:
    return months.astype("M8[us]").astype(np.int64).astype(float)
