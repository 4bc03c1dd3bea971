"""Give the grower its objective, and the directions of any constrained columns."""

import math

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.features.coding import Coded
from whytree.kernels.grow.objectives import state as kernel
from whytree.kernels.layout import Codes, SparseCodes
from whytree.model.objective import OBJECTIVES
from whytree.model.settings import Settings
from whytree.table.target import Target

SAFE_EXPONENT = 100  # a target within 2 ** ±100 can be squared and summed as it is
_NO_RANKS = np.empty(0, np.int32)


def kernel_objective(settings: Settings, target: Target, has_directions: bool) -> kernel.Objective | None:
    """The objective as the grower takes it, or None if it is a plain one with no direction to keep."""
    objective = OBJECTIVES[settings.criterion]
    outcome = target.outcome
    is_plain = objective.has_plain_form and outcome.n_targets == 1
    if is_plain and not has_directions:
        return None
    if not is_plain:
        _check(settings, target)
    return kernel.Objective(
        loss=kernel.PLAIN if is_plain else objective.kernel_loss,
        n_targets=outcome.n_targets,
        width=outcome.width,
        by_rows=objective.is_robust or outcome.n_targets > 1,
        owners=np.repeat(np.arange(outcome.n_targets), [part.width for part in outcome.parts or [outcome]]),
        ranks=target.ranks.ravel() if objective.is_robust else _NO_RANKS,
    )


def _check(settings: Settings, target: Target) -> None:
    """Refuse settings and targets that this objective cannot serve."""
    objective = OBJECTIVES[settings.criterion]
    criterion = f"criterion={settings.criterion!r}"
    if settings.multiway:
        what = criterion if objective.loss else "several targets"
        raise WhytreeError(f"multiway splits cannot be chosen for {what}; use splits into two")
    if objective.loss is None:
        return

    for part in target.parts():
        subject = part.outcome.subject
        _, exponent = math.frexp(float(np.abs(part.values).max()))
        if abs(exponent) >= SAFE_EXPONENT:
            raise WhytreeError(f"{subject} is too {'large' if exponent > 0 else 'small'} for {criterion}; rescale it")
        lowest = int(part.values.argmin())
        if objective.needs_counts and part.values[lowest] < 0:
            found = f"{part.values[lowest]:g} at {part.place(lowest)}"
            raise WhytreeError(f"{criterion} is for counts and rates, which are not negative, but {subject} is {found}")
        if objective.needs_counts and not part.values.any():
            raise WhytreeError(f"{criterion} needs a count above 0, but {subject} is 0 in every row")


def codes_with_directions(coded: Coded, directions: Array) -> tuple[Codes, SparseCodes | None]:
    """The codes, in which each of the table's columns has its direction. Parts of dates and words have none."""
    by_feature = np.zeros(len(coded.surveys), np.int8)
    by_feature[: len(directions)] = directions
    codings = coded.codes.columns.copy()
    codings["direction"] = by_feature[coded.coded_densely]
    codes = coded.codes._replace(columns=codings)
    if coded.sparse is None or coded.matrix_columns is None:
        return codes, coded.sparse

    sparse_codings = coded.sparse.columns.copy()
    sparse_codings["direction"] = by_feature[coded.matrix_columns[len(codings) :]]
    return codes, coded.sparse._replace(columns=sparse_codings)
