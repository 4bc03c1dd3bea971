"""Choose what splits may ask about dates: the date itself, its parts, or both.

A split on the date itself carries the latest level forward. That helps if the level drifts and stays, and hurts if it
only followed a season. Parts help if they come round again, and otherwise only add noise. So each is put on trial.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.learn.growing import TrainingContext
from whytree.learn.timeline import trending_columns
from whytree.learn.trials import MIN_ROWS, run_trials, trial_rows
from whytree.learn.validation import out_of_bag
from whytree.model.settings import Settings
from whytree.table.schema import DatePart

DEBUG = False
_YEARLY = (DatePart.MONTH, DatePart.DAY_OF_YEAR)
_TRIAL_LEAF = 3
_TRIAL_FEATURES = 0.6
_STANDARD_ERRORS = 2.0
_MIN_SAVING = 0.02


def with_features_chosen(context: TrainingContext) -> TrainingContext:
    """The context, with the features that do harm on held-out rows marked as not to be asked about."""
    if context.rows < MIN_ROWS or not (context.later or context.coded.features.dated):
        return context
    trend = np.zeros(context.coded.features.n_dense, bool)
    if context.timeline is not None and context.later:
        trend[trending_columns(context.coded.table, context.timeline)] = True
    options = _options(context, trend)
    if len(options) == 1:
        return context

    judge = _as_trial_forest(context)
    samples = trial_rows(judge, context.later or out_of_bag(context.rows))
    trials = run_trials([judge.without(option) for option in options], samples, "Choosing what to ask about dates")
    best = 0
    for place, trial in enumerate(trials):
        saving, error = trial.saving_over(trials[best])
        if DEBUG:
            print(
                "   ",
                [context.coded.features[i].name[:9] for i in np.flatnonzero(options[place])],
                round(trial.losses.sum(), 3),
                round(error, 3),
            )
        is_fewer_parts = (
            context.settings.forest
            and (options[place] & trend == options[best] & trend).all()
            and not options[place][context.coded.table.schema.__len__() :].min(initial=1) == 0
        )
        margin = _STANDARD_ERRORS * error + _MIN_SAVING * trials[best].losses.sum()
        if saving > (-error if is_fewer_parts else margin):
            best = place
    return context.without(options[best])


def _options(context: TrainingContext, trend: Array) -> list[Array]:
    """The sets of features that could be left out, each as flags by dense feature. The first is empty."""
    features = context.coded.features
    parts = [features[number].part for number in range(len(features.schema), features.n_dense)]

    def among(wanted: Sequence[DatePart]) -> Array:
        return np.array([False] * len(features.schema) + [part in wanted for part in parts])

    nothing = among([])
    options = [nothing, trend]
    if context.later:
        options.append(among(_YEARLY))
    options += [among(list(DatePart)), among(list(DatePart)) | trend]
    distinct = {option.tobytes(): option for option in options if not option.all() or features.n_sparse}
    return list(distinct.values())


def _as_trial_forest(context: TrainingContext) -> TrainingContext:
    """The context with the settings of a small forest. It keeps its search, so that no other has to be compiled."""
    settings = context.settings
    trial = Settings(
        forest=True,
        criterion=settings.criterion,
        class_weight=settings.class_weight,
        max_features=_TRIAL_FEATURES,
        min_samples_leaf=_TRIAL_LEAF,
        voting="soft",
        random_state=settings.random_state,
    )
    return replace(context, settings=trial)
