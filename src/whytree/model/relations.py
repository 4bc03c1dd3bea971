"""Which values of two fields do not go together in real rows, as an age of 21 and 26 years of work do not.

Each field is cut into a few bins. A *gap* is a block of two fields' bins that has next to no rows, although it would
have many if the fields were unrelated. Only the gaps of the most strongly related pairs are kept, and no counts.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.fields import Fields
from whytree.table.schema import Column, Kind

MAX_BINS = 32  # of a field: fine enough to tell ages two years apart
MAX_RELATIONS = 32  # which keeps the summary to a few kilobytes
MIN_ROWS = 60  # fewer could show no gap that chance does not explain
MIN_BIN_ROWS = 6  # so that no edge tells of one person

_MAX_FIELDS = 64  # compared with each other, which takes time by the square
_MAX_PAIRS = 64  # searched for gaps, after a quick measure of how closely they are related
_COARSE_BINS = 8  # of an ordered field, for that measure
_BAND = 2  # a block that reaches neither end of an ordered field spans so many bins each way

# These count the rows that a block would have if its fields were unrelated.
_EXPECTED_IN_GAP = 6  # chance leaves such a block empty once in 400 times
_EXPECTED_IN_WIDEST = 15  # in a pair's widest gap. Chance leaves such a block empty once in three million times.
_STRAY_SHARE = 0.01  # of those that a gap may still hold, since real tables have mistakes


@dataclass(frozen=True, eq=False)
class Axis:
    """One field's bins."""

    field: int
    marks: Array  # the edges between its bins, ascending; or else the categories that each have a bin, commonest first
    is_ordered: bool

    def __len__(self) -> int:
        return len(self.marks) + self.is_ordered

    @property
    def rare_bin(self) -> int:
        """The bin that only categories of under six rows fall in, or -1 if there is none such."""
        return -1 if self.is_ordered or len(self) == MAX_BINS else len(self)

    def bins(self, values: Array) -> Array:
        """Each value's bin. For a blank or a rare category it is one past the last."""
        if self.is_ordered:
            return np.where(np.isnan(values), len(self), self.marks.searchsorted(values))
        order = self.marks.argsort()
        places = order.take(self.marks.searchsorted(values, sorter=order), mode="clip")
        return np.where(self.marks[places] == values, places, len(self))

    def bin(self, value: float) -> int:
        """`bins` for one value, which is far quicker."""
        if self.is_ordered:
            return len(self) if math.isnan(value) else bisect_left(self._listed, value)
        return self._listed.index(value) if value in self._listed else len(self)

    @cached_property
    def _listed(self) -> list[float]:
        return list(self.marks.tolist())


class Relation(NamedTuple):
    """Two fields, and the pairs of their bins in which real rows do not lie."""

    first: Axis
    second: Axis
    gaps: Array  # by bin of each. It has a last row and column, which are false, for the values that have no bin.


def relation(first: Axis, second: Axis, gaps: Array) -> Relation:
    """The relation whose gaps, by bin of each field, are these."""
    padded = np.zeros((len(first) + 1, len(second) + 1), bool)
    padded[:-1, :-1] = gaps
    return Relation(first, second, padded)


def relations_in(values: Array, fields: Fields, used: Array) -> tuple[Relation, ...]:
    """The relations with the widest gaps in these values of fields. One field of each has a column that is `used`."""
    if len(values) < MIN_ROWS:
        return ()
    is_used = np.bincount(fields.of_column, used, len(used)) > 0
    candidates = [field for field in np.unique(fields.of_column).tolist() if _can_be_related(fields[field])]
    candidates.sort(key=lambda field: not is_used[field])
    axes = [_axis(field, fields[field], values[:, field]) for field in candidates[:_MAX_FIELDS]]
    axes = [axis for axis in axes if len(axis) > 1]
    bins = [axis.bins(values[:, axis.field]) for axis in axes]
    found = []
    for one, other in _closest_pairs(axes, bins, sum(is_used[axis.field] for axis in axes)):
        counts = _counts(bins[one], bins[other], len(axes[one]), len(axes[other]))
        gaps, width = _gaps(axes[one], axes[other], counts)
        if width:
            found.append((width, relation(axes[one], axes[other], gaps)))
    found.sort(key=lambda entry: -entry[0])
    return tuple(each for _, each in found[:MAX_RELATIONS])


def _can_be_related(column: Column) -> bool:
    """Whether a column's gaps would hold for new rows. Those of a date would not, since new rows are later."""
    return column.kind != Kind.TEXT and not column.is_date


def _axis(field: int, column: Column, values: Array) -> Axis:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if column.kind != Kind.CATEGORY and not column.forgotten:
        return Axis(field, _edges(distinct, counts), is_ordered=True)
    commonest = np.argsort(-counts, kind="stable")[:MAX_BINS]
    return Axis(field, distinct[commonest[counts[commonest] >= MIN_BIN_ROWS]], is_ordered=False)


def _edges(distinct: Array, counts: Array) -> Array:
    """Round numbers, each between two of these values, that part the rows into bins of about one size."""
    reached = np.cumsum(counts)
    total = int(counts.sum())
    bin_rows = MIN_BIN_ROWS if len(distinct) <= MAX_BINS else max(MIN_BIN_ROWS, -(-total // MAX_BINS))
    lasts = []
    last = reached.searchsorted(bin_rows)
    while last < len(reached) and total - reached[last] >= MIN_BIN_ROWS:
        lasts.append(last)
        last = reached.searchsorted(reached[last] + bin_rows)
    places = np.array(lasts, np.int64)
    halves = distinct[places + 1] / 2 - distinct[places] / 2  # halved first, so that the difference stays in range
    middles = (distinct[places] + halves).tolist()
    decimals = -np.floor(np.log10(np.maximum(halves, np.finfo(float).tiny)))
    return np.unique([round(middle, int(digits)) for middle, digits in zip(middles, decimals, strict=True)])


def _closest_pairs(axes: Sequence[Axis], bins: Sequence[Array], n_used: int) -> list[tuple[int, int]]:
    """The places of the pairs of axes that are most closely related, of which one is among the first `n_used`."""
    sizes = [min(len(axis), _COARSE_BINS) if axis.is_ordered else len(axis) for axis in axes]
    coarse = np.array([fine * size // len(axis) for axis, fine, size in zip(axes, bins, sizes, strict=True)])
    side = max(sizes, default=0) + 1
    for row, size in zip(coarse, sizes, strict=True):
        row[row == size] = side - 1  # where the values that have no bin are counted
    scored = []
    for one in range(min(n_used, len(axes) - 1)):
        others = coarse[one + 1 :]
        cells = (np.arange(len(others))[:, None] * side + coarse[one]) * side + others
        counts = np.bincount(cells.ravel(), minlength=len(others) * side * side).reshape(-1, side, side)[:, :-1, :-1]
        expected = _expected(counts)
        # Rows that are missing where many are expected: a gap has them all missing, and chance only their square root.
        missing = np.maximum(expected - 2 * counts - np.sqrt(expected), 0).sum(axis=(1, 2))
        scored += [(-rows, one, other) for other, rows in enumerate(missing.tolist(), one + 1) if rows > 0]
    return [(one, other) for _, one, other in sorted(scored)[:_MAX_PAIRS]]


def _counts(first: Array, second: Array, height: int, width: int) -> Array:
    """The rows in each pair of bins."""
    counts = np.bincount(first * (width + 1) + second, minlength=(height + 1) * (width + 1))
    return counts.reshape(height + 1, width + 1)[:-1, :-1].astype(float)


def _expected(counts: Array) -> Array:
    """The counts that a table would have if its two axes, which are the last, were unrelated."""
    by_first = counts.sum(axis=-1, keepdims=True)
    total = by_first.sum(axis=-2, keepdims=True)
    return np.asarray(by_first * counts.sum(axis=-2, keepdims=True) / np.maximum(total, 1))


def _gaps(first: Axis, second: Axis, counts: Array) -> tuple[Array, float]:
    """Which pairs of bins are in a gap, and the rows that are missing from them; 0 if chance could explain that."""
    expected = _expected(counts)
    gaps = np.zeros(counts.shape, bool)
    widest = 0.0
    for down, across in product(_blocks(first), _blocks(second)):
        would_hold = np.outer(down @ counts.sum(axis=1), across @ counts.sum(axis=0)) / max(1, counts.sum())
        holds = down @ counts @ across.T
        is_gap = (would_hold >= _EXPECTED_IN_GAP) & (holds <= _STRAY_SHARE * would_hold) & (holds < MIN_BIN_ROWS)
        if is_gap.any():
            gaps |= down.T @ is_gap @ across > 0
            widest = max(widest, would_hold[is_gap].max())
    return gaps, float(expected[gaps].sum()) if widest >= _EXPECTED_IN_WIDEST else 0.0


def _blocks(axis: Axis) -> list[Array]:
    """The sides that a block may have along an axis. Each matrix has, for each bin, a row that flags a side's bins."""
    if not axis.is_ordered:
        return [np.eye(len(axis))]
    up_to = np.tri(len(axis))
    band = np.tri(len(axis), k=_BAND) - np.tri(len(axis), k=-_BAND - 1)
    return [up_to, up_to.T, band]
