"""Figures as the coordinates that the templates draw."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from whytree.arrays import Array

# The edges of the plot, in a picture 196 high. templates/figures.html draws the axes at the same places.
NARROW = 310  # the right edge of a chart that shares its row
WIDE = 680  # and of one that has the row to itself
_LEFT = 50
_TOP = 8
_BOTTOM = 158

ONE_PERCENT = 0.01  # the least step between ticks that are labelled in whole percentages
_TICK_INTERVALS = 5  # at most, along an axis; the labels of more would collide
_SMALLEST_STEP = 1e-300  # keeps the step's logarithm finite
_ROUNDING_SLACK = 1e-9  # lets a value that is round but for rounding error count as round

LineStyle: TypeAlias = Literal["line", "dots", "area", "guide"]  # classes in templates/report.css


class Bar(NamedTuple):
    """One row of a bar chart."""

    label: str
    parts: list[tuple[str, float]]  # each one's colour, and its share of the full width
    figure: str  # the number printed beside it
    whisker: tuple[float, float] | None = None  # the ends of an error bar, as shares of the full width


class Series(NamedTuple):
    """Points to plot, in the units of the data."""

    colour: str
    x: Array
    y: Array
    style: LineStyle


class Line(NamedTuple):
    """A series, in the picture's coordinates."""

    colour: str
    points: list[tuple[float, float]]
    style: LineStyle


class Scale(NamedTuple):
    """An axis, in the units of the data."""

    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]  # each one's value and text

    def shares(self, values: Array | Sequence[float]) -> Array:
        """How far along the axis each value is, from 0 to 1. All is halved, so that no difference can overflow."""
        half_span = self.high / 2 - self.low / 2
        return (np.asarray(values) / 2 - self.low / 2) / (half_span or 1)


class Chart(NamedTuple):
    """A plot, in the picture's coordinates."""

    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    right: int


def scale_of(label: str, low: float, high: float, tick_text: Callable[[float], str], least_step: float = 0) -> Scale:
    """An axis from `low` to `high`, with ticks at round numbers."""
    if not high > low:  # a single value gets some room on each side
        low -= abs(low) / 10 or 1
        high += abs(high) / 10 or 1
    step = _round_step(max(high / _TICK_INTERVALS - low / _TICK_INTERVALS, least_step, _SMALLEST_STEP))
    first = math.ceil(low / step - _ROUNDING_SLACK)
    last = math.floor(high / step + _ROUNDING_SLACK)
    ticks = [float(f"{multiple * step:.15g}") for multiple in range(first, last + 1)]  # 0.3, not 0.30000000000000004
    ticks = ticks[: _TICK_INTERVALS + 2]  # one at each end, and one for the slack
    return Scale(label, low, high, [(tick, tick_text(tick)) for tick in ticks])


def _round_step(least: float) -> float:
    """The smallest step of at least this size that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - _ROUNDING_SLACK))


def scale_around(low: float, high: float) -> Scale:
    """An axis for plain numbers, with a margin of a twentieth at each end."""
    margin = high / 20 - low / 20  # divided first, so that it cannot overflow
    return scale_of("", low - margin, high + margin, brief_number)


def brief_number(value: float) -> str:
    """A number short enough for a tick, such as 25k."""
    size = abs(value)
    if size >= 1e15:
        return f"{value:.3g}"
    if size >= 1e9:
        return f"{value / 1e9:.8g}bn"
    if size >= 1e6:
        return f"{value / 1e6:.8g}m"
    if size >= 1e4:  # four digits fit as they are, and may be a year
        return f"{value / 1e3:.8g}k"
    return f"{value + 0:.8g}"  # adding 0 turns -0.0 into 0.0


def chart_of(x_scale: Scale, y_scale: Scale, all_series: Sequence[Series], right: int = NARROW) -> Chart:
    """The series and the ticks, placed in the picture."""

    def x_places(values: Array | list[float]) -> list[float]:
        return np.round(_LEFT + (right - _LEFT) * x_scale.shares(values), 1).tolist()

    def y_places(values: Array | list[float]) -> list[float]:
        return np.round(_BOTTOM - (_BOTTOM - _TOP) * y_scale.shares(values), 1).tolist()

    x_ticks = [(x_places([tick])[0], text) for tick, text in x_scale.ticks]
    y_ticks = [(y_places([tick])[0], text) for tick, text in y_scale.ticks]
    lines = []
    for series in all_series:
        points = list(zip(x_places(series.x), y_places(series.y), strict=True))
        lines.append(Line(series.colour, points, series.style))
    return Chart(x_scale.label, y_scale.label, x_ticks, y_ticks, lines, right)
