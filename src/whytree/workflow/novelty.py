"""Warn when new rows are unlike those that a model learned from."""

from collections import Counter, defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, listed, quoted, warn
from whytree.explain.columns import range_text
from whytree.kernels.checks.ranges import count_strays
from whytree.model.model import Model
from whytree.table.matching import label_counts, unseen_note
from whytree.table.table import Table
from whytree.threads import spans

# A column is named if these shares of its rows are outside its range, or are blank, beyond what training leads one to
# expect. A new value from the training source is outside the range of n others with a chance of 2 in n.
_MANY_OUTSIDE = 0.1
_MANY_BLANK = 0.5
_SAMPLED_ROWS = 128  # of a longer table, which is counted in full only if they show anything
_STANDARD_ERRORS = 2.5  # by which a share in that sample may fall short of the true one
_BLOCK_CELLS = 1 << 16  # counted at a time, which stays in the cache
_MAX_LABELS = 10_000  # new categories that are remembered for one column, the commonest first


class _Limits(NamedTuple):
    """What a model expects of each column. Each array has two rows, as `count_strays` takes them."""

    bounds: Array  # its lowest and highest value
    shares: Array  # of the rows that may be outside those, and that may be blank; over 1 if the column is not used
    sampled_shares: Array  # the same, less the error of a sample
    discarded: Array  # for counts that nobody reads, so that threads may share it


_limits: WeakKeyDictionary[Model, _Limits] = WeakKeyDictionary()


def _limits_of(model: Model) -> _Limits:
    limits = _limits.get(model)
    if limits is None:
        ranges = model.training.ranges
        rows = model.training.rows
        shares = np.empty((2, len(ranges)))
        shares[0] = _MANY_OUTSIDE + 2 / rows
        shares[1] = _MANY_BLANK + ranges["blanks"] / rows
        shares[:, ~model.used_columns] = 2
        errors = np.sqrt(np.maximum(shares * (1 - shares), 0) / _SAMPLED_ROWS)
        bounds = np.array([ranges["low"], ranges["high"]])
        limits = _Limits(bounds, shares, shares - _STANDARD_ERRORS * errors, np.zeros(bounds.shape, np.int64))
        _limits[model] = limits
    return limits


def is_ordinary(model: Model, rows: Array) -> bool:
    """Whether a read-only float64 matrix of rows, which may be a sample, surely gives nothing to warn of."""
    limits = _limits_of(model)
    if len(rows) == 1 and not count_strays(rows, limits.bounds, limits.discarded):  # which saves an allocation
        return True
    counts = np.zeros(limits.bounds.shape, np.int64)
    count_strays(rows, limits.bounds, counts)
    return not (counts > len(rows) * limits.sampled_shares).any()


def warn_of_novelty(model: Model, table: Table) -> None:
    """Warn of values outside the training range, and of many more blanks. Matching has told of new categories."""
    if table.rows <= _SAMPLED_ROWS:
        sample = table.by_row(range(table.rows))
    else:
        sample = table.by_row(np.arange(_SAMPLED_ROWS) * table.rows // _SAMPLED_ROWS)
    if not is_ordinary(model, sample):
        novelty = Novelty(model)
        novelty.add(table)
        novelty.warn_of_strays()


class Novelty:
    """Counts what is new to a model, over all the batches of a table."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._limits = _limits_of(model)
        self._rows = 0
        self._counts = np.zeros(self._limits.bounds.shape, np.int64)
        self._unseen: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._unseen_rows = Counter[int]()

    def add(self, table: Table) -> None:
        self._rows += table.rows
        for rows in spans(table.rows, max(_SAMPLED_ROWS, _BLOCK_CELLS // len(table.schema))):
            count_strays(table.by_row(rows), self._limits.bounds, self._counts)
        for column, cells in table.unseen.items():
            counts = label_counts(cells)
            self._counts[1, column] -= counts.total()  # they became blanks, but have a note of their own
            self._unseen_rows[column] += counts.total()
            self._unseen[column] = Counter(dict((self._unseen[column] + counts).most_common(_MAX_LABELS)))

    def warn_of_new_categories(self) -> None:
        for column, counts in sorted(self._unseen.items()):
            warn(unseen_note(self._model.schema[column], counts, self._unseen_rows[column]))

    def warn_of_strays(self) -> None:
        """Warn of the columns with many values outside their range, and of those with far more blanks."""
        names = self._model.schema.names
        too_many_outside, too_many_blank = self._counts > self._rows * self._limits.shares
        strayed = [
            f"{quoted(names[column])} ({self._counts[0, column]:,} outside {range_text(self._model, column)})"
            for column in np.flatnonzero(too_many_outside).tolist()
        ]
        if strayed:
            warn(
                f"of {counted(self._rows, 'row')}, many have values outside the training range, "
                f"where a model only guesses: {listed(strayed)}"
            )
        emptier = [quoted(names[column]) for column in np.flatnonzero(too_many_blank).tolist()]
        if emptier and self._rows > 1:
            warn(f"far more cells are blank than in training, in {listed(emptier)}")
