"""Permutation importance: how much worse a model does on rows that it did not learn from, with one column shuffled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.display import shortened
from whytree.errors import WhytreeError, listed, printable
from whytree.explain.stand_ins import stand_in_sets
from whytree.export.columns import aligned
from whytree.kernels.explain.permutation import Swaps, add_swaps
from whytree.learn.bagging import sampled_rows
from whytree.learn.held_out import HeldOutEvaluator
from whytree.model.scores import squared_errors
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.threads import in_threads, spans

# A large table is sampled down to so many rows, and a small one is shuffled several times, up to so many rows in all.
# More would narrow the spread, but take longer.
_MAX_ROWS = 20_000
_MAX_REPEATS = 20
# Rows times words, or times a sparse matrix's columns. A model of many has deep trees and wide rows, so fewer are used,
# but enough to rank columns.
_MAX_WORD_CELLS = 1 << 26
_MIN_ROWS = 2000

_JOB_CELLS = 1 << 20  # rows times features, or times columns and classes, which bounds a job's memory
_JOB_ROWS = 2000  # counting each repeat, so that there are jobs enough to share among threads

# These keep the two draws apart from each other, and from all else that is drawn with the model's seed.
_SAMPLING_STREAM = 2
_SHUFFLING_STREAM = 3

# With more columns than the first, as a sparse matrix has, only so many of the most important are printed.
_MAX_PRINTED = 1000
_FIRST_PRINTED = 50
_MAX_SHOWN = 25  # columns, at a prompt or in a notebook

_ALL_ONE_CLASS = 1 - 1e-12  # a share that falls short of 1 only by rounding


class StandIns(NamedTuple):
    """Columns that say much the same thing. Each looks less important than it is, since the others stand in for it.

    columns: their names.
    importance: the fall in R² when they are all shuffled together.
    spread: the standard error of that figure.
    """

    columns: tuple[Any, ...]
    importance: float
    spread: float

    def __repr__(self) -> str:
        names = listed([printable(name) for name in self.columns])
        together = f"{round(self.importance, 4) + 0:.4f} ± {self.spread:.4f}"
        return f"{names} stand in for each other. Shuffled together, their importance is {together}."


class Importance(dict[str, float]):
    """A dict from column name to importance, largest first, from a model's `importance`. It prints as a table.

    A column's importance is how far R² falls when it is shuffled. For classes, that is the R² of the probabilities.

    spread: a dict from column name to the standard error of its importance.
    source: the rows that the figures come from, such as "out-of-bag" or "cross-validation".
    stand_ins: a `StandIns` for each set of columns that say much the same thing, and so share their credit.
    """

    def __init__(
        self, values: Mapping[str, float], spread: Mapping[str, float], source: str, stand_ins: Sequence[StandIns] = ()
    ) -> None:
        super().__init__(values)
        self.spread = dict(spread)
        self.source = source
        self.stand_ins = list(stand_ins)

    def to_dict(self) -> dict[str, Any]:
        """Return the importances, with `spread`, `source` and `stand_ins`, as a dict that JSON can hold."""
        stand_ins = [each._asdict() | {"columns": list(each.columns)} for each in self.stand_ins]
        return {"importance": dict(self), "spread": self.spread, "source": self.source, "stand_ins": stand_ins}

    def __str__(self) -> str:
        return self._text(len(self) if len(self) <= _MAX_PRINTED else _FIRST_PRINTED, "")

    def __repr__(self) -> str:
        return shortened(self._text(_MAX_SHOWN, "; dict() of this has them all"))

    def _text(self, n_columns: int, advice: str) -> str:
        """A table of the leading columns, with its notes. `advice` follows the count of any that are left out."""
        shown = [*self][:n_columns]
        # Adding 0 turns -0 into 0.
        rows = [[printable(name), f"{round(self[name], 4) + 0:.4f}", f"± {self.spread[name]:.4f}"] for name in shown]
        table = aligned([["column", "importance", "spread"], *rows])
        if len(shown) < len(self):
            table += f"\n... and {len(self) - len(shown):,} more{advice}"
        caption = f"The fall in R² ({self.source}) when a column is shuffled."
        if self.source == "later rows":
            caption += " Those are the latest rows, judged by learning only from earlier ones."
        return "\n".join([table, caption, *map(str, self.stand_ins)])


class _Baseline(NamedTuple):
    """The loss from always guessing the same answer, and the unit of the target in which losses are measured."""

    loss: float
    unit: float


def importance(evaluator: HeldOutEvaluator, threads: int) -> Importance:
    """Each column's permutation importance, with each row judged only by the trees that did not learn from it."""
    shuffler = _Shuffler(evaluator, threads)
    names = evaluator.table.schema.names
    alone = np.arange(len(names))
    means, errors = np.where(evaluator.used, shuffler.falls(alone), 0.0)  # trees grown again may use other columns
    order = np.argsort(-means, kind="stable")
    values = {names[column]: means.item(column) for column in order.tolist()}
    spread = {names[column]: errors.item(column) for column in order.tolist()}
    sets = stand_in_sets(evaluator.table, order[evaluator.used[order]])
    return Importance(values, spread, evaluator.source, _shuffled_together(shuffler, sets, names))


class _Shuffler:
    """The rows that are judged, and the rows from which they take shuffled values."""

    def __init__(self, evaluator: HeldOutEvaluator, threads: int) -> None:
        self._evaluator = evaluator
        self._threads = threads
        self._votes = evaluator.mean_votes(threads)
        seed = evaluator.model.settings.random_state
        table = evaluator.table
        affordable = _MAX_WORD_CELLS // max(
            1, len(table.schema) if table.is_thin else evaluator.model.features.n_sparse
        )
        most_rows = min(_MAX_ROWS, max(_MIN_ROWS, affordable))
        self._rows, self._weights = _rows_to_judge(evaluator, self._votes, most_rows, seed)
        self._baseline = _baseline(evaluator.target.take(self._rows), self._weights)
        n_repeats = min(_MAX_REPEATS, max(1, most_rows // len(self._rows)))
        random = np.random.default_rng([seed, _SHUFFLING_STREAM])
        # Donors come from the whole table. Among the latest rows alone, a date that sets the level would hardly vary.
        self._shuffles = np.array([random.permutation(evaluator.table.rows)[self._rows] for _ in range(n_repeats)])

    def falls(self, leaders: Array) -> Array:
        """By column, the fall in R² when the columns that it leads are shuffled together; and its standard error."""
        evaluator = self._evaluator
        weights = self._weights
        n_repeats = len(self._shuffles)
        sources = leaders[evaluator.model.features.sources]

        def sums_for(job: range) -> tuple[Array, Array]:
            """Some columns, and the sums of w x, w² x and w² x², where w is a row's weight and x its rise in loss."""
            part = slice(job.start, job.stop)
            rows = self._rows[part]
            columns, places = _swapped_columns(evaluator.table, np.append(rows, self._shuffles[:, part]), sources)
            rises = sum(self._rises(rows, donors[part], places, len(columns)) for donors in self._shuffles)
            weighted = weights[part, None] * (rises / n_repeats)
            return columns, np.array([weighted.sum(axis=0), weights[part] @ weighted, (weighted**2).sum(axis=0)])

        cells_a_row = max(len(evaluator.model.features), len(leaders) * self._votes.shape[1])
        job_size = min(_JOB_ROWS // n_repeats, _JOB_CELLS // cells_a_row)
        totals = np.zeros((3, len(leaders)))
        for columns, sums in in_threads(sums_for, spans(len(self._rows), job_size), self._threads, "Shuffling columns"):
            totals[:, columns] += sums
        means, crossed, squares = totals
        variances = squares - 2 * means * crossed + means * means * (weights @ weights)  # the sum of w² (x - mean)²
        return np.array([means, np.sqrt(np.maximum(variances, 0))]) / self._baseline.loss

    def _rises(self, rows: Array, donors: Array, sources: Array, n_sources: int) -> Array:
        """By row and source, the rise in squared error when the features of that source are the row's donor's."""
        evaluator = self._evaluator
        model = evaluator.model
        votes = self._votes[rows]
        unit = self._baseline.unit
        learned = _learned_from(evaluator.learned, rows)
        features = model.features
        swaps = Swaps(features.by_row(evaluator.table, rows), features.by_row(evaluator.table, donors), sources)
        changes = _vote_changes(evaluator, swaps, learned, n_sources)
        n_voters = len(learned) - learned.sum(axis=0, dtype=np.int64)
        target = evaluator.target.take(rows)
        before = squared_errors(model.calibrated(votes), target, unit)

        changed_rows, changed_columns = np.nonzero(changes.any(axis=2))  # most swaps change nothing
        new_votes = votes[changed_rows] + changes[changed_rows, changed_columns] / n_voters[changed_rows, None]
        after = squared_errors(model.calibrated(new_votes), target.take(changed_rows), unit)
        rises = np.zeros(changes.shape[:2])
        rises[changed_rows, changed_columns] = after - before[changed_rows]
        return rises


def _swapped_columns(table: Table, rows: Array, sources: Array) -> tuple[Array, Array]:
    """The columns that swaps among these rows can change, and by feature the place of its source among those.

    A column that none of the rows stores is 0 on both sides of every swap, so any place serves for it.
    """
    if not table.is_thin:
        return np.arange(len(table.schema)), sources
    columns = np.union1d(sources[table.values[rows].indices], [0])
    places = np.zeros(len(table.schema), np.int64)
    places[columns] = np.arange(len(columns))
    return columns, places[sources]


def _shuffled_together(shuffler: _Shuffler, sets: list[list[int]], names: Sequence[str]) -> list[StandIns]:
    """Each set of columns with its importance as a whole, largest first. One more pass measures them all."""
    if not sets:
        return []
    leaders = np.arange(len(names))
    for columns in sets:
        leaders[columns] = columns[0]
    falls = shuffler.falls(leaders)
    found = [StandIns(tuple(names[column] for column in columns), *falls[:, columns[0]].tolist()) for columns in sets]
    return sorted(found, key=lambda each: -each.importance)


def _rows_to_judge(evaluator: HeldOutEvaluator, votes: Array, most: int, seed: int) -> tuple[Array, Array]:
    """A sample of the rows that some tree did not learn from, and their weights, which add up to 1."""
    judged = np.flatnonzero(~np.isnan(votes[:, 0]))
    if len(judged) < 2:
        raise WhytreeError("importance needs at least two rows that the model did not learn from")
    places, weights = sampled_rows(evaluator.target.take(judged), most, (seed, _SAMPLING_STREAM))
    rows = judged[places]
    if evaluator.target.weights is not None:
        weights = weights * evaluator.target.weights[rows]
    return rows, weights / weights.sum()


def _baseline(target: Target, weights: Array) -> _Baseline:
    """The baseline for these rows. For a target that never varies its loss is taken as 1, so that it can divide."""
    if target.outcome.classes is not None:
        shares = np.bincount(target.values, weights)
        loss = float(1 - shares @ shares) if shares.max() < _ALL_ONE_CLASS else 1.0
        return _Baseline(loss, unit=1.0)
    if not np.ptp(target.values):
        return _Baseline(loss=1.0, unit=1.0)
    distances = target.values - weights @ target.values
    unit = float(np.abs(distances).max())  # keeps the squares in range
    return _Baseline(float(weights @ (distances / unit) ** 2), unit)


def _vote_changes(evaluator: HeldOutEvaluator, swaps: Swaps, learned: Array, n_columns: int) -> Array:
    """By row, column and class, the change in the summed votes of the trees that have not `learned` from the row."""
    scratch = np.empty(n_columns, np.int64)
    changes = np.zeros((len(swaps.rows), n_columns, evaluator.model.outcome.width))
    first_tree = 0
    for packed in evaluator.model.voting_packs:
        add_swaps(packed, swaps, learned[first_tree:], scratch, changes)
        first_tree += len(packed.starts) - 1
    return changes


def _learned_from(bits: Array, rows: Array) -> Array:
    """By tree and row, whether the tree learned from it. `bits` has eight rows to a byte, the first lowest."""
    row_bytes = bits.take(rows >> 3, axis=1)
    return (row_bytes >> (rows & 7).astype(np.uint8)) & 1
