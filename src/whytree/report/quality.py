"""The report's account of how good the predictions are."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.rows import cell_of
from whytree.explain.words import PredictionFormatter
from whytree.export.colours import BLUE, GREY
from whytree.export.text import percent, rounded
from whytree.learn.held_out import HeldOutEvaluator
from whytree.model.model import Model
from whytree.model.objective import ABSOLUTE_ERROR, Loss
from whytree.model.scores import (
    TOP_SHARE,
    Confusion,
    Judged,
    Score,
    confusion_of,
    rare_class_in,
    score_of,
    squared_errors,
)
from whytree.report.charts import ONE_PERCENT, Bar, Chart, Series, brief_number, chart_of, scale_around, scale_of
from whytree.table.table import Table
from whytree.table.target import Target

_MAX_CLASSES_ACROSS = 12  # a confusion table of more would be too wide for the page
_MAX_CLASSES_DOWN = 40  # and a list of more would be too long to read
_CALIBRATION_GROUPS = 10  # deciles, as is usual
_MIN_IN_GROUP = 20  # rows; the mean of fewer is mostly noise
_RESIDUAL_BINS = 25  # an odd number, so that one is centred on zero
_RESIDUAL_QUANTILE = 0.99  # how far the histogram reaches, so that a few huge errors do not squeeze the rest


class HeldOutPredictions(NamedTuple):
    """The predictions for the rows that could be judged fairly, and their score."""

    rows: Array  # of the evaluator's table
    values: Array  # by row, each class's probability or the one number
    target: Target  # the true answers for these rows
    score: Score

    @property
    def judged(self) -> Judged:
        return Judged(self.values, self.target)


class Found(NamedTuple):
    """How many of one class's rows the model gives that class."""

    name: str
    rows: int
    missed: int
    recall: float
    precision: float | None  # None if it never gives the class
    taken_for: str


class Miss(NamedTuple):
    """The mean absolute error of a model of numbers, and that of always guessing the median."""

    model: float
    guess: float


class ClassRow(NamedTuple):
    """One true class's row of the confusion table."""

    name: str
    cells: list[tuple[int, float, bool]]  # a count, its share of the row, and whether those are right
    rows: int
    recall: str
    precision: str
    taken_for: str  # the class that its rows are most often mistaken for


class Mistake(NamedTuple):
    """One of the rows that are predicted worst."""

    row: int  # counted from 1
    truth: str
    predicted: str  # by the trees that judged it
    answer: str  # that the model itself gives, and so the form
    cells: str


def held_out_predictions(model: Model, evaluator: HeldOutEvaluator, threads: int) -> HeldOutPredictions:
    """Predict each row by the trees that did not learn from it. A row that every tree learned from is left out."""
    rows, (values, target) = evaluator.judged(threads)
    score = score_of(values, target, evaluator.source, model.labels(values), model.loss)
    return HeldOutPredictions(rows, values, target, replace(score, rare=rare_class_in(values, target)))


def quality_facts(
    model: Model, evaluator: HeldOutEvaluator, held_out: HeldOutPredictions, label: int | None
) -> dict[str, Any]:
    """The template's variables for the score. `label` is the class to catch, if there is one."""
    _, values, target, score = held_out
    given = model.labels(values)
    confusion = None if given is None else confusion_of(given, target)
    miss = _miss(values, target) if confusion is None else None
    return {
        "score": score,
        "rare_class": score.rare and target.outcome.class_names[score.rare.label],
        "class_to_catch": None if label is None else model.outcome.class_names[label],
        "found": None if confusion is None else _found(confusion, label),
        "miss": miss,
        "rows_are": evaluator.rows_are,
        "score_bars": _score_bars(score, miss, "This forest" if model.settings.forest else "This tree"),
        "classes": [] if confusion is None else _class_rows(confusion),
        "residuals": _residual_chart(values, target) if confusion is None else None,
        "calibration": _calibration_chart(values, target, label if model.outcome.width == 2 else None, model.loss),
        "copies": evaluator.target.rows_per_case > 1,
        "groups": "group" in evaluator.target.names,
        "weighted": evaluator.target.weights is not None,
    }


def _miss(values: Array, target: Target) -> Miss:
    median = ABSOLUTE_ERROR.best_guess(target.values, target.weights)
    return Miss(*(ABSOLUTE_ERROR.mean(target.values, guess, target.weights) for guess in (values[:, 0], median)))


def _found(confusion: Confusion, label: int | None) -> Found | None:
    """How the class at `label` fares, or else the one of which most rows are missed; None if it has no rows."""
    sizes = confusion.counts.sum(axis=1)
    missed = sizes - confusion.counts.diagonal()
    if label is None:
        label = int(missed.argmax())
    recall = confusion.recall[label]
    if recall is None:
        return None
    precision = confusion.precision[label]
    name = confusion.names[label]
    return Found(name, int(sizes[label]), int(missed[label]), recall, precision, _taken_for(confusion, label))


def _taken_for(confusion: Confusion, label: int) -> str:
    """The class that this one's rows are most often mistaken for; empty if none is."""
    mistakes = confusion.counts[label].copy()
    mistakes[label] = 0
    return confusion.names[mistakes.argmax()] if mistakes.any() else ""


def worst_mistakes(
    model: Model,
    given: tuple[Table, Target],
    evaluator: HeldOutEvaluator,
    held_out: HeldOutPredictions,
    most: int,
    columns: list[int],
    threads: int,
) -> list[Mistake]:
    """The `given` rows with the largest errors, each with its values in these columns."""
    if not most:
        return []
    table, target = given
    errors = squared_errors(held_out.values, held_out.target, held_out.score.baseline_loss or 1)
    worst = np.argsort(-errors, kind="stable")[:most]
    assert held_out.target.places is not None
    row_numbers = held_out.target.places[worst]
    rows = table.take(row_numbers - 1)
    cells = rows.by_row(range(rows.rows))
    own_values = model.values(rows, threads)
    names = target.outcome.class_names
    judges = PredictionFormatter(evaluator.model)
    itself = PredictionFormatter(model)
    mistakes = []
    for row, place in enumerate(worst.tolist()):
        answer = target.values[row_numbers[row] - 1]
        truth = names[answer] if names else rounded(answer, model.spread)
        phrases = []
        for column in columns:
            _, words = cell_of(rows, row, column, cells[row, column])
            phrases.append(f"{model.schema[column].name} is {words}")
        judged_to_be = judges.answer(held_out.values[place].tolist())
        own_answer = itself.answer(own_values[row].tolist())
        mistakes.append(Mistake(row_numbers.item(row), truth, judged_to_be, own_answer, "; ".join(phrases)))
    return mistakes


def _score_bars(score: Score, miss: Miss | None, subject: str) -> list[Bar]:
    """The model's score beside that of a guess. In every case, a longer bar is better."""
    if miss is not None:
        chosen = score.chosen_loss
        error, guess_error = miss if chosen is None else (chosen.value, chosen.baseline)
        removed = 1 - error / guess_error if guess_error else 0
        guess_name = "median" if chosen is None else chosen.loss.guess_name
        figures = [(subject, BLUE, removed), (f"Always guessing the {guess_name}", GREY, 0)]
    elif score.rare is not None:
        figures = [(f"{subject}'s top tenth", BLUE, score.rare.caught), ("A tenth at random", GREY, TOP_SHARE)]
    else:
        figures = [(subject, BLUE, score.value), ("Always guessing the commonest", GREY, score.baseline)]
    return [Bar(label, [(colour, max(0, value))], percent(value, 1)) for label, colour, value in figures]


def _class_rows(confusion: Confusion) -> list[ClassRow]:
    """The rows of the confusion table. With too many classes for a square table, the largest are listed alone."""
    names = confusion.names
    sizes = confusion.counts.sum(axis=1)
    n_across = len(names) if len(names) <= _MAX_CLASSES_ACROSS else 0
    recalls = [_percent_or_dash(share) for share in confusion.recall]
    precisions = [_percent_or_dash(share) for share in confusion.precision]
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES_DOWN]
    rows = []
    for actual in np.sort(largest):
        cells = [
            (int(count), count / max(sizes[actual], 1), predicted == actual)
            for predicted, count in enumerate(confusion.counts[actual, :n_across])
        ]
        taken_for = _taken_for(confusion, actual)
        rows.append(ClassRow(names[actual], cells, int(sizes[actual]), recalls[actual], precisions[actual], taken_for))
    return rows


def _percent_or_dash(share: float | None) -> str:
    return "–" if share is None else percent(share)


def _calibration_chart(values: Array, target: Target, label: int | None, loss: Loss | None) -> Chart:
    """A calibration curve: of a number, of the probability of this class, or else of each row's top class."""
    if target.outcome.classes is None:
        predicted, actual = _centres_by_quantile(values[:, 0], target.values, loss)
        scale = scale_around(min(predicted.min(), actual.min()), max(predicted.max(), actual.max()))
    else:
        labels = values.argmax(axis=1) if label is None else np.full(len(values), label)
        probabilities = values[np.arange(len(values)), labels]
        predicted, actual = _centres_by_quantile(probabilities, (target.values == labels).astype(float))
        scale = scale_of("", 0, 1, percent)
    ends = np.array([scale.low, scale.high])
    return chart_of(
        scale._replace(label="predicted"),
        scale._replace(label="true"),
        [Series(GREY, ends, ends, "guide"), Series(BLUE, predicted, actual, "dots")],
    )


def _centres_by_quantile(predicted: Array, actual: Array, loss: Loss | None = None) -> tuple[Array, Array]:
    """Group the rows by the quantiles of their predictions. Returns each group's predicted and actual centre.

    Those are means, but under a chosen loss the actual one is what it aims for, such as the median.
    """
    n_groups = min(_CALIBRATION_GROUPS, max(1, len(predicted) // _MIN_IN_GROUP))
    edges = np.quantile(predicted, np.arange(1, n_groups) / n_groups)
    group_of_row = np.searchsorted(edges, predicted)
    sizes = np.bincount(group_of_row)

    def group_means(values: Array) -> Array:
        return np.bincount(group_of_row, values / sizes[group_of_row])[sizes > 0]  # divided first, against overflow

    if loss is None:
        return group_means(predicted), group_means(actual)
    centres = [loss.best_guess(actual[group_of_row == group], None) for group in np.flatnonzero(sizes)]
    return group_means(predicted), np.array(centres)


def _residual_chart(values: Array, target: Target) -> Chart:
    """A histogram of the residuals. Those beyond its reach are counted in its end bins."""
    residuals = target.values - values[:, 0]
    reach = float(np.quantile(np.abs(residuals), _RESIDUAL_QUANTILE)) or 1.0
    edges = np.linspace(-1, 1, _RESIDUAL_BINS + 1)
    counts, _ = np.histogram(np.clip(residuals, -reach, reach) / reach, edges)
    shares = counts / len(residuals)
    # The outline has two corners at each edge, and starts and ends on the axis.
    corners_x = np.repeat(edges * reach, 2)
    corners_y = np.concatenate([[0], np.repeat(shares, 2), [0]])
    return chart_of(
        scale_of("true value less prediction", -reach, reach, brief_number),
        scale_of("rows", 0, shares.max(), percent, ONE_PERCENT),
        [Series(BLUE, corners_x, corners_y, "area")],
    )
