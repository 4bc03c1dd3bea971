"""Choose a forest's settings by growing a few trees with each of a few candidates.

docs/accuracy.md describes the method, and the tables on which its trade-offs were set.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from whytree.learn.growing import Grown, TrainingContext, features_tried
from whytree.learn.trials import MIN_ROWS, TREES_PER_HALF, Trial, TrialRows, run_trials

# These bound the time that tuning adds to a fit.
_ROUNDS = 3
_MAX_FOLLOW_UPS = 2  # candidates in each round after the first

# The steps are coarse, since a few trees can tell apart only settings that differ much.
_FIRST_LEAF_SIZE = 5  # Breiman's for regression
_LEAF_SIZE_FACTOR = 3
_FEATURES_FACTOR = 2
_WORD_SHARE = 0.85  # where words say more than the other columns, a forest does better if so many nodes try only words

# The standard errors by which a candidate must win. More would miss real gains, and fewer would follow noise.
_STANDARD_ERRORS = 0.6
# The share of the loss that a candidate must save for each doubling of the time. It is more for calibrated votes, since
# calibration recovers some of what bolder trees would gain.
_TIME_PRICE = 0.02
_CALIBRATED_TIME_PRICE = 0.06
_LOSS_FLOOR = 0.01  # of the always-guess loss: differences in a loss far below this matter to nobody
_NODE_OVERHEAD = 2  # the work at a node besides the search, such as partitioning its rows, counted in columns searched


class Candidate(NamedTuple):
    """The settings that tuning may choose."""

    max_features: int
    min_samples_leaf: int | float
    splitter: str
    word_share: float = 0.0

    def as_settings(self) -> dict[str, int | float | str]:
        """By name, those that a model has a use for."""
        return {name: value for name, value in self._asdict().items() if name != "word_share" or value}


@dataclass(frozen=True, eq=False)
class _Result:
    """A candidate's trial."""

    candidate: Candidate
    trial: Trial
    cost: float  # in proportion to the time for a tree


def starting_candidate(context: TrainingContext) -> Candidate:
    """The user's values, and Breiman's for whatever was left to "auto"."""
    settings = context.settings
    max_features = settings.max_features
    if max_features == "auto":
        max_features = "sqrt" if context.target.outcome.classes is not None else 1 / 3
    return Candidate(
        max_features=features_tried(max_features, context.n_dense_features),
        min_samples_leaf=1 if isinstance(settings.min_samples_leaf, str) else settings.min_samples_leaf,
        splitter="best" if settings.splitter == "auto" else settings.splitter,
    )


def can_tune(context: TrainingContext) -> bool:
    """Whether there is a setting to choose, out-of-bag rows to judge it on, and a forest as large as a trial."""
    settings = context.settings
    return (
        settings.leaves_a_choice
        and settings.bootstrap
        and context.rows >= MIN_ROWS
        and settings.n_estimators >= 2 * TREES_PER_HALF
    )


def tune(context: TrainingContext, samples: Sequence[TrialRows]) -> tuple[Candidate, list[Grown]]:
    """The best candidate, and its trial trees if they can be the forest's first.

    It starts from Breiman's values and tries a step in each direction. Only the directions that win are followed.
    """

    start = _with_word_share(starting_candidate(context), context, samples)
    candidates = [start, *_first_steps(start, context)]
    tried = set(candidates)
    best, *challengers = _results(candidates, context, samples)
    for round_number in range(1, _ROUNDS + 1):
        winners = _winners(challengers, best, context)
        if not winners:
            break
        follow_ups = _follow_ups(best.candidate, [winner.candidate for winner in winners], context)
        best = winners[0]
        candidates = [candidate for candidate in follow_ups if candidate not in tried]
        if not candidates or round_number == _ROUNDS:
            break
        tried.update(candidates)
        challengers = _results(candidates, context, samples)
    is_whole_table = len(samples[0].learned) == context.rows
    can_be_kept = is_whole_table and context.directions is None  # a trial's trees are not held to constraints
    return best.candidate, best.trial.halves if can_be_kept else []


def _with_word_share(start: Candidate, context: TrainingContext, samples: Sequence[TrialRows]) -> Candidate:
    """The start, with words given the lead if that does better. It is settled first, since the rest depends on it."""
    has_both_kinds = context.coded.features.n_sparse > 0 and not context.has_only_words
    if not has_both_kinds or context.settings.max_features != "auto":
        return start
    plain, worded = _results([start, start._replace(word_share=_WORD_SHARE)], context, samples)
    saving, _ = worded.trial.saving_over(plain.trial)
    return worded.candidate if saving > 0 else start


def _first_steps(start: Candidate, context: TrainingContext) -> list[Candidate]:
    """Larger leaves, more columns, and more columns with random cuts, as far as the user left them open."""
    steps = []
    if context.settings.min_samples_leaf == "auto":
        steps.append(start._replace(min_samples_leaf=round(_FIRST_LEAF_SIZE * context.target.rows_per_case)))
    more_features = _with_more_features(start, context)
    steps.append(more_features)
    if context.settings.splitter == "auto" and not context.has_only_words:
        steps.append(more_features._replace(splitter="random"))
    return [step for step in steps if step != start]


def _with_more_features(candidate: Candidate, context: TrainingContext) -> Candidate:
    if context.settings.max_features != "auto":
        return candidate
    return candidate._replace(max_features=min(context.n_dense_features, _FEATURES_FACTOR * candidate.max_features))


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


def _winners(challengers: list[_Result], best: _Result, context: TrainingContext) -> list[_Result]:
    """The challengers that beat the best so far, with the widest margin first."""
    margins = {result: _margin(result, best, context) for result in challengers}
    return sorted((result for result in challengers if margins[result] > 0), key=lambda result: -margins[result])


def _margin(result: _Result, best: _Result, context: TrainingContext) -> float:
    """The loss that a candidate saves over the best, after allowing for noise and for the time that it would add."""
    saving, error = result.trial.saving_over(best.trial)
    loss = best.trial.losses.sum()
    at_stake = max(0.0, min(loss, 1 - loss)) + _LOSS_FLOOR  # a forest that explains little is judged by that little
    doublings = math.log2(result.cost / best.cost)
    time_price = _CALIBRATED_TIME_PRICE if context.calibrates else _TIME_PRICE
    # Later rows all share the errors of the last few leaves, so there larger leaves get the benefit of the doubt.
    is_safer = context.later is not None and result.candidate.min_samples_leaf > best.candidate.min_samples_leaf
    doubt = -error if is_safer else error
    return float(saving - _STANDARD_ERRORS * doubt - time_price * at_stake * doublings)


def _results(candidates: list[Candidate], context: TrainingContext, samples: Sequence[TrialRows]) -> list[_Result]:
    trials = run_trials(
        [context.using(**candidate._asdict()) for candidate in candidates], samples, "Choosing settings"
    )
    return [
        _Result(candidate, trial, _cost(candidate, trial.halves[0]))
        for candidate, trial in zip(candidates, trials, strict=True)
    ]


def _cost(candidate: Candidate, half: Grown) -> float:
    """A number in proportion to the time for a tree: the work at each level, times the depth of a balanced tree.

    Asking a clock would make the choice differ from run to run.
    """
    nodes_per_tree = len(half.packed.nodes) / TREES_PER_HALF
    depth = math.log2(2 + nodes_per_tree)  # the 2 keeps a single leaf from costing nothing
    return (candidate.max_features + _NODE_OVERHEAD) * depth
