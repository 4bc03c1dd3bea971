"""How a model does on each group of rows, with the uncertainty of every figure."""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.model.ranking import ranking_of
from whytree.model.scores import squared_errors
from whytree.table.target import Target

_Z = 1.959964  # standard errors either side, for an interval of 95%
_NO_VARIANCE = 1e-24  # less is only rounding


class Estimate(NamedTuple):
    """A figure, and its 95% interval. One row shows no spread, so a mean of one has none."""

    value: float
    interval: tuple[float, float] | None


class GroupScores(NamedTuple):
    """One group's figures, by their names in JSON. A figure is None if the group lacks the rows that it needs."""

    name: str
    rows: int
    figures: dict[str, Estimate | None]

    def to_dict(self) -> dict[str, Any]:
        values = {name: figure and figure.value for name, figure in self.figures.items()}
        intervals = {name: figure and figure.interval and [*figure.interval] for name, figure in self.figures.items()}
        return {"group": self.name, "rows": self.rows, **values, "intervals": intervals}


class _Sample:
    """Weighted rows. Those of one customer, or copies of one row, count as one case in an interval."""

    def __init__(self, target: Target) -> None:
        self._weights = np.ones(len(target.values)) if target.weights is None else target.weights
        self._cases = None if target.groups is None else np.unique(target.groups, return_inverse=True)[1]
        self.shares = self.shares_among(True)

    def shares_among(self, is_counted: Array | bool) -> Array:
        """Each row's share of the weight of those that are counted."""
        weights = self._weights * is_counted
        return np.asarray(weights / weights.sum())

    def variance(self, pulls: Array) -> float:
        """The variance of a figure whose error is the sum of these, one for each row."""
        by_case = pulls if self._cases is None else np.bincount(self._cases, pulls)
        return float(by_case @ by_case)

    def around(self, value: float, pulls: Array, unit: float = 1.0) -> Estimate:
        """A figure with a normal interval. It and its pulls are measured in this unit."""
        n_cases = 1 / self.variance(self.shares)
        if math.isclose(n_cases, 1):
            return Estimate(float(value * unit), None)
        from scipy.special import ndtr, stdtrit

        reach = stdtrit(max(n_cases - 1, 1), ndtr(_Z)) * math.sqrt(self.variance(pulls) * n_cases / (n_cases - 1))
        return Estimate(float(value * unit), (float((value - reach) * unit), float((value + reach) * unit)))

    def mean(self, values: Array) -> Estimate:
        unit = np.abs(values).max() or 1.0  # keeps the squares in range
        scaled = values / unit
        mean = float(self.shares @ scaled)
        return self.around(mean, self.shares * (scaled - mean), unit)

    def share(self, is_true: Array, among: Array | None = None) -> Estimate | None:
        """The share of the rows, or of some of them, of which something is true."""
        if among is not None and not among.any():
            return None
        shares = self.shares if among is None else self.shares_among(among)
        share = float(shares @ is_true)
        return _wilson(share, self.variance(shares * (is_true - share)), 1 / self.variance(shares))


def scores_of_classes(
    predictions: Array, given: Array, target: Target, label: int | None, own_flags: Array | None
) -> dict[str, Any]:
    """A group's figures. `given` has the class that each row was given, and `label` is the class to catch, if any.

    If other trees gave those, `own_flags` may say which rows the model itself flags.
    """
    sample = _Sample(target)
    figures: dict[str, Estimate | None] = {}
    if label is not None:
        is_hit = target.values == label
        is_flagged = given == label
        figures["true_rate"] = sample.share(is_hit)
        figures["mean_prediction"] = _within_0_and_1(sample.mean(predictions[:, label]))
        figures["flagged"] = sample.share(is_flagged)
        if own_flags is not None:
            figures["flagged_by_model"] = sample.share(own_flags)
        figures["caught"] = sample.share(is_flagged, among=is_hit)
        figures["false_alarms"] = sample.share(is_flagged, among=~is_hit)
    figures["accuracy"] = sample.share(given == target.values)
    figures["auc"] = _auc(predictions, target, sample, ranked_classes(predictions.shape[1], label))
    figures["brier"] = sample.mean(squared_errors(predictions, target))
    return figures


def scores_of_numbers(predictions: Array, target: Target) -> dict[str, Any]:
    """A group's figures. Its bias is how far the predictions are above the truth, on average."""
    sample = _Sample(target)
    errors = predictions[:, 0] - target.values
    return {
        "true_mean": sample.mean(target.values),
        "mean_prediction": sample.mean(predictions[:, 0]),
        "bias": sample.mean(errors),
        "mae": sample.mean(np.abs(errors)),
        "r2": _r_squared(errors, target.values, sample),
    }


def ranked_classes(width: int, label: int | None) -> list[int]:
    """The classes over which AUC and its like are averaged: of two, only the one to catch."""
    return [label] if width == 2 and label is not None else list(range(width))


def _auc(predictions: Array, target: Target, sample: _Sample, labels: list[int]) -> Estimate | None:
    """The mean AUC of those of the classes that can be ranked, with DeLong's variance."""
    aucs = []
    pulls = np.zeros(len(predictions))
    fewest = math.inf
    for label in labels:
        ranking = ranking_of(predictions, target, label)
        if ranking is None:
            continue
        is_hit = target.values == label
        sides = [sample.shares_among(is_hit), sample.shares_among(~is_hit)]
        aucs.append(ranking.auc)
        pulls += sum(sides) * (ranking.placements(predictions[:, label], is_hit) - aucs[-1])
        fewest = min(fewest, *(1 / sample.variance(shares) for shares in sides))
    return _wilson(float(np.mean(aucs)), sample.variance(pulls / len(aucs)), fewest) if aucs else None


def _r_squared(errors: Array, truth: Array, sample: _Sample) -> Estimate | None:
    """R² against the group's own mean, with its variance by the delta method."""
    if truth.min() == truth.max():
        return None
    deviations = truth - sample.shares @ truth
    unit = max(np.abs(deviations).max(), np.abs(errors).max())
    missed = (errors / unit) ** 2
    spread = (deviations / unit) ** 2
    variance = sample.shares @ spread
    if variance < _NO_VARIANCE:
        return None
    unexplained = sample.shares @ missed / variance
    return sample.around(1 - unexplained, sample.shares * (missed - unexplained * spread) / variance)


def _within_0_and_1(chance: Estimate) -> Estimate:
    """A mean of chances, with an interval that goes no further than a chance can."""
    if chance.interval is None:
        return chance
    low, high = chance.interval
    return Estimate(chance.value, (max(0.0, low), min(1.0, high)))


def _wilson(share: float, variance: float, n_cases: float) -> Estimate:
    """Wilson's interval, which holds near 0 and 1. `n_cases` stands in where the rows show no variance."""
    share = min(share, 1.0)
    if variance > _NO_VARIANCE and 0 < share < 1:
        n_cases = share * (1 - share) / variance
    pull = _Z**2 / n_cases
    middle = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, (max(0.0, middle - reach), min(1.0, middle + reach)))
