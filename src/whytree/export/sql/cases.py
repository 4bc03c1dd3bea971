"""A tree as CASE expressions, one for each column that it adds."""

from collections.abc import Iterator, Sequence

import numpy as np

from whytree.export.inputs import inputs_of
from whytree.export.outline import Choice, choices
from whytree.export.sql.dialects import Dialect, identifier
from whytree.export.sql.outputs import answers, output_names
from whytree.model.conditions import Blank, Categories, Condition
from whytree.model.model import Model
from whytree.table.schema import Column, Kind, spelled

MOST_TERMS = 12_000  # leaves times outputs: DuckDB holds a vector for each term, and PostgreSQL may compile them all


def fits_as_cases(model: Model) -> bool:
    tree = model.trees[0]
    terms = (tree.leaf_count + len(tree.members) // 10) * len(output_names(model))
    return not model.settings.forest and terms <= MOST_TERMS


def as_cases(model: Model, source: str, dialect: Dialect) -> str:
    """`dialect.row` holds each column as the model reads it."""
    tree, steps = model.trees[0], list(choices(model.trees[0], model.schema))
    columns = inputs_of(model)
    tests = {node: _condition(test, model.schema[test.column], dialect) for node, _, test, _ in steps if test}
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    results = [{leaf: dialect.result(own[leaf]) for leaf in leaves} for own in tree.values.T.tolist()]
    if model.outcome.classes is not None:
        labels = answers(model, dialect)
        results.insert(0, {leaf: labels[tree.values[leaf].argmax()] for leaf in leaves})
    cases = ["\n".join(_case(steps, tests, own)) for own in results]
    if dialect.name == "PostgreSQL":  # which would give decimals
        cases[-model.outcome.width :] = [f"{case}::float8" for case in cases[-model.outcome.width :]]
    reads = ",\n".join(f"    {dialect.read(own, coded=False)} AS {identifier(own.column.name)}" for own in columns)
    if columns and dialect.name == "SQLite":  # which has no LATERAL
        cases = [f"  (SELECT\n{case}\n  FROM (SELECT\n{reads}\n  ) AS x)" for case in cases]
    added = ",\n".join(f"{case} AS {name}" for case, name in zip(cases, output_names(model), strict=True))
    if not columns or dialect.name == "SQLite":
        return f"SELECT t.*,\n{added}\nFROM {source} AS t"
    if dialect.name == "DuckDB":  # whose LATERAL would shuffle the rows
        fields = ",\n".join(f"    {identifier(own.column.name)} := {dialect.read(own, coded=False)}" for own in columns)
        rows = f"SELECT *, struct_pack(\n{fields}\n) AS {dialect.row} FROM {source} AS t"
        return f"SELECT * EXCLUDE ({dialect.row}),\n{added}\nFROM ({rows})"
    return f"SELECT t.*,\n{added}\nFROM {source} AS t, LATERAL (SELECT\n{reads}\nOFFSET 0) AS x"


def _case(steps: Sequence[Choice], tests: dict[int, str], results: dict[int, str]) -> Iterator[str]:
    if len(steps) == 1:
        yield f"  {results[0]}"
        return
    yield "  CASE"
    for node, level, test, is_leaf in steps:
        indent = "  " * (level + 2)
        if test is not None:
            yield f"{indent}WHEN {tests[node]} THEN {results[node] if is_leaf else 'CASE'}"
        elif is_leaf:
            yield f"{indent}ELSE {results[node]}\n{indent[2:]}END"


def _condition(condition: Condition, column: Column, dialect: Dialect) -> str:
    value = f"{dialect.row}.{identifier(column.name)}"
    if isinstance(condition, Blank):
        return f"{value} IS {'NOT ' * (not condition.blank)}NULL"
    if isinstance(condition, Categories):
        labels = [dialect.text(spelled(column.labels[code])) for code in condition.codes]
        if not labels:
            test = f"{value} IS NOT NULL" if condition.negated else "1 = 0"
        else:
            test = f"{value} {'NOT ' * condition.negated}IN ({', '.join(labels)})"
    else:
        limit = (
            dialect.number(condition.value) if column.kind == Kind.NUMBER else dialect.moment(condition.value, column)
        )
        test = f"{value} {'>' if condition.above else '<='} {limit}"
    return test + f" OR {value} IS NULL" * condition.blank
