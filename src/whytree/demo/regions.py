"""Draw rows, and a model's answers, over two columns."""

from collections.abc import Sequence
from typing import Any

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
from whytree.model.conditions import value_text
from whytree.model.model import Model
from whytree.table.schema import DAY, Column, Kind
from whytree.table.table import Table
from whytree.table.target import Target

_PIXELS, _MOST_POINTS, _GRID_CELLS = 400, 3000, 1 << 22
_CLOCK_STEPS = (1, 10, 60, 300, 900, 1800, 3600, 2 * 3600, 4 * 3600)  # seconds between ticks
_MARKERS = "o^sDvPX<>*"


def own_regions(model: Model, table: Table, target: Target, names: Sequence[Any], threads: int) -> Figure:
    columns = [model.schema.place_of(name) for name in names] if len(names) == 2 else []
    if len(set(columns)) != 2:
        raise WhytreeError("name two different columns, one for each axis")
    title = "The forest" if model.settings.forest else "The tree"
    held = ", with other columns at their typical values" * (len(model.schema) > 2)
    return regions_figure({f"{title}{held}": model}, table, target, (columns[0], columns[1]), threads)


def regions_figure(
    models: dict[str, Model],
    table: Table,
    target: Target,
    columns: tuple[int, int],
    threads: int,
    colours: Sequence[str] = PALETTE,
) -> Figure:
    """The rows, and beside them each model's answers: the classes' colours mixed by their probabilities."""
    figure = new_figure(4.5 * (1 + len(models)), 5.1)
    first, *others = figure.subplots(1, 1 + len(models), sharex=True, sharey=True)
    x, y = (table.column(column) for column in columns)
    limits = [_limits(values, table.schema[column]) for values, column in zip((x, y), columns, strict=True)]
    palette = to_rgba_array([colours[k % len(colours)] for k in range(target.outcome.width)])[:, :3]
    scale = ScalarMappable(Normalize(target.values.min(), target.values.max()), "viridis")
    for axes, (title, model) in zip(others, models.items(), strict=True):
        answers = _answers(model, table, columns, limits, threads)
        image = (
            scale.to_rgba(answers[..., 0]) if target.outcome.classes is None else answers @ palette[: answers.shape[2]]
        )
        axes.imshow(
            image.clip(0, 1), origin="lower", extent=(*limits[0], *limits[1]), aspect="auto", interpolation="nearest"
        )
        axes.set_title(title, fontsize=10)
    _scatter(first, x, y, [table.schema[column] for column in columns], target, palette, scale)
    if target.outcome.classes is None:
        figure.colorbar(scale, ax=others[-1], label=literal(target.outcome.name or ""))
    else:
        figure.legend(loc="outside lower center", ncols=min(6, target.outcome.width), frameon=False, markerscale=2)
    for axes in (first, *others):
        _label(axes.xaxis, table.schema[columns[0]])
    _label(first.yaxis, table.schema[columns[1]])
    first.set(xlim=limits[0], ylim=limits[1])
    return figure


def _limits(values: Array, column: Column) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        raise WhytreeError(f"column {quoted(column.name)} has no values to draw")
    margin = 0.5 if column.has_labels else 0.03 * np.ptp(finite) or 0.5
    return finite.min() - margin, finite.max() + margin


def _answers(
    model: Model, table: Table, columns: tuple[int, int], limits: list[tuple[float, float]], threads: int
) -> Array:
    """By pixel. A table of many columns gets fewer pixels."""
    schema, size = table.schema, int(np.clip((_GRID_CELLS / len(table.schema)) ** 0.5, 60, _PIXELS))
    values = [np.broadcast_to(table.typical(column), size * size) for column in range(len(schema))]
    steps = [low + (np.arange(size) + 0.5) * (high - low) / size for low, high in limits]
    for column, grid in zip(columns, np.meshgrid(*steps), strict=True):
        values[column] = (np.rint(grid) if schema[column].has_labels else grid).ravel()
    return model.values(Table(schema, size * size, values), threads).reshape(size, size, -1)


def _scatter(
    axes: Axes, x: Array, y: Array, columns: list[Column], target: Target, palette: Array, scale: ScalarMappable
) -> None:
    random = np.random.default_rng(0)
    rows = random.permutation(len(x))[:_MOST_POINTS]
    # Rows of one category are spread out, so that they do not hide each other.
    x, y = (v[rows] + c.has_labels * random.uniform(-0.3, 0.3, len(rows)) for v, c in zip((x, y), columns, strict=True))
    truth = target.values[rows]
    if target.outcome.classes is None:
        axes.scatter(x, y, s=10, c=scale.to_rgba(truth), linewidths=0)
    # Shapes differ too, for those who cannot tell the colours apart.
    for k, name in enumerate(target.outcome.class_names):
        marker = _MARKERS[(k + k // len(_MARKERS)) % len(_MARKERS)]
        axes.scatter(
            x[truth == k], y[truth == k], s=14, color=palette[k], marker=marker, linewidths=0, label=f" {literal(name)}"
        )
    axes.set_title(
        "The data" if len(rows) == len(target.values) else f"The data: {len(rows):,} of its rows", fontsize=10
    )


def _label(axis: Any, column: Column) -> None:
    def text(value: float, _: int) -> str:
        if column.kind == Kind.BOOLEAN:
            return {0.0: "false", 1.0: "true"}.get(value, "")
        if column.is_clock:
            return value_text(value, column) if 0 <= value < DAY / 1e6 else ""
        if column.has_categories:
            return literal(value_text(value, column)[:20]) if 0 <= value < len(column.categories) else ""
        return value_text(value // DAY * DAY if column.kind == Kind.DATE else value // 1e6 * 1e6, column)

    axis.set_label_text(literal(column.name))
    if column.is_clock:
        low, high = axis.get_data_interval()
        step = next((step for step in _CLOCK_STEPS if high - low <= 6 * step), _CLOCK_STEPS[-1])
        axis.set_major_locator(MultipleLocator(step))
        axis.set_major_formatter(FuncFormatter(text))
    elif column.kind != Kind.NUMBER:
        axis.set_major_locator(MaxNLocator(10 if column.has_labels else 4, integer=True, min_n_ticks=1))
        axis.set_major_formatter(FuncFormatter(text))
        axis.set_tick_params(labelrotation=20)
