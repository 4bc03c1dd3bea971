"""How the prediction moves with one column: its mean over sampled rows as that column is set to each value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.export.colours import BLUE
from whytree.export.text import percent, rounded
from whytree.model.conditions import clock_time, value_text
from whytree.model.model import Model
from whytree.report.charts import Bar, Chart, Scale, brief, chart_of, scale_around, scale_of
from whytree.table.schema import DAY, Column, Kind
from whytree.table.table import Table
from whytree.table.zones import UTC, moments_at

_MOST_ROWS, _MOST_CELLS = 300, 1 << 22
_STEPS, _MOST_CATEGORIES = 60, 10
_FEWEST_TO_DRAW = 3  # rows of a category


class Effect(NamedTuple):
    name: str
    chart: Chart | None
    bars: list[Bar]


def effects(model: Model, table: Table, columns: Sequence[int], colours: dict[int, str], threads: int) -> list[Effect]:
    """For the classes that have `colours`. All share one scale, so that they can be compared."""
    size = max(1, min(_MOST_ROWS, _MOST_CELLS // (_STEPS * max(len(table.schema), model.outcome.width))))
    sample = table.by_row(np.sort(np.random.default_rng(0).permutation(table.rows)[:size]))
    grids = {column: grid for column in columns if len(grid := _grid(table.column(column), table.schema[column])) > 1}
    means = {column: _means(model, sample, column, grid, threads)[:, list(colours)] for column, grid in grids.items()}
    if not means:
        return []
    low, high = min(own.min() for own in means.values()), max(own.max() for own in means.values())
    if model.outcome.classes is None:
        scale = scale_around(low, high)
    else:
        scale = scale_of("", 0, min(1, 1.1 * high), percent, 0.01)
    return [
        _effect(model, model.schema[column], grids[column], means[column], scale, list(colours.values()))
        for column in grids
    ]


def _grid(values: Array, column: Column) -> Array:
    values = values[np.isfinite(values)]
    if column.has_labels:
        counts = np.bincount(values.astype(np.int64), minlength=len(column.labels))
        counts[list(column.withheld)] = 0
        named = min(_MOST_CATEGORIES, (counts >= _FEWEST_TO_DRAW).sum())
        return np.sort(np.argsort(-counts, kind="stable")[:named]).astype(float)
    if not len(values):
        return values
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    low, high = (low, high) if high > low else (values.min(), values.max())
    grid = low + np.linspace(0, 2, _STEPS) * (high / 2 - low / 2)
    return np.unique(np.rint(grid) if (values % 1 == 0).all() else grid)


def _means(model: Model, sample: Array, column: int, grid: Array, threads: int) -> Array:
    rows = np.tile(sample, (len(grid), 1))
    rows[:, column] = np.repeat(grid, len(sample))
    return model.values(Table(model.schema, len(rows), rows), threads).reshape(len(grid), len(sample), -1).mean(axis=1)


def _effect(model: Model, column: Column, grid: Array, means: Array, scale: Scale, colours: list[str]) -> Effect:
    if not column.has_labels:
        lines = [(colour, grid, own, "line") for colour, own in zip(colours, means.T, strict=True)]
        return Effect(column.name, chart_of(_scale_along(column, grid), scale, lines), [])
    bars = []
    for place in np.argsort(-means[:, 0], kind="stable") if column.kind == Kind.CATEGORY else range(len(grid)):
        if model.outcome.classes is None:
            parts, figure = [(BLUE, float(scale.shares(means[place])[0]))], rounded(means[place, 0], model.spread)
        else:
            shares = means[place] / (scale.high if len(colours) == 1 else 1)
            parts = list(zip(colours, shares.tolist(), strict=True))
            figure = percent(means[place, 0]) if len(colours) == 1 else ""
        bars.append(Bar(value_text(grid[place], column), parts, figure))
    return Effect(column.name, None, bars)


def _scale_along(column: Column, grid: Array) -> Scale:
    if column.is_clock:
        hours = scale_of("", grid[0] / 3600, grid[-1] / 3600, lambda hour: value_text(hour * 3600, column), 0.5)
        return Scale("", grid[0], grid[-1], [(hour * 3600, words) for hour, words in hours.ticks])
    if column.kind == Kind.NUMBER:
        return scale_of("", grid[0], grid[-1], brief, float((grid % 1 == 0).all()))
    span = grid[-1] - grid[0]
    step = DAY if span > 3 * DAY or column.kind == Kind.DATE else 1e6
    clocks = np.array([clock_time(grid[0] + span * share, column) for share in (0.2, 0.8)])
    ticks = moments_at(np.unique(clocks // step * step), column.zone or UTC)
    return Scale(
        "", grid[0], grid[-1], [(tick, value_text(tick, column)) for tick in ticks.tolist() if tick >= grid[0]]
    )
