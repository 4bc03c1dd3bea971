"""A chart's horizontal axis for a column of numbers, times of day or dates."""

import numpy as np

from whytree.arrays import Array
from whytree.model.conditions import clock_time, value_text
from whytree.report.charts import Scale, brief_number, scale_of
from whytree.table.schema import DAY, SECOND, Column, Kind
from whytree.table.zones import UTC, moments_at

_SECONDS_AN_HOUR = 3600
_DATE_MARGIN = 0.4  # of the room that each date's label has, so that the outer ones stay within the chart


def all_whole(values: Array) -> bool:
    return bool((values % 1 == 0).all())


def column_scale(column: Column, values: Array, n_dates: int = 2) -> Scale:
    """The axis for these values of a column, which ascend. The labels of dates are long, so only `n_dates` fit."""
    low = values[0]
    high = values[-1]
    if column.is_clock:
        return _clock_scale(column, low, high)
    if column.kind == Kind.NUMBER:
        return scale_of("", low, high, brief_number, least_step=1.0 if all_whole(values) else 0.0)
    return _moment_scale(column, low, high, n_dates)


def _clock_scale(column: Column, low: float, high: float) -> Scale:
    """An axis for times of day, which are held in seconds, with ticks at round numbers of hours."""

    def hour_text(hour: float) -> str:
        return value_text(hour * _SECONDS_AN_HOUR, column)

    hours = scale_of("", low / _SECONDS_AN_HOUR, high / _SECONDS_AN_HOUR, hour_text, least_step=0.5)
    return Scale("", low, high, [(hour * _SECONDS_AN_HOUR, text) for hour, text in hours.ticks])


def _moment_scale(column: Column, low: float, high: float, n_ticks: int) -> Scale:
    """An axis for dates and times, with ticks at local midnights, or at whole seconds if it spans few days."""
    span = high - low
    step = DAY if span > 3 * DAY or column.kind == Kind.DATE else SECOND
    margin = _DATE_MARGIN / n_ticks
    shares = np.linspace(margin, 1 - margin, n_ticks)
    local_times = np.array([clock_time(low + span * share, column) for share in shares])
    ticks = moments_at(np.unique(local_times // step * step), column.zone or UTC)
    return Scale("", low, high, [(tick, value_text(tick, column)) for tick in ticks.tolist() if tick >= low])
