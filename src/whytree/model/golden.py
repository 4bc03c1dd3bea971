"""Multiples of the golden ratio, for picking evenly without chance."""

import numpy as np

from whytree.arrays import Array

_GOLDEN_SHARE = (5**0.5 - 1) / 2


def golden_places(numbers: Array, n_places: int) -> Array:
    """One of so many places for each whole number. Those of a run spread evenly, and keep in step with no cycle."""
    multiples = numbers * _GOLDEN_SHARE
    fractions = multiples - np.floor(multiples)
    return np.asarray(fractions * n_places, np.int64)
