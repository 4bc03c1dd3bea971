"""How well predictions match the truth, beside always guessing the same answer."""

from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.table.target import Target


@dataclass(frozen=True)
class Score:
    source: str  # the rows that it comes from, such as "out-of-bag"
    rows: int
    value: float  # accuracy, or R²
    baseline: float  # the same for always guessing the commonest class, or the mean
    loss: float  # the Brier score summed over classes, or the root mean squared error
    baseline_loss: float


@dataclass(frozen=True, eq=False)
class Confusion:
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
    width = target.outcome.width
    cells = target.values.astype(np.int64) * width + predictions.argmax(axis=1)
    return Confusion(target.outcome.class_names, np.bincount(cells, minlength=width * width).reshape(width, width))


def score_of(predictions: Array, target: Target, source: str) -> Score:
    """`predictions` has a row of class probabilities, or of one number, for each row of the target."""
    truth, weights = target.values, target.weights
    if target.outcome.classes is None:
        parts = 1 / len(truth) if weights is None else weights / weights.sum()  # so that the sum stays in range
        spread = truth - np.clip((truth * parts).sum(), truth.min(), truth.max())
        loss, baseline_loss = (_root_mean_square(errors, weights) for errors in (predictions[:, 0] - truth, spread))
        value = 1 - min(loss / baseline_loss, 1e150) ** 2 if baseline_loss else float(loss == 0)
        return Score(source, len(truth), value, 0.0, loss, baseline_loss)
    shares = np.bincount(truth, weights) / (len(truth) if weights is None else weights.sum())
    accuracy = np.average(predictions.argmax(axis=1) == truth, weights=weights)
    brier = np.average(squared_errors(predictions, target), weights=weights)
    return Score(source, len(truth), float(accuracy), float(shares.max()), float(brier), float(1 - shares @ shares))


def squared_errors(predictions: Array, target: Target, unit: float = 1.0) -> Array:
    """Each row's, summed over classes. A number is measured in this unit."""
    if target.outcome.classes is None:
        return np.asarray(((predictions[:, 0] - target.values) / unit) ** 2)
    known = target.values < predictions.shape[1]  # a class that the model never saw has probability 0
    right = predictions[np.arange(len(predictions)), target.values * known] * known
    return np.asarray(1 - 2 * right + np.einsum("ij,ij->i", predictions, predictions))


def _root_mean_square(errors: Array, weights: Array | None) -> float:
    unit = np.abs(errors).max() or 1.0  # keeps the squares in range
    return float(np.sqrt(np.average((errors / unit) ** 2, weights=weights)) * unit)
