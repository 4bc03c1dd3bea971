"""Notice that a column that matters is spread very differently in new rows than it was in training."""

from collections.abc import Collection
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

FEWEST_ROWS = 200  # a smaller batch is often one kind of case, and says little about the rest

# A column has moved a long way if this share of the rows would have to move back, beyond what chance explains. For a
# bell curve that is half a standard deviation, and a population stability index of 0.25, which is the usual alarm.
_LONG_WAY = 0.2
# A sample that shows this much has the whole table counted. Chance is taken off a sample's figure too, and explains
# about 0.1 of it.
_WORTH_COUNTING = 0.08
_MEAN_GAP = 0.4  # half the mean size of a normal error, in standard errors: what chance adds for each category
_BAND_DIGITS = 12  # fewer than a float has, so that 3 × 0.1 is shown as 0.3


class Watch:
    """A model's bands, ready for new rows to be counted in them."""

    def __init__(self, model: Model) -> None:
        bands = model.training.bands
        unwatched = list(model.schema.forgotten_columns)
        if model.training.time is not None:  # time is expected to move on
            unwatched.append(model.training.time)
        self.bands = bands[~np.isin(bands["column"], unwatched)] if unwatched else bands
        self.shares = self.bands["inside"] / self.bands["rows"]
        self.is_category = self.bands["exact"] & (category_counts(model.schema)[self.bands["column"]] > 0)
        self.matters: Array | None = None  # by column. It is slow to find, so that waits until a column has moved.
        self.columns, self._firsts = np.unique(self.bands["column"], return_index=True)
        self._sampled_variances = 1 / self.bands["rows"][self._firsts]
        deviations = np.sqrt(self.shares * (1 - self.shares)) * self.is_category
        self._chance_gaps = _MEAN_GAP * np.add.reduceat(deviations, self._firsts)
        self._has_categories = bool(self.is_category.any())
        self._expectations = np.zeros(len(self.bands), EXPECTATION)
        self._expectations["column"] = self.bands["column"]
        self._expectations["low"], self._expectations["high"] = limits_of(self.bands)

    def counts_in(self, rows: Array, step: int = 1) -> Array:
        """By band, how many of every `step`th row are outside it, and how many are blank."""
        counts = np.zeros((len(self.bands), 2), np.int64)
        count_strays(rows, step, len(rows), self._expectations, counts)
        return counts

    def gaps(self, counts: Array, n_rows: int) -> tuple[Array, Array]:
        """By band, how far its share has risen since training, and how many values that is judged by."""
        n_values = np.maximum(n_rows - counts[:, 1], 1)
        return 1 - self.shares - counts[:, 0] / n_values, n_values

    def distances(self, gaps: Array, n_values: Array) -> Array:
        """For each of `columns`, the share of its rows that have moved, beyond what chance explains.

        That is its widest gap, as in the Kolmogorov-Smirnov test, or the total variation of its categories.
        """
        sizes = np.abs(gaps)
        distances = np.maximum.reduceat(sizes, self._firsts)
        # This is two standard errors of a gap, or more.
        noise = np.sqrt(1 / n_values[self._firsts] + self._sampled_variances)
        if self._has_categories:
            of_the_rest = np.abs(np.add.reduceat(gaps * self.is_category, self._firsts))
            variations = (np.add.reduceat(sizes * self.is_category, self._firsts) + of_the_rest) / 2
            distances = np.maximum(distances, variations - self._chance_gaps * noise)
        return np.asarray(distances - noise)


_watches: WeakKeyDictionary[Model, Watch] = WeakKeyDictionary()


def watch_of(model: Model) -> Watch:
    """The model's one Watch."""
    watch = _watches.get(model)
    if watch is None:
        watch = _watches[model] = Watch(model)
    return watch


def may_have_drifted(model: Model, rows: Array, step: int) -> bool:
    """Whether every `step`th of these rows shows enough of a change for their whole table to be counted."""
    watch = watch_of(model)
    if not len(watch.bands):
        return False
    n_seen = -(-len(rows) // step)
    distances = watch.distances(*watch.gaps(watch.counts_in(rows, step), n_seen))
    if watch.matters is not None:
        distances = distances * watch.matters[watch.columns]
    return bool(distances.max() > _WORTH_COUNTING)


def warn_of_drift(model: Model, counts: Array, n_rows: int, already_named: Collection[int]) -> None:
    """Warn of the columns that matter and have moved, furthest first. The `counts` are those of a whole table."""
    watch = watch_of(model)
    if n_rows < FEWEST_ROWS or not len(watch.bands):
        return
    gaps, n_values = watch.gaps(counts, n_rows)
    gaps[n_values < FEWEST_VALUES] = 0
    distances = watch.distances(gaps, n_values)
    order = np.argsort(-distances, kind="stable")
    moved = [column for column in watch.columns[order[distances[order] > _LONG_WAY]] if column not in already_named]
    if not moved:
        return
    if watch.matters is None:
        watch.matters = shares_beyond_chance(model) >= MIN_SHARE
    changes = [_change_in(model, column, gaps) for column in moved if watch.matters[column]]
    if changes:
        subject = "a column that matters has" if len(changes) == 1 else "columns that matter have"
        warn(
            f"in these {counted(n_rows, 'row')}, {subject} moved a long way since training, so the model's score may "
            f"no longer hold: {listed(changes)}"
        )


def _change_in(model: Model, place: int, gaps: Array) -> str:
    """A column's name, with its band that has changed the most."""
    watch = watch_of(model)
    column = model.schema[place]
    own = np.flatnonzero(watch.bands["column"] == place)
    band = own[np.abs(gaps[own]).argmax()]
    is_exact = watch.bands["exact"][band]
    if category_counts(model.schema)[place] and not is_exact:
        return f"{quoted(column.name)} (another mix of categories)"
    value = value_text(float(f"{watch.bands['high'][band]:.{_BAND_DIGITS}g}"), column)
    before = watch.shares[band]
    now = max(0.0, before + gaps[band])
    what = value if is_exact else f"at most {value}"
    return f"{quoted(column.name)} ({what} in {percent(now)} of rows, against {percent(before)} in training)"
