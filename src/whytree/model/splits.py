"""The splits of packed trees, taken all together, which is far quicker than making a Tree of each."""

from collections.abc import Sequence

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import NODE, PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, KIND, LEAF, THRESHOLD
from whytree.table.coding import Coded


def splits_in(packs: Sequence[PackedTrees]) -> tuple[Array, Array]:
    """Each split's column, and its threshold. That is NaN for a split on categories or on being blank."""
    nodes = np.concatenate([packed.nodes[packed.nodes["rule"] & LEAF == 0] for packed in packs])
    has_threshold = nodes["rule"] & KIND == THRESHOLD
    thresholds = np.where(has_threshold, nodes["test"].view(np.float64), np.nan)
    return nodes["rule"] >> COLUMN_SHIFT, thresholds


class PendingThresholds:
    """The cuts of freshly grown trees, gathered so that whoever holds a column's values can turn them into thresholds."""

    def __init__(self, packs: Sequence[PackedTrees]) -> None:
        self._packs = packs
        self._places = [np.flatnonzero(packed.nodes["rule"] & KIND == THRESHOLD) for packed in packs]
        self._nodes = np.concatenate([packed.nodes[places] for packed, places in zip(packs, self._places, strict=True)])

    def cuts_on(self, columns: range) -> Array:
        """The cuts on these columns, for `thresholds_for`. Their columns are counted from the first of them."""
        cuts = self._nodes[self._are_on(columns)]
        cuts["rule"] -= columns.start << COLUMN_SHIFT
        return cuts

    def set_thresholds(self, columns: range, thresholds: Array) -> None:
        """Keep what `thresholds_for` gave for these columns."""
        self._nodes["test"][self._are_on(columns)] = thresholds.view(np.int64)

    def write_back(self) -> None:
        """Put the thresholds into the trees."""
        start = 0
        for packed, places in zip(self._packs, self._places, strict=True):
            packed.nodes["test"][places] = self._nodes["test"][start : start + len(places)]
            start += len(places)

    def _are_on(self, columns: range) -> Array:
        split_columns = self._nodes["rule"] >> COLUMN_SHIFT
        return (columns.start <= split_columns) & (split_columns < columns.stop)


def thresholds_for(cuts: Array, coded: Coded) -> Array:
    """The threshold of each of `PendingThresholds.cuts_on`, from the coded table of just those columns."""
    nodes = cuts.astype(NODE)  # a copy, with the alignment that a trip between processes may lose
    nothing = np.empty(0)
    coded.place_thresholds([PackedTrees(nodes, nothing, nothing, nothing, nothing)], 1)
    return nodes["test"].copy().view(np.float64)
