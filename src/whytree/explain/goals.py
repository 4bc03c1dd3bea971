"""What a change to a row should achieve."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, printable, quoted
from whytree.export.text import outcome_text, rounded
from whytree.model.conditions import number_text
from whytree.model.model import Model
from whytree.table.schema import Finder


class Goal(NamedTuple):
    words: str
    met: Callable[[Array], Array]  # by row of predictions
    progress: Callable[[Array], Array]  # higher is nearer


def goal_for(model: Model, now: Array, to: Any) -> Goal:
    if model.outcome.classes is None:
        return _number_goal(model, float(now[0]), to)
    names = model.outcome.class_names
    wanted = to.item() if isinstance(to, np.generic) else to
    label = int(now.argmax()) if to is None else Finder(model.outcome.classes.tolist()).find(wanted)
    if label < 0:
        raise WhytreeError(f"the model has no class {quoted(to)}; it has {listed([quoted(name) for name in names])}")

    def lead(values: Array) -> Array:
        return values[:, label] - np.delete(values, label, axis=1).max(axis=1, initial=0)

    if to is not None:
        return Goal(outcome_text(model.outcome, printable(names[label])), lambda v: v.argmax(axis=1) == label, lead)
    words = outcome_text(model.outcome, printable(names[1 - label])) if len(names) == 2 else "another answer"
    return Goal(words, lambda values: values.argmax(axis=1) != label, lambda values: -lead(values))


def _number_goal(model: Model, now: float, to: Any) -> Goal:
    if to is None:
        gap = float(f"{model.spread / 2:.2g}") or math.inf
        words = f"an answer at least {rounded(gap)} higher or lower" if gap < math.inf else "another answer"
        return Goal(words, lambda values: np.abs(values[:, 0] - now) >= gap, lambda values: np.abs(values[:, 0] - now))
    if not isinstance(to, numbers.Real) or not math.isfinite(to):
        raise WhytreeError(f"the model predicts a number, so the value to reach must be one, not {quoted(to)}")
    wanted = float(to)
    sign, words = (1, "or more") if wanted >= now else (-1, "or less")
    words = f"{outcome_text(model.outcome, number_text(wanted))} {words}"
    return Goal(words, lambda values: sign * values[:, 0] >= sign * wanted, lambda values: sign * values[:, 0])
