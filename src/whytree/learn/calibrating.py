"""Fit a forest's calibration to its out-of-bag votes.

A class's probability is in proportion to scale * (vote + floor) ** power. The parameters that are fitted are the
logarithms of the power and of each class's scale, in that order, so that all zeros is no correction.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.model.calibration import Calibration

_MIN_ROWS = 50  # with fewer, a correction would follow the noise
_FLOOR = 0.005  # half a vote in a hundred, so that a class with no votes is unlikely and not impossible
# The power stays in this range: on pure noise it would fall to 0, and on separable classes it would rise without end.
_LOG_POWER_RANGE = np.log((0.01, 8.0))
# Ridge penalties, in units of one row's Brier score, that hold the power and the scales near 1. All rows bear on the
# power, but few on a rare class's scale, so the scales are held more firmly.
_POWER_PENALTY = 0.05
_SCALE_PENALTY = 1.0
_LONGEST_STEP = 1  # in any one parameter, since the curvature holds only nearby
# The search ends after so many steps, or at one that saves less than this share of the loss. Both give up the last
# digits of the loss for time, since each step reads every vote.
_MAX_STEPS = 6
_TOLERANCE = 3e-4


class _BrierLoss(NamedTuple):
    """The penalised, weighted Brier score of some votes, as a function of the parameters.

    Classes run down the arrays, so that a sum over them is a few long additions.
    """

    log_votes: Array  # by class and row
    truth: Array  # by class and row: whether the row is of that class
    weights: Array  # by row
    penalties: Array  # by parameter

    def at(self, parameters: Array) -> tuple[float, Array]:
        """The loss, and the calibrated probabilities that give it."""
        probabilities = np.exp(np.exp(parameters[0]) * self.log_votes + parameters[1:, None])
        probabilities /= probabilities.sum(axis=0)
        brier = ((probabilities - self.truth) ** 2).sum(axis=0) @ self.weights
        return brier + self.penalties @ parameters**2, probabilities

    def newton_step(self, parameters: Array, probabilities: Array) -> Array:
        """The Gauss-Newton step to subtract from the parameters, with a diagonal Hessian."""
        errors = probabilities - self.truth

        logits = np.exp(parameters[0]) * self.log_votes
        by_power = probabilities * (logits - (probabilities * logits).sum(axis=0))  # d probability / d log(power)
        power_gradient = (by_power * errors).sum(axis=0) @ self.weights
        power_curvature = (by_power * by_power).sum(axis=0) @ self.weights

        scale_gradients = (probabilities * (errors - (probabilities * errors).sum(axis=0))) @ self.weights
        squares = probabilities * probabilities
        # Scales that move against each other overshoot if each assumes that the others stay, so this is doubled.
        scale_curvatures = 2 * ((squares * (1 - 2 * probabilities + squares.sum(axis=0))) @ self.weights)

        gradient = np.append(power_gradient, scale_gradients) + self.penalties * parameters
        curvature = np.append(power_curvature, scale_curvatures) + self.penalties
        return gradient / curvature


def calibration_for(votes: Array, labels: Array, weights: Array, power: float | None = None) -> Calibration | None:
    """The calibration with the least weighted Brier score, or None if there are too few rows or classes to tell.

    The weights include the class weights, so the correction aims where they do. If the `power` is given, only the
    scales are fitted.
    """
    effective_rows = weights.sum() ** 2 / (weights @ weights) if len(weights) else 0  # Kish's effective sample size
    if effective_rows < _MIN_ROWS or labels.min() == labels.max():
        return None
    n_classes = votes.shape[1]
    brier = _BrierLoss(
        log_votes=np.log(np.ascontiguousarray(votes.T) + _FLOOR),
        truth=labels == np.arange(n_classes)[:, None],
        weights=weights * (effective_rows / weights.sum()),
        penalties=np.array([_POWER_PENALTY] + [_SCALE_PENALTY] * n_classes),
    )
    parameters = _minimised(brier, power)
    return Calibration(float(np.exp(parameters[0])), _FLOOR, tuple(np.exp(parameters[1:]).tolist()))


def _minimised(brier: _BrierLoss, power: float | None) -> Array:
    """The parameters with the least loss. A step that does not lower it is dropped, and later steps are halved."""
    parameters = np.zeros(len(brier.penalties))
    parameters[0] = np.log(power or 1.0)
    loss, probabilities = brier.at(parameters)
    step_size = 1.0
    for _ in range(_MAX_STEPS):
        step = np.clip(brier.newton_step(parameters, probabilities), -_LONGEST_STEP, _LONGEST_STEP)
        if power is not None:
            step[0] = 0
        trial = parameters - step_size * step
        trial[0] = np.clip(trial[0], *_LOG_POWER_RANGE)
        trial_loss, trial_probabilities = brier.at(trial)
        if trial_loss < loss:
            if 1 - trial_loss / loss < _TOLERANCE:
                return trial
            parameters = trial
            probabilities = trial_probabilities
            loss = trial_loss
        else:
            step_size /= 2
    return parameters
