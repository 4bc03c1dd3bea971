"""A chart of the predictions beside the truth, period by period."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.export.colours import BLUE, GREY
from whytree.export.text import percent
from whytree.model.model import Model
from whytree.model.scores import Judged
from whytree.report.axes import column_scale
from whytree.report.charts import ONE_PERCENT, WIDE, Chart, Series, chart_of, scale_around, scale_of
from whytree.report.privacy import MIN_TO_NAME
from whytree.table.schema import DAY, Column
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.table.zones import HOUR, clock_times_at

_MAX_PERIODS = 400  # about one for every pixel and a half
_FEWEST_PERIODS = 4  # fewer would not show a course
_ROWS_FOR_A_SHARE = 30  # in a period, on average; the share of a class among fewer is mostly noise
_DATE_TICKS = 5

# The longer ones are whole weeks, so that each has as many of every weekday.
_PERIODS = {
    "a minute": DAY / 1440,
    "an hour": HOUR,
    "a day": DAY,
    "a week": 7 * DAY,
    "four weeks": 28 * DAY,
    "13 weeks": 91 * DAY,
    "52 weeks": 364 * DAY,
    "ten years": 3640 * DAY,
}


class OverTime(NamedTuple):
    """The chart, and what its points stand for."""

    column: str
    period: str
    chart: Chart


def over_time(model: Model, table: Table, target: Target, judged: Judged, label: int | None) -> OverTime | None:
    """The mean of the truth in each period, and of the predictions where rows were judged; None if there is no time.

    For classes, those are the share and the chance of the one at `label`.
    """
    place = _time_place(model, table)
    if place is None or judged.target.places is None:
        return None
    column = table.schema[place]
    times = table.column(place)
    least_rows = MIN_TO_NAME if label is None else _ROWS_FOR_A_SHARE
    chosen = _periods_of(times, column, least_rows)
    if chosen is None:
        return None
    period_name, periods = chosen
    truth = target.values if label is None else (target.values == label).astype(float)
    rows = judged.target.places - 1
    actual = _mean_by_period(GREY, times, periods, truth, target.weights)
    predictions = judged.predictions[:, label or 0]
    predicted = _mean_by_period(BLUE, times[rows], periods[rows], predictions, judged.target.weights)
    if len(actual.x) < _FEWEST_PERIODS or len(predicted.x) < 2:
        return None

    heights = np.concatenate([actual.y, predicted.y])
    if label is None:
        scale = scale_around(heights.min(), heights.max())
    else:
        scale = scale_of("", 0, heights.max(), percent, ONE_PERCENT)
    across = column_scale(column, np.sort(np.concatenate([actual.x, predicted.x])), _DATE_TICKS)
    return OverTime(column.name, period_name, chart_of(across, scale, [actual, predicted], WIDE))


def _time_place(model: Model, table: Table) -> int | None:
    """The column by which the model was scored on later rows, or else the first of dates."""
    if model.training.time is not None or table.schema.all_numbers:
        return model.training.time
    return next((place for place, column in enumerate(table.schema.columns) if column.is_date), None)


def _periods_of(times: Array, column: Column, least_rows: int) -> tuple[str, Array] | None:
    """The name of the shortest period that suits these times, and each row's period, from 0. A blank's is NaN."""
    is_known = np.isfinite(times)
    known = times[is_known]
    if len(known) < _FEWEST_PERIODS * least_rows:
        return None
    periods = np.full(len(times), np.nan)
    if not column.is_date:
        n_periods = min(_MAX_PERIODS, len(known) // (2 * least_rows))
        periods[is_known] = np.searchsorted(np.quantile(known, np.arange(1, n_periods) / n_periods), known)
        return f"about {len(known) // n_periods:,} rows in turn", periods
    clock_times = clock_times_at(known, column.zone)
    since_first_day = clock_times - clock_times.min() // DAY * DAY
    for name, length in _PERIODS.items():
        if np.ptp(since_first_day) > _MAX_PERIODS * length:
            continue
        _, periods[is_known], sizes = np.unique(since_first_day // length, return_inverse=True, return_counts=True)
        if np.median(sizes) >= least_rows:
            return name, periods
    return None


def _mean_by_period(colour: str, times: Array, periods: Array, values: Array, weights: Array | None) -> Series:
    """A point for each period that has rows enough not to show any one of them."""
    weights = np.ones(len(values)) if weights is None else weights
    rows = np.flatnonzero(~np.isnan(periods) & (weights > 0))
    periods = periods[rows].astype(np.int64)
    shares = weights[rows] / np.bincount(periods, weights[rows])[periods]
    is_shown = np.bincount(periods) >= MIN_TO_NAME
    mean_times = np.bincount(periods, shares * times[rows])
    mean_values = np.bincount(periods, shares * values[rows])
    return Series(colour, mean_times[is_shown], mean_values[is_shown], "line")
