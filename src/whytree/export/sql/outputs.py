"""The columns that a query adds."""

from collections.abc import Callable

from whytree.export.sql.dialects import Dialect, identifier
from whytree.model.model import Model
from whytree.table.schema import names_beside
from whytree.threads import spans


def output_names(model: Model) -> list[str]:
    return [identifier(name) for name in names_beside(model.outcome.added_names, model.schema.names)]


def answers(model: Model, dialect: Dialect) -> list[str]:
    """Each class as a literal."""
    classes = model.outcome.classes
    labels = model.outcome.class_names if classes is None or classes.dtype.kind in "OU" else classes.tolist()
    return [dialect.label(label) for label in labels]


def finished(model: Model, dialect: Dialect, sums: str) -> str:
    """From a query that gives the sums of the votes as s0, s1 ..., one that also gives the results as r0, r1 ..."""
    classes, own = range(model.outcome.width), model.calibration
    shares = [f"s{k} / {len(model.trees)}" for k in classes]
    if own is not None:
        power, floor = dialect.number(own.power), dialect.number(own.floor)
        odds = ", ".join(
            f"exp(ln({shares[k]} + {floor}) * {power}) * {dialect.number(own.scales[k])} AS o{k}" for k in classes
        )
        total = _nested(" + ".join, [f"o{k}" for k in classes], "({})")
        sums = f"SELECT *, {total} AS total FROM (SELECT *, {odds} FROM (\n{sums}\n) AS sums) AS odds"
        shares = [f"o{k} / total" for k in classes]
    if model.outcome.classes is None:
        return f"SELECT *, {shares[0]} AS r0 FROM (\n{sums}\n) AS sums"
    top = _nested(
        ", ".join, ["0", *(f"r{k + 1}" for k in classes)], "max({})" if dialect.name == "SQLite" else "greatest({})"
    )
    first = "".join(f" WHEN r{k + 1} THEN {label}" for k, label in enumerate(answers(model, dialect)))
    named = ", ".join(f"{share} AS r{k + 1}" for k, share in enumerate(shares))
    return f"SELECT *, CASE {top}{first} END AS r0 FROM (SELECT *, {named} FROM (\n{sums}\n) AS sums) AS shares"


def _nested(join: Callable[[list[str]], str], terms: list[str], form: str) -> str:
    """In groups, since engines limit a function's arguments and an expression's depth."""
    while len(terms) > 1:
        terms = [form.format(join(terms[part.start : part.stop])) for part in spans(len(terms), 100)]
    return terms[0]
