"""Permutation importance: how much worse a model does on rows that it did not learn from, with one column shuffled."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, printable
from whytree.export.columns import aligned
from whytree.kernels.explain.permutation import Swaps, add_swaps
from whytree.learn.bagging import sampled_rows
from whytree.learn.held_out import HeldOutEvaluator
from whytree.model.scores import squared_errors
from whytree.table.target import Target
from whytree.threads import in_threads, spans

# A large table is sampled down to so many rows, and a small one is shuffled several times, up to so many rows in all.
# More would narrow the spread, but take longer.
_MAX_ROWS = 20_000
_MAX_REPEATS = 20
# Rows times words. A model of many words has deep trees and wide rows, so fewer are used, but enough to rank columns.
_MAX_WORD_CELLS = 1 << 26
_MIN_ROWS = 2000

_JOB_CELLS = 1 << 20  # rows times features, or times columns and classes, which bounds a job's memory
_JOB_ROWS = 2000  # counting each repeat, so that there are jobs enough to share among threads

# These keep the two draws apart from each other, and from all else that is drawn with the model's seed.
_SAMPLING_STREAM = 2
_SHUFFLING_STREAM = 3

_ALL_ONE_CLASS = 1 - 1e-12  # a share that falls short of 1 only by rounding


class Importance(dict[str, float]):
    """By column, largest first: how far R² falls when it is shuffled. For classes, that is the R² of the probabilities.

    `spread` has each figure's standard error, and `source` says which rows they come from.
    """

    def __init__(self, values: Mapping[str, float], spread: Mapping[str, float], source: str) -> None:
        super().__init__(values)
        self.spread = dict(spread)
        self.source = source

    def __repr__(self) -> str:
        # Adding 0 turns -0 into 0.
        rows = [[printable(name), f"{round(self[name], 4) + 0:.4f}", f"± {self.spread[name]:.4f}"] for name in self]
        table = aligned([["column", "importance", "spread"], *rows])
        caption = f"The fall in R² ({self.source}) when a column is shuffled."
        if self.source == "later rows":
            caption += " Those are the latest rows, judged by learning only from earlier ones."
        return f"{table}\n{caption}"


class _Baseline(NamedTuple):
    """The loss from always guessing the same answer, and the unit of the target in which losses are measured."""

    loss: float
    unit: float


def importance(evaluator: HeldOutEvaluator, threads: int) -> Importance:
    """Each column's permutation importance, with each row judged only by the trees that did not learn from it."""
    votes = evaluator.mean_votes(threads)
    seed = evaluator.model.settings.random_state
    affordable = _MAX_WORD_CELLS // max(1, evaluator.model.features.n_sparse)
    most_rows = min(_MAX_ROWS, max(_MIN_ROWS, affordable))
    rows, weights = _rows_to_judge(evaluator, votes, most_rows, seed)
    baseline = _baseline(evaluator.target.take(rows), weights)
    n_repeats = min(_MAX_REPEATS, max(1, most_rows // len(rows)))
    random = np.random.default_rng([seed, _SHUFFLING_STREAM])
    # Donors come from the whole table. Among the latest rows alone, a date that sets the level would hardly vary.
    shuffles = np.array([random.permutation(evaluator.table.rows)[rows] for _ in range(n_repeats)])

    def sums_for(job: range) -> Array:
        """By column, the sums of w x, w² x and w² x², where w is a row's weight and x its rise in loss."""
        part = slice(job.start, job.stop)
        job_rows = rows[part]
        rises = sum(_rises(evaluator, job_rows, donors[part], votes[job_rows], baseline.unit) for donors in shuffles)
        weighted = weights[part, None] * (rises / n_repeats)
        return np.array([weighted.sum(axis=0), weights[part] @ weighted, (weighted * weighted).sum(axis=0)])

    cells_a_row = max(len(evaluator.model.features), len(evaluator.table.schema) * votes.shape[1])
    job_size = min(_JOB_ROWS // n_repeats, _JOB_CELLS // cells_a_row)
    sums_by_job = in_threads(sums_for, spans(len(rows), job_size), threads, "Shuffling columns")
    means, crossed, squares = np.sum(sums_by_job, axis=0)
    variances = squares - 2 * means * crossed + means * means * (weights @ weights)  # the sum of w² (x - mean)²
    errors = np.sqrt(np.maximum(variances, 0))
    means, errors = np.where(evaluator.used, [means, errors], 0.0)  # trees grown again may use other columns

    order = np.argsort(-means, kind="stable")
    names = [evaluator.table.schema.names[column] for column in order]
    values = dict(zip(names, (means[order] / baseline.loss).tolist(), strict=True))
    spread = dict(zip(names, (errors[order] / baseline.loss).tolist(), strict=True))
    return Importance(values, spread, evaluator.source)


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


def _rises(evaluator: HeldOutEvaluator, rows: Array, donors: Array, votes: Array, unit: float) -> Array:
    """By row and column, the rise in squared error when that cell is taken from the row's donor."""
    model = evaluator.model
    learned = _learned_from(evaluator.learned, rows)
    changes = _vote_changes(evaluator, rows, donors, learned)
    n_voters = len(learned) - learned.sum(axis=0, dtype=np.int64)
    target = evaluator.target.take(rows)
    before = squared_errors(model.calibrated(votes), target, unit)

    changed_rows, changed_columns = np.nonzero(changes.any(axis=2))  # most swaps change nothing
    new_votes = votes[changed_rows] + changes[changed_rows, changed_columns] / n_voters[changed_rows, None]
    after = squared_errors(model.calibrated(new_votes), target.take(changed_rows), unit)
    rises = np.zeros(changes.shape[:2])
    rises[changed_rows, changed_columns] = after - before[changed_rows]
    return rises


def _vote_changes(evaluator: HeldOutEvaluator, rows: Array, donors: Array, learned: Array) -> Array:
    """By row, column and class, the change in the summed votes of the trees that have not `learned` from the row."""
    n_columns = len(evaluator.table.schema)
    features = evaluator.model.features
    swaps = Swaps(features.by_row(evaluator.table, rows), features.by_row(evaluator.table, donors), features.sources)
    scratch = np.empty(n_columns, np.int64)
    changes = np.zeros((len(rows), n_columns, evaluator.model.outcome.width))
    first_tree = 0
    for packed in evaluator.model.voting_packs:
        add_swaps(packed, swaps, learned[first_tree:], scratch, changes)
        first_tree += len(packed.starts) - 1
    return changes


def _learned_from(bits: Array, rows: Array) -> Array:
    """By tree and row, whether the tree learned from it. `bits` has eight rows to a byte, the first lowest."""
    row_bytes = bits.take(rows >> 3, axis=1)
    return (row_bytes >> (rows & 7).astype(np.uint8)) & 1
