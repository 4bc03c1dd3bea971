"""Notice that a column that matters is spread very differently in new rows than it was in training."""

from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, listed, quoted, warn
from whytree.explain.gains import MIN_SHARE, shares_beyond_chance
from whytree.export.text import percent
from whytree.kernels.checks.ranges import EXPECTATION, count_strays
from whytree.model.bands import FEWEST_VALUES, category_counts, limits_of
from whytree.model.conditions import value_text
from whytree.model.model import Model
from whytree.table.schema import Kind
from whytree.table.sparse import is_sparse
from whytree.table.table import Table
from whytree.workflow.limits import Limits

FEWEST_ROWS = 200  # a smaller batch is often one kind of case, and says little about the rest

# A column has moved a long way if this share of the rows would have to move back. For a bell curve that is half a
# standard deviation, and a population stability index of 0.25, which is the usual alarm.
_LONG_WAY = 0.2
_STANDARD_ERRORS = 5  # that the gap must also be, since every band of every batch has its chance to reach it
# A column is counted in full if a sample shows this much, which is one of its standard errors short of a long way.
_WORTH_COUNTING = 0.16
_MEAN_GAP = 0.4  # half the mean size of a normal error, in standard errors: what chance adds for each category
_BAND_DIGITS = 12  # fewer than a float has, so that 3 × 0.1 is shown as 0.3


class Watch:
    """A model's bands, ready for new rows to be counted in them."""

    def __init__(self, model: Model) -> None:
        bands = model.training.bands.get()
        unwatched = list(model.schema.forgotten_columns)
        if model.training.time is not None:  # time is expected to move on
            unwatched.append(model.training.time)
        self.bands = bands[~np.isin(bands["column"], unwatched)] if unwatched else bands
        self.shares = self.bands["inside"] / self.bands["rows"]
        self.is_category = self.bands["exact"] & (category_counts(model.schema)[self.bands["column"]] > 0)
        self.matters: Array | None = None  # by column. It is slow to find, so that waits until a column has moved.
        self.columns, self._firsts = np.unique(self.bands["column"], return_index=True)
        self._shares_outside = 1 - self.shares
        self._has_categories = bool(self.is_category.any())
        deviations = np.sqrt(self.shares * self._shares_outside) * self.is_category
        self._chance_gaps = _MEAN_GAP * np.add.reduceat(deviations, self._firsts)
        self._expectations = np.zeros(len(self.bands), EXPECTATION)
        self._expectations["column"] = self.bands["column"]
        self._expectations["low"], self._expectations["high"] = limits_of(self.bands)
        self._limits = Limits(self._expectations, len(model.schema))

    def counts_in(self, rows: Any, step: int = 1) -> Array:
        """By band, how many of every `step`th row are outside it, and how many are blank."""
        counts = np.zeros((len(self.bands), 2), np.int64)
        self._limits.count(rows, step, rows.shape[0], counts)
        return counts

    def counts_in_columns(self, table: Table, columns: Array) -> Array:
        """`counts_in` for a whole table, as if all but these columns were blank. A sparse one has all counted."""
        if table.is_sparse:
            return self.counts_in(table.values)
        counts = np.full((len(self.bands), 2), (0, table.rows), np.int64)
        for column in columns.tolist():
            column_bands = slice(*np.searchsorted(self.bands["column"], [column, column + 1]))
            expectations = self._expectations[column_bands].copy()
            expectations["column"] = 0
            values = table.column(column)[:, None]
            values.setflags(write=False)  # or the kernel would be compiled again
            counts[column_bands] = 0
            count_strays(values, 1, table.rows, expectations, counts[column_bands])
        return counts

    def gaps(self, counts: Array, n_rows: int) -> tuple[Array, Array]:
        """By band, how far its share has risen since training, and how many values that is judged by."""
        n_values = np.maximum(n_rows - counts[:, 1], 1)
        return self._shares_outside - counts[:, 0] / n_values, n_values

    def distances(self, gaps: Array, n_values: Array) -> Array:
        """For each of `columns`, the share of its rows that have moved.

        That is its widest gap, as in the Kolmogorov-Smirnov test, or the total variation of its categories less what
        chance would add to that.
        """
        sizes = np.abs(gaps)
        distances = np.maximum.reduceat(sizes, self._firsts)
        if not self._has_categories:
            return distances
        of_the_rest = np.abs(np.add.reduceat(gaps * self.is_category, self._firsts))
        variations = (np.add.reduceat(sizes * self.is_category, self._firsts) + of_the_rest) / 2
        return np.maximum(distances, variations - self._chance_gaps * self._noise(n_values))

    def moved(self, counts: Array, n_rows: int) -> list[int]:
        """The columns that have moved a long way in a whole table, furthest first."""
        gaps, n_values = self.gaps(counts, n_rows)
        distances = self.distances(gaps, n_values)
        standard_errors = self._noise(n_values) / 2  # at most
        has_moved = distances > np.maximum(_LONG_WAY, _STANDARD_ERRORS * standard_errors)
        has_moved &= n_values[self._firsts] >= FEWEST_VALUES
        return self.columns[has_moved][np.argsort(-distances[has_moved], kind="stable")].tolist()

    def _noise(self, n_values: Array) -> Array:
        """For each of `columns`, the standard error of a gap, over the standard deviation of one row."""
        return np.asarray(np.sqrt(1 / n_values[self._firsts] + 1 / self.bands["rows"][self._firsts]))


_watches: WeakKeyDictionary[Model, Watch] = WeakKeyDictionary()


def watch_of(model: Model) -> Watch:
    """The model's one Watch."""
    watch = _watches.get(model)
    if watch is None:
        watch = Watch(model)
        _watches[model] = watch
    return watch


def has_drifted(model: Model, table: Table, rows: Any, step: int) -> bool:
    """Whether a column has moved that may matter. Every `step`th of `rows` is a sample that says which to count."""
    watch = watch_of(model)
    if not len(watch.bands):
        return False
    n_seen = -(-rows.shape[0] // step)
    distances = watch.distances(*watch.gaps(watch.counts_in(rows, step), n_seen))
    suspects = watch.columns[distances > _WORTH_COUNTING]
    if watch.matters is not None:
        suspects = suspects[watch.matters[suspects]]
    return bool(len(suspects) and watch.moved(watch.counts_in_columns(table, suspects), table.rows))


class Drift:
    """Counts the rows in each of a model's bands, over all the batches of a table."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._watch = watch_of(model)
        self._rows = 0
        self._counts = np.zeros((len(self._watch.bands), 2), np.int64)
        # A number that is the same in every row was set or chosen, as for a partial dependence plot, and has not
        # drifted. These columns are so until a row shows otherwise. All zeros is more often a broken feed.
        self._held = self._watch.columns[model.schema.is_kind(Kind.NUMBER)[self._watch.columns]]
        self._first_row = np.empty(0)

    def add(self, rows: Any) -> None:
        """Count a block of rows, as `Table.block` gives it."""
        if not self._rows:
            self._first_row = (rows[:1].toarray() if is_sparse(rows) else rows)[0].copy()
            self._held = self._held[self._first_row[self._held] != 0]
        held = rows[:, self._held].toarray() if is_sparse(rows) else rows[:, self._held]
        self._held = self._held[(held == self._first_row[self._held]).all(axis=0)]
        self._counts += self._watch.counts_in(rows)
        self._rows += rows.shape[0]

    def warn(self, already_named: Collection[int]) -> None:
        """Warn of the columns that matter and have moved."""
        watch = self._watch
        if self._rows < FEWEST_ROWS or not len(watch.bands):
            return
        excused = {*already_named, *self._held.tolist()}
        moved = [column for column in watch.moved(self._counts, self._rows) if column not in excused]
        if not moved:
            return
        if watch.matters is None:
            watch.matters = shares_beyond_chance(self._model) >= MIN_SHARE
        gaps, _ = watch.gaps(self._counts, self._rows)
        changes = [_change_in(self._model, column, gaps) for column in moved if watch.matters[column]]
        if changes:
            subject = "a column that matters has" if len(changes) == 1 else "columns that matter have"
            warn(
                f"in these {counted(self._rows, 'row')}, {subject} moved a long way since training, so the model's "
                f"score may no longer hold: {listed(changes)}"
            )


def _change_in(model: Model, place: int, gaps: Array) -> str:
    """A column's name, with its band that has changed the most."""
    watch = watch_of(model)
    column = model.schema[place]
    column_bands = np.flatnonzero(watch.bands["column"] == place)
    band = column_bands[np.abs(gaps[column_bands]).argmax()]
    is_exact = watch.bands["exact"][band]
    if category_counts(model.schema)[place] and not is_exact:
        return f"{quoted(column.name)} (another mix of categories)"
    value = value_text(float(f"{watch.bands['high'][band]:.{_BAND_DIGITS}g}"), column)
    before = watch.shares[band]
    now = max(0.0, before + gaps[band])
    what = value if is_exact else f"at most {value}"
    return f"{quoted(column.name)} ({what} in {percent(now)} of rows, against {percent(before)} in training)"
