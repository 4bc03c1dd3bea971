"""Warn when new rows are unlike those that a model learned from."""

import math
from collections import Counter, defaultdict
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, listed, quoted, warn
from whytree.explain.columns import range_text
from whytree.kernels.checks.ranges import EXPECTATION, count_strays
from whytree.model.model import Model
from whytree.table.matching import label_counts, unseen_note
from whytree.table.schema import Kind
from whytree.table.table import Table
from whytree.threads import spans
from whytree.workflow.drift import FEWEST_ROWS, Drift, has_drifted
from whytree.workflow.limits import NO_COUNTS, Limits

# A column is named if these shares of its rows are outside its range, or are blank, beyond what training leads one to
# expect. A new value from the training source is outside the range of n others with a chance of 2 in n. The
# unluckiest of many columns has more, by about the logarithm of their number.
_MANY_OUTSIDE = 0.1
_MANY_BLANK = 0.5
_NEVER = 1e9  # a share that no sample can reach
_SAMPLED_ROWS = 128  # at least, of a longer table, which is counted in full only if they show anything
_BLOCK_CELLS = 1 << 16  # counted at a time, which stays in the cache
_MAX_LABELS = 10_000  # new categories that are remembered for one column, the commonest first
_MAX_NAMED = 5  # columns in a note. A wide table may have hundreds, whose ranges would be slow to put in words.

# Each of a sparse matrix's columns has few values to set its range, so with many columns most new rows set a record
# in one of them. It takes a few rows to show more than that.
_MANY_SPARSE_COLUMNS = 100
_EXCUSED_ROWS = 2

_limits: WeakKeyDictionary[Model, Limits] = WeakKeyDictionary()
_sparse_limits: WeakKeyDictionary[Model, Limits] = WeakKeyDictionary()


def _limits_of(model: Model, is_sparse: bool = False) -> Limits:
    """The model's limits for new rows, which are made once."""
    known = _sparse_limits if is_sparse else _limits
    limits = known.get(model)
    if limits is None:
        limits = Limits(_expectations_of(model, is_sparse), len(model.schema))
        known[model] = limits
    return limits


def _expectations_of(model: Model, is_sparse: bool) -> Array:
    """An EXPECTATION for each column that the model may use. A forest uses nearly all, and is slow to say which."""
    ranges = model.training.ranges
    columns = np.arange(len(ranges))
    if not model.settings.forest:
        columns = columns[model.used_columns]
        ranges = ranges[columns]
    by_chance = 2 * max(1, math.log(len(model.schema))) / model.training.rows
    expectations = np.zeros(len(columns), EXPECTATION)
    expectations["column"] = columns
    expectations["low"] = ranges["low"]
    expectations["high"] = ranges["high"]
    expectations["max_outside"] = _MANY_OUTSIDE + by_chance
    expectations["max_blank"] = _MANY_BLANK + ranges["blanks"] / model.training.rows
    if not model.schema.all_numbers or model.training.is_in_time:
        expectations["max_outside"][np.isin(columns, _unbounded_columns(model))] = _NEVER
    if is_sparse and np.count_nonzero(_may_be_sparse(model.training.ranges)) >= _MANY_SPARSE_COLUMNS:
        expectations["excused"] = _EXCUSED_ROWS * _may_be_sparse(ranges)
    return expectations


def _may_be_sparse(ranges: Array) -> Array:
    """By column, whether its range has 0 in it. A column of 0 and 1 does not count, since it has no record to set."""
    is_flag = ranges["whole"] & (ranges["low"] == 0) & (ranges["high"] == 1)
    return (ranges["low"] <= 0) & (ranges["high"] >= 0) & ~is_flag


def _unbounded_columns(model: Model) -> list[int]:
    """The columns whose new values may lie anywhere.

    Those are texts, and dates that are asked about only by their parts. If the model was scored on later rows, they
    are also its time and every other date.
    """
    is_in_time = model.training.is_in_time
    return [
        place
        for place, column in enumerate(model.schema.columns)
        if column.kind == Kind.TEXT
        or (column.is_date and (is_in_time or not model.used_features[place]))
        or (is_in_time and place == model.training.time)
    ]


def is_ordinary(model: Model, row: Array) -> bool:
    """Whether one row, as `Table.by_row` gives it, has nothing to warn of."""
    return not count_strays(row, 1, 1, _limits_of(model).expectations, NO_COUNTS)


def warn_of_novelty(model: Model, table: Table) -> None:
    """Warn of values outside the training range, many more blanks, and drift. Matching has told of new categories."""
    is_sparse = table.is_sparse
    rows, step = _sample_of(table, is_sparse)
    may_have_strays = _limits_of(model, is_sparse).count(rows, step, table.rows)
    if may_have_strays or (table.rows >= FEWEST_ROWS and has_drifted(model, table, rows, step)):
        novelty = Novelty(model, is_sparse)
        novelty.add(table)
        novelty.warn_of_strays()


def _sample_of(table: Table, is_sparse: bool) -> tuple[Any, int]:
    """Rows, and the step at which to take a sample of them. A plain or sparse matrix is sampled where it lies."""
    step = max(1, table.rows // _SAMPLED_ROWS)
    values = table.values
    if is_sparse:
        return values, step
    if step == 1 or (isinstance(values, np.ndarray) and values.dtype == float and values.flags.c_contiguous):
        return table.by_row(range(table.rows)), step
    return table.by_row(np.arange(0, table.rows, step)), 1


class Novelty:
    """Counts what is new to a model, over all the batches of a table."""

    def __init__(self, model: Model, is_sparse: bool = False) -> None:
        self._model = model
        self._limits = _limits_of(model, is_sparse)
        self._expectations = self._limits.expectations
        self._rows = 0
        self._counts = np.zeros((len(self._expectations), 2), np.int64)  # outside, and blank
        self._drift = Drift(model)
        self._unseen: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._unseen_rows = Counter[int]()

    def add(self, table: Table) -> None:
        self._rows += table.rows
        block_rows = table.rows if table.is_thin else max(_SAMPLED_ROWS, _BLOCK_CELLS // len(table.schema))
        for rows in spans(table.rows, block_rows):
            block = table.block(rows)
            self._limits.count(block, 1, len(rows), self._counts)
            self._drift.add(block)
        for column, cells in table.unseen.items():
            counts = label_counts(cells)
            # They became blanks, but have a note of their own.
            self._counts[self._expectations["column"] == column, 1] -= counts.total()
            self._unseen_rows[column] += counts.total()
            self._unseen[column] = Counter(dict((self._unseen[column] + counts).most_common(_MAX_LABELS)))

    def warn_of_new_categories(self) -> None:
        for column, counts in sorted(self._unseen.items()):
            warn(unseen_note(self._model.schema[column], counts, self._unseen_rows[column]))

    def warn_of_strays(self) -> None:
        """Warn of the columns with many values outside their range, with far more blanks, or that have moved."""
        names = self._model.schema.names
        columns = self._expectations["column"]
        outside, blanks = self._counts.T * self._model.used_columns[columns]
        most_outside = np.maximum(self._rows * self._expectations["max_outside"], self._expectations["excused"])
        places = np.flatnonzero(outside > most_outside)
        mostly_outside = columns[places][2 * outside[places] > self._rows]  # of which the note on ranges says enough
        self._drift.warn(already_named=mostly_outside.tolist())
        strayed = [
            f"{quoted(names[column])} ({outside[place]:,} outside {range_text(self._model, column)})"
            for place, column in zip(places[:_MAX_NAMED], columns[places[:_MAX_NAMED]].tolist(), strict=True)
        ]
        if len(places) > _MAX_NAMED:
            strayed.append(f"{len(places) - _MAX_NAMED:,} more")
        if strayed:
            subject = "the row has" if self._rows == 1 else f"of {counted(self._rows, 'row')}, many have"
            warn(f"{subject} values outside the training range, where a model only guesses: {listed(strayed)}")
        has_many_blanks = blanks > self._rows * self._expectations["max_blank"]
        emptier = [quoted(names[column]) for column in columns[has_many_blanks].tolist()]
        if emptier and self._rows > 1:
            warn(f"far more cells are blank than in training, in {listed(emptier)}")
