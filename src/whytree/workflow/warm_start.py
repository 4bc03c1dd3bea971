"""Add trees to a user's fitted forest: check that they can join it, warn of the table's traps, and learn."""

from dataclasses import replace
from functools import partial

import numpy as np

from whytree.errors import WhytreeError, counted, warn
from whytree.learn.fitting import Fit
from whytree.learn.warm_start import Earlier, fit_further
from whytree.model.model import Model
from whytree.model.monotonic import directions_of
from whytree.model.settings import Settings
from whytree.workflow.fitting import TrainingData, warn_if_later_rows_differ, with_file_conventions
from whytree.workflow.traps import checked_and_prepared


def fit_more_trees(earlier: Earlier, data: TrainingData, settings: Settings, threads: int) -> Fit | None:
    """The forest with as many trees as the settings ask for, or None if they leave it as it is."""
    old = earlier.model
    settings.check(classify=old.outcome.classes is not None)
    _check_old_trees(old, settings)
    if settings.n_estimators == len(old.trees):
        warn(
            f"warm_start adds no trees, since the forest has its {len(old.trees):,} already; raise n_estimators, or "
            "set warm_start=False to start again"
        )
        settings = replace(old.settings, oob_score=settings.oob_score, voting=settings.voting)
        if not (settings.oob_score or old.settings.oob_score) and settings.voting == old.settings.voting:
            return None
    prepare = partial(checked_and_prepared, trusted=data.trusted)
    fitted = fit_further(earlier, data.frame, data.target, settings, threads, prepare)
    if fitted is None:
        return None
    warn_if_later_rows_differ(fitted.model)
    return with_file_conventions(fitted, data.conventions)


def _check_old_trees(old: Model, settings: Settings) -> None:
    """Refuse settings that the old trees could not be part of."""
    if settings.n_estimators < len(old.trees):
        raise WhytreeError(
            f"n_estimators={settings.n_estimators} is fewer than the {counted(len(old.trees), 'tree')} that the forest "
            "has, and warm_start can only add to them"
        )
    changes_loss = settings.criterion != old.settings.criterion and (settings.keeps_optima or old.settings.keeps_optima)
    for is_so, what in (
        (old.is_imported, "add to a forest from scikit-learn, whose training table is not known"),
        (old.may_meet_rereadings, "add to a forest that release 0.1.0 saved, since it read files by other rules"),
        (changes_loss, f"change criterion from {old.settings.criterion!r}, which the old trees' answers are for"),
        (_changes_constraints(old, settings), "change monotonic_cst, since the old trees keep to the old one"),
    ):
        if is_so:
            raise WhytreeError(f"warm_start cannot {what}; set warm_start=False to fit a new forest")


def _changes_constraints(old: Model, settings: Settings) -> bool:
    before, after = (directions_of(each, old.schema, old.outcome) for each in (old.settings, settings))
    return before is not after if before is None or after is None else not np.array_equal(before, after)
