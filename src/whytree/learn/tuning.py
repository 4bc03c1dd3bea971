"""Choose a forest's settings by growing a few trees with each of a few candidates."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.learn.bagging import ValidationSample, grow_batches, on_panel, sampled_rows
from whytree.learn.growing import Grown, TrainingContext, features_tried, seeds_for, task_for
from whytree.threads import in_threads

FEWEST_ROWS = 100
_TRIAL_ROWS = 8000  # trials on a larger table grow on a sample of this size
_HALF = 6  # trees in each half of a trial forest
_ROUNDS = 3
_DOUBT = 0.6  # standard errors by which a candidate must win
# The share of the loss that a candidate must save for each doubling of the time. It is more for calibrated votes, since
# calibration recovers some of what bolder trees would gain.
_PRICE, _CALIBRATED_PRICE = 0.02, 0.06
_FLOOR = 0.01  # of the always-guess loss: differences in a loss far below this matter to nobody
_FIRST_LEAF = 5


class Candidate(NamedTuple):
    max_features: int
    min_samples_leaf: int | float
    splitter: str


@dataclass(frozen=True, eq=False)
class _Trial:
    candidate: Candidate
    halves: list[Grown]
    losses: Array  # each panel row's part of the whole forest's expected loss, as a share of the always-guess loss
    work: float


def textbook(context: TrainingContext) -> Candidate:
    """The user's values, and Breiman's for whatever was left to "auto"."""
    settings, classify = context.settings, context.target.outcome.classes is not None
    features = ("sqrt" if classify else 1 / 3) if settings.max_features == "auto" else settings.max_features
    leaf = 1 if isinstance(settings.min_samples_leaf, str) else settings.min_samples_leaf
    return Candidate(
        features_tried(features, len(context.coded.table.schema)), leaf, settings.splitter.replace("auto", "best")
    )


def can_tune(context: TrainingContext) -> bool:
    settings = context.settings
    return (
        settings.leaves_a_choice
        and settings.bootstrap
        and context.rows >= FEWEST_ROWS
        and settings.n_estimators >= 2 * _HALF
    )


def tuned(context: TrainingContext, panel: ValidationSample) -> tuple[Candidate, list[Grown]]:
    """The best candidate, and its trial trees if they can be the forest's first.

    It starts from the textbook values and tries a step in each direction. Only the directions that win are followed.
    """
    rows, counts = sampled_rows(context.target, _TRIAL_ROWS, (context.settings.random_state, 1))
    whole, start = len(rows) == context.rows, textbook(context)
    best, *steps = _trials([start, *_steps(start, context)], context, panel, rows, counts)
    tried = {start, *(trial.candidate for trial in steps)}
    for rounds_left in reversed(range(_ROUNDS)):
        margins = {trial: _margin(trial, best, _CALIBRATED_PRICE if context.calibrates else _PRICE) for trial in steps}
        winners = sorted((trial for trial in steps if margins[trial] > 0), key=lambda trial: -margins[trial])
        if not winners:
            break
        further = [
            new for new in _onwards(best.candidate, [trial.candidate for trial in winners], context) if new not in tried
        ]
        best = winners[0]
        tried.update(further)
        steps = _trials(further, context, panel, rows, counts) if rounds_left and further else []
    return best.candidate, best.halves if whole else []


def _steps(start: Candidate, context: TrainingContext) -> list[Candidate]:
    settings, more = context.settings, _more_features(start, context)
    steps = [
        *([start._replace(min_samples_leaf=_FIRST_LEAF)] if settings.min_samples_leaf == "auto" else []),
        more,
        *([more._replace(splitter="random")] if settings.splitter == "auto" else []),
    ]
    return [step for step in steps if step != start]


def _more_features(candidate: Candidate, context: TrainingContext) -> Candidate:
    if context.settings.max_features != "auto":
        return candidate
    return candidate._replace(max_features=min(len(context.coded.table.schema), 2 * candidate.max_features))


def _onwards(start: Candidate, winners: list[Candidate], context: TrainingContext) -> list[Candidate]:
    """The best step taken again, and together with the next best."""
    best, further = winners[0], []
    if best.min_samples_leaf != start.min_samples_leaf:
        further += [best._replace(min_samples_leaf=3 * best.min_samples_leaf), _more_features(best, context)]
    elif best.max_features != start.max_features:
        further.append(_more_features(best, context))
    for other in winners[1:2]:
        further.append(Candidate._make(b if b != s else o for s, b, o in zip(start, best, other, strict=True)))
    return list(dict.fromkeys(further))[:2]


def _margin(trial: _Trial, best: _Trial, rate: float) -> float:
    """By how much it beats the best, after allowing for luck and for the time that it would add."""
    savings = best.losses - trial.losses
    loss = best.losses.sum()  # a forest that explains little is judged by that little
    price = rate * (max(0.0, min(loss, 1 - loss)) + _FLOOR) * math.log2(trial.work / best.work)
    return float(savings.sum() - _DOUBT * savings.std() * math.sqrt(len(savings)) - price)


def _trials(
    candidates: list[Candidate], context: TrainingContext, panel: ValidationSample, rows: Array, counts: Array
) -> list[_Trial]:
    """All candidates grow from the same seeds, and so on the same samples."""
    whole, asked = len(rows) == context.rows, context.settings.max_samples
    places = np.minimum(np.searchsorted(rows, panel.rows), len(rows) - 1)
    places[rows[places] != panel.rows] = -1
    if not whole and isinstance(asked, int):
        context = context.using(max_samples=asked / context.rows)
    offered, stands_for = (None, None) if whole else (rows, counts)
    tasks = [
        task_for(context.using(**candidate._asdict()), offered, stands_for, until_pure=False)
        for candidate in candidates
    ]
    seeds = seeds_for(context.settings, 2 * _HALF).reshape(2, _HALF)
    grown = grow_batches(context, [(task, half) for task in tasks for half in seeds], "Choosing settings", drawn=True)
    votes = in_threads(
        lambda part: on_panel(context, [part.packed], panel, part.drawn, places, 1),
        grown,
        context.threads if len(panel.rows) > 1000 else 1,
    )
    losses = _expected_losses(votes, panel, context)
    return [
        _Trial(candidate, grown[2 * i : 2 * i + 2], losses[i], _work(candidate, grown[2 * i]))
        for i, candidate in enumerate(candidates)
    ]


def _work(candidate: Candidate, grown: Grown) -> float:
    """In proportion to the time for a tree, without asking a clock, which would make the choice a matter of luck."""
    return (candidate.max_features + 2) * math.log2(2 + len(grown.packed.nodes) / _HALF)


def _expected_losses(
    halves: list[tuple[Array, Array]], panel: ValidationSample, context: TrainingContext
) -> list[Array]:
    """For each two halves. A few trees overstate the loss of deep ones, whose noise a whole forest would average away.
    The two halves' noises are independent, so the product of their errors is free of it."""
    (sums, a), (_, b) = halves[:2]  # every candidate has the same voters
    weights, classify = panel.weights * (a * b), context.target.outcome.classes is not None
    if not weights.any():
        return [weights] * (len(halves) // 2)
    # Classes run down the arrays, so that a sum over them is a few long additions.
    truth = (panel.truth == np.arange(sums.shape[1])[:, None] if classify else panel.truth[None]).astype(float)
    guess = (truth @ weights / weights.sum())[:, None]
    unit = np.abs(truth - guess).max() or 1.0
    truth, leftover = (truth - guess) / unit, a * b / np.maximum(a + b, 1) / context.settings.n_estimators
    spread, losses = (truth * truth).sum(axis=0) * weights, []
    for pair in zip(halves[::2], halves[1::2], strict=True):
        first, second = ((np.divide(own.T, np.maximum(voters, 1), order="C") - guess) / unit for own, voters in pair)
        fit = (truth * (first + second)).sum(axis=0) * (weights / 2)
        agreement = (first * second + (first - second) ** 2 * leftover).sum(axis=0) * weights
        # Calibration will make up for votes that are too timid or too bold, much as stretching them does.
        total = agreement.sum()
        stretch = min(max(fit.sum() / total, 0), 2) if context.calibrates and total > 0 else 1.0
        losses.append((spread - 2 * stretch * fit + stretch**2 * agreement) / (spread.sum() or 1.0))
    return losses
