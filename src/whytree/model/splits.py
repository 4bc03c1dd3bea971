"""What the splits of packed trees ask: one at a time as typed conditions, or all together as arrays.

Reading them together is far quicker than making a Tree of each.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.kernels import node_bits
from whytree.kernels.layout import NODE, PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, KIND, LEAF, THRESHOLD
from whytree.model.conditions import Blank, Categories, Condition, Threshold


def conditions_at(nodes: Array, members: Array, node: int) -> tuple[Condition, ...]:
    """The condition for each branch of one of a tree's splits."""
    test, _, rule = nodes.item(node)
    if not rule & (node_bits.LIST | node_bits.MULTIWAY):
        return _conditions(test, rule, ())
    start = test & node_bits.LOW_HALF
    listed = members[start : start + (test >> node_bits.SIZE_SHIFT)]
    return _conditions(0, rule, tuple(listed.tolist()))  # without the span, so that equal lists share a cached result


@lru_cache(maxsize=1 << 14)  # a forest asks the same few questions many times
def _conditions(test: int, rule: int, listed: tuple[int, ...]) -> tuple[Condition, ...]:
    column = rule >> COLUMN_SHIFT
    kind = rule & KIND
    blank_second = bool(rule & node_bits.BLANK_SECOND)
    if kind == node_bits.IS_BLANK:
        return Blank(column, blank=True), Blank(column, blank=False)
    if kind == THRESHOLD:
        (value,) = struct.unpack("d", struct.pack("q", test))
        return Threshold(column, value, False, not blank_second), Threshold(column, value, True, blank_second)
    if kind == node_bits.MULTIWAY:
        return _multiway_conditions(column, blank_branch=listed[0], codes=listed[1:])
    codes = _codes_in_mask(test) if kind == node_bits.MASK else listed
    return Categories(column, codes, False, not blank_second), Categories(column, codes, True, blank_second)


def _codes_in_mask(mask: int) -> tuple[int, ...]:
    width = node_bits.MASK_WIDTH if mask < 0 else mask.bit_length()  # the last category's bit is the sign
    return tuple(code for code in range(width) if (mask >> code) & 1)


def _multiway_conditions(column: int, blank_branch: int, codes: tuple[int, ...]) -> tuple[Condition, ...]:
    """A condition for each category's branch. The branch for blanks also takes the categories that have none.

    That branch is either one of the categories', or one more after them.
    """
    conditions = [Categories(column, (code,), negated=False, blank=False) for code in codes]
    shared_code = codes[blank_branch] if blank_branch < len(codes) else None
    other_codes = tuple(code for code in codes if code != shared_code)
    conditions[blank_branch : blank_branch + 1] = [Categories(column, other_codes, True, True, shared_code)]
    return tuple(conditions)


def features_split_on(packs: Sequence[PackedTrees], wanted: Array) -> Array:
    """By feature, whether it is wanted and has a split."""
    unused = wanted.copy()
    for packed in packs:
        if not unused.any():  # in a forest, all are soon found
            break
        rules = packed.nodes["rule"]
        unused[rules[rules & LEAF == 0] >> COLUMN_SHIFT] = False
    return wanted & ~unused


def renumber_features(packed: PackedTrees, new_numbers: Array) -> None:
    """Make each split name its feature by its entry in `new_numbers`. None may rise, and 0 must stay."""
    rules = packed.nodes["rule"]
    changes = (np.arange(len(new_numbers)) - new_numbers).astype(np.uint32) << COLUMN_SHIFT
    rules -= changes[rules >> COLUMN_SHIFT]


def distinct_thresholds(packs: Sequence[PackedTrees], column: int) -> Array:
    """Every threshold at which a column is split, in ascending order."""
    found = []
    for packed in packs:
        rules = packed.nodes["rule"]
        is_wanted = (rules >> COLUMN_SHIFT == column) & (rules & KIND == THRESHOLD)
        found.append(packed.nodes["test"][is_wanted].view(np.float64))
    return np.unique(np.concatenate(found))


def splits_in(packs: Sequence[PackedTrees]) -> tuple[Array, Array]:
    """Each split's column, and its threshold. That is NaN for a split on categories or on being blank."""
    nodes = np.concatenate([packed.nodes[packed.nodes["rule"] & LEAF == 0] for packed in packs])
    has_threshold = nodes["rule"] & KIND == THRESHOLD
    thresholds = np.where(has_threshold, nodes["test"].view(np.float64), np.nan)
    return nodes["rule"] >> COLUMN_SHIFT, thresholds


class PendingThresholds:
    """The cuts of freshly grown trees, gathered for whoever holds their columns to turn into thresholds."""

    def __init__(self, node_arrays: Sequence[Array]) -> None:
        self._node_arrays = node_arrays
        self._places = [np.flatnonzero(nodes["rule"] & KIND == THRESHOLD) for nodes in node_arrays]
        self._nodes = np.concatenate([nodes[places] for nodes, places in zip(node_arrays, self._places, strict=True)])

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
        for nodes, places in zip(self._node_arrays, self._places, strict=True):
            nodes["test"][places] = self._nodes["test"][start : start + len(places)]
            start += len(places)

    def _are_on(self, columns: range) -> Array:
        split_columns = self._nodes["rule"] >> COLUMN_SHIFT
        return (columns.start <= split_columns) & (split_columns < columns.stop)


def thresholds_for(cuts: Array, coded: Coded) -> Array:
    """The threshold of each of `PendingThresholds.cuts_on`, from the coded table of just those columns."""
    nodes = cuts.astype(NODE)  # a copy, with the alignment that a trip between processes may lose
    coded.place_thresholds([nodes], threads=1)
    return nodes["test"].copy().view(np.float64)
