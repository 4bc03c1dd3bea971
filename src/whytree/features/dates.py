"""The parts of a date: their values, and which of them a column can support. All are in the column's own zone."""

from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.table.schema import DAY, Column, DatePart
from whytree.table.zones import clock_times_at

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = tuple("January February March April May June July August September October November December".split())

WEEKDAY_OF_DAY_0 = 3  # 1 January 1970 was a Thursday
# A time of day counts as the middle of its minute. Thresholds are whole minutes, so 07:00 itself is after 07:00.
HALF_A_MINUTE = 30  # seconds
# A day of the year is its month times this, plus its day of the month: 25 December is 1225 in leap years too.
MONTH_FACTOR = 100

_MINUTE = 60e6  # microseconds

# The days that a column must span. A part that never came round again would only be the date under another name.
# A year is the exception: after half of one, the rows to come will soon reach months that have been seen.
_MIN_SPAN = {
    DatePart.TIME: 1,
    DatePart.WEEKDAY: 13,
    DatePart.DAY: 59,
    DatePart.MONTH: 182,
    DatePart.DAY_OF_YEAR: 182,
}
_MONTHLY_GAP = 28  # days: dates that are never closer than this are months, quarters or years, whichever day names them
_MIN_DAYS_OF_WEEKLY_DATA = 26  # with fewer different days than half a year of weeks, a day only picks out one of them
_SAMPLED_ROWS = 50_000  # enough to see a column's grain


def part_values(moments: Array, column: Column, parts: Sequence[DatePart]) -> list[Array]:
    """Each of these parts of a column's values, as float32. A blank has blank parts."""
    clock_times = clock_times_at(moments, column.zone)
    is_blank = ~np.isfinite(clock_times)
    has_blanks = bool(is_blank.any())
    if has_blanks:
        clock_times = np.where(is_blank, np.fmax.reduce(clock_times[~is_blank], initial=0), clock_times)
    days, times = np.divmod(clock_times.astype(np.int64), int(DAY))
    calendar, places = _calendar_for(days)

    values = []
    for part in parts:
        if part == DatePart.TIME:
            found = (times // int(_MINUTE) * 60 + HALF_A_MINUTE).astype(np.float32)
        else:
            found = _part_of_days(calendar, part).astype(np.float32)[places]
        if has_blanks:
            found[is_blank] = np.nan
        values.append(found)
    return values


def _calendar_for(days: Array) -> tuple[Array, Array | slice]:
    """The days to work out, and each row's place among them. A long table has far fewer days than rows."""
    if len(days) and np.ptp(days) < len(days):
        first = days.min()
        return np.arange(first, days.max() + 1), days - first
    return days, slice(None)


def _part_of_days(days: Array, part: DatePart) -> Array:
    """A part of days that are counted from 1970. A weekday or a month is its place in WEEKDAYS or MONTHS."""
    if part == DatePart.WEEKDAY:
        return (days + WEEKDAY_OF_DAY_0) % len(WEEKDAYS)
    months = days.astype("M8[D]").astype("M8[M]")
    month = months.astype(np.int64) % len(MONTHS)
    if part == DatePart.MONTH:
        return month
    day = days - months.astype("M8[D]").astype(np.int64) + 1
    return day if part == DatePart.DAY else (month + 1) * MONTH_FACTOR + day


def supported_parts(moments: Array, column: Column) -> tuple[DatePart, ...]:
    """The parts that vary in a column, that come round within its span, and that are no finer than its grain."""
    moments = moments[np.isfinite(moments)]
    if not len(moments):
        return ()
    span = np.ptp(moments) / DAY
    if len(moments) > _SAMPLED_ROWS:
        moments = np.random.default_rng(0).choice(np.unique(moments), _SAMPLED_ROWS)
    moments = np.unique(moments)
    days = np.unique(clock_times_at(moments, column.zone) // DAY)

    candidates = [part for part in DatePart if span >= _MIN_SPAN[part]]
    if len(days) > 1 and np.diff(days).min() >= _MONTHLY_GAP:
        candidates = [part for part in candidates if part == DatePart.MONTH]
    if len(days) < _MIN_DAYS_OF_WEEKLY_DATA:
        candidates = [part for part in candidates if part not in (DatePart.DAY, DatePart.DAY_OF_YEAR)]

    parts = []
    for part, values in zip(candidates, part_values(moments, column, candidates), strict=True):
        n_distinct = len(np.unique(values))
        # One reading a day at a fixed hour in UTC has two times of day where the clocks change.
        is_daily = part == DatePart.TIME and n_distinct == 2 and len(days) == len(moments) and np.ptp(values) == 3600
        if n_distinct > 1 and not is_daily:
            parts.append(part)
    return tuple(parts)
