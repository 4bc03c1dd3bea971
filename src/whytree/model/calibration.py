"""The correction that turns a forest's mean votes into probabilities."""

from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array


@dataclass(frozen=True)
class Calibration:
    """A class's probability is in proportion to scale * (vote + floor) ** power. More votes never lower it."""

    power: float
    floor: float
    scales: tuple[float, ...]

    def apply(self, votes: Array) -> Array:
        odds = np.log(votes + self.floor)
        odds *= self.power
        np.exp(odds, out=odds)
        odds *= self.scales
        return np.divide(odds, odds.sum(axis=1, keepdims=True), out=odds)
