"""A model's decision rule and its class weights in words, and the rule as an export applies it."""

from collections.abc import Sequence
from dataclasses import replace

from whytree.errors import listed, printable, quoted
from whytree.export.constraints import constraint_sentence
from whytree.model.decision import ByCosts, DecisionRule, FromThreshold
from whytree.model.model import Model

_EXP_LOG_ERROR = 1e-12  # relative: well above what another program's exp and log can do to a calibrated probability
_ROUND_DECIMALS = 10  # a person types no more
_MOST_DECIMALS = 15  # a percentage has no more that mean anything


def exported_rule(model: Model) -> DecisionRule:
    """The rule for a program that works out the probabilities again.

    Votes are summed exactly as in `predict`, but calibration may differ in the last bits. A round threshold is never
    that close to a row's probability. One that was copied from a row's is set a hair lower, so that the row reaches it.
    """
    rule = model.decision
    if not isinstance(rule, FromThreshold) or model.calibration is None:
        return rule
    is_round = round(rule.threshold, _ROUND_DECIMALS) == rule.threshold
    return rule if is_round else replace(rule, threshold=rule.threshold * (1 - _EXP_LOG_ERROR))


def chance_word(model: Model) -> str:
    """What to call one of the model's probabilities."""
    return "weighted probability" if model.weighs_classes else "chance"


def decision_notes(model: Model) -> list[str]:
    """A sentence each on the model's constraints, its class weights and its decision rule, where it has them."""
    constraints = constraint_sentence(model, chance_word(model))
    notes = [] if constraints is None else [constraints]
    if model.weighs_classes:
        notes.append("Its classes were weighted, so its probabilities are weighted too, and are not real chances.")
    rule = model.decision
    if isinstance(rule, FromThreshold):
        name = quoted(model.outcome.class_names[rule.label])
        otherwise = ", and otherwise the likeliest of the others" if model.outcome.width > 2 else ""
        notes.append(f"It gives {name} from a {chance_word(model)} of {_as_given(rule.threshold)} up{otherwise}.")
    elif isinstance(rule, ByCosts):
        notes.append(_costs_note(model, rule.costs))
    return notes


def _costs_note(model: Model, costs: Sequence[float]) -> str:
    names = [quoted(name) for name in model.outcome.class_names]
    if len(costs) == 2:  # then costs amount to a threshold
        dearer = costs.index(max(costs))
        threshold = min(costs) / sum(costs)
        return (
            f"Missing {names[dearer]} costs {max(costs):g} and missing {names[1 - dearer]} costs {min(costs):g}, so it "
            f"gives {names[dearer]} above a {chance_word(model)} of {100 * threshold:.3g}%."
        )
    parts = [f"{cost:g} for {name}" for name, cost in zip(names, costs, strict=True) if cost != 1]
    if 1 in costs:
        parts.append("1 for any other")
    return f"It gives the class whose {chance_word(model)} times the cost of missing it is largest: {listed(parts)}."


def why_given(model: Model, values: Sequence[float], label: int) -> str:
    """The sentence that says how the rule gets this class from these probabilities. The usual rule needs none."""
    rule = model.decision
    if isinstance(rule, FromThreshold):
        reason = _threshold_reason(model, rule, values, label)
    elif isinstance(rule, ByCosts):
        reason = _costs_reason(model, rule, values, label)
    else:
        return ""
    return f"The answer is {_name(model, label)}, because {reason}."


def _threshold_reason(model: Model, rule: FromThreshold, values: Sequence[float], label: int) -> str:
    chance = _percent(values[rule.label], _decimals_to_compare(values[rule.label], rule.threshold))
    threshold = _as_given(rule.threshold)
    if label == rule.label:
        return f"its {chance_word(model)} of {chance} is at least the threshold of {threshold}"
    reason = f"the {chance_word(model)} of {_name(model, rule.label)}, {chance}, is under the threshold of {threshold}"
    if len(values) > 2:
        reason += f", and {_name(model, label)} is the likeliest of the others"
    return reason


def _costs_reason(model: Model, rule: ByCosts, values: Sequence[float], label: int) -> str:
    costs = rule.costs
    others = [other for other in range(len(values)) if other != label]
    rival = max(others, key=lambda other: values[other] * costs[other])
    is_tie = values[label] * costs[label] == values[rival] * costs[rival]

    def looks_larger(decimals: int) -> bool:
        return round(100 * values[label], decimals) * costs[label] > round(100 * values[rival], decimals) * costs[rival]

    decimals = next(filter(looks_larger, range(_MOST_DECIMALS)), 0) if not is_tie else 1
    product, rivals_product = (f"{_percent(values[each], decimals)} × {costs[each]:g}" for each in (label, rival))
    return (
        f"its {chance_word(model)} times the cost of missing it, {product}, is "
        f"{'as much as' if is_tie else 'more than'} that of {_name(model, rival)}, {rivals_product}"
    )


def _decimals_to_compare(chance: float, threshold: float) -> int:
    """The fewest decimals with which a percentage is still seen to be on its side of the threshold."""
    shown_threshold = float(_as_given(threshold).removesuffix("%"))

    def shows_its_side(decimals: int) -> bool:
        shown = round(100 * chance, decimals)
        looks_certain = shown in (0, 100) and 0 < chance < 1
        return (shown >= shown_threshold) == (chance >= threshold) and not looks_certain

    return next(filter(shows_its_side, range(_MOST_DECIMALS)), _MOST_DECIMALS)


def _percent(share: float, decimals: int) -> str:
    return f"{100 * share:.{decimals}f}%"


def _as_given(threshold: float) -> str:
    """A threshold as a percentage, with the digits that a person would have typed."""
    return f"{100 * threshold:.6g}%"


def _name(model: Model, label: int) -> str:
    return printable(model.outcome.class_names[label])
