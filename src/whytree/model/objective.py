"""What a model minimises. Its criterion settles a split's gain, a leaf's value, and the loss that validation uses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.kernels.grow.objectives import state as kernel

# A predicted count is taken to be at least this share of the true one, so that a rare 0 has a large but finite loss.
_LEAST_SHARE = 1e-12


def absolute_errors(truth: Array, predicted: Array) -> Array:
    return np.asarray(np.abs(truth - predicted))


def poisson_deviances(truth: Array, predicted: Array) -> Array:
    """Twice y ln(y / p) - y + p, for true counts y and predicted ones p."""
    ratios = np.ones(np.broadcast_shapes(truth.shape, predicted.shape))
    np.divide(truth, np.maximum(predicted, _LEAST_SHARE * truth), out=ratios, where=truth > 0)
    return np.asarray(2 * (truth * np.log(ratios) - truth + predicted))


def weighted_mean(values: Array, weights: Array | None) -> Array:
    return np.asarray(np.average(values, axis=0, weights=weights))


def weighted_median(values: Array, weights: Array | None) -> Array:
    return np.asarray(np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class Loss:
    """A loss for numbers other than squared error, whose sums have shortcuts of their own wherever they are needed."""

    name: str  # of its mean, for people
    key: str  # and for programs
    heading: str  # and in a table
    of_rows: Callable[[Array, Array], Array]  # from the true numbers and the predicted ones
    best_guess: Callable[[Array, Array | None], Array]  # the one answer with the least loss, from numbers and weights
    guess_name: str

    def mean(self, truth: Array, predicted: Array, weights: Array | None) -> float:
        losses = self.of_rows(truth, predicted)
        unit = losses.max() or 1.0  # keeps the sum in range
        return float(np.average(losses / unit, weights=weights) * unit)


@dataclass(frozen=True)
class Objective:
    """One criterion. Classes are always validated by their Brier score, whichever impurity chose the splits."""

    kernel_loss: int
    entropy: bool = False
    by_ratio: bool = False
    loss: Loss | None = None

    @property
    def has_plain_form(self) -> bool:
        """Whether the grower's quickest loops serve it, when there is one target."""
        return self.loss is None

    @property
    def is_robust(self) -> bool:
        """Whether a few far-out numbers have no more say than any others."""
        return self.kernel_loss == kernel.ABSOLUTE_ERROR

    @property
    def needs_counts(self) -> bool:
        """Whether its numbers may not be negative."""
        return self.kernel_loss == kernel.POISSON


ABSOLUTE_ERROR = Loss("mean absolute error", "mae", "MAE", absolute_errors, weighted_median, "median")
POISSON_DEVIANCE = Loss(
    "mean Poisson deviance", "poisson_deviance", "deviance", poisson_deviances, weighted_mean, "mean"
)
LOSSES = {loss.key: loss for loss in (ABSOLUTE_ERROR, POISSON_DEVIANCE)}

OBJECTIVES = {
    "entropy": Objective(kernel.CLASSES, entropy=True),
    "log_loss": Objective(kernel.CLASSES, entropy=True),
    "gain_ratio": Objective(kernel.CLASSES, entropy=True, by_ratio=True),
    "gini": Objective(kernel.CLASSES),
    "squared_error": Objective(kernel.SQUARED_ERROR),
    "friedman_mse": Objective(kernel.SQUARED_ERROR),  # which ranks cuts just as squared error does
    "absolute_error": Objective(kernel.ABSOLUTE_ERROR, loss=ABSOLUTE_ERROR),
    "poisson": Objective(kernel.POISSON, loss=POISSON_DEVIANCE),
}
