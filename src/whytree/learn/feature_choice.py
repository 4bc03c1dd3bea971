"""Choose what splits may ask about dates: the date itself, its parts, or both.

A split on the date itself carries the latest level forward. That helps if the level drifts and stays, and hurts if it
only followed a season. Parts help if they come round again, and otherwise only add noise. So each way is put on trial.
docs/accuracy.md says how the margins were set.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.learn.context import TrainingContext
from whytree.learn.timeline import YEAR, Timeline, rank_correlation, trending_columns
from whytree.learn.trials import MIN_ROWS, Trial, run_trials, trial_rows
from whytree.learn.validation import LATEST_FIFTH, Validation, later_rows, out_of_bag
from whytree.model.settings import Settings
from whytree.table.schema import DatePart
from whytree.table.target import Target

_YEARLY = (DatePart.MONTH, DatePart.DAY_OF_YEAR)

# Trial forests have settings near those that dated tables choose, whatever the model's own may be.
_TRIAL_LEAF = 3
_TRIAL_FEATURES = 0.6

# The share of the loss that leaving something out must save. One stretch of later rows is only one throw of the dice.
_MIN_SAVING = 0.03
# Later rows cannot tell a season from a trend unless a whole year came before them. Until then a level that has risen
# or fallen all along is taken for a trend, and any other for a season. That reading stands unless it does worse than
# guessing, and has so many times the loss of another.
_FAILING_RATIO = 3
_PERIODS = 8  # into which the rows are cut to see that. By chance, hardly one in a thousand would be as steady as this:
_STEADY = 0.95  # the rank correlation of their means with time
_WITHOUT_DATES = 1  # its place among the options for time
_MAX_TRIED_APART = 4  # other date columns whose parts each get a trial. More are tried together.


class _Option(NamedTuple):
    """Some features that could be left out."""

    unasked: Array  # flags, by dense feature
    wins_ties: bool = False  # whether they go unless they are seen to help; otherwise, only if they are seen to harm


def with_features_chosen(context: TrainingContext) -> TrainingContext:
    """The context, with the features that do not help on held-out rows marked as not to be asked about.

    A constrained column stays, and its parts go, since they come round again as it rises.
    """
    features = context.coded.features
    constrained = [] if context.directions is None else np.flatnonzero(context.directions).tolist()
    if constrained and features.dated:
        context = context.without(_parts_of(features, constrained))
    if context.rows < MIN_ROWS or not (context.later or features.dated):
        return context
    if context.settings.prune is False and not context.settings.forest:  # it must be able to make its leaves pure
        return context
    timeline = context.timeline if context.later else None
    trending = [] if timeline is None else trending_columns(context.coded.table, timeline)
    of_time = _options_for_time(context, [place for place in trending if place not in constrained])
    of_others = _options_for_other_dates(context, [*trending, *constrained])
    if len(of_time) == 1 and not of_others:
        return context

    later = timeline and later_rows(timeline, context.target, context.settings.random_state, LATEST_FIFTH)
    trials = _trials(context, [*of_time, *of_others], later or out_of_bag(context.rows))
    with_all = trials[0]
    losses = np.array(
        [_loss_with_margin(option, trial, with_all) for option, trial in zip(of_time, trials, strict=False)]
    )
    if timeline and later and timeline.column not in constrained and _seasons_are_untested(features, timeline, later):
        losses[_ruled_out(of_time, losses, context.target, timeline)] = np.inf

    unasked = of_time[int(losses.argmin())].unasked
    for option, trial in zip(of_others, trials[len(of_time) :], strict=True):
        if _loss_with_margin(option, trial, with_all) <= with_all.losses.sum():
            unasked = unasked | option.unasked
    return context.without(unasked)


def _options_for_time(context: TrainingContext, trending: Sequence[int]) -> list[_Option]:
    """The ways to treat the columns that move with time, of which one is taken. The first leaves nothing out."""
    features = context.coded.features
    dates = np.isin(np.arange(features.n_dense), trending)
    parts = _parts_of(features, trending)
    # A tree is pruned of idle splits, but a forest spends some of its draws on them.
    is_forest = context.settings.forest
    options = [
        _Option(np.zeros_like(dates)),
        _Option(dates),
        _Option(parts, wins_ties=is_forest),
        _Option(_parts_of(features, trending, _YEARLY)),
        _Option(dates | parts),
    ]
    distinct: dict[bytes, _Option] = {}
    for option in options:
        if features.n_sparse or not option.unasked.all():
            distinct.setdefault(option.unasked.tobytes(), option)
    return list(distinct.values())


def _options_for_other_dates(context: TrainingContext, settled: Sequence[int]) -> list[_Option]:
    """For a forest, the parts of each date that is not `settled`, any of which may be left out."""
    features = context.coded.features
    others = [place for place in features.dated if place not in settled and context.settings.forest]
    sets = [[place] for place in others] if len(others) <= _MAX_TRIED_APART else [others]
    return [_Option(_parts_of(features, places), wins_ties=True) for places in sets]


def _parts_of(features: Features, places: Collection[int], parts: Collection[DatePart] = tuple(DatePart)) -> Array:
    """By dense feature, whether it is one of these parts of one of these columns."""
    flags = np.zeros(features.n_dense, bool)
    for number in range(len(features.schema), features.n_dense):
        flags[number] = features[number].source in places and features[number].part in parts
    return flags


def _trials(context: TrainingContext, options: Sequence[_Option], validation: Validation) -> list[Trial]:
    """A small forest for each option. It uses the model's own search, so that no other has to be compiled."""
    settings = context.settings
    trial_settings = Settings(
        forest=True,
        criterion=settings.criterion,
        class_weight=settings.class_weight,
        min_samples_leaf=round(_TRIAL_LEAF * context.target.rows_per_case),
        voting="soft",
        random_state=settings.random_state,
        monotonic_cst=settings.monotonic_cst,
    )
    context = replace(context, settings=trial_settings)
    ways = [context.without(option.unasked) for option in options]
    ways = [way.using(max_features=max(1, int(_TRIAL_FEATURES * way.n_dense_features))) for way in ways]
    return run_trials(ways, trial_rows(context, validation), "Choosing what to ask about dates")


def _loss_with_margin(option: _Option, trial: Trial, with_all: Trial) -> float:
    """An option's loss, moved by the margin by which it must beat leaving nothing out, or may fall short of that."""
    loss = float(trial.losses.sum())
    if not option.unasked.any():
        return loss
    _, error = trial.saving_over(with_all)
    return loss - error if option.wins_ties else loss + error + _MIN_SAVING * abs(loss)


def _ruled_out(options: Sequence[_Option], losses: Array, target: Target, timeline: Timeline) -> Array:
    """Which options go against the likelier reading of the rows, as a trend or a season. None do if that one fails."""
    if _has_steady_trend(target.first, timeline):
        is_likely = np.array([not option.unasked[timeline.column] for option in options])
    else:
        is_likely = np.arange(len(options)) == _WITHOUT_DATES
    fails = losses[is_likely].min() > max(1, _FAILING_RATIO * losses.min())  # 1 is the loss of always guessing
    return np.zeros_like(is_likely) if fails else ~is_likely


def _seasons_are_untested(features: Features, timeline: Timeline, later: Validation) -> bool:
    """Whether parts of the year are on offer, but less than a year of rows comes before the later ones."""
    if not _parts_of(features, [timeline.column], _YEARLY).any():
        return False
    times = timeline.times[later.pairs[0].learned]
    return bool(times.max() - times[np.isfinite(times)].min(initial=np.inf) < YEAR)


def _has_steady_trend(target: Target, timeline: Timeline) -> bool:
    """Whether the target's mean, or the share of its commonest class, rises or falls from each period to the next."""
    values = target.values
    if target.outcome.classes is not None:
        values = values == np.bincount(values).argmax()
    periods = np.array_split(values[np.argsort(timeline.times, kind="stable")], _PERIODS)
    means = np.array([period.mean() for period in periods])
    return abs(rank_correlation(means, np.arange(_PERIODS))) >= _STEADY
