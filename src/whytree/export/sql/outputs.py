"""The columns that a query adds."""

from whytree.export.decisions import exported_rule
from whytree.export.sql.dialect import Dialect, identifier
from whytree.model.decision import ByCosts, FromThreshold
from whytree.model.model import Model
from whytree.table.schema import names_beside
from whytree.threads import spans

MAX_ARGUMENTS = 100  # databases limit a function's arguments and an expression's depth, so more go in groups


def output_names(model: Model) -> list[str]:
    """The quoted names of the prediction and of each probability, which differ from those of the model's columns."""
    return [identifier(name) for name in names_beside(model.outcome.added_names, model.schema.names)]


def class_literals(model: Model, dialect: Dialect) -> list[str]:
    classes = model.outcome.classes
    labels = model.outcome.class_names if classes is None or classes.dtype.kind in "OU" else classes.tolist()
    return [dialect.label(label) for label in labels]


def with_results(model: Model, dialect: Dialect, sums: str) -> str:
    """From a query that gives the sums of the votes as s0, s1 ..., one that also gives the results as r0, r1 ...

    The first result is the prediction, and any others are the probabilities.
    """
    classes = range(model.outcome.width)
    shares = [f"s{k} / {len(model.trees)}" for k in classes]
    if (calibration := model.calibration) is not None:
        power = dialect.number(calibration.power)
        floor = dialect.number(calibration.floor)
        scales = [dialect.number(scale) for scale in calibration.scales]
        odds = ", ".join(f"exp(ln({shares[k]} + {floor}) * {power}) * {scales[k]} AS o{k}" for k in classes)
        total = _in_groups("", " + ", [f"o{k}" for k in classes])
        sums = f"SELECT *, {total} AS total FROM (SELECT *, {odds} FROM (\n{sums}\n) AS sums) AS odds"
        shares = [f"o{k} / total" for k in classes]
    if model.outcome.classes is None:
        return f"SELECT *, {shares[0]} AS r0 FROM (\n{sums}\n) AS sums"
    probabilities = ", ".join(f"{share} AS r{k + 1}" for k, share in enumerate(shares))
    prediction = _class_given(model, dialect)
    return f"SELECT *, {prediction} AS r0 FROM (SELECT *, {probabilities} FROM (\n{sums}\n) AS sums) AS shares"


def _class_given(model: Model, dialect: Dialect) -> str:
    """An expression for the class that the decision rule gives, from the probabilities r1, r2 ..."""
    rule = exported_rule(model)
    labels = class_literals(model, dialect)
    scores = [f"r{k + 1}" for k in range(model.outcome.width)]
    if isinstance(rule, FromThreshold):
        reaches = f"{scores.pop(rule.label)} >= {dialect.number(rule.threshold)}"
        flagged = labels.pop(rule.label)
        otherwise = labels[0] if len(labels) == 1 else _first_largest(scores, labels, dialect)
        return f"CASE WHEN {reaches} THEN {flagged} ELSE {otherwise} END"
    if isinstance(rule, ByCosts):
        scores = [f"{score} * {dialect.number(cost)}" for score, cost in zip(scores, rule.costs, strict=True)]
    return _first_largest(scores, labels, dialect)


def _first_largest(scores: list[str], labels: list[str], dialect: Dialect) -> str:
    """An expression for the label of the largest score, or of the first of those that tie."""
    largest = _in_groups(dialect.greatest, ", ", ["0", *scores])
    branches = "".join(f" WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True))
    return f"CASE {largest}{branches} END"


def _in_groups(function: str, separator: str, terms: list[str]) -> str:
    """The terms joined in brackets after the function's name, and nested so that no bracket holds too many."""
    while len(terms) > 1:
        groups = [terms[span.start : span.stop] for span in spans(len(terms), MAX_ARGUMENTS)]
        terms = [f"{function}({separator.join(group)})" for group in groups]
    return terms[0]
