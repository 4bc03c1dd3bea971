"""The report's account of how good the predictions are."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.rows import cell_of
from whytree.explain.words import PredictionFormatter
from whytree.export.colours import BLUE, GREY
from whytree.export.summary import NEXT_STEP
from whytree.export.text import percent, rounded
from whytree.learn.held_out import HeldOutEvaluator
from whytree.learn.weights import learning_weights
from whytree.model.decision import LIKELIEST
from whytree.model.model import Model
from whytree.model.objective import Loss
from whytree.model.scores import TOP_SHARE, Confusion, Score, confusion_of, rare_class_in, score_of, squared_errors
from whytree.report.charts import ONE_PERCENT, Bar, Chart, Series, brief_number, chart_of, scale_around, scale_of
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
    cells: str


def held_out_predictions(model: Model, evaluator: HeldOutEvaluator, threads: int) -> HeldOutPredictions:
    """Predict each row by the trees that did not learn from it. A row that every tree learned from is left out."""
    rows, (values, target) = evaluator.judged(threads)
    score = score_of(values, target, evaluator.source, model.labels(values), model.loss)
    return HeldOutPredictions(rows, values, target, replace(score, rare=rare_class_in(values, target)))


def quality_facts(
    model: Model, evaluator: HeldOutEvaluator, held_out: HeldOutPredictions, labels: list[int]
) -> dict[str, Any]:
    """The template's variables for the section on the score. `labels` are the classes that the page draws."""
    _, values, target, score = held_out
    classify = model.outcome.classes is not None
    given = model.labels(values)
    return {
        "score": score,
        "rare_class": score.rare and target.outcome.class_names[score.rare.label],
        "next_step": NEXT_STEP.replace("`", "") if score.rare and model.decision == LIKELIEST else None,
        "rows_are": evaluator.rows_are,
        "score_bars": _score_bars(score, classify, "This forest" if model.settings.forest else "This tree"),
        "classes": [] if given is None else _class_rows(confusion_of(given, target)),
        "residuals": None if classify else _residual_chart(values, target),
        "calibration": _calibration_chart(values, target, labels[0] if len(labels) == 1 else None, model.loss),
        "copies": evaluator.target.rows_per_case > 1,
        "groups": "group" in evaluator.target.names,
        "weighted": evaluator.target.weights is not None,
    }


def worst_mistakes(
    model: Model,
    given: Target,
    evaluator: HeldOutEvaluator,
    held_out: HeldOutPredictions,
    most: int,
    columns: list[int],
) -> list[Mistake]:
    """The rows with the largest errors, each with its values in these columns. `given` is the user's target."""
    errors = squared_errors(held_out.values, held_out.target, held_out.score.baseline_loss or 1)
    worst = np.argsort(-errors, kind="stable")[:most]
    rows = held_out.rows[worst]
    row_numbers = 1 + _rows_as_given(rows, model, given, evaluator)
    predictions = held_out.values[worst].tolist()
    names = evaluator.target.outcome.class_names
    formatter = PredictionFormatter(evaluator.model)
    mistakes = []
    for number, row, predicted, cells in zip(row_numbers, rows, predictions, evaluator.table.by_row(rows), strict=True):
        answer = evaluator.target.values[row]
        truth = names[answer] if names else rounded(answer, model.spread)
        phrases = []
        for column in columns:
            _, words = cell_of(evaluator.table, row, column, cells[column])
            phrases.append(f"{model.schema[column].name} is {words}")
        mistakes.append(Mistake(int(number), truth, formatter.answer(predicted), "; ".join(phrases)))
    return mistakes


def _rows_as_given(rows: Array, model: Model, given: Target, evaluator: HeldOutEvaluator) -> Array:
    """The places that some of the evaluator's rows have in the user's table.

    The evaluator lacks the rows of no weight, and one that was grown again also lacks the classes of no weight.
    """
    grown_again = evaluator.model.packs is not model.packs
    weights = learning_weights(given, model.settings) if grown_again else given.weights
    return rows if weights is None else np.flatnonzero(weights)[rows]


def _score_bars(score: Score, classify: bool, subject: str) -> list[Bar]:
    """The model's accuracy or error, beside that of a constant guess; or how much of a rare class it ranks first."""
    if classify:
        figures = [(subject, BLUE, score.value), ("Always guessing the commonest", GREY, score.baseline)]
        if score.rare is not None:
            figures = [(f"{subject}'s top tenth", BLUE, score.rare.caught), ("A tenth at random", GREY, TOP_SHARE)]
        return [Bar(label, [(colour, value)], percent(value, 1)) for label, colour, value in figures]
    ours, baseline, guess = score.loss, score.baseline_loss, "mean"
    if (chosen := score.chosen_loss) is not None:
        ours, baseline, guess = chosen.value, chosen.baseline, chosen.loss.guess_name
    figures = [(subject, BLUE, ours), (f"Always guessing the {guess}", GREY, baseline)]
    longest = max(ours, baseline) or 1
    return [Bar(label, [(colour, value / longest)], rounded(value)) for label, colour, value in figures]


def _class_rows(confusion: Confusion) -> list[ClassRow]:
    """The rows of the confusion table. With too many classes for a square table, the largest are listed alone."""
    names = confusion.names
    sizes = confusion.counts.sum(axis=1)
    n_across = len(names) if len(names) <= _MAX_CLASSES_ACROSS else 0
    wrong_counts = confusion.counts * ~np.eye(len(sizes), dtype=bool)
    recalls = [_percent_or_dash(share) for share in confusion.recall]
    precisions = [_percent_or_dash(share) for share in confusion.precision]
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES_DOWN]
    rows = []
    for actual in np.sort(largest):
        cells = [
            (int(count), count / max(sizes[actual], 1), predicted == actual)
            for predicted, count in enumerate(confusion.counts[actual, :n_across])
        ]
        taken_for = names[wrong_counts[actual].argmax()] if wrong_counts[actual].any() else ""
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
        scale._replace(label="actual"),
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
        scale_of("actual less predicted", -reach, reach, brief_number),
        scale_of("rows", 0, shares.max(), percent, ONE_PERCENT),
        [Series(BLUE, corners_x, corners_y, "area")],
    )
