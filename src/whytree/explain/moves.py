"""The values that a column could be changed to: ones that a person could have, and that lie in the training range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.table.schema import DAY, Column, Kind

Moves: TypeAlias = dict[int, float]  # by column, its new value

_GRAIN = 1000  # a decimal just past a threshold is past it by about one part in so many of the column's range


@dataclass(frozen=True)
class Axis:
    """One column, as something to change."""

    column: Column
    low: float
    high: float
    whole: bool

    @property
    def _step(self) -> float:
        """Between whole values."""
        return DAY if self.column.kind == Kind.DATE else 1.0

    def distance(self, old: float, new: float) -> float:
        """As a share of the range. Another category, or filling in a blank, is as far as can be."""
        span = self.high - self.low
        if self.column.kind == Kind.CATEGORY or not math.isfinite(old):
            return 1.0
        return abs(new - old) / (span if 0 < span < math.inf else max(abs(old), abs(new)))

    def at_most(self, limits: Array) -> Array:
        return np.minimum(np.floor(limits / self._step) * self._step if self.whole else limits, self.high)

    def just_over(self, limits: Array, ceiling: float = math.inf) -> Array:
        """Round values that are above the limits, and if possible not above the ceiling."""
        ceiling, found = min(ceiling, self.high), np.nextafter(limits, math.inf)
        stepped = self.whole and self.column.kind != Kind.DATETIME and abs(limits).max(initial=0) < 2**53
        if stepped or self.column.kind == Kind.DATE:
            return np.maximum((np.floor(limits / self._step) + 1) * self._step, np.maximum(found, self.low))
        with np.errstate(all="ignore"):
            span = np.minimum(self.high - self.low, np.where(limits == 0, math.inf, 10 * np.abs(limits)))
            power = np.floor(np.log10(np.where(np.isfinite(span), span, 1.0) / _GRAIN))
            for finer in range(6, -1, -1):  # the roundest value that fits comes last, and so is kept
                own = np.full(len(limits), 6.0 - finer) if self.column.kind == Kind.DATETIME else power - finer
                up, down = 10 ** np.maximum(own, 0), 10 ** np.maximum(-own, 0)  # dividing gives the nearest double
                values = (np.floor(limits / up * down + 1e-6) + 1) * up / down
                found = np.where((limits < values) & (values <= ceiling), values, found)
        return np.maximum(found, self.low)

    def nearest_in(self, region: Region, value: float) -> float | None:
        """For a value that is outside it. A blank is filled from its edge, or else from the middle of the range."""
        if self.column.kind == Kind.CATEGORY:
            return next(map(float, region.categories(self.column)), None)
        if value != value and (region.low > -math.inf or region.high < math.inf):
            value = region.low if region.low > -math.inf else math.inf
        elif value != value:
            middle = float(np.nan_to_num(self.low / 2 + self.high / 2, posinf=0, neginf=0))
            value = middle if self.whole else float(f"{middle:.3g}")
            value = max(float(self.at_most(np.array([value]))[0]), self.low)
        if value > region.high:
            value = float(self.at_most(np.array([region.high]))[0])
        elif value <= region.low and region.low > -math.inf:
            value = float(self.just_over(np.array([region.low]), region.high)[0])
        return value if region.holds(value) and self.low <= value <= self.high and math.isfinite(value) else None


def axis_of(model: Model, column: int) -> Axis:
    low, high, _, whole, _ = model.training.ranges[column].item()
    return Axis(model.schema[column], low, high, whole)


def moved(row: Array, ways: Sequence[Moves]) -> Array:
    """A copy of the row for each way, with its changes made."""
    rows = np.tile(row, (len(ways), 1))
    for own, way in zip(rows, ways, strict=True):
        own[list(way)] = list(way.values())
    return rows
