"""Counterfactuals, and the values that they may use: ones that a person could have, within the training range."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.table.schema import DAY, Column, Kind

# A set of changes to one row. It maps each changed field, which is a column or a one-hot group, to its new value.
Counterfactual: TypeAlias = dict[int, float]

_GRAIN = 1000  # a decimal just past a threshold is past it by about one part in so many of the column's range
_MAX_ADDED_DIGITS = 6  # if so round a value does not fit; for a moment in time, that goes from seconds to microseconds
_SECOND_EXPONENT = 6.0  # a second is 10 ** 6 of the microseconds in which moments are held
_EXACT_WHOLE_LIMIT = 2**53  # from here on, adding 1 to a double may not change it
_ROUNDING_SLACK = 1e-6  # keeps a multiple of the step that is computed as 2.9999999 from being floored to 2


@dataclass(frozen=True)
class ColumnDomain:
    """The values that one column may be changed to."""

    column: Column
    low: float  # the training range
    high: float
    whole: bool  # whether every training value was a whole number

    @property
    def _step(self) -> float:
        """The gap between neighbouring whole values."""
        return DAY if self.column.kind == Kind.DATE else 1.0

    def distance(self, old: float, new: float) -> float:
        """The size of a change, as a share of the range. Another category, or filling in a blank, counts as 1."""
        if self.column.kind == Kind.CATEGORY or not math.isfinite(old):
            return 1.0
        span = self.high - self.low
        scale = span if 0 < span < math.inf else max(abs(old), abs(new))
        return abs(new - old) / scale

    def at_most(self, limits: Array) -> Array:
        """The largest allowed value that is not above each limit."""
        if self.whole:
            limits = np.floor(limits / self._step) * self._step
        return np.minimum(limits, self.high)

    def just_over(self, limits: Array, ceiling: float = math.inf) -> Array:
        """A round value just above each limit, and if possible not above the ceiling."""
        in_whole_steps = (
            self.whole and self.column.kind != Kind.DATETIME and abs(limits).max(initial=0) < _EXACT_WHOLE_LIMIT
        )
        if in_whole_steps or self.column.kind == Kind.DATE:
            next_whole = (np.floor(limits / self._step) + 1) * self._step
            values = np.maximum(next_whole, np.nextafter(limits, math.inf))
        else:
            values = self._decimals_over(limits, min(ceiling, self.high))
        return np.maximum(values, self.low)

    def _decimals_over(self, limits: Array, ceiling: float) -> Array:
        """The roundest decimal that fits between each limit and the ceiling, or else the next double."""
        found = np.nextafter(limits, math.inf)
        with np.errstate(all="ignore"):
            coarsest = self._coarsest_exponents(limits)
            for added_digits in range(_MAX_ADDED_DIGITS, -1, -1):  # the roundest that fits comes last, and so is kept
                exponents = coarsest - added_digits
                # The step is multiplier / divisor. Dividing by 10 gives the nearest double; multiplying by 0.1 may not.
                multiplier = 10 ** np.maximum(exponents, 0)
                divisor = 10 ** np.maximum(-exponents, 0)
                steps_below = np.floor(limits / multiplier * divisor + _ROUNDING_SLACK)
                values = (steps_below + 1) * multiplier / divisor
                found = np.where((limits < values) & (values <= ceiling), values, found)
        return found

    def _coarsest_exponents(self, limits: Array) -> Array:
        """For each limit, the power of ten of the largest step that may be taken past it."""
        if self.column.kind == Kind.DATETIME:
            return np.full(len(limits), _SECOND_EXPONENT)
        # In a very wide range, the step is still small beside the limit itself.
        magnitudes = np.where(limits == 0, math.inf, 10 * np.abs(limits))
        spans = np.minimum(self.high - self.low, magnitudes)
        spans = np.where(np.isfinite(spans), spans, 1.0)
        return np.floor(np.log10(spans / _GRAIN))

    def nearest_in(self, region: Region, value: float) -> float | None:
        """The allowed value in the region that is nearest to a value outside it, or None if there is none."""
        if self.column.kind == Kind.CATEGORY:
            return next(map(float, region.categories(self.column)), None)
        if math.isnan(value):
            value = self._start_for_blank(region)
        if value > region.high:
            value = float(self.at_most(np.array([region.high]))[0])
        elif value <= region.low and region.low > -math.inf:
            value = float(self.just_over(np.array([region.low]), region.high)[0])
        allowed = self.low <= value <= self.high and math.isfinite(value)
        return value if allowed and region.holds(value) else None

    def _start_for_blank(self, region: Region) -> float:
        """The value to treat a blank as: one outside an edge of the region, or else the middle of the range."""
        if region.low > -math.inf:
            return region.low
        if region.high < math.inf:
            return math.inf
        middle = float(np.nan_to_num(self.low / 2 + self.high / 2, posinf=0, neginf=0))
        if not self.whole:
            middle = float(f"{middle:.3g}")
        return max(float(self.at_most(np.array([middle]))[0]), self.low)


def domain_of(model: Model, column: int) -> ColumnDomain:
    low, high, _, whole, _ = model.training.ranges[column].item()
    return ColumnDomain(model.schema[column], low, high, whole)
