"""The report's account of how good the predictions are."""

from typing import NamedTuple

import numpy as np

from whytree.export.colours import BLUE, GREY
from whytree.export.text import percent, rounded
from whytree.kernels.layout import Array
from whytree.model.scores import Confusion, Score
from whytree.report.charts import Bar, Chart, brief, chart_of, scale_of
from whytree.table.target import Target

_MOST_ACROSS, _MOST_DOWN = 12, 40  # classes in a confusion table
_GROUPS, _FEWEST_IN_GROUP, _BINS = 10, 20, 24


class ClassRow(NamedTuple):
    name: str
    cells: list[tuple[int, float, bool]]  # a count, its share of the row, and whether those are right
    rows: int
    recall: str
    precision: str
    taken_for: str  # the class that its rows are most often mistaken for


def score_bars(score: Score, classify: bool, subject: str) -> list[Bar]:
    if classify:
        figures = [(subject, BLUE, score.value), ("Always guessing the commonest", GREY, score.baseline)]
        return [Bar(label, [(colour, value)], percent(value, 1)) for label, colour, value in figures]
    figures, most = (
        [(subject, BLUE, score.loss), ("Always guessing the mean", GREY, score.baseline_loss)],
        max(score.loss, score.baseline_loss),
    )
    return [Bar(label, [(colour, value / (most or 1))], rounded(value)) for label, colour, value in figures]


def class_rows(confusion: Confusion) -> list[ClassRow]:
    """With too many classes for a square table, the largest are listed alone."""
    sizes, across = confusion.counts.sum(axis=1), len(confusion.names) if len(confusion.names) <= _MOST_ACROSS else 0
    wrong = confusion.counts * ~np.eye(len(sizes), dtype=bool)
    recall, precision = (
        ["–" if share is None else percent(share) for share in own] for own in (confusion.recall, confusion.precision)
    )
    return [
        ClassRow(
            confusion.names[k],
            [(int(n), n / max(sizes[k], 1), j == k) for j, n in enumerate(confusion.counts[k, :across])],
            int(sizes[k]),
            recall[k],
            precision[k],
            confusion.names[wrong[k].argmax()] if wrong[k].any() else "",
        )
        for k in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_DOWN])
    ]


def calibration_chart(values: Array, target: Target, label: int | None) -> Chart:
    """Rows are grouped by what was predicted: a number, the probability of this class, or else the top class's."""
    if target.outcome.classes is None:
        said, found = values[:, 0], target.values
    else:
        labels = values.argmax(axis=1) if label is None else np.full(len(values), label)
        said, found = values[np.arange(len(values)), labels], (target.values == labels).astype(float)
    groups = min(_GROUPS, max(1, len(said) // _FEWEST_IN_GROUP))
    group = np.searchsorted(np.quantile(said, np.arange(1, groups) / groups), said)
    sizes = np.bincount(group)
    x, y = (np.bincount(group, each / sizes[group])[sizes > 0] for each in (said, found))
    if target.outcome.classes is None:
        low, high = min(x.min(), y.min()), max(x.max(), y.max())
        scale = scale_of("", low - (high / 20 - low / 20), high + (high / 20 - low / 20), brief)
    else:
        scale = scale_of("", 0, 1, percent)
    ends = np.array([scale.low, scale.high])
    return chart_of(
        scale._replace(label="predicted"),
        scale._replace(label="actual"),
        [(GREY, ends, ends, "guide"), (BLUE, x, y, "dots")],
    )


def residual_chart(values: Array, target: Target) -> Chart:
    errors = target.values - values[:, 0]
    reach = float(np.quantile(np.abs(errors), 0.99)) or 1.0
    edges = np.linspace(-1, 1, _BINS + 2)
    shares = np.histogram(np.clip(errors, -reach, reach) / reach, edges)[0] / len(errors)
    outline = (BLUE, np.repeat(edges * reach, 2), np.concatenate([[0], np.repeat(shares, 2), [0]]), "area")
    return chart_of(
        scale_of("actual less predicted", -reach, reach, brief),
        scale_of("rows", 0, shares.max(), percent, 0.01),
        [outline],
    )
