"""Permutation importance: how much worse a model does on rows that it did not learn from, with one column shuffled."""

from collections.abc import Mapping

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, printable
from whytree.export.columns import aligned
from whytree.kernels.explain.permutation import add_swaps
from whytree.learn.bagging import sampled_rows
from whytree.learn.held_out import HeldOutEvaluator
from whytree.model.scores import squared_errors
from whytree.table.target import Target
from whytree.threads import in_threads, spans

_MOST_ROWS, _MOST_REPEATS = 20_000, 20  # a small table is shuffled several times, up to so many rows in all
_BLOCK_CELLS, _BLOCK_ROWS = 1 << 20, 2000


class Importance(dict[str, float]):
    """By column, largest first: how far R² falls when it is shuffled. For classes, that is the R² of the probabilities.

    `spread` has each figure's standard error, and `source` says which rows they come from.
    """

    def __init__(self, values: Mapping[str, float], spread: Mapping[str, float], source: str) -> None:
        super().__init__(values)
        self.spread, self.source = dict(spread), source

    def __repr__(self) -> str:
        rows = [[printable(name), f"{round(self[name], 4) + 0:.4f}", f"± {self.spread[name]:.4f}"] for name in self]
        table = aligned([["column", "importance", "spread"], *rows])
        return f"{table}\nThe fall in R² ({self.source}) when a column is shuffled."


def importance(evaluator: HeldOutEvaluator, threads: int) -> Importance:
    votes, seed = evaluator.mean_votes(threads), evaluator.model.settings.random_state
    judged = np.flatnonzero(~np.isnan(votes[:, 0]))
    if len(judged) < 2:
        raise WhytreeError("importance needs at least two rows that the model did not learn from")
    places, weights = sampled_rows(evaluator.target.take(judged), _MOST_ROWS, (seed, 2))
    rows, random = judged[places], np.random.default_rng([seed, 3])
    weights = weights * (1 if evaluator.target.weights is None else evaluator.target.weights[rows])
    weights /= weights.sum()
    guess, unit = _guess_loss(evaluator.target.take(rows), weights)
    repeats = min(_MOST_REPEATS, max(1, _MOST_ROWS // len(rows)))
    donors = np.array([random.permutation(evaluator.table.rows)[rows] for _ in range(repeats)])

    def work(part: range) -> Array:
        own = slice(part.start, part.stop)
        rises = sum(_rises(evaluator, rows[own], others[own], votes[rows[own]], unit) for others in donors) / repeats
        weighted = weights[own, None] * rises
        return np.array([weighted.sum(axis=0), weights[own] @ weighted, (weighted * weighted).sum(axis=0)])

    size = min(_BLOCK_ROWS // repeats, _BLOCK_CELLS // (len(evaluator.table.schema) * votes.shape[1]))
    means, crossed, squares = np.sum(in_threads(work, spans(len(rows), size), threads, "Shuffling columns"), axis=0)
    errors = np.sqrt(np.maximum(squares - 2 * means * crossed + means * means * (weights @ weights), 0))
    means, errors = np.where(evaluator.used, [means, errors], 0.0)  # trees grown again may use other columns
    order = np.argsort(-means, kind="stable")
    names = [evaluator.table.schema.names[column] for column in order]
    values, spread = (dict(zip(names, (each[order] / guess).tolist(), strict=True)) for each in (means, errors))
    return Importance(values, spread, evaluator.source)


def _guess_loss(target: Target, weights: Array) -> tuple[float, float]:
    """The loss from always guessing, and the unit of the target in which losses are measured."""
    if target.outcome.classes is not None:
        shares = np.bincount(target.values, weights)
        return float(1 - shares @ shares) if shares.max() < 1 - 1e-12 else 1.0, 1.0
    distances = target.values - weights @ target.values
    unit = float(np.abs(distances).max()) if np.ptp(target.values) else 1.0
    return float(weights @ (distances / unit) ** 2) if np.ptp(target.values) else 1.0, unit


def _rises(evaluator: HeldOutEvaluator, rows: Array, others: Array, votes: Array, unit: float) -> Array:
    """By row and column, the rise in squared error when that cell is taken from another row."""
    model, table, skip = evaluator.model, evaluator.table, _bits_at(evaluator.learned, rows)
    moves, first = np.zeros((len(rows), len(table.schema), votes.shape[1])), 0
    own, given, seen = table.by_row(rows), table.by_row(others), np.empty(len(table.schema), np.int64)
    for packed in model.voting_packs:
        add_swaps(packed, own, given, skip[first:], seen, moves)
        first += len(packed.starts) - 1
    row, column = np.nonzero(moves.any(axis=2))
    voters, target = len(skip) - skip.sum(axis=0, dtype=np.int64), evaluator.target.take(rows)
    before = squared_errors(model.calibrated(votes), target, unit)
    after = squared_errors(
        model.calibrated(votes[row] + moves[row, column] / voters[row, None]), target.take(row), unit
    )
    rises = np.zeros(moves.shape[:2])
    rises[row, column] = after - before[row]
    return rises


def _bits_at(learned: Array, rows: Array) -> Array:
    """For each tree, whether it learned from each of these rows."""
    return learned.take(rows >> 3, axis=1) >> (rows & 7).astype(np.uint8) & 1
