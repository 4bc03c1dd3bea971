"""Trials: a few trees for each of several ways to learn, judged on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.grow.grower import Task
from whytree.learn.bagging import ValidationSample, grow_batches, sample_of_rows, training_walker, validation_sample
from whytree.learn.context import Grown, TrainingContext
from whytree.learn.growing import seeds_for, task_for
from whytree.learn.validation import Pair, Validation, is_learnable
from whytree.model.objective import Loss
from whytree.threads import in_threads

MIN_ROWS = 100  # with fewer, the differences among trials are lost in noise

# These bound the time that trials add to a fit, at the cost of a noisier choice.
_TRIAL_ROWS = 8000  # trials on a larger table grow on a sample of this size
# Or if it is in time, of this share. What a split on the date does depends on how close together the rows are.
_SHARE_IN_TIME = 0.05
TREES_PER_HALF = 6  # a trial forest has two halves, whose errors are independent

_MAX_STRETCH = 2  # calibration is trusted to double the votes' distance from the guess, and no more
_THREADED_FROM = 1000  # validation rows; fewer are predicted sooner than they could be handed to other threads


@dataclass(frozen=True, eq=False)
class Trial:
    """A small forest, and how it did."""

    halves: list[Grown]  # those of the first pair of rows
    losses: Array  # each judged row's part of the whole forest's expected loss, as a share of the always-guess loss
    luck: float  # the standard error of their sum that comes from having so few trees
    slope: float  # of the truth on the whole forest's expected answers
    stretch: float  # the factor by which they are taken to be calibrated
    # By half, its answers less the guess. They are scaled so that a sum of squares is a share of the guess's.
    answers: Array

    @property
    def variety(self) -> float:
        """How far its trees differ from each other: the squared difference between its halves."""
        return float(np.square(self.answers[0] - self.answers[1]).sum())

    def saving_over(self, other: "Trial") -> tuple[float, float]:
        """The loss that it saves over another trial, and the standard error of that."""
        savings = other.losses - self.losses
        return float(savings.sum()), float(savings.std() * math.sqrt(len(savings)))


class TrialRows(NamedTuple):
    """A sample of one of a validation's pairs."""

    learned: Array  # the rows from which trial trees draw
    stands_for: Array  # how many of the table's rows each represents
    judged: ValidationSample
    places: Array  # by judged row: the place in `learned` of the row, or of one in its group; or -1


class _Votes(NamedTuple):
    """The votes of half a trial forest, by judged row."""

    sums: Array
    voters: Array


def trial_rows(context: TrainingContext, validation: Validation) -> list[TrialRows]:
    """The rows for trials, from each of a validation's pairs."""
    return [_sample_of_pair(context, pair, len(validation.pairs)) for pair in validation.pairs]


def _sample_of_pair(context: TrainingContext, pair: Pair, n_pairs: int) -> TrialRows:
    size = _TRIAL_ROWS if context.later is None else max(_TRIAL_ROWS, int(_SHARE_IN_TIME * len(pair.learned)))
    learned, stands_for = sample_of_rows(context.target, pair.learned, size, (context.settings.random_state, 1))
    telling = pair.judged[is_learnable(pair, context.target)] if context.later else pair.judged
    judged = validation_sample(context, telling if len(telling) else pair.judged, 1 / n_pairs)
    groups = context.target.groups
    if groups is None:
        return TrialRows(learned, stands_for, judged, _places_among(judged.rows, learned))
    learned_groups, firsts = np.unique(groups[learned], return_index=True)
    places = _places_among(groups[judged.rows], learned_groups)
    return TrialRows(learned, stands_for, judged, np.where(places < 0, -1, firsts[places]))


def _places_among(wanted: Array, ascending: Array) -> Array:
    """The place of each wanted value, or -1."""
    places = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    places[ascending[places] != wanted] = -1
    return places


def run_trials(ways: Sequence[TrainingContext], samples: Sequence[TrialRows], doing: str) -> list[Trial]:
    """A trial for each of these ways to learn from one table. All grow from the same seeds, and so on the same rows."""
    context = ways[0]
    seeds_by_half = seeds_for(context.settings, 2 * TREES_PER_HALF).reshape(2, TREES_PER_HALF)
    halves_by_sample = []
    votes_by_sample = []
    for sample in samples:
        tasks = [_trial_task(way, sample) for way in ways]
        halves = grow_batches(context, [(task, seeds) for task in tasks for seeds in seeds_by_half], doing, drawn=True)
        halves_by_sample.append(halves)
        votes_by_sample.append(_votes_of(halves, context, sample))

    votes = [_Votes(*map(_joined, zip(*by_sample, strict=True))) for by_sample in zip(*votes_by_sample, strict=True)]
    truth = _joined([sample.judged.truth for sample in samples])
    weights = _joined([sample.judged.weights for sample in samples])
    judge = _Judge(votes[0].voters, votes[1].voters, truth, weights, context)
    firsts = range(0, len(votes), 2)
    return [judge.trial(halves_by_sample[0][first : first + 2], *votes[first : first + 2]) for first in firsts]


def disagreements(trials: Sequence[Trial]) -> Array:
    """By pair of trials, the squared difference between whole forests' answers, as a share of the guess's error."""
    firsts, seconds = np.stack([trial.answers for trial in trials], axis=1)
    products = np.einsum("ac,bc->ab", firsts, seconds)  # BLAS would wake threads of its own
    squares = np.diagonal(products)
    return np.maximum(squares + squares[:, None] - products - products.T, 0)


def _joined(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _trial_task(context: TrainingContext, sample: TrialRows) -> Task:
    if len(sample.learned) == context.rows:
        return task_for(context, until_pure=False)
    return task_for(context.for_fewer_rows(), sample.learned, sample.stands_for, until_pure=False)


def _votes_of(halves: list[Grown], context: TrainingContext, sample: TrialRows) -> list[_Votes]:
    """Each half's votes on the judged rows, from the trees that did not draw them."""

    def votes_of(half: Grown) -> _Votes:
        walker = training_walker(context, [half.packed])
        return _Votes(*walker.out_of_bag(sample.judged.table, half.drawn, 1, places=sample.places))

    return in_threads(votes_of, halves, context.threads if len(sample.places) > _THREADED_FROM else 1)


class _Judge:
    """Works out how a whole forest would do on the judged rows, from the votes of two small halves.

    A few trees overstate the loss of deep ones, whose noise a whole forest would average away. The two halves' noises
    are independent, so the product of their errors is free of it:
    (truth − first)·(truth − second) = truth² − truth·(first + second) + first·second.
    """

    def __init__(
        self, first_voters: Array, second_voters: Array, answers: Array, row_weights: Array, context: TrainingContext
    ) -> None:
        """Every trial has the same voters on each row."""
        voter_pairs = first_voters * second_voters
        weights = row_weights * voter_pairs
        self._context = context
        self._weights = weights / (weights.sum() or 1)
        # The share of the halves' squared difference that would remain as noise in a whole forest.
        self._noise_share = voter_pairs / np.maximum(first_voters + second_voters, 1) / context.settings.n_estimators

        self._truth = _truth_matrix(answers, context)
        self._guess = (self._truth @ self._weights)[:, None]
        unit = np.abs(self._truth - self._guess).max() or 1.0  # keeps the squares in range
        guess_loss = (((self._truth - self._guess) / unit) ** 2).sum(axis=0) @ self._weights
        self._scales = np.sqrt(self._weights / (guess_loss or 1.0)) / unit
        self._scaled_truth = (self._truth - self._guess) * self._scales
        self._guess_losses = _products(self._scaled_truth, self._scaled_truth)

    def trial(self, halves: list[Grown], *votes: _Votes) -> Trial:
        means = np.array([half.sums.T / np.maximum(half.voters, 1) for half in votes])
        answers = (means - self._guess) * self._scales
        first, second = answers
        together = (first + second) / 2
        apart = first - second
        covariances = _products(self._scaled_truth, together)
        variances = _products(first, second) + _products(apart, apart) * self._noise_share
        slope = float(covariances.sum() / variances.sum()) if variances.sum() > 0 else 0.0
        # Calibration mends timid or bold votes, and the least-squares factor stands in for it.
        stretch = min(max(slope, 0), _MAX_STRETCH) if self._context.calibrates else 1.0

        loss = self._context.objective.loss
        if loss is None:
            losses = self._guess_losses - 2 * stretch * covariances + stretch**2 * variances
        else:
            losses = self._extrapolated_losses(means, loss)
        # By luck a row's loss changes by twice its error times the noise in its answer, which is half of `apart`.
        luck = math.sqrt(np.square(_products(self._scaled_truth - stretch * together, apart)).sum()) * stretch
        return Trial(halves, losses, luck, slope, stretch, stretch * answers.reshape(2, -1))

    def _extrapolated_losses(self, means: Array, loss: Loss) -> Array:
        """`Trial.losses` for any loss of numbers.

        The halves' mean has half of their noise, so it saves about as much again as a forest without noise would. For
        squared error that would be exact.
        """
        if not self._weights.any():
            return self._weights
        truth = self._truth
        guess = loss.best_guess(truth.T, self._weights)[:, None]
        guess_loss = loss.of_rows(truth, guess).sum(axis=0) @ self._weights or 1.0
        first, second = np.where(self._weights > 0, means, guess)
        together = loss.of_rows(truth, (first + second) / 2)
        noise = (loss.of_rows(truth, first) + loss.of_rows(truth, second)) / 2 - together
        return (together - (1 - 4 * self._noise_share) * noise).sum(axis=0) * self._weights / guess_loss


def _products(first: Array, second: Array) -> Array:
    """By judged row, the sum over its classes or targets of two arrays' products."""
    return np.einsum("ij,ij->j", first, second)


def _truth_matrix(answers: Array, context: TrainingContext) -> Array:
    """The judged rows' numbers as a row for each target, or a row of indicators for each class.

    Classes run down the array, so that a sum over them is a few long additions.
    """
    outcome = context.target.outcome
    by_target = answers.reshape(len(answers), -1).T
    if outcome.classes is None:
        return by_target.astype(float)
    truth = np.zeros((outcome.width, len(answers)))
    truth[by_target, np.arange(len(answers))] = 1
    return truth
