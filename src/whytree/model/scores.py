"""How well predictions match the truth, beside always guessing the same answer."""

import math
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.model.objective import LOSSES, Loss
from whytree.model.ranking import ranking_of
from whytree.table.target import Outcome, Target

_MAX_LOSS_RATIO = 1e150  # its square is still a finite float

# Two scores differ if they are so many standard errors apart, and by enough to change what anyone would do.
_STANDARD_ERRORS = 3
_LEAST_ACCURACY_GAP = 0.02
_LEAST_R2_GAP = 0.05

# Where one class has this share of the rows, always guessing it is hard to beat, and accuracy says little.
_DOMINANT_SHARE = 0.8
_FEWEST_RARE_ROWS = 10  # with fewer, the share of them that is caught is mostly luck
TOP_SHARE = 0.1  # of the rows, in which a rare class is looked for
_LEAST_PROBABILITY = float(np.finfo(float).eps)  # keeps a log loss finite, as scikit-learn does


class Judged(NamedTuple):
    """Predictions for rows that were not learned from, and the true answers."""

    predictions: Array  # by row and class; NaN for a row that was not judged
    target: Target

    def scored(self) -> "Judged":
        """Only the rows that a score counts."""
        counted = scored_rows(self.predictions, self.target)
        return Judged(self.predictions[counted], self.target.take(counted))


@dataclass(frozen=True)
class RareClass:
    """How well a model ranks the rows of a rare class."""

    label: int
    rate: float  # the share of the rows that are of it
    caught: float  # the share of it that is in the tenth of rows with the highest probability
    auc: float


@dataclass(frozen=True)
class ChosenLoss:
    """The mean of the loss that a model of numbers was asked to minimise, if that is not squared error."""

    key: str  # as in `Loss`
    value: float
    baseline: float  # the same for always giving the one best answer

    @property
    def loss(self) -> Loss:
        return LOSSES[self.key]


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
    rare: RareClass | None = None
    chosen_loss: ChosenLoss | None = None
    parts: tuple["Score", ...] = ()  # if there are several targets, each one's


@dataclass(frozen=True, eq=False)
class Confusion:
    """A confusion matrix, and the names of its classes."""

    names: list[str]
    counts: Array  # by true class and predicted class
    weights: Array  # of those rows, which precision and recall go by

    @property
    def precision(self) -> list[float | None]:
        """Of the rows predicted to be of each class, the share that are."""
        return self._right_out_of(self.weights.sum(axis=0))

    @property
    def recall(self) -> list[float | None]:
        """Of the rows of each class, the share predicted to be."""
        return self._right_out_of(self.weights.sum(axis=1))

    def _right_out_of(self, totals: Array) -> list[float | None]:
        return [
            float(right / total) if total else None
            for right, total in zip(self.weights.diagonal(), totals, strict=True)
        ]


def confusion_of(given: Array, target: Target) -> Confusion:
    """The confusion matrix of the class that each row was given."""
    width = target.outcome.width
    cells = target.values.astype(np.int64) * width + given
    counts = np.bincount(cells, minlength=width * width).reshape(width, width)
    weights = counts if target.weights is None else np.bincount(cells, target.weights, counts.size).reshape(width, -1)
    return Confusion(target.outcome.class_names, counts, weights)


def score_of(
    predictions: Array, target: Target, source: str, given: Array | None = None, loss: Loss | None = None
) -> Score:
    """The score of `predictions`, which has a row of class probabilities, or of one number, for each true answer.

    Accuracy is that of the classes that were `given`, or else of the likeliest. Numbers are also scored by any `loss`.
    """
    if target.outcome.parts:
        return _joint_score(predictions, target, source, loss)
    if target.outcome.classes is None:
        score = _regression_score(predictions, target, source)
        return score if loss is None else replace(score, chosen_loss=_chosen_loss(predictions, target, loss))
    return _classification_score(predictions, target, source, predictions.argmax(axis=1) if given is None else given)


def widened(predictions: Array, outcome: Outcome, wider: Outcome) -> Array:
    """Predictions for several targets, with a 0 for each class that the `wider` outcome adds to any of them."""
    by_target = zip(outcome.spans, wider.spans, strict=True)
    result = np.zeros((len(predictions), wider.width))
    for span, wider_span in by_target:
        result[:, wider_span.start :][:, : span.stop - span.start] = predictions[:, span]
    return result


def rare_class_in(predictions: Array, target: Target) -> RareClass | None:
    """If one class has nearly all of the rows, how well the largest of the others is ranked. No weight may be 0."""
    if target.outcome.classes is None or target.outcome.parts or predictions.shape[1] < 2:
        return None
    sizes = np.bincount(target.values, target.weights, predictions.shape[1])
    if sizes.max() <= _DOMINANT_SHARE * sizes.sum():
        return None
    label = int(np.argsort(-sizes[: predictions.shape[1]], kind="stable")[1])
    if np.count_nonzero(target.values == label) < _FEWEST_RARE_ROWS:
        return None
    ranking = ranking_of(predictions, target, label)
    if ranking is None:
        return None
    return RareClass(label, ranking.rate, float(ranking.caught_in(TOP_SHARE)), ranking.auc)


def log_loss(predictions: Array, target: Target) -> float:
    """The mean of minus the natural logarithm of the true class's probability."""
    probabilities = np.maximum(_of_true_class(predictions, target), _LEAST_PROBABILITY)
    return float(np.average(-np.log(probabilities), weights=target.weights)) + 0  # adding 0 turns -0.0 into 0.0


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


def held_out_score(predictions: Array, target: Target, source: str, loss: Loss | None = None) -> Score | None:
    """The score of the predictions that are not NaN, or None if all are."""
    predictions, target = Judged(predictions, target).scored()
    if not len(predictions):
        return None
    score = score_of(predictions, target, source, loss=loss)
    rare = rare_class_in(predictions, target) if score.baseline > _DOMINANT_SHARE else None
    return score if rare is None else replace(score, rare=rare)


def _chosen_loss(predictions: Array, target: Target, loss: Loss) -> ChosenLoss:
    guess = loss.best_guess(target.values, target.weights)
    value = loss.mean(target.values, predictions[:, 0], target.weights)
    return ChosenLoss(loss.key, value, baseline=loss.mean(target.values, guess, target.weights))


def _joint_score(predictions: Array, target: Target, source: str, loss: Loss | None) -> Score:
    """For several targets, the means of their scores. But a row is accurate only if all of its classes are right."""
    by_target = list(zip(target.parts(), target.outcome.spans, strict=True))
    parts = tuple(score_of(predictions[:, span], part, source, loss=loss) for part, span in by_target)
    figures = [(part.value, part.baseline, part.loss, part.baseline_loss) for part in parts]
    value, baseline, mean_loss, baseline_loss = np.mean(figures, axis=0).tolist()
    score = Score(source, len(predictions), value, baseline, mean_loss, baseline_loss, parts=parts)
    if loss is not None:
        chosen = [(part.chosen_loss.value, part.chosen_loss.baseline) for part in parts if part.chosen_loss]
        return replace(score, chosen_loss=ChosenLoss(loss.key, *np.mean(chosen, axis=0).tolist()))
    if target.outcome.classes is None:
        return score

    is_right = np.all([predictions[:, span].argmax(axis=1) == part.values for part, span in by_target], axis=0)
    _, combinations = np.unique(target.values, axis=0, return_inverse=True)
    sizes = np.bincount(combinations, target.weights)
    return replace(
        score, value=float(np.average(is_right, weights=target.weights)), baseline=float(sizes.max() / sizes.sum())
    )


def _regression_score(predictions: Array, target: Target, source: str) -> Score:
    truth = target.values
    weights = target.weights
    shares = 1 / len(truth) if weights is None else weights / weights.sum()  # so that the sum stays in range
    mean = np.clip((truth * shares).sum(), truth.min(), truth.max())  # rounding must not give a constant a spread
    loss = _root_mean_square(predictions[:, 0] - truth, weights)
    baseline_loss = _root_mean_square(truth - mean, weights)
    r_squared = 1 - min(loss / baseline_loss, _MAX_LOSS_RATIO) ** 2 if baseline_loss else float(loss == 0)
    return Score(source, len(truth), r_squared, 0.0, loss, baseline_loss)


def _classification_score(predictions: Array, target: Target, source: str, given: Array) -> Score:
    truth = target.values
    weights = target.weights
    total_weight = len(truth) if weights is None else weights.sum()
    shares = np.bincount(truth, weights) / total_weight
    accuracy = np.average(given == truth, weights=weights)
    brier = np.average(squared_errors(predictions, target), weights=weights)
    return Score(source, len(truth), float(accuracy), float(shares.max()), float(brier), float(1 - shares @ shares))


def squared_errors(predictions: Array, target: Target, unit: float = 1.0) -> Array:
    """Each row's squared error, summed over classes. A number's error is measured in this unit."""
    if target.outcome.classes is None:
        return np.asarray(((predictions[:, 0] - target.values) / unit) ** 2)
    # This is (1 - p)² for the true class, plus p² for each other.
    return np.asarray(1 - 2 * _of_true_class(predictions, target) + np.einsum("ij,ij->i", predictions, predictions))


def _of_true_class(predictions: Array, target: Target) -> Array:
    """Each row's probability of its true class. It is 0 for a class that the model never saw."""
    is_known = target.values < predictions.shape[1]
    labels = np.where(is_known, target.values, 0)
    return np.where(is_known, predictions[np.arange(len(predictions)), labels], 0.0)


def _root_mean_square(errors: Array, weights: Array | None) -> float:
    unit = np.abs(errors).max() or 1.0  # keeps the squares in range
    return float(np.sqrt(np.average((errors / unit) ** 2, weights=weights)) * unit)
