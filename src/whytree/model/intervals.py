"""Prediction intervals: a range around each predicted number, which holds the true one with a given chance.

A row's *spread* says how unsure the model is of it. On held-out rows each error was divided by its row's spread, and
the quantiles of those ratios are all that is kept. A range is the prediction plus two of them, times the row's spread.
"""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.features.feature import Features
from whytree.kernels.layout import LEAF_STAT, PackedTrees
from whytree.kernels.node_bits import LEAF, LOW_HALF, NAN_BITS
from whytree.model.deferred import Deferred, settled
from whytree.model.prediction import Walker
from whytree.model.spans import packed_spans
from whytree.model.tree import Tree, trees_of
from whytree.table.table import Table

DEFAULT_COVERAGE = 0.9

# The chances at which quantiles are kept: every half a point, and more finely in the two tails.
_TAIL = np.array([0.0, 0.0005, 0.001, 0.0025])
CHANCES = np.concatenate([_TAIL, np.arange(1, 200) / 200, 1 - _TAIL[::-1]])

# A single tree's leaf has too few rows to show its variance, so it also counts as so many rows with its parent's.
_PRIOR_ROWS = 8


@dataclass(frozen=True)
class Intervals:
    """What held-out rows showed of a model's errors."""

    ratios: tuple[float, ...]  # of an error to its row's spread, at each of CHANCES
    floor: float  # added to every spread, since trees may all agree and still be wrong
    lowest: float | None  # 0 if the target was never negative; no range goes below it

    def ratios_for(self, coverage: float) -> tuple[float, float]:
        """How many spreads from the prediction the two ends of a range are. The first is at most 0."""
        if not isinstance(coverage, numbers.Real) or not 0 < coverage < 1:
            raise WhytreeError(f"coverage is a chance between 0 and 1, such as 0.9, and not {coverage!r}")
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], CHANCES, self.ratios).tolist()
        return min(low, 0), max(high, 0)

    def around(self, means: Array, spreads: Array, coverage: float) -> Array:
        """By row, the low and the high end of its range. It always includes the prediction."""
        ranges = means[:, None] + (spreads + self.floor)[:, None] * self.ratios_for(coverage)
        return ranges if self.lowest is None else np.maximum(ranges, self.lowest)


NO_INTERVALS: Deferred[Intervals | None] = settled(None)


class Estimates(NamedTuple):
    """By row, a predicted number and its spread."""

    means: Array
    spreads: Array
    voters: Array | int  # the number of trees that they come from


class SpreadWalker:
    """Gives each row's prediction and its spread in one walk: the deviation within its leaves and between them.

    Each leaf gets two values, its mean and its mean square. They are measured from a common origin and in a common
    unit, so that the squares neither overflow nor cancel.
    """

    def __init__(self, packs: Sequence[PackedTrees], features: Features, forest: bool) -> None:
        first = trees_of(packs[0], 1)[0]  # and not the first pack, whose size depends on the number of threads
        values = first.leaf_stats["value"]
        self._origin = float(np.median(values))
        self._unit = float(max(np.abs(values - self._origin).max(), first.moments[:, 1].max())) or 1.0
        self._walker = Walker([self._with_squares(packed, forest) for packed in packs], 2, features)

    def estimates(self, table: Table, threads: int) -> Estimates:
        return self._from_sums(self._walker.sums(table, threads), len(self._walker.trees))

    def held_out(self, table: Table, barred: Array, places: Array) -> Estimates:
        """The estimates from the trees that may vote on each row, as for `Walker.out_of_bag`; NaN if none may."""
        sums, voters = self._walker.out_of_bag(table, barred, 1, places=places)
        return self._from_sums(sums, np.where(voters, voters, math.nan))

    def _from_sums(self, sums: Array, voters: Array | int) -> Estimates:
        means, squares = sums.T / voters
        spreads = np.sqrt(np.maximum(squares - means**2, 0))
        return Estimates(self._origin + self._unit * means, self._unit * spreads, voters)

    def _with_squares(self, packed: PackedTrees, forest: bool) -> PackedTrees:
        means = (packed.leaf_stats["value"] - self._origin) / self._unit
        deviations = packed.moments[:, 1]
        if not forest:
            deviations = np.concatenate([shrunk_spreads(tree)[tree.leaf_of_stat] for tree in trees_of(packed, 1)])
        leaf_stats = np.zeros((len(means), 2), LEAF_STAT)
        leaf_stats["label"][:, 1] = 1
        leaf_stats["value"][:, 0] = means
        leaf_stats["value"][:, 1] = means**2 + (deviations / self._unit) ** 2

        nodes = packed.nodes.view(np.uint8).copy().view(packed.nodes.dtype)  # as bytes, which is far quicker
        tests = nodes["test"]
        doubled = NAN_BITS | packed_spans(2 * (tests & LOW_HALF), np.array(2))
        np.copyto(tests, doubled, where=nodes["rule"] & LEAF != 0)
        return packed._replace(nodes=nodes, leaf_stats=leaf_stats.reshape(-1), starts=packed.starts * [1, 2, 1])


def shrunk_spreads(tree: Tree) -> Array:
    """By node of a single tree, its spread: its deviation, drawn towards its parent's."""
    parent_share = _PRIOR_ROWS / (tree.sizes + _PRIOR_ROWS)
    parent_share[0] = 0
    unit = tree.deviations.max() or 1.0  # keeps the squares in range
    return np.sqrt(tree.summed_down((tree.deviations / unit) ** 2 * (1 - parent_share), parent_share)) * unit
