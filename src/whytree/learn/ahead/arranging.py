"""Give the rollouts their problem: the questions' answers on a sample of the rows."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels import rollouts
from whytree.kernels.compiler.lanes import LANES
from whytree.learn.ahead.costs import (
    ERROR_SHARE,
    MARGIN,
    charges_of,
)
from whytree.learn.bagging import sample_of_rows
from whytree.learn.context import TrainingContext
from whytree.learn.folds import reached_leaves
from whytree.learn.growing import in_rows
from whytree.model.questions import Questions
from whytree.table.target import Target

_MAX_LEAVES = 64  # a larger tree gains little, and would take far longer
_MAX_SPLITS = 4 * _MAX_LEAVES  # the kernel goes past the limit, and only the best part of its tree is kept
_MAX_ROWS = 12_000  # so that the time hardly grows with the table
_PRIOR_ROWS = 8.0  # a branch gains as if it also held so many rows like its parent
_TOTAL_AMOUNT = 2.0**30  # so that every sum fits an int32
_SLOTS = 2 * _MAX_ROWS.bit_length() + 8  # each policy's stack grows only when a node's rows halve


class Limits(NamedTuple):
    """The settings that bound a tree, as numbers."""

    max_depth: int
    max_leaves: int
    min_leaf_rows: int
    min_split_rows: int
    min_leaf_share: float


def limits_of(context: TrainingContext) -> Limits:
    settings = context.settings
    max_depth = min(settings.max_depth or _MAX_LEAVES, _MAX_LEAVES)
    return Limits(
        max_depth=max_depth,
        max_leaves=min(settings.max_leaf_nodes or _MAX_LEAVES, _MAX_LEAVES, 2**max_depth),
        min_leaf_rows=in_rows(settings.min_samples_leaf, context.rows),
        min_split_rows=in_rows(settings.min_samples_split, context.rows),
        min_leaf_share=settings.min_weight_fraction_leaf,
    )


class Arrangement(NamedTuple):
    """The problem of arranging some questions, as the kernel takes it, but for the price of a leaf."""

    problem: rollouts.Problem
    unit: float  # the kernel's gain that is equal to a cost of 1
    n_channels: int

    def solved(self, price: float) -> Array:
        """The SPLITs of a good tree whose leaves cost this price."""
        n_rows, n_questions = self.problem.answers.shape
        work = rollouts.Workspace(
            rows=np.arange(n_rows, dtype=np.int32),
            spare=np.empty(n_rows, np.int32),
            sums=np.empty((_SLOTS, self.n_channels, n_questions), np.int32),
            gains=np.empty((2, n_questions), np.float32),
            stacks=np.empty((2, _SLOTS), rollouts.PENDING),
            splits=np.empty((2, _MAX_SPLITS), rollouts.SPLIT),
            children=np.empty(2, rollouts.PENDING),
        )
        n_splits = rollouts.arrange(self.problem._replace(penalty=float(price * self.unit)), work)
        return work.splits[rollouts.LOOKING_AHEAD, :n_splits]


def problem_for(
    questions: Questions, row_loss: float, limits: Limits, rows: Array, context: TrainingContext
) -> Arrangement:
    """The problem on a sample of these rows."""
    sampled, weights = sample_of_rows(context.target, rows, _MAX_ROWS, (context.settings.random_state, 3))
    if context.weights is not None:
        weights = weights * (context.weights[sampled] / context.weights[sampled].max())
    channels, amounts, unit = _amounts(context.target.take(sampled), weights * (_TOTAL_AMOUNT / weights.sum()))

    n_padded = (len(questions) // LANES + 1) * LANES
    answers = np.ones((len(sampled), n_padded), np.uint8)
    answers[:, : len(questions)] = reached_leaves(questions.as_stumps(), context.coded, sampled, np.uint8) - 1
    charges = np.zeros(n_padded, np.float32)
    charges[: len(questions)] = charges_of(questions) * row_loss * unit
    least_share = max((limits.min_leaf_rows - 0.5) / len(rows), limits.min_leaf_share)
    problem = rollouts.Problem(
        answers=answers,
        by_question=answers.T.copy(),
        channels=channels.astype(np.int32),
        amounts=amounts.round().astype(np.int32),
        charges=charges,
        error_share=0.0 if context.target.outcome.classes is None else ERROR_SHARE,
        prior_weight=_PRIOR_ROWS * context.target.rows_per_case * _TOTAL_AMOUNT / len(sampled),
        min_weight=1 + int(least_share * _TOTAL_AMOUNT),
        max_depth=limits.max_depth,
        penalty=0.0,
        margin=float(MARGIN * row_loss * unit),
    )
    return Arrangement(problem, unit, max(2, context.target.outcome.width))


def _amounts(target: Target, weights: Array) -> tuple[Array, Array, float]:
    """By row and entry, the channels and their amounts; and the Brier score of all the rows as one leaf."""
    if target.outcome.classes is not None:
        totals = np.bincount(target.values, weights)
        return target.values[:, None], weights[:, None], float(_TOTAL_AMOUNT - totals @ totals / _TOTAL_AMOUNT)
    halves = target.values / 2  # so that their differences stay in range
    shares = (halves - halves.min()) / (np.ptp(halves) or 1)
    squares = ((shares - np.average(shares, weights=weights)) ** 2 * weights).sum()
    amounts = np.column_stack([shares, 1 - shares]) * weights[:, None]
    return np.tile([0, 1], (len(shares), 1)), amounts, float(2 * squares)
