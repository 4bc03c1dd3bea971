"""The decision rule: which class a model gives, for given probabilities. It never changes the probabilities."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted
from whytree.table.schema import LabelIndex
from whytree.table.target import Outcome


@dataclass(frozen=True)
class Likeliest:
    """Gives the class with the highest probability, or the first of those that tie."""

    def labels(self, probabilities: Array) -> Array:
        """The place of the class that is given, for probabilities whose last axis is by class."""
        return np.asarray(probabilities.argmax(axis=-1))

    def __reduce__(self) -> str:
        return "LIKELIEST"  # so that a pickle or a copy gives that very object


@dataclass(frozen=True)
class FromThreshold:
    """Gives one class if its probability is at least a threshold, and otherwise the likeliest of the others."""

    label: int
    threshold: float

    def labels(self, probabilities: Array) -> Array:
        others = np.array(probabilities, float)
        others[..., self.label] = -1
        return np.where(probabilities[..., self.label] >= self.threshold, self.label, others.argmax(axis=-1))


@dataclass(frozen=True)
class ByCosts:
    """Gives the class whose probability times its cost is the largest, or the first of those that tie."""

    costs: tuple[float, ...]  # by class, that of missing it

    def labels(self, probabilities: Array) -> Array:
        return np.asarray((probabilities * self.costs).argmax(axis=-1))


DecisionRule: TypeAlias = Likeliest | FromThreshold | ByCosts

LIKELIEST = Likeliest()


def threshold_rule(outcome: Outcome, label: Any, threshold: Any) -> FromThreshold:
    """The rule for a class and a threshold that a user gave, which are checked."""
    place = class_place(outcome, label)
    if not _is_number(threshold) or not 0 <= threshold <= 1:
        raise WhytreeError(f"a threshold is a probability from 0 to 1, such as 0.2, and not {threshold!r}")
    if outcome.width < 2:
        raise WhytreeError("the model has only one class, so a threshold could change nothing")
    return FromThreshold(place, float(threshold))


def cost_rule(outcome: Outcome, costs: Mapping[Any, Any]) -> DecisionRule:
    """The rule for the costs that a user gave by class. Equal costs give the likeliest class."""
    by_class = costs_by_class(outcome, costs)
    return ByCosts(by_class) if len(set(by_class)) > 1 else LIKELIEST


def costs_by_class(outcome: Outcome, costs: Mapping[Any, Any]) -> tuple[float, ...]:
    """The cost of missing each class, from those that a user gave, which are checked. Any other class costs 1."""
    if not isinstance(costs, Mapping):
        raise WhytreeError(f'costs are a dict by class, such as {{"bad": 5}}, and not {costs!r}')
    _need_classes(outcome)
    by_class = [1.0] * outcome.width
    for label, cost in costs.items():
        place = class_place(outcome, label)
        if not _is_number(cost) or not 0 < cost < math.inf:
            raise WhytreeError(f"the cost of missing {quoted(label)} must be a number above 0, and not {cost!r}")
        by_class[place] = float(cost)
    return tuple(by_class)


def carried_over(rule: DecisionRule, old: Outcome, new: Outcome) -> DecisionRule:
    """A rule for the `old` classes as one for the `new`, in which they may have other places."""
    if isinstance(rule, Likeliest):
        return rule
    labels = _need_classes(old).tolist()
    try:
        if isinstance(rule, FromThreshold):
            return threshold_rule(new, labels[rule.label], rule.threshold)
        return cost_rule(new, {label: cost for label, cost in zip(labels, rule.costs, strict=True) if cost != 1})
    except WhytreeError as error:
        raise WhytreeError(f"the estimator's threshold or costs do not fit these rows: {error}") from None


def class_place(outcome: Outcome, label: Any) -> int:
    """The place of a class that a user names, by its value or as it is typed."""
    classes = _need_classes(outcome)
    if isinstance(label, np.generic):
        label = label.item()
    if classes.dtype == bool and label in (0, 1, "0", "1"):
        label = bool(int(label))
    place = LabelIndex(classes.tolist()).find(label)
    if place < 0:
        known = listed([quoted(name) for name in outcome.class_names])
        raise WhytreeError(f"the model has no class {quoted(label)}; its classes are {known}")
    return place


def _need_classes(outcome: Outcome) -> Array:
    if outcome.classes is None:
        raise WhytreeError("the model predicts a number, so it has no classes")
    return outcome.classes


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
