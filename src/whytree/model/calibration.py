"""The correction that turns a forest's mean votes into probabilities."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class JointCalibration:
    """A calibration for each of several targets, whose classes lie side by side."""

    parts: tuple[Calibration | None, ...]  # None for one whose votes are left as they are
    spans: tuple[slice, ...]

    def apply(self, votes: Array) -> Array:
        """The probabilities for these mean votes, by row and class."""
        by_target = zip(self.parts, self.spans, strict=True)
        return np.hstack([votes[:, span] if part is None else part.apply(votes[:, span]) for part, span in by_target])
