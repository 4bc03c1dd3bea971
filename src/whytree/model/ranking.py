"""How well a class's probability puts that class's rows first: AUC, average precision, KS and gains."""

from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.table.target import Target


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows from the highest probability down, with those that tie taken together.

    Both running totals start at 0, and have one more entry for each distinct probability. Both end above 0.
    """

    probabilities: Array  # distinct, and descending
    hits: Array  # the weight so far of the rows that are of the class
    others: Array  # and of those that are not

    @property
    def auc(self) -> float:
        """The chance that a row of the class is ranked above one that is not. A tie counts as a half."""
        return float(np.diff(self.others) @ _midway(self.hits) / self.others[-1])

    @property
    def average_precision(self) -> float:
        """The precision at each row of the class, on average."""
        precisions = self.hits[1:] / (self.hits[1:] + self.others[1:])
        return float(np.diff(self.hits) @ precisions / self.hits[-1])

    @property
    def ks(self) -> float:
        """The widest gap between the share of the class above a threshold and the share of the other rows."""
        return float(np.abs(self.hits / self.hits[-1] - self.others / self.others[-1]).max())

    @property
    def rate(self) -> float:
        """The share of the rows that are of the class."""
        return float(self.hits[-1] / (self.hits[-1] + self.others[-1]))

    def caught_in(self, top_shares: Array | float) -> Array:
        """The share of the class in each of these top shares of the rows. Rows that tie are shared out evenly."""
        totals = self.hits + self.others
        return np.asarray(np.interp(top_shares, totals / totals[-1], self.hits / self.hits[-1]))

    def placements(self, probabilities: Array, is_hit: Array) -> Array:
        """For each ranked row, the share of the other side's rows that it is in the right order with."""
        places = np.searchsorted(-self.probabilities, -probabilities)
        return np.where(is_hit, 1 - _midway(self.others)[places], _midway(self.hits)[places])


def ranking_of(predictions: Array, target: Target, label: int) -> Ranking | None:
    """The rows by one class's probability, or None unless some are of that class and some are not.

    Any weights must be above 0.
    """
    is_hit = target.values == label
    if is_hit.all() or not is_hit.any():
        return None
    keys = -predictions[:, label]  # which sort with the highest probability first
    if target.weights is None:  # sorting values is several times quicker than finding their order
        ordered = np.sort(keys)
        ends = _ends_of_runs(ordered)
        hits = np.searchsorted(np.sort(keys[is_hit]), ordered[ends], side="right")
        others = ends + 1 - hits
    else:
        order = np.argsort(keys)
        ordered = keys[order]
        ends = _ends_of_runs(ordered)
        weights = target.weights[order]
        hits = np.cumsum(weights * is_hit[order])[ends]
        others = np.cumsum(weights * ~is_hit[order])[ends]
    return Ranking(-ordered[ends], np.append(0.0, hits), np.append(0.0, others))


def _ends_of_runs(ordered: Array) -> Array:
    """The place of the last of each run of equal values."""
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))


def _midway(totals: Array) -> Array:
    """The share of a running total that has been reached halfway through each of its steps."""
    return np.asarray((totals[:-1] + totals[1:]) / (2 * totals[-1]))
