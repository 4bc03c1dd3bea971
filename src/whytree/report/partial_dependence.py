"""Partial dependence: the mean prediction over sampled rows, as one column is set to each value of a grid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.export.colours import BLUE
from whytree.export.text import percent, rounded
from whytree.model.conditions import value_text
from whytree.model.model import Model
from whytree.report.axes import all_whole, column_scale
from whytree.report.charts import (
    ONE_PERCENT,
    Bar,
    Chart,
    Scale,
    Series,
    chart_of,
    scale_around,
    scale_of,
)
from whytree.report.derived_dependence import Sweep, date_sweeps, word_sweep
from whytree.table.schema import Column, Kind
from whytree.table.sparse import with_column
from whytree.table.table import Table

_MAX_ROWS = 300  # each is predicted at every point of every grid, so more give a steadier mean and a slower report
_MAX_CELLS = 1 << 22  # in the rows of one grid, or in their predictions: 32 MB
_GRID_POINTS = 60  # one for every four or five pixels of the plot
_GRID_QUANTILES = (0.01, 0.99)  # the ends of a grid, so that a few outliers do not squeeze the rest
_MAX_CATEGORIES = 10  # bars, which then take about the room of a chart
_MIN_TO_DRAW = 3  # rows of a category
_MIN_SHARE_OF_SWING = 0.1  # a part that moves the prediction less, beside its date's strongest, is not drawn
_HEADROOM = 1.1  # the top of the scale, over the highest probability


class DependencePlot(NamedTuple):
    """One column's partial dependence: bars if its values are labels, and otherwise a chart."""

    name: str
    chart: Chart | None
    bars: list[Bar]


class _Curves(NamedTuple):
    """The mean predictions at the points of a sweep."""

    axis: Column
    points: Array
    means: Array  # by point and class


def dependence_plots(
    model: Model, table: Table, columns: Sequence[int], colours: dict[int, str], threads: int
) -> list[DependencePlot]:
    """A plot for each of these columns that varies, of the classes that have `colours`.

    A date has one for each part that matters, and a text has its most telling words.
    All share one scale, so that they can be compared.
    """
    sample = _sample_rows(model, table)
    found = [curves for place in columns for curves in _curves_of(model, table, sample, place, list(colours), threads)]
    if not found:
        return []
    low = min(curves.means.min() for curves in found)
    high = max(curves.means.max() for curves in found)
    if model.outcome.classes is None:
        scale = scale_around(low, high)
    else:
        scale = scale_of("", 0, min(1, _HEADROOM * high), percent, ONE_PERCENT)
    return [_plot(model, curves, scale, list(colours.values())) for curves in found]


def _curves_of(model: Model, table: Table, sample: Table, place: int, labels: list[int], threads: int) -> list[_Curves]:
    """The curves that are worth drawing for one column, of the classes with these labels."""
    column = model.schema[place]
    if column.kind == Kind.TEXT:
        sweeps = [word_sweep(model, sample, place)]
    else:
        grid = _grid(table.column(place), table.schema[place])
        plain = Sweep(column, grid, column, np.repeat(grid[:, None], sample.rows, axis=1))
        sweeps = list(date_sweeps(model, sample, place, grid)) if column.parts else [plain]
    found = [
        _Curves(sweep.axis, sweep.points, _mean_predictions(model, sample, place, sweep, threads)[:, labels])
        for sweep in sweeps
        if len(sweep.points) > 1 or (len(sweep.points) and column.words)
    ]
    if found and column.words:
        return [_most_telling(found[0], model.values(sample, threads).mean(axis=0)[labels])]
    swings = [np.ptp(curves.means / 2, axis=0).max() for curves in found]  # halved, so that none can overflow
    return [curves for curves, swing in zip(found, swings, strict=True) if swing >= _MIN_SHARE_OF_SWING * max(swings)]


def _most_telling(curves: _Curves, usual: Array) -> _Curves:
    """The words that move the prediction furthest from the usual one, and that one to set them beside."""
    furthest = np.argsort(-np.abs(curves.means - usual).max(axis=1), kind="stable")[:_MAX_CATEGORIES]
    axis = replace(curves.axis, categories=(*curves.axis.categories, "(none)"))
    return _Curves(
        axis, np.append(curves.points[furthest], len(curves.points)), np.vstack([curves.means[furthest], usual])
    )


def _sample_rows(model: Model, table: Table) -> Table:
    """Some rows picked at random, the same each time."""
    cells_a_row = _GRID_POINTS * max(table.row_size, model.outcome.width)
    size = max(1, min(_MAX_ROWS, _MAX_CELLS // cells_a_row))
    rows = np.random.default_rng(0).permutation(table.rows)[:size]
    return table.take(np.sort(rows))


def _grid(values: Array, column: Column) -> Array:
    """The values to set a column to, in order: its commonest labels, or else even steps across most of its range."""
    values = values[np.isfinite(values)]
    if column.has_labels:
        counts = np.bincount(values.astype(np.int64), minlength=len(column.labels))
        counts[list(column.withheld)] = 0
        n_drawn = min(_MAX_CATEGORIES, (counts >= _MIN_TO_DRAW).sum())
        commonest = np.argsort(-counts, kind="stable")[:n_drawn]
        return np.sort(commonest).astype(float)
    if not len(values):
        return values
    low, high = np.quantile(values, _GRID_QUANTILES, method="nearest")
    if high <= low:
        low = values.min()
        high = values.max()
    half_span = high / 2 - low / 2  # the whole span could overflow
    grid = low + np.linspace(0, 2, _GRID_POINTS) * half_span
    return np.unique(np.rint(grid) if all_whole(values) else grid)


def _mean_predictions(model: Model, sample: Table, place: int, sweep: Sweep, threads: int) -> Array:
    """The sample's mean prediction at each point of a sweep of the column at this place, by point and class."""
    cells = sweep.cells.ravel()
    if sample.is_thin:
        rows = with_column(sample.values[np.arange(len(cells)) % sample.rows], place, cells)
    else:
        rows = np.tile(sample.by_row(range(sample.rows)), (len(sweep.points), 1))
        rows[:, place] = cells
    columns = list(sample.schema.columns)
    columns[place] = sweep.column
    predictions = model.values(Table(replace(sample.schema, columns=tuple(columns)), len(cells), rows), threads)
    return predictions.reshape(len(sweep.points), sample.rows, -1).mean(axis=1)


def _plot(model: Model, curves: _Curves, scale: Scale, colours: list[str]) -> DependencePlot:
    column, grid, means = curves
    if not column.has_labels:
        lines = [Series(colour, grid, curve, "line") for colour, curve in zip(colours, means.T, strict=True)]
        return DependencePlot(column.name, chart_of(column_scale(column, grid), scale, lines), [])
    is_unordered = column.kind == Kind.CATEGORY
    order = np.argsort(-means[:, 0], kind="stable") if is_unordered else range(len(grid))
    bars = [_bar(model, value_text(grid[place], column), means[place], scale, colours) for place in order]
    return DependencePlot(column.name, None, bars)


def _bar(model: Model, label: str, means: Array, scale: Scale, colours: list[str]) -> Bar:
    """The bar for one category. Several classes' probabilities are stacked, and then no figure is printed."""
    if model.outcome.classes is None:
        return Bar(label, [(BLUE, float(scale.shares(means)[0]))], rounded(means[0], model.spread))
    if len(colours) == 1:
        return Bar(label, [(colours[0], float(means[0] / scale.high))], percent(means[0]))
    return Bar(label, list(zip(colours, means.tolist(), strict=True)), "")
