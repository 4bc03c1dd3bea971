"""What a change to a row should achieve."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, printable, quoted
from whytree.export.text import outcome_text, rounded
from whytree.model.conditions import number_text
from whytree.model.decision import ByCosts, DecisionRule, FromThreshold, class_place
from whytree.model.model import Model


class Goal(NamedTuple):
    """The answer that is wanted. Both functions take predictions by row, and give one result for each row."""

    words: str
    met: Callable[[Array], Array]
    progress: Callable[[Array], Array]  # higher is nearer


def goal_for(model: Model, current: Array, to: Any) -> Goal:
    """The goal of reaching `to` from the `current` prediction or, if `to` is None, of getting another answer."""
    if model.outcome.classes is None:
        now = float(current[0])
        return _other_number_goal(model, now) if to is None else _number_goal(model, now, to)
    if to is None:
        return other_class_goal(model, int(model.decision.labels(current)))
    return _class_goal(model, class_place(model.outcome, to))


def _margin(rule: DecisionRule, probabilities: Array, label: int) -> Array:
    """By row, how far the rule is from giving another class than this one. It is negative if the rule already does."""
    if isinstance(rule, ByCosts):
        return _lead(probabilities * rule.costs, label)
    if not isinstance(rule, FromThreshold):
        return _lead(probabilities, label)
    over_threshold = probabilities[:, rule.label] - rule.threshold
    if label == rule.label:
        return over_threshold
    others = probabilities.copy()
    others[:, rule.label] = 0
    return np.minimum(-over_threshold, _lead(others, label))


def _lead(scores: Array, label: int) -> Array:
    """By row, how far a class's score is above the highest of the others."""
    return scores[:, label] - np.delete(scores, label, axis=1).max(axis=1, initial=0)


def _class_goal(model: Model, label: int) -> Goal:
    return Goal(
        outcome_text(model.outcome, printable(model.outcome.class_names[label])),
        met=lambda values: model.decision.labels(values) == label,
        progress=lambda values: _margin(model.decision, values, label),
    )


def other_class_goal(model: Model, label: int) -> Goal:
    """The goal of getting any class but this one."""
    names = model.outcome.class_names
    return Goal(
        outcome_text(model.outcome, printable(names[1 - label])) if len(names) == 2 else "another answer",
        met=lambda values: model.decision.labels(values) != label,
        progress=lambda values: -_margin(model.decision, values, label),
    )


def _number_goal(model: Model, now: float, to: Any) -> Goal:
    """The goal of reaching a number or going past it."""
    if not isinstance(to, numbers.Real) or not math.isfinite(to):
        raise WhytreeError(f"the model predicts a number, so the value to reach must be one, not {quoted(to)}")
    wanted = float(to)
    sign = 1 if wanted >= now else -1
    beyond = "or more" if sign > 0 else "or less"
    return Goal(
        f"{outcome_text(model.outcome, number_text(wanted))} {beyond}",
        met=lambda values: sign * values[:, 0] >= sign * wanted,
        progress=lambda values: sign * values[:, 0],
    )


def _other_number_goal(model: Model, now: float) -> Goal:
    """The goal of moving either way by about half of the target's standard deviation."""
    gap = float(f"{model.spread / 2:.2g}") or math.inf  # a constant target has no other answer
    return Goal(
        f"an answer at least {rounded(gap)} higher or lower" if gap < math.inf else "another answer",
        met=lambda values: np.abs(values[:, 0] - now) >= gap,
        progress=lambda values: np.abs(values[:, 0] - now),
    )
