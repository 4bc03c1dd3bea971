"""The correction that turns a forest's mean votes into probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whytree.arrays import Array


@dataclass(frozen=True)
class Calibration:
    """Makes a class's probability proportional to scale * (vote + floor) ** power. More votes never lower it."""

    power: float
    floor: float
    scales: tuple[float, ...]  # by class

    def apply(self, votes: Array) -> Array:
        """The probabilities for these mean votes, by row and class."""
        odds = np.log(votes + self.floor)
        odds *= self.power
        np.exp(odds, out=odds)
        odds *= self.scales
        if len(self.scales) == 2:
            # In this form each step is monotonic even as it is rounded, which a monotonic constraint relies on.
            return 1 / (1 + odds[:, ::-1] / odds)
        return np.divide(odds, odds.sum(axis=1, keepdims=True), out=odds)


Calibrations: TypeAlias = tuple[Calibration | None, ...]  # by target; None for one whose votes stay as they are


def jointly_calibrated(votes: Array, calibrations: Calibrations, spans: Sequence[slice]) -> Array:
    """The probabilities for these mean votes, in which each target's classes have a span."""
    by_target = zip(calibrations, spans, strict=True)
    return np.hstack([votes[:, span] if each is None else each.apply(votes[:, span]) for each, span in by_target])
