"""A tree as CASE expressions, one for each column that it adds."""

from collections.abc import Iterator, Sequence

import numpy as np

from whytree.export.inputs import inputs_of
from whytree.export.outline import Choice, choices
from whytree.export.sql.dialect import Dialect, identifier
from whytree.export.sql.duckdb import DuckDB
from whytree.export.sql.outputs import class_literals, output_names
from whytree.export.sql.postgresql import PostgreSQL
from whytree.export.sql.sqlite import SQLite
from whytree.model.conditions import Blank, Categories, Condition, Threshold
from whytree.model.model import Model
from whytree.table.schema import Column, Kind, spelled

MAX_TERMS = 12_000  # leaves times outputs: DuckDB holds a vector for each term, and PostgreSQL may compile them all
_MEMBERS_PER_TERM = 10  # a category in a list costs much less than a leaf
_INDENT = "  "


def fits_as_cases(model: Model) -> bool:
    """Whether the model is one tree, and small enough for a database to plan as CASEs."""
    tree = model.trees[0]
    n_terms = (tree.leaf_count + len(tree.members) // _MEMBERS_PER_TERM) * len(output_names(model))
    return not model.settings.forest and n_terms <= MAX_TERMS


def as_cases(model: Model, source: str, dialect: Dialect) -> str:
    """The query for a single tree. It reads each column once, into `dialect.row_alias`, and the CASEs test that."""
    cases = _cases(model, dialect)
    reads = {identifier(given.column.name): dialect.read(given, coded=False) for given in inputs_of(model)}
    selected = ",\n".join(f"    {read} AS {name}" for name, read in reads.items())
    row = dialect.row_alias
    if reads and isinstance(dialect, SQLite):  # which has no LATERAL
        cases = [f"  (SELECT\n{case}\n  FROM (SELECT\n{selected}\n  ) AS {row})" for case in cases]
    added = ",\n".join(f"{case} AS {name}" for case, name in zip(cases, output_names(model), strict=True))
    if not reads or isinstance(dialect, SQLite):
        return f"SELECT t.*,\n{added}\nFROM {source} AS t"
    if isinstance(dialect, DuckDB):  # whose LATERAL would shuffle the rows
        fields = ",\n".join(f"    {name} := {read}" for name, read in reads.items())
        rows = f"SELECT *, struct_pack(\n{fields}\n) AS {row} FROM {source} AS t"
        return f"SELECT * EXCLUDE ({row}),\n{added}\nFROM ({rows})"
    # OFFSET 0 stops the planner from copying each read into every test.
    return f"SELECT t.*,\n{added}\nFROM {source} AS t, LATERAL (SELECT\n{selected}\nOFFSET 0) AS {row}"


def _cases(model: Model, dialect: Dialect) -> list[str]:
    """An expression for each output: any class, and then the numbers."""
    tree = model.trees[0]
    outline = list(choices(tree, model.schema))
    tests = {node: _condition(test, model.features[test.feature], dialect) for node, _, test, _ in outline if test}
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    cases = []
    if model.outcome.classes is not None:
        labels = class_literals(model, dialect)
        results = {leaf: labels[tree.values[leaf].argmax()] for leaf in leaves}
        cases.append("\n".join(_case_lines(outline, tests, results)))
    cast = "::float8" if isinstance(dialect, PostgreSQL) else ""  # which would otherwise give decimals
    for values in tree.values.T.tolist():
        results = {leaf: dialect.result(values[leaf]) for leaf in leaves}
        cases.append("\n".join(_case_lines(outline, tests, results)) + cast)
    return cases


def _case_lines(outline: Sequence[Choice], tests: dict[int, str], results: dict[int, str]) -> Iterator[str]:
    """The lines of one nested CASE, from the SQL for each node's test and each leaf's result."""
    if len(outline) == 1:
        yield f"{_INDENT}{results[0]}"
        return
    yield f"{_INDENT}CASE"
    for node, level, test, is_leaf in outline:
        indent = _INDENT * (level + 1)
        if test is not None:
            yield f"{indent}{_INDENT}WHEN {tests[node]} THEN {results[node] if is_leaf else 'CASE'}"
        elif is_leaf:
            yield f"{indent}{_INDENT}ELSE {results[node]}"
            yield f"{indent}END"


def _condition(condition: Condition, column: Column, dialect: Dialect) -> str:
    value = f"{dialect.row_alias}.{identifier(column.name)}"
    if isinstance(condition, Blank):
        return f"{value} IS NULL" if condition.blank else f"{value} IS NOT NULL"
    if isinstance(condition, Categories):
        test = _membership(value, condition, column, dialect)
    else:
        test = _comparison(value, condition, column, dialect)
    return f"{test} OR {value} IS NULL" if condition.blank else test


def _membership(value: str, condition: Categories, column: Column, dialect: Dialect) -> str:
    labels = [dialect.text(spelled(column.labels[code])) for code in condition.codes]
    if not labels:  # SQL has no empty list
        return f"{value} IS NOT NULL" if condition.negated else "1 = 0"
    return f"{value} {'NOT IN' if condition.negated else 'IN'} ({', '.join(labels)})"


def _comparison(value: str, condition: Threshold, column: Column, dialect: Dialect) -> str:
    if column.kind == Kind.NUMBER:
        threshold = dialect.number(condition.value)
    else:
        threshold = dialect.moment(condition.value, column.kind)
    return f"{value} {'>' if condition.above else '<='} {threshold}"
