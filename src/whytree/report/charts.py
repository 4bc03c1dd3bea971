"""Figures as the coordinates that the templates draw."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array

LEFT, RIGHT, TOP, BOTTOM = 50, 310, 8, 158  # of the plot, in a picture 326 by 196


class Bar(NamedTuple):
    label: str
    parts: list[tuple[str, float]]  # each one's colour, and its share of the full width
    figure: str
    whisker: tuple[float, float] | None = None


class Line(NamedTuple):
    colour: str
    points: list[tuple[float, float]]
    style: str = "line"  # or "dots", "area" or "guide"


class Scale(NamedTuple):
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def shares(self, values: Array | Sequence[float]) -> Array:
        return (np.asarray(values) / 2 - self.low / 2) / (self.high / 2 - self.low / 2 or 1)


class Chart(NamedTuple):
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]


def scale_of(
    label: str, low: float, high: float, words: Callable[[float], str], grain: float = 0, most: int = 5
) -> Scale:
    """Ticks at round numbers, no closer than the `grain`."""
    low, high = (low, high) if high > low else (low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1))
    least = max(high / most - low / most, grain, 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least * (1 - 1e-9))
    ticks = [float(f"{n * step:.15g}") for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return Scale(label, low, high, [(tick, words(tick)) for tick in ticks[: most + 2]])


def scale_around(low: float, high: float) -> Scale:
    """For plain numbers, with a margin at each end."""
    margin = high / 20 - low / 20  # divided first, so that it cannot overflow
    return scale_of("", low - margin, high + margin, brief)


def brief(value: float) -> str:
    """Such as 2.5k."""
    for size, letter in ((1e15, ""), (1e9, "bn"), (1e6, "m"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if letter == 'k' else size):.8g}{letter}" if letter else f"{value:.3g}"
    return f"{value + 0:.8g}"


def chart_of(x: Scale, y: Scale, lines: Sequence[tuple[str, Array, Array, str]]) -> Chart:
    def across(values: Array | list[float]) -> list[float]:
        return np.round(LEFT + (RIGHT - LEFT) * x.shares(values), 1).tolist()

    def up(values: Array | list[float]) -> list[float]:
        return np.round(BOTTOM - (BOTTOM - TOP) * y.shares(values), 1).tolist()

    return Chart(
        x.label,
        y.label,
        [(across([tick])[0], words) for tick, words in x.ticks],
        [(up([tick])[0], words) for tick, words in y.ticks],
        [Line(colour, list(zip(across(xs), up(ys), strict=True)), style) for colour, xs, ys, style in lines],
    )
