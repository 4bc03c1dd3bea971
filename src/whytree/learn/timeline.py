"""Find out whether a table's rows are in time, and which column tells it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, did_you_mean, quoted, warn
from whytree.table.schema import DAY, Column, Kind, LabelIndex, Schema, spelled
from whytree.table.table import Table

MIN_ROWS = 40  # with fewer, the latest fifth could not judge anything
_MIN_DATES = 5  # different ones, for a column to be taken for the time unasked. Fewer are more like categories.
_MIN_FILLED = 0.8  # of the rows. A date that many lack, such as that of leaving, is not when the rows happened.
YEAR = 365 * DAY
_NEVER = (2900 - 1970) * YEAR  # dates such as 2999-12-31 and 9999-12-31 say that something has not happened
_NUMBER = re.compile("[0-9]+")
_LONGEST_NUMBER = 20  # digits: as many as any count or time has
_LOOKED_AT = 20_000  # rows, which are enough to see an order

# An order is far beyond chance if it is so many standard errors from none, and also plain to see: either so many steps
# from row to row go the same way, or the dates have such a correlation with the rows' places. With only two rows to
# each group, seven steps in twelve go the same way.
_STANDARD_ERRORS = 6
_SAME_WAY = 0.55
_STEP_VARIANCE = 1 / 3  # for each step of a shuffled column, in the count of those up less those down
_CORRELATION = 0.7

# New rows are not born later than old ones, however the table is sorted.
_DATE_OF_BIRTH = re.compile(r"(?i)birth(?!s)|(^|[\W_])(born|dob|bday)($|[\W_])|geburt|geboorte|naissance|nasc|nacim")
# Under any other name, births still fall in many years. By chance, the counts of two years in a row usually differ by
# over half of their root. On a schedule, about half of the years have as many rows as the last, or very nearly.
_GENERATION = 25  # years
_STEADY_YEARS = 0.4
_SCATTER = 0.2


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each row happened."""

    column: int
    times: Array  # by row. A blank counts as the earliest, so that such a row is never one of the later ones.
    is_followed: bool  # whether the rows are in time. If not, they only have a date, and are scored both ways.


def timeline_of(table: Table, time: str | int | None, groups: Array | None) -> Timeline | None:
    """The timeline for a model's `time` setting: that of the column named, or for "auto" of the likeliest date."""
    if time is None:
        return None
    if time != "auto":
        return _named_timeline(table, time_column(table.schema, time))
    if table.schema.all_numbers or table.rows < MIN_ROWS:
        return None

    best = None
    for place, column in enumerate(table.schema.columns):
        if not column.is_date or _DATE_OF_BIRTH.search(column.name):
            continue
        dates = times_in(table, place)
        filled = dates[np.isfinite(dates)]
        if len(filled) < _MIN_FILLED * table.rows or len(np.unique(_evenly_spaced(filled))) < _MIN_DATES:
            continue
        orderliness = _orderliness(dates, groups)
        if orderliness and column.kind == Kind.DATE and _may_be_births(filled) and _orderliness(dates, None):
            orderliness = 0.0  # an order that holds only within groups is one of events
        # Of dates in no order, the latest is the likeliest to be when the rows happened.
        rank = (orderliness, float(np.median(_evenly_spaced(filled))))
        if best is None or rank > best[0]:
            best = rank, place, dates
    if best is None:
        return None
    (orderliness, _), place, dates = best
    return Timeline(place, _blanks_first(dates), is_followed=orderliness > 0)


def time_column(schema: Schema, time: str | int) -> int:
    """The place of the column that `time` names or numbers."""
    place = LabelIndex(schema.names).find(time)
    if place < 0 and isinstance(time, int) and time < len(schema):
        return time
    if place < 0:
        raise WhytreeError(f"time={time!r} is not one of the columns{did_you_mean(str(time), schema.names)}")
    return place


def _named_timeline(table: Table, place: int) -> Timeline | None:
    column = table.schema[place]
    if column.kind == Kind.TEXT:
        raise WhytreeError(f"column {quoted(column.name)} holds prose, which cannot tell the time")
    times = times_in(table, place)
    if not np.fmin.reduce(times) < np.fmax.reduce(times):
        warn(f"column {quoted(column.name)} never changes, so it cannot tell earlier rows from later ones")
        return None
    return Timeline(place, _blanks_first(times), is_followed=True)


def times_in(table: Table, place: int) -> Array:
    """A column's values as times. A date that stands for "never" is a blank."""
    column = table.schema[place]
    values = table.column(place)
    if labels := labels_in_time(column):
        ranks = {label: rank for rank, label in enumerate(labels)}
        by_code = np.array([*(ranks[spelled(label)] for label in column.categories), np.nan])
        return by_code[np.nan_to_num(values, nan=-1).astype(np.int64)]
    return np.where(values >= _NEVER, np.nan, values) if column.is_date else values


def labels_in_time(column: Column) -> list[str]:
    """The labels of a column of text that has no order of its own, with "week 9" before "week 10". Else none."""
    if column.kind != Kind.CATEGORY or not any(isinstance(label, str) for label in column.categories):
        return []
    return sorted(map(spelled, column.categories), key=lambda label: _NUMBER.sub(_padded, label))


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(_LONGEST_NUMBER)


def have_plain_order(labels: Sequence[str]) -> bool:
    """Whether the labels differ only in one number, or in numbers of which a year is the first."""
    if len({_NUMBER.sub("0", label) for label in labels}) > 1:
        return False
    numbers = _NUMBER.findall(labels[0])
    return len(numbers) == 1 or (len(numbers) > 1 and len(numbers[0]) == len("2000"))


def _blanks_first(times: Array) -> Array:
    return np.where(np.isnan(times), -np.inf, times)


def _evenly_spaced(values: Array) -> Array:
    return values[:: 1 + len(values) // _LOOKED_AT]


def _may_be_births(days: Array) -> bool:
    """Whether these days are like those of people's births: spread over a generation, and on no schedule."""
    if np.ptp(days) < _GENERATION * YEAR:
        return False
    _, counts = np.unique(days.astype(np.int64).astype("M8[us]").astype("M8[Y]"), return_counts=True)
    if len(counts) < _GENERATION:
        return False
    one_more_day = len(days) / len(np.unique(days)) - 1  # a schedule of many rows a day has that from the calendar
    change = np.quantile(np.abs(np.diff(counts)), _STEADY_YEARS)
    return bool(change >= _SCATTER * math.sqrt(np.median(counts)) + one_more_day)


def _orderliness(dates: Array, groups: Array | None) -> float:
    """From 0 to 1, how well the rows follow the dates: either way round, and overall or within groups.

    It is 0 unless the order is far beyond chance.
    """
    is_filled = np.isfinite(dates)
    measures = [_agreement_of_steps(np.diff(dates[is_filled])), _agreement_with_places(dates[is_filled])]
    if groups is not None:
        order = np.argsort(groups[is_filled], kind="stable")
        is_within_group = np.diff(groups[is_filled][order]) == 0
        measures.append(_agreement_of_steps(np.diff(dates[is_filled][order])[is_within_group]))
    return max(measures)


def _agreement_of_steps(steps: Array) -> float:
    """How far the steps from row to row go one way. Groups that lie one after another each add only one step back."""
    n_up = int(np.count_nonzero(steps > 0))
    n_steps = n_up + int(np.count_nonzero(steps < 0))
    excess = abs(2 * n_up - n_steps)
    is_plain = max(n_up, n_steps - n_up) >= _SAME_WAY * n_steps
    return excess / n_steps if is_plain and excess > _STANDARD_ERRORS * math.sqrt(_STEP_VARIANCE * n_steps) else 0.0


def _agreement_with_places(dates: Array) -> float:
    """The size of the dates' rank correlation with their places. It shows an order that is rough, or has long ties."""
    dates = _evenly_spaced(dates)
    correlation = abs(rank_correlation(dates, np.arange(len(dates))))
    return correlation if correlation >= max(_CORRELATION, _STANDARD_ERRORS / math.sqrt(len(dates))) else 0.0


def rank_correlation(first: Array, second: Array) -> float:
    """Spearman's correlation, or 0 if either never changes."""
    ranks = [np.searchsorted(np.sort(values), values) for values in (first, second)]
    if len(first) < 2 or not all(map(np.ptp, ranks)):
        return 0.0
    return float(np.asarray(np.corrcoef(np.array(ranks)))[0, 1])


def trending_columns(table: Table, timeline: Timeline) -> list[int]:
    """The column that tells the time and the dates that move with it. New rows will lie beyond their ranges."""
    times = _evenly_spaced(timeline.times)

    def moves_with_time(place: int) -> bool:
        dates = _evenly_spaced(times_in(table, place))
        is_filled = np.isfinite(dates)
        return is_filled.mean() >= _MIN_FILLED and rank_correlation(dates[is_filled], times[is_filled]) >= _CORRELATION

    return [
        place
        for place, column in enumerate(table.schema.columns)
        if place == timeline.column or (column.is_date and moves_with_time(place))
    ]
