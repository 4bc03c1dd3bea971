"""What a decision rule, and each threshold in its place, would catch, flag and cost."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.arrays import Array
from whytree.model.decision import ByCosts, DecisionRule, FromThreshold
from whytree.model.model import Model
from whytree.table.target import Target

# The cheapest is looked for among round thresholds. Finer ones would only fit the noise in these rows.
_TRIED = np.concatenate([np.arange(1, 10) / 1000, np.arange(1, 100) / 100])
_LISTED = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_FLAGGED = 0.9  # nobody would choose a threshold that flags more of the rows, unless it is the cheapest
_ROUNDING = 1e-9  # costs that differ by less than this share are equal


@dataclass(frozen=True)
class Flagging:
    """What comes of giving one class to some of the rows."""

    threshold: float | None  # None for a rule that is no threshold, as with costs among many classes
    flagged: float  # the share of the rows that are given the class
    caught: float | None  # the share of the class that is among them; None if it has no rows
    precision: float | None  # the share of them that are of the class; None if there are none
    cost: float  # of the mistakes, for each row
    in_use: bool = False
    cheapest: bool = False


def class_to_catch(model: Model) -> int | None:
    """The class that thresholds are about: the one that the rule favours, or else a rare one or the rarer of two."""
    rule = model.decision
    if isinstance(rule, FromThreshold):
        return rule.label
    if isinstance(rule, ByCosts) and min(rule.costs) < max(rule.costs):
        return int(np.argmax(rule.costs))
    if model.outcome.width == 2:
        return int(model.class_sizes[1] <= model.class_sizes[0])
    return model.score.rare.label if model.score and model.score.rare else None


def costs_of(model: Model) -> tuple[float, ...]:
    """By class, the cost of missing it that the model's rule has, or else 1."""
    return model.decision.costs if isinstance(model.decision, ByCosts) else (1.0,) * model.outcome.width


def flagging_by(rule: DecisionRule, predictions: Array, target: Target, label: int, costs: Array) -> Flagging:
    """What a rule does about one class. `costs` has the cost of getting each row wrong."""
    given = rule.labels(predictions)
    shares = _shares(target)
    is_flagged = given == label
    hits = shares * (target.values == label)
    cost = (shares * costs)[given != target.values].sum()
    threshold = _threshold_of(rule, label, predictions.shape[1])
    flagging = _flagging(threshold, shares[is_flagged].sum(), hits[is_flagged].sum(), hits.sum(), cost)
    return replace(flagging, in_use=True)


def threshold_table(rule: DecisionRule, predictions: Array, target: Target, label: int, costs: Array) -> list[Flagging]:
    """The rule, the cheapest threshold, and round thresholds that each flag different rows, from the lowest up."""
    in_use = flagging_by(rule, predictions, target, label, costs)
    tried = at_each_threshold(predictions, target, label, costs)
    least = min(flagging.cost for flagging in tried) * (1 + _ROUNDING)
    if in_use.cost <= least:
        table = [replace(in_use, cheapest=True)]
    else:
        tying = [flagging for flagging in tried if flagging.cost <= least]
        table = [in_use, replace(tying[len(tying) // 2], cheapest=True)]
    for flagging in tried:
        is_new = not np.isclose(flagging.flagged, [other.flagged for other in table], _ROUNDING, 0).any()
        if flagging.threshold in _LISTED and 0 < flagging.flagged <= _MOST_FLAGGED and is_new:
            table.append(flagging)
    return sorted(table, key=lambda flagging: -flagging.flagged)


def costs_by_row(costs: tuple[float, ...], target: Target) -> Array:
    """The cost of getting each row wrong. It is 1 for a class that the model never saw."""
    return np.asarray(np.append(costs, np.ones(target.outcome.width - len(costs)))[target.values])


def at_each_threshold(predictions: Array, target: Target, label: int, costs: Array) -> list[Flagging]:
    """What each of the thresholds that are tried would do."""
    n_reached = np.searchsorted(_TRIED, predictions[:, label], side="right")

    def totals(amounts: Array) -> Array:
        return np.bincount(n_reached, amounts, len(_TRIED) + 1)

    def over_flagged(amounts: Array) -> Array:
        return np.cumsum(totals(amounts)[::-1])[::-1][1:]

    shares = _shares(target)
    is_hit = target.values == label
    is_wrong_if_passed = FromThreshold(label, np.inf).labels(predictions) != target.values
    cost_of_passed = np.cumsum(totals(shares * costs * is_wrong_if_passed))[:-1]
    total_costs = over_flagged(shares * costs * ~is_hit) + cost_of_passed
    rate = shares[is_hit].sum()
    columns = zip(_TRIED.tolist(), over_flagged(shares), over_flagged(shares * is_hit), total_costs, strict=True)
    return [_flagging(threshold, flagged, hits, rate, cost) for threshold, flagged, hits, cost in columns]


def _flagging(threshold: float | None, flagged: float, hits: float, rate: float, cost: float) -> Flagging:
    """A Flagging from the shares of all rows that are flagged, that are rightly flagged, and that are of the class."""
    caught = float(hits / rate) if rate else None
    precision = float(hits / flagged) if flagged else None
    return Flagging(threshold, float(flagged), caught, precision, float(cost))


def _threshold_of(rule: DecisionRule, label: int, width: int) -> float | None:
    """The probability from which a rule gives a class, if that is all there is to it."""
    if isinstance(rule, FromThreshold):
        return rule.threshold
    if width != 2:
        return None
    return rule.costs[1 - label] / sum(rule.costs) if isinstance(rule, ByCosts) else 0.5


def _shares(target: Target) -> Array:
    """Each row's share of the total weight."""
    weights = np.ones(len(target.values)) if target.weights is None else target.weights
    return np.asarray(weights / weights.sum())
