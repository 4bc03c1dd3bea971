"""How well predictions match the truth, beside always guessing the same answer."""

import math
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.table.target import Target

_MAX_LOSS_RATIO = 1e150  # its square is still a finite float

# Two scores differ if they are so many standard errors apart, and by enough to change what anyone would do.
_STANDARD_ERRORS = 3
_LEAST_ACCURACY_GAP = 0.02
_LEAST_R2_GAP = 0.05


@dataclass(frozen=True)
class Score:
    """How well a model did on some rows, beside a baseline that ignores the columns."""

    source: str  # the rows that it comes from, such as "out-of-bag"
    rows: int
    value: float  # accuracy, or R²
    baseline: float  # the same for always guessing the commonest class, or the mean
    loss: float  # the Brier score summed over classes, or the root mean squared error
    baseline_loss: float
    time: str | None = None  # if it comes from later rows, the column by which they are later


@dataclass(frozen=True, eq=False)
class Confusion:
    """A confusion matrix, and the names of its classes."""

    names: list[str]
    counts: Array  # by true class and predicted class

    @property
    def precision(self) -> list[float | None]:
        """Of the rows predicted to be of each class, the share that are."""
        return self._right_out_of(self.counts.sum(axis=0))

    @property
    def recall(self) -> list[float | None]:
        """Of the rows of each class, the share predicted to be."""
        return self._right_out_of(self.counts.sum(axis=1))

    def _right_out_of(self, totals: Array) -> list[float | None]:
        return [
            int(right) / int(total) if total else None
            for right, total in zip(self.counts.diagonal(), totals, strict=True)
        ]


def confusion_of(predictions: Array, target: Target) -> Confusion:
    """The confusion matrix of the likeliest class in each row of probabilities."""
    width = target.outcome.width
    cells = target.values.astype(np.int64) * width + predictions.argmax(axis=1)
    return Confusion(target.outcome.class_names, np.bincount(cells, minlength=width * width).reshape(width, width))


def score_of(predictions: Array, target: Target, source: str) -> Score:
    """The score of `predictions`, which has a row of class probabilities, or of one number, for each true answer."""
    if target.outcome.classes is None:
        return _regression_score(predictions, target, source)
    return _classification_score(predictions, target, source)


def differ(first: Score, second: Score, classify: bool) -> bool:
    """Whether two scores are further apart than would matter, and than so few rows would explain."""
    n_rows = min(first.rows, second.rows)
    error = max(1 - first.value, 1 / n_rows)  # the share of rows that are wrong, or of the variance that is left
    variance = error * (1 - error) if classify else (2 * error) ** 2
    standard_error = math.sqrt(variance / n_rows)
    least = _LEAST_ACCURACY_GAP if classify else _LEAST_R2_GAP
    return abs(first.value - second.value) > max(least, _STANDARD_ERRORS * standard_error)


def scored_rows(held_out: Array, target: Target) -> Array:
    """Which rows a held-out score counts: those that have a prediction and some weight."""
    was_held_out = ~np.isnan(held_out[:, 0])
    return was_held_out if target.weights is None else was_held_out & (target.weights > 0)


def held_out_score(predictions: Array, target: Target, source: str) -> Score | None:
    """The score of the predictions that are not NaN, or None if all are."""
    counted = scored_rows(predictions, target)
    return score_of(predictions[counted], target.take(counted), source) if counted.any() else None


def _regression_score(predictions: Array, target: Target, source: str) -> Score:
    truth = target.values
    weights = target.weights
    shares = 1 / len(truth) if weights is None else weights / weights.sum()  # so that the sum stays in range
    mean = np.clip((truth * shares).sum(), truth.min(), truth.max())  # rounding must not give a constant a spread
    loss = _root_mean_square(predictions[:, 0] - truth, weights)
    baseline_loss = _root_mean_square(truth - mean, weights)
    r_squared = 1 - min(loss / baseline_loss, _MAX_LOSS_RATIO) ** 2 if baseline_loss else float(loss == 0)
    return Score(source, len(truth), r_squared, 0.0, loss, baseline_loss)


def _classification_score(predictions: Array, target: Target, source: str) -> Score:
    truth = target.values
    weights = target.weights
    total_weight = len(truth) if weights is None else weights.sum()
    shares = np.bincount(truth, weights) / total_weight
    accuracy = np.average(predictions.argmax(axis=1) == truth, weights=weights)
    brier = np.average(squared_errors(predictions, target), weights=weights)
    return Score(source, len(truth), float(accuracy), float(shares.max()), float(brier), float(1 - shares @ shares))


def squared_errors(predictions: Array, target: Target, unit: float = 1.0) -> Array:
    """Each row's squared error, summed over classes. A number's error is measured in this unit."""
    if target.outcome.classes is None:
        return np.asarray(((predictions[:, 0] - target.values) / unit) ** 2)
    is_known = target.values < predictions.shape[1]  # a class that the model never saw has probability 0
    labels = np.where(is_known, target.values, 0)
    true_class = np.where(is_known, predictions[np.arange(len(predictions)), labels], 0.0)
    # This is (1 - p)² for the true class, plus p² for each other.
    return np.asarray(1 - 2 * true_class + np.einsum("ij,ij->i", predictions, predictions))


def _root_mean_square(errors: Array, weights: Array | None) -> float:
    unit = np.abs(errors).max() or 1.0  # keeps the squares in range
    return float(np.sqrt(np.average((errors / unit) ** 2, weights=weights)) * unit)
