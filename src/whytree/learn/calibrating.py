"""Fit a forest's calibration to its out-of-bag votes."""

import numpy as np

from whytree.arrays import Array
from whytree.model.calibration import Calibration

FEWEST_ROWS = 50
_FLOOR = 0.005  # half a vote in a hundred, so that a class with no votes is unlikely and not impossible
_POWERS = (0.01, 8.0)
# How strongly the power is held to 1 and the scales to each other, in units of one row's Brier score.
_POWER_PRIOR, _SCALE_PRIOR = 0.05, 1.0
_STEPS = 6


def calibration_for(votes: Array, labels: Array, weights: Array) -> Calibration | None:
    """The least weighted Brier score, by Gauss-Newton steps. None if there are too few rows to tell.

    The weights include the class weights, so the correction aims where they do.
    """
    enough = weights.sum() ** 2 / (weights @ weights) if len(weights) else 0
    if enough < FEWEST_ROWS or labels.min() == labels.max():
        return None
    # Classes run down the arrays, so that a sum over them is a few long additions.
    logs, weights = np.log(np.ascontiguousarray(votes.T) + _FLOOR), weights * (enough / weights.sum())
    truth = labels == np.arange(len(logs))[:, None]
    prior = np.array([_POWER_PRIOR, *[_SCALE_PRIOR] * len(logs)])

    def judged(point: Array) -> tuple[float, Array]:
        """A point is the logarithms of the power and of the scales."""
        shares = np.exp(np.exp(point[0]) * logs + point[1:, None])
        shares /= shares.sum(axis=0)
        return ((shares - truth) ** 2).sum(axis=0) @ weights + prior @ point**2, shares

    point, reach = np.zeros(len(prior)), 1.0
    loss, shares = judged(point)
    for _ in range(_STEPS):
        slope, curvature = _derivatives(shares, np.exp(point[0]) * logs, truth, weights)
        step = (slope + prior * point) / (curvature + prior)
        trial = point - reach * np.clip(step, -1, 1)
        trial[0] = np.clip(trial[0], *np.log(_POWERS))
        new_loss, new_shares = judged(trial)
        if new_loss < loss:
            point, shares, loss, gained = trial, new_shares, new_loss, 1 - new_loss / loss
            if gained < 3e-4:
                break
        else:
            reach /= 2
    return Calibration(float(np.exp(point[0])), _FLOOR, tuple(np.exp(point[1:]).tolist()))


def _derivatives(shares: Array, logs: Array, truth: Array, weights: Array) -> tuple[Array, Array]:
    """Half the loss's slope along each coordinate of the point, and half its curvature."""
    errors = shares - truth
    by_power = shares * (logs - (shares * logs).sum(axis=0))
    by_scale = shares * (errors - (shares * errors).sum(axis=0))
    squares = shares * shares
    bends = squares * (1 - 2 * shares + squares.sum(axis=0))
    slope = np.append((by_power * errors).sum(axis=0) @ weights, by_scale @ weights)
    # Scales that move against each other overshoot if each assumes that the others stay, hence the 2.
    return slope, np.append((by_power * by_power).sum(axis=0) @ weights, 2 * (bends @ weights))
