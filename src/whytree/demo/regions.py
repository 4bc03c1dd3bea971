"""Draw rows, and a model's answers, over two columns."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from whytree.arrays import Array
from whytree.demo.pictures import literal, new_figure
from whytree.errors import WhytreeError, quoted
from whytree.export.colours import PALETTE
from whytree.export.decisions import decision_notes
from whytree.model.conditions import value_text
from whytree.model.decision import LIKELIEST, DecisionRule
from whytree.model.model import Model
from whytree.table.schema import DAY, DAY_SECONDS, SECOND, Column, Kind
from whytree.table.sparse import repeated, with_column
from whytree.table.table import Table
from whytree.table.target import Target

_MAX_PIXELS = 400  # along each side: about as many as a plot has on the screen
_MIN_PIXELS = 60  # coarser than this, the regions' shapes are lost
_MAX_CELLS = 1 << 22  # pixels times columns, which bounds the memory for a wide table: 32 MB
_MAX_FEATURE_CELLS = 1 << 28  # pixels times features, which bounds the time for a model of many words
_TEXTS_TRIED = 201  # of which the middle one is typical
_MAX_POINTS = 3000  # more would only hide each other
_MARGIN = 0.03  # around the points, as a share of their range
_JITTER = 0.3  # each way; categories are 1 apart, so theirs do not mingle
_GIVEN_COLOUR = 0.8  # of a pixel's mix, under a decision rule: enough to show the class, even where it is unlikely
_TITLE_LETTERS = 56  # as many as fit above one plot
_MARKERS = "o^sDvPX<>*"
_MAX_LEGEND_COLUMNS = 6  # as many as fit across the figure

# Ticks are kept few and short, so that their labels do not collide.
_CLOCK_STEPS = (1, 10, 60, 300, 900, 1800, 3600, 2 * 3600, 4 * 3600)  # seconds between ticks
_MAX_CLOCK_INTERVALS = 6
_MAX_LABEL_INTERVALS = 10
_MAX_DATE_INTERVALS = 4
_LONGEST_LABEL = 20  # characters


class _Colouring(NamedTuple):
    """How answers become colours, alike for the rows and for the regions."""

    palette: Array  # for classes: by class, its red, green and blue
    scale: ScalarMappable  # for a number


def plot_regions(model: Model, table: Table, target: Target, names: Sequence[Any], threads: int) -> Figure:
    """A figure of a table's rows and one model's decision regions, over the two columns that are named."""
    columns = [model.schema.place_of(name) for name in names] if len(names) == 2 else []
    if len(set(columns)) != 2:
        raise WhytreeError("name two different columns, one for each axis")
    for column in columns:
        if model.schema[column].kind == Kind.TEXT:
            raise WhytreeError(
                f"column {quoted(model.schema.names[column])} holds text, which has no order to draw along an axis"
            )
    title = "The forest" if model.settings.forest else "The tree"
    if len(model.schema) > 2:
        title += ", with other columns at their typical values"
    for note in decision_notes(model):
        title += "".join(f"\n{literal(line)}" for line in textwrap.wrap(note, _TITLE_LETTERS))
    return regions_figure({title: model}, table, target, (columns[0], columns[1]), threads)


def regions_figure(
    models: dict[str, Model],
    table: Table,
    target: Target,
    columns: tuple[int, int],
    threads: int,
    colours: Sequence[str] = PALETTE,
) -> Figure:
    """A figure of the rows, and beside them each model's answers. `models` is by title."""
    figure = new_figure(4.5 * (1 + len(models)), 5.1)
    data_axes, *model_axes = figure.subplots(1, 1 + len(models), sharex=True, sharey=True)
    limits = [_limits(table.column(column), table.schema[column]) for column in columns]
    x_limits, y_limits = limits
    colouring = _colouring(target, colours)

    for axes, (title, model) in zip(model_axes, models.items(), strict=True):
        predictions = _predictions_by_pixel(model, table, columns, limits, threads)
        image = _image(predictions, model.decision, target, colouring)
        axes.imshow(image, origin="lower", extent=(*x_limits, *y_limits), aspect="auto", interpolation="nearest")
        axes.set_title(title, fontsize=10)
    _draw_rows(data_axes, table, columns, target, colouring)

    if target.outcome.classes is None:
        figure.colorbar(colouring.scale, ax=model_axes[-1], label=literal(target.outcome.name or ""))
    else:
        legend_columns = min(_MAX_LEGEND_COLUMNS, target.outcome.width)
        figure.legend(loc="outside lower center", ncols=legend_columns, frameon=False, markerscale=2)
    for axes in (data_axes, *model_axes):
        _label_axis(axes.xaxis, table.schema[columns[0]])
    _label_axis(data_axes.yaxis, table.schema[columns[1]])
    data_axes.set(xlim=x_limits, ylim=y_limits)
    return figure


def _limits(values: Array, column: Column) -> tuple[float, float]:
    """The ends of a column's axis."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        raise WhytreeError(f"column {quoted(column.name)} has no values to draw")
    margin = _MARGIN * np.ptp(finite)
    if column.has_labels or not margin:
        margin = 0.5  # so that each value has a band one unit wide
    return finite.min() - margin, finite.max() + margin


def _colouring(target: Target, colours: Sequence[str]) -> _Colouring:
    class_colours = [colours[label % len(colours)] for label in range(target.outcome.width)]
    palette = to_rgba_array(class_colours)[:, :3]
    scale = ScalarMappable(Normalize(target.values.min(), target.values.max()), "viridis")
    return _Colouring(palette, scale)


def _predictions_by_pixel(
    model: Model, table: Table, columns: tuple[int, int], limits: list[tuple[float, float]], threads: int
) -> Array:
    """The prediction at the centre of each pixel, by y, x and class. The other columns have their typical values."""
    schema = table.schema
    affordable = min(_MAX_CELLS / len(schema), _MAX_FEATURE_CELLS / len(model.features))
    side = int(np.clip(affordable**0.5, _MIN_PIXELS, _MAX_PIXELS))
    n_pixels = side * side
    row = _typical_row(model, table, threads)
    values = repeated(row, n_pixels) if table.is_thin else [np.broadcast_to(value, n_pixels) for value in row]
    centres = [low + (np.arange(side) + 0.5) * (high - low) / side for low, high in limits]
    for column, grid in zip(columns, np.meshgrid(*centres), strict=True):
        cells = (np.rint(grid) if schema[column].has_labels else grid).ravel()
        if table.is_thin:
            values = with_column(values, column, cells)
        else:
            values[column] = cells
    return model.values(Table(schema, n_pixels, values), threads).reshape(side, side, -1)


def _typical_row(model: Model, table: Table, threads: int) -> Array:
    """Each column's typical value. Texts have no order, so theirs is the one that gives the middle prediction."""
    row = np.array([table.typical(column) for column in range(len(table.schema))])
    for column in model.features.worded:
        rows = np.tile(row, (_TEXTS_TRIED, 1))
        rows[:, column] = np.random.default_rng(0).choice(table.column(column), _TEXTS_TRIED)
        predictions = model.values(Table(table.schema, _TEXTS_TRIED, rows), threads)
        distances = np.abs(predictions - np.median(predictions, axis=0)).sum(axis=1)
        row[column] = rows[distances.argmin(), column]
    return row


def _image(predictions: Array, rule: DecisionRule, target: Target, colouring: _Colouring) -> Array:
    """Each pixel's colour. The classes' colours are mixed by their probabilities, and by what a rule makes of them."""
    if target.outcome.classes is None:
        image = colouring.scale.to_rgba(predictions[..., 0])
    else:
        n_classes = predictions.shape[2]  # the rows may have classes that the model lacks
        image = predictions @ colouring.palette[:n_classes]
        if rule is not LIKELIEST:
            image = _GIVEN_COLOUR * colouring.palette[rule.labels(predictions)] + (1 - _GIVEN_COLOUR) * image
    return image.clip(0, 1)


def _draw_rows(axes: Axes, table: Table, columns: tuple[int, int], target: Target, colouring: _Colouring) -> None:
    """Scatter the rows, or a sample of them, coloured by their true answers."""
    random = np.random.default_rng(0)
    rows = random.permutation(table.rows)[:_MAX_POINTS]

    def coordinates(column: int) -> Array:
        """The rows' values. Those of one category are spread out, so that they do not hide each other."""
        values = table.column(column)[rows]
        jitter = random.uniform(-_JITTER, _JITTER, len(rows))
        return values + jitter if table.schema[column].has_labels else values

    x = coordinates(columns[0])
    y = coordinates(columns[1])
    truth = target.values[rows]
    if target.outcome.classes is None:
        axes.scatter(x, y, s=10, c=colouring.scale.to_rgba(truth), linewidths=0)
    for label, name in enumerate(target.outcome.class_names):
        # Shapes differ too, for those who cannot tell the colours apart. Each lap of them starts one further on.
        lap = label // len(_MARKERS)
        marker = _MARKERS[(label + lap) % len(_MARKERS)]
        legend_text = f" {literal(name)}"  # Matplotlib leaves out a label that starts with an underscore
        of_class = truth == label
        colour = colouring.palette[label]
        axes.scatter(x[of_class], y[of_class], s=14, color=colour, marker=marker, linewidths=0, label=legend_text)
    title = "The data" if len(rows) == table.rows else f"The data: {len(rows):,} of its rows"
    axes.set_title(title, fontsize=10)


def _label_axis(axis: Any, column: Column) -> None:
    """Name an axis, and give it ticks that suit its column. Plain numbers keep Matplotlib's."""
    axis.set_label_text(literal(column.name))
    formatter = FuncFormatter(lambda value, _: _tick_text(value, column))
    if column.is_clock:
        low, high = axis.get_data_interval()
        long_enough = (step for step in _CLOCK_STEPS if high - low <= _MAX_CLOCK_INTERVALS * step)
        axis.set_major_locator(MultipleLocator(next(long_enough, _CLOCK_STEPS[-1])))
        axis.set_major_formatter(formatter)
    elif column.kind != Kind.NUMBER:
        intervals = _MAX_LABEL_INTERVALS if column.has_labels else _MAX_DATE_INTERVALS
        axis.set_major_locator(MaxNLocator(intervals, integer=True, min_n_ticks=1))
        axis.set_major_formatter(formatter)
        axis.set_tick_params(labelrotation=20)


def _tick_text(value: float, column: Column) -> str:
    """A tick's label, which is empty where the column could have no such value."""
    if column.kind == Kind.BOOLEAN:
        return {0.0: "false", 1.0: "true"}.get(value, "")
    if column.is_clock:
        return value_text(value, column) if 0 <= value < DAY_SECONDS else ""
    if column.has_categories:
        return literal(value_text(value, column)[:_LONGEST_LABEL]) if 0 <= value < len(column.categories) else ""
    unit = DAY if column.kind == Kind.DATE else SECOND
    return value_text(value // unit * unit, column)
