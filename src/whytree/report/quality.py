"""The report's account of how good the predictions are."""

from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.rows import cell_of
from whytree.explain.words import Words
from whytree.export.colours import BLUE, GREY
from whytree.export.text import percent, rounded
from whytree.learn.held_out import HeldOutEvaluator
from whytree.learn.weights import learning_weights
from whytree.model.model import Model
from whytree.model.scores import Confusion, Score, confusion_of, score_of, squared_errors
from whytree.report.charts import Bar, Chart, brief, chart_of, scale_around, scale_of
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


class Mistake(NamedTuple):
    row: int  # counted from 1
    truth: str
    said: str  # by the trees that judged it
    cells: str


def quality_facts(
    model: Model,
    given: Target,
    evaluator: HeldOutEvaluator,
    labels: list[int],
    rows: int,
    columns: list[int],
    threads: int,
) -> dict[str, Any]:
    """`labels` are the classes that the page draws. The worst so many `rows` are listed, with these `columns`."""
    values, classify = evaluator.model.calibrated(evaluator.mean_votes(threads)), model.outcome.classes is not None
    judged = np.flatnonzero(~np.isnan(values[:, 0]))
    values, target = values[judged], evaluator.target.take(judged)
    score = score_of(values, target, evaluator.source)
    worst = np.argsort(-squared_errors(values, target, score.baseline_loss or 1), kind="stable")[:rows]
    return {
        "score": score,
        "rows_are": evaluator.rows_are,
        "score_bars": _score_bars(score, classify, "This forest" if model.settings.forest else "This tree"),
        "classes": _class_rows(confusion_of(values, target)) if classify else [],
        "residuals": None if classify else _residual_chart(values, target),
        "calibration": _calibration_chart(values, target, labels[0] if len(labels) == 1 else None),
        "mistakes": _mistakes(model, given, evaluator, judged[worst], values[worst], columns),
        "copies": evaluator.target.copies is not None,
        "groups": evaluator.target.groups is not None,
        "weighted": evaluator.target.weights is not None,
    }


def _mistakes(
    model: Model, given: Target, evaluator: HeldOutEvaluator, rows: Array, values: Array, columns: list[int]
) -> list[Mistake]:
    # The evaluator lacks the rows of no weight, and one that was grown again also lacks the classes of no weight.
    weights = given.weights if evaluator.model.packs is model.packs else learning_weights(given, model.settings)
    numbers = 1 + (rows if weights is None else np.flatnonzero(weights)[rows])
    names, words, found = evaluator.target.outcome.class_names, Words(evaluator.model), []
    for number, row, said, cells in zip(numbers, rows, values.tolist(), evaluator.table.by_row(rows), strict=True):
        truth = names[evaluator.target.values[row]] if names else rounded(evaluator.target.values[row], model.spread)
        own = "; ".join(f"{model.schema[c].name} is {cell_of(evaluator.table, row, c, cells[c])[1]}" for c in columns)
        found.append(Mistake(int(number), truth, words.answer(said), own))
    return found


def _score_bars(score: Score, classify: bool, subject: str) -> list[Bar]:
    if classify:
        figures = [(subject, BLUE, score.value), ("Always guessing the commonest", GREY, score.baseline)]
        return [Bar(label, [(colour, value)], percent(value, 1)) for label, colour, value in figures]
    figures = [(subject, BLUE, score.loss), ("Always guessing the mean", GREY, score.baseline_loss)]
    most = max(score.loss, score.baseline_loss)
    return [Bar(label, [(colour, value / (most or 1))], rounded(value)) for label, colour, value in figures]


def _class_rows(confusion: Confusion) -> list[ClassRow]:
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


def _calibration_chart(values: Array, target: Target, label: int | None) -> Chart:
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
        scale = scale_around(low, high)
    else:
        scale = scale_of("", 0, 1, percent)
    ends = np.array([scale.low, scale.high])
    return chart_of(
        scale._replace(label="predicted"),
        scale._replace(label="actual"),
        [(GREY, ends, ends, "guide"), (BLUE, x, y, "dots")],
    )


def _residual_chart(values: Array, target: Target) -> Chart:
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
