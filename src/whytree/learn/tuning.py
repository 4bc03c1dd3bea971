"""Choose a forest's settings by growing a few trees with each of a few candidates.

docs/accuracy.md describes the method, and the tables on which its trade-offs were set.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.grow.grower import Task
from whytree.learn.bagging import ValidationSample, grow_batches, sampled_rows, training_walker
from whytree.learn.growing import Grown, TrainingContext, features_tried, seeds_for, task_for
from whytree.threads import in_threads

_MIN_ROWS = 100  # with fewer, the differences among candidates are lost in noise

# These bound the time that tuning adds to a fit, at the cost of a noisier choice.
_TRIAL_ROWS = 8000  # trials on a larger table grow on a sample of this size
_TREES_PER_HALF = 6  # a trial forest has two halves, whose errors are independent
_ROUNDS = 3
_MAX_FOLLOW_UPS = 2  # candidates in each round after the first

# The steps are coarse, since a few trees can tell apart only settings that differ much.
_FIRST_LEAF_SIZE = 5  # Breiman's for regression
_LEAF_SIZE_FACTOR = 3
_FEATURES_FACTOR = 2

# The standard errors by which a candidate must win. More would miss real gains, and fewer would follow noise.
_STANDARD_ERRORS = 0.6
# The share of the loss that a candidate must save for each doubling of the time. It is more for calibrated votes, since
# calibration recovers some of what bolder trees would gain.
_TIME_PRICE = 0.02
_CALIBRATED_TIME_PRICE = 0.06
_LOSS_FLOOR = 0.01  # of the always-guess loss: differences in a loss far below this matter to nobody
_NODE_OVERHEAD = 2  # the work at a node besides the search, such as partitioning its rows, counted in columns searched
_MAX_STRETCH = 2  # calibration is trusted to double the votes' distance from the guess, and no more
_THREADED_FROM = 1000  # validation rows; fewer are predicted sooner than they could be handed to other threads


class Candidate(NamedTuple):
    """The settings that tuning may choose."""

    max_features: int
    min_samples_leaf: int | float
    splitter: str


@dataclass(frozen=True, eq=False)
class _Trial:
    """A candidate's small forest, and how it did."""

    candidate: Candidate
    halves: list[Grown]
    losses: Array  # each validation row's part of the whole forest's expected loss, as a share of the always-guess loss
    cost: float  # in proportion to the time for a tree


class _TrialSample(NamedTuple):
    """The rows from which trial trees draw."""

    rows: Array
    stands_for: Array  # how many of the table's rows each represents
    is_whole_table: bool


class _Votes(NamedTuple):
    """The out-of-bag votes of half a trial forest, by validation row."""

    sums: Array
    voters: Array


def starting_candidate(context: TrainingContext) -> Candidate:
    """The user's values, and Breiman's for whatever was left to "auto"."""
    settings = context.settings
    max_features = settings.max_features
    if max_features == "auto":
        max_features = "sqrt" if context.target.outcome.classes is not None else 1 / 3
    return Candidate(
        max_features=features_tried(max_features, len(context.coded.table.schema)),
        min_samples_leaf=1 if isinstance(settings.min_samples_leaf, str) else settings.min_samples_leaf,
        splitter="best" if settings.splitter == "auto" else settings.splitter,
    )


def can_tune(context: TrainingContext) -> bool:
    """Whether there is a setting to choose, out-of-bag rows to judge it on, and a forest as large as a trial."""
    settings = context.settings
    return (
        settings.leaves_a_choice
        and settings.bootstrap
        and context.rows >= _MIN_ROWS
        and settings.n_estimators >= 2 * _TREES_PER_HALF
    )


def tune(context: TrainingContext, validation: ValidationSample) -> tuple[Candidate, list[Grown]]:
    """The best candidate, and its trial trees if they can be the forest's first.

    It starts from Breiman's values and tries a step in each direction. Only the directions that win are followed.
    """
    rows, stands_for = sampled_rows(context.target, _TRIAL_ROWS, (context.settings.random_state, 1))
    sample = _TrialSample(rows, stands_for, len(rows) == context.rows)
    time_price = _CALIBRATED_TIME_PRICE if context.calibrates else _TIME_PRICE

    start = starting_candidate(context)
    candidates = [start, *_first_steps(start, context)]
    tried = set(candidates)
    best, *challengers = _run_trials(candidates, context, sample, validation)
    for round_number in range(1, _ROUNDS + 1):
        winners = _winners(challengers, best, time_price)
        if not winners:
            break
        follow_ups = _follow_ups(best.candidate, [trial.candidate for trial in winners], context)
        best = winners[0]
        candidates = [candidate for candidate in follow_ups if candidate not in tried]
        if not candidates or round_number == _ROUNDS:
            break
        tried.update(candidates)
        challengers = _run_trials(candidates, context, sample, validation)
    return best.candidate, best.halves if sample.is_whole_table else []


def _first_steps(start: Candidate, context: TrainingContext) -> list[Candidate]:
    """Larger leaves, more columns, and more columns with random cuts, as far as the user left them open."""
    steps = []
    if context.settings.min_samples_leaf == "auto":
        steps.append(start._replace(min_samples_leaf=_FIRST_LEAF_SIZE))
    more_features = _with_more_features(start, context)
    steps.append(more_features)
    if context.settings.splitter == "auto":
        steps.append(more_features._replace(splitter="random"))
    return [step for step in steps if step != start]


def _with_more_features(candidate: Candidate, context: TrainingContext) -> Candidate:
    if context.settings.max_features != "auto":
        return candidate
    n_columns = len(context.coded.table.schema)
    return candidate._replace(max_features=min(n_columns, _FEATURES_FACTOR * candidate.max_features))


def _follow_ups(start: Candidate, winners: list[Candidate], context: TrainingContext) -> list[Candidate]:
    """The next candidates: the best step from `start` taken again, and taken together with the second best."""
    best = winners[0]
    candidates = []
    if best.min_samples_leaf != start.min_samples_leaf:
        candidates.append(best._replace(min_samples_leaf=_LEAF_SIZE_FACTOR * best.min_samples_leaf))
        candidates.append(_with_more_features(best, context))
    elif best.max_features != start.max_features:
        candidates.append(_with_more_features(best, context))
    if len(winners) > 1:
        changes = {name: value for name, value in best._asdict().items() if value != getattr(start, name)}
        candidates.append(winners[1]._replace(**changes))
    return list(dict.fromkeys(candidates))[:_MAX_FOLLOW_UPS]


def _winners(challengers: list[_Trial], best: _Trial, time_price: float) -> list[_Trial]:
    """The challengers that beat the best so far, with the widest margin first."""
    margins = {trial: _margin(trial, best, time_price) for trial in challengers}
    return sorted((trial for trial in challengers if margins[trial] > 0), key=lambda trial: -margins[trial])


def _margin(trial: _Trial, best: _Trial, time_price: float) -> float:
    """The loss that a trial saves over the best, after allowing for noise and for the time that it would add."""
    savings = best.losses - trial.losses
    noise = _STANDARD_ERRORS * savings.std() * math.sqrt(len(savings))
    loss = best.losses.sum()
    at_stake = max(0.0, min(loss, 1 - loss)) + _LOSS_FLOOR  # a forest that explains little is judged by that little
    doublings = math.log2(trial.cost / best.cost)
    return float(savings.sum() - noise - time_price * at_stake * doublings)


def _run_trials(
    candidates: list[Candidate], context: TrainingContext, sample: _TrialSample, validation: ValidationSample
) -> list[_Trial]:
    """Grow and judge a trial forest for each candidate. All grow from the same seeds, and so on the same samples."""
    seeds_by_half = seeds_for(context.settings, 2 * _TREES_PER_HALF).reshape(2, _TREES_PER_HALF)
    tasks = [_trial_task(candidate, context, sample) for candidate in candidates]
    batches = [(task, seeds) for task in tasks for seeds in seeds_by_half]
    halves = grow_batches(context, batches, "Choosing settings", drawn=True)
    losses = _expected_losses(_out_of_bag_votes(halves, context, sample, validation), validation, context)
    return [
        _Trial(candidate, [first, second], row_losses, _cost(candidate, first))
        for candidate, first, second, row_losses in zip(candidates, halves[::2], halves[1::2], losses, strict=True)
    ]


def _trial_task(candidate: Candidate, context: TrainingContext, sample: _TrialSample) -> Task:
    context = context.using(**candidate._asdict())
    if sample.is_whole_table:
        return task_for(context, until_pure=False)
    if isinstance(context.settings.max_samples, int):  # a trial draws the same share of its fewer rows
        context = context.using(max_samples=context.settings.max_samples / context.rows)
    return task_for(context, sample.rows, sample.stands_for, until_pure=False)


def _out_of_bag_votes(
    halves: list[Grown], context: TrainingContext, sample: _TrialSample, validation: ValidationSample
) -> list[_Votes]:
    # Each validation row's place in the trial sample, or -1 if no tree could have drawn it.
    places = np.minimum(np.searchsorted(sample.rows, validation.rows), len(sample.rows) - 1)
    places[sample.rows[places] != validation.rows] = -1

    def votes_of(half: Grown) -> _Votes:
        walker = training_walker(context, [half.packed])
        return _Votes(*walker.out_of_bag(validation.table, half.drawn, 1, places=places))

    return in_threads(votes_of, halves, context.threads if len(validation.rows) > _THREADED_FROM else 1)


def _cost(candidate: Candidate, half: Grown) -> float:
    """A number in proportion to the time for a tree: the work at each level, times the depth of a balanced tree.

    Asking a clock would make the choice differ from run to run.
    """
    nodes_per_tree = len(half.packed.nodes) / _TREES_PER_HALF
    depth = math.log2(2 + nodes_per_tree)  # the 2 keeps a single leaf from costing nothing
    return (candidate.max_features + _NODE_OVERHEAD) * depth


def _expected_losses(halves: list[_Votes], validation: ValidationSample, context: TrainingContext) -> list[Array]:
    """`_Trial.losses` for each pair of halves.

    A few trees overstate the loss of deep ones, whose noise a whole forest would average away. The two halves' noises
    are independent, so the product of their errors is free of it:
    (truth − first)·(truth − second) = truth² − truth·(first + second) + first·second.
    """
    first_voters = halves[0].voters  # every candidate has the same
    second_voters = halves[1].voters
    voter_pairs = first_voters * second_voters
    weights = validation.weights * voter_pairs
    if not weights.any():
        return [weights] * (len(halves) // 2)
    # The share of the halves' squared difference that would remain as noise in a whole forest.
    noise_share = voter_pairs / np.maximum(first_voters + second_voters, 1) / context.settings.n_estimators

    truth = _truth_matrix(validation, context)
    guess = (truth @ weights / weights.sum())[:, None]
    unit = np.abs(truth - guess).max() or 1.0  # keeps the squares in range
    truth = (truth - guess) / unit
    guess_losses = (truth * truth).sum(axis=0) * weights
    total_guess_loss = guess_losses.sum() or 1.0

    def centred(votes: _Votes) -> Array:
        return (np.divide(votes.sums.T, np.maximum(votes.voters, 1), order="C") - guess) / unit

    losses = []
    for first, second in zip(map(centred, halves[::2]), map(centred, halves[1::2]), strict=True):
        covariance = (truth * (first + second)).sum(axis=0) * (weights / 2)  # of the votes with the truth
        variance = (first * second + (first - second) ** 2 * noise_share).sum(axis=0) * weights  # of the votes
        stretch = _best_stretch(covariance, variance) if context.calibrates else 1.0
        losses.append((guess_losses - 2 * stretch * covariance + stretch**2 * variance) / total_guess_loss)
    return losses


def _truth_matrix(validation: ValidationSample, context: TrainingContext) -> Array:
    """The validation rows' numbers as one row, or a row of indicators for each class.

    Classes run down the array, so that a sum over them is a few long additions.
    """
    outcome = context.target.outcome
    if outcome.classes is None:
        return validation.truth[None].astype(float)
    return (validation.truth == np.arange(outcome.width)[:, None]).astype(float)


def _best_stretch(covariance: Array, variance: Array) -> float:
    """The least-squares factor for the votes. It stands in for calibration, which mends timid or bold votes."""
    total_variance = variance.sum()
    if total_variance > 0:
        return min(max(covariance.sum() / total_variance, 0), _MAX_STRETCH)
    return 1.0
