"""The dates that a row's date may be changed to. A part such as the weekday changes only as the whole date does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.explain.counterfactuals import domain_of
from whytree.features.dates import HALF_A_MINUTE, part_values
from whytree.model.conditions import ANYWHERE, Region, clock_time
from whytree.model.model import Model
from whytree.table.schema import DAY, DAY_SECONDS, SECOND, Column, DatePart
from whytree.table.zones import UTC, moments_at

_MINUTE = 60  # seconds
_LAST_MINUTE = DAY_SECONDS - _MINUTE
_WEEK = 7  # days
_YEAR = 366  # days, within which every value of a part comes round
_CALENDAR_CYCLE = 28 * _YEAR  # within which each day of the year falls on every weekday
_DAYS_CHECKED = 3  # each way: the nearest may lie beyond a threshold's own time of day, or in an hour that clocks skip


class DateChanges:
    """The changes to one row's value in a column that has parts.

    They stay in the training range. A date that is already beyond it may move up to a year further.
    """

    def __init__(self, model: Model, place: int, value: float) -> None:
        self._model = model
        self._place = place
        self._column = model.schema[place]
        self._domain = domain_of(model, place)
        numbers = np.flatnonzero(model.features.sources == place)[1:].tolist()  # the first is the date itself
        self._part_numbers = dict(zip(self._column.parts, numbers, strict=True))
        self._start = value if math.isfinite(value) else self._middle()
        self._time_of_day = clock_time(self._start, self._column) % DAY
        self._low = self._domain.low if self._start >= self._domain.low else self._start - _YEAR * DAY
        self._high = self._domain.high if self._start <= self._domain.high else self._start + _YEAR * DAY

    def _middle(self) -> float:
        """What a blank is filled in from: a whole number of days before the last date, and so at a real time of day."""
        return self._domain.high - (self._domain.high - self._domain.low) // (2 * DAY) * DAY

    def satisfy(self, moments: Array, regions: Mapping[int, Region]) -> Array:
        """Whether each moment is in the regions, which are by feature, of the date and of all its parts."""
        is_inside = regions.get(self._place, ANYWHERE).holds(moments)
        return is_inside & self._parts_satisfy(moments, self._column, regions, self._column.parts)

    def _parts_satisfy(
        self, moments: Array, column: Column, regions: Mapping[int, Region], parts: Sequence[DatePart]
    ) -> Array:
        asked = [part for part in parts if self._part_numbers[part] in regions]
        is_inside = np.ones(len(moments), bool)
        for part, values in zip(asked, part_values(moments, column, asked), strict=True):
            is_inside &= regions[self._part_numbers[part]].holds(values)
        return is_inside

    def nearest_in(self, regions: Mapping[int, Region]) -> float | None:
        """The allowed moment that is nearest to the row's and satisfies the regions, or None if there is none."""
        region = regions.get(self._place, ANYWHERE)
        low = max(region.low, self._low)
        high = min(region.high, self._high)
        if low > high:
            return None
        centre = min(max(self._start, low), high)
        days = self._days_around(centre, _CALENDAR_CYCLE, low, high)
        on_its_clocks = replace(self._column, zone=None)
        calendar_parts = [part for part in self._column.parts if part != DatePart.TIME]
        days = days[self._parts_satisfy(days, on_its_clocks, regions, calendar_parts)]
        middle = np.searchsorted(days, clock_time(centre, self._column))
        days = days[max(0, middle - _DAYS_CHECKED) : middle + _DAYS_CHECKED]

        times = regions.get(self._part_numbers.get(DatePart.TIME, -1), ANYWHERE)
        moments = self._moments(days, self._times_beside(np.array([times.low, times.high])))
        moments = self._nearest_first(moments, self._moments_beside(np.array([region.low, region.high])))
        moments = moments[self.satisfy(moments, regions)]
        return float(moments[0]) if len(moments) else None

    def grid(self) -> Array:
        """The moments worth trying on a forest, nearest first.

        They are each time that it tells apart within a week, each day within a year, and either side of each threshold.
        """
        time_number = self._part_numbers.get(DatePart.TIME)
        time_thresholds = np.empty(0) if time_number is None else self._model.thresholds_on(time_number)
        week = self._days_around(self._start, _WEEK, self._low, self._high)
        year = self._days_around(self._start, _YEAR, self._low, self._high)
        return self._nearest_first(
            self._moments(week, self._times_beside(time_thresholds)),
            self._moments(year, np.array([self._time_of_day])),
            self._moments_beside(self._model.thresholds_on(self._place)),
        )

    def _days_around(self, centre: float, reach: int, low: float, high: float) -> Array:
        """The midnights, on the column's clocks, of the days that are within reach and between two moments."""
        first = clock_time(max(low, centre - reach * DAY), self._column) // DAY
        last = clock_time(min(high, centre + reach * DAY), self._column) // DAY
        return np.arange(first, last + 1) * DAY

    def _times_beside(self, thresholds: Array) -> Array:
        """The row's time of day; and if the model asks about that, the minutes beside these thresholds and midnight."""
        if DatePart.TIME not in self._part_numbers:
            return np.array([self._time_of_day])
        before = (thresholds[np.isfinite(thresholds)] - HALF_A_MINUTE) // _MINUTE * _MINUTE
        seconds = np.concatenate([before, before + _MINUTE, [0, _LAST_MINUTE]])
        return np.append(seconds * SECOND, self._time_of_day)

    def _moments_beside(self, thresholds: Array) -> Array:
        """The values on either side of these thresholds on the date itself."""
        thresholds = thresholds[np.isfinite(thresholds)]
        return np.concatenate([self._domain.at_most(thresholds), self._domain.just_over(thresholds)])

    def _moments(self, days: Array, times: Array) -> Array:
        """Each of these times of day on each of these days."""
        return moments_at(np.add.outer(days, times).ravel(), self._column.zone or UTC)

    def _nearest_first(self, *groups: Array) -> Array:
        """Those of these moments that are allowed. Of two that are equally near, the later comes first."""
        moments = np.unique(np.concatenate(groups))[::-1]
        moments = moments[(self._low <= moments) & (moments <= self._high)]
        return moments[np.argsort(np.abs(moments - self._start), kind="stable")]
