"""Measure a model's prediction intervals on held-out rows."""

from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import ValidationSample
from whytree.model.intervals import CHANCES, Estimates, Intervals, SpreadWalker
from whytree.model.model import Model

MIN_JUDGED_ROWS = 10  # fewer errors say nothing about their tails
# The floors that are tried, as shares of the mean spread. The last gives nearly the same width to every row.
_FLOORS = (0.02, 0.1, 0.3, 1.0, 10.0)
_MAX_NOISE = 0.25  # of the ratios' variance. More would mean that the trees were too few to trust the correction.
_JUDGED_CHANCES = np.array([0.05, 0.95])  # the floor is chosen for a range of 90%


def measured_intervals(
    packs: Sequence[PackedTrees], barred: Array, features: Features, sample: ValidationSample, model: Model
) -> Intervals | None:
    """A model's intervals, from trees like its own that are `barred` from voting on the rows that they learned from."""
    walker = SpreadWalker(packs, features, model.settings.forest)
    estimates = walker.held_out(sample.table, barred, sample.rows)
    return intervals_from(estimates, sample.truth, sample.weights, model)


def intervals_from(estimates: Estimates, truth: Array, weights: Array, model: Model) -> Intervals | None:
    """The intervals that fit these held-out estimates best, or None if too few of them are not NaN."""
    is_judged = ~np.isnan(estimates.means)
    if np.count_nonzero(is_judged) < MIN_JUDGED_ROWS:
        return None
    errors = (truth - estimates.means)[is_judged]
    spreads = estimates.spreads[is_judged]
    weights = weights[is_judged]

    usual = float(spreads.mean() or np.abs(errors).max() or 1.0)
    floor = min((share * usual for share in _FLOORS), key=lambda floor: _pinball_loss(errors, spreads + floor, weights))
    ratios = errors / (spreads + floor)
    if model.settings.forest:
        voters = np.broadcast_to(estimates.voters, is_judged.shape)[is_judged]
        excess_variances = (spreads / (spreads + floor)) ** 2 * (1 / voters - 1 / model.settings.n_estimators)
        ratios = _without_noise(ratios, float(excess_variances.mean()))
    if model.training.is_in_time:  # the level drifted one way on these rows, and may drift the other way on the next
        ratios = np.concatenate([ratios, ratios - 2 * np.median(ratios)])
        weights = np.tile(weights, 2)
    ratios = _quantiles(ratios, weights, CHANCES)
    is_never_negative = truth.min() >= 0 and all(packed.leaf_stats["value"].min() >= 0 for packed in model.packs)
    return Intervals(tuple(ratios.tolist()), floor, 0.0 if is_never_negative else None)


def _without_noise(ratios: Array, variance: float) -> Array:
    """The ratios drawn in, to take off the variance that they have only because few of the trees voted on each row."""
    # Noise widens long tails far less than the middle, and ranges are about the tails, so the variance is read there.
    low, high = np.quantile(ratios, [0.025, 0.975])
    total = float(high - low) ** 2 / 16  # two deviations to each side
    return ratios * np.sqrt(1 - min(variance / total, _MAX_NOISE)) if total else ratios


def _pinball_loss(errors: Array, spreads: Array, weights: Array) -> float:
    """The loss of the ranges that these spreads give. It is in proportion to the interval score."""
    excesses = errors[:, None] - spreads[:, None] * _quantiles(errors / spreads, weights, _JUDGED_CHANCES)
    return float(weights @ np.maximum(_JUDGED_CHANCES * excesses, (_JUDGED_CHANCES - 1) * excesses).sum(axis=1))


def _quantiles(values: Array, weights: Array, chances: Array) -> Array:
    """Weighted quantiles. A new value falls under the ith of n with a chance of i / (n + 1), so that is its chance."""
    order = np.argsort(values)
    weights = weights[order] / weights.mean()
    return np.interp(chances, (np.cumsum(weights) - (weights - 1) / 2) / (len(values) + 1), values[order])
