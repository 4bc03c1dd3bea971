"""One target or several, in the shapes that scikit-learn gives them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.table.target import Outcome

Method = TypeVar("Method", bound=Callable[..., Any])


class SeveralTargetsError(WhytreeError, AttributeError):
    """One target is needed. It is an AttributeError so that tools that list a model's attributes can skip one."""


def one_target(method: Method) -> Method:
    """Mark a method as one that a model of several targets refuses."""

    @wraps(method)
    def checked(estimator: Any, *arguments: Any, **options: Any) -> Any:
        outcome = estimator._model().outcome
        if outcome.parts:
            example = outcome.parts[0].name or 0
            raise SeveralTargetsError(
                f"{method.__name__} needs one target, and this model has {outcome.n_targets:,}; choose one first, "
                f"as in model.for_target({example!r})"
            )
        return method(estimator, *arguments, **options)

    return cast(Method, checked)


def describe_outputs(estimator: Any, outcome: Outcome) -> None:
    """Set `n_outputs_`, and a classifier's `classes_` and `n_classes_`, which have an entry for each of several."""
    estimator.n_outputs_ = outcome.n_targets
    if outcome.classes is None:
        return
    estimator.classes_ = [part.classes for part in outcome.parts] or outcome.classes
    estimator.n_classes_ = [part.width for part in outcome.parts] or outcome.width


def by_target(values: Array, outcome: Outcome) -> Any:
    """Values by row and class as they are or, for several targets, as a list with an array for each."""
    return [values[:, span] for span in outcome.spans] if outcome.parts else values


def stacked_by_target(values: Array, outcome: Outcome) -> Array:
    """Values by row and class, as an array by row, target and class. A target with fewer classes ends in zeros."""
    widths = [span.stop - span.start for span in outcome.spans]
    stacked = np.zeros((len(values), len(widths), max(widths)))
    for place, span in enumerate(outcome.spans):
        stacked[:, place, : widths[place]] = values[:, span]
    return stacked
