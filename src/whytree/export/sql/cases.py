"""A tree as CASE expressions, one for each column that it adds."""

from collections.abc import Iterator, Sequence

import numpy as np

from whytree.export.inputs import Input, first_minute_above, input_places, inputs_of
from whytree.export.outline import Choice, choices
from whytree.export.sql.dialect import Dialect, identifier
from whytree.export.sql.duckdb import DuckDB
from whytree.export.sql.outputs import class_literals, output_names
from whytree.export.sql.postgresql import PostgreSQL
from whytree.export.sql.rows import from_clocks, read, with_clocks
from whytree.export.sql.sqlite import SQLite
from whytree.features.feature import Feature
from whytree.model.conditions import Blank, Categories, Condition, Threshold
from whytree.model.model import Model
from whytree.table.schema import DatePart, Kind, spelled

MAX_TERMS = 12_000  # leaves times outputs: DuckDB holds a vector for each term, and PostgreSQL may compile them all
_MEMBERS_PER_TERM = 10  # a category in a list costs much less than a leaf
_INDENT = "  "


def fits_as_cases(model: Model) -> bool:
    """Whether the model is one tree, and small enough for a database to plan as CASEs."""
    tree = model.trees[0]
    n_terms = (tree.leaf_count + len(tree.members) // _MEMBERS_PER_TERM) * len(output_names(model))
    return not model.settings.forest and n_terms <= MAX_TERMS


def as_cases(model: Model, source: str, dialect: Dialect) -> str:
    """The query for a single tree. It reads each input once, into `dialect.row_alias`, and the CASEs test that."""
    inputs = inputs_of(model)
    names = _input_names(inputs, dialect)
    cases = _cases(model, names, dialect)
    reads = {name: read(given, dialect, coded=False) for name, given in zip(names, inputs, strict=True)}
    selected = ",\n".join(f"    {value} AS {name}" for name, value in reads.items()) + from_clocks(inputs, dialect)
    row = dialect.row_alias
    if reads and isinstance(dialect, SQLite):  # which has no LATERAL
        cases = [f"  (SELECT\n{case}\n  FROM (SELECT\n{selected}\n  ) AS {row})" for case in cases]
    added = ",\n".join(f"{case} AS {name}" for case, name in zip(cases, output_names(model), strict=True))
    if not reads or isinstance(dialect, SQLite):
        return f"SELECT t.*,\n{added}\nFROM {source} AS t"
    if isinstance(dialect, DuckDB):  # whose LATERAL would shuffle the rows
        fields = ",\n".join(f"    {name} := {value}" for name, value in reads.items())
        table = with_clocks(source, inputs, dialect)
        rows = f"SELECT *, struct_pack(\n{fields}\n) AS {row} FROM {table} AS t"
        hidden = row if table == source else f"{row}, {dialect.clock_alias}"
        return f"SELECT * EXCLUDE ({hidden}),\n{added}\nFROM ({rows})"
    # OFFSET 0 stops the planner from copying each read into every test.
    return f"SELECT t.*,\n{added}\nFROM {source} AS t, LATERAL (SELECT\n{selected}\nOFFSET 0) AS {row}"


def _input_names(inputs: Sequence[Input], dialect: Dialect) -> list[str]:
    """Each input's quoted name. One that the database would cut down to an earlier one starts with its place."""
    names: dict[object, str] = {}
    for place, given in enumerate(inputs):
        name = given.name
        while dialect.name_key(name) in names:
            name = f"{place} {name}"
        names[dialect.name_key(name)] = identifier(name)
    return list(names.values())


def _cases(model: Model, input_names: Sequence[str], dialect: Dialect) -> list[str]:
    """An expression for each output: any class, and then the numbers."""
    tree = model.trees[0]
    outline = list(choices(tree, model.features))
    places = input_places(model)
    tests = {}
    for node, _, test, _ in outline:
        if test is not None:
            value = f"{dialect.row_alias}.{input_names[places[test.feature]]}"
            tests[node] = _condition(value, test, model.features[test.feature], dialect)
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    cases = []
    if model.outcome.classes is not None:
        labels = class_literals(model, dialect)
        given = model.decision.labels(tree.values)
        results = {leaf: labels[given[leaf]] for leaf in leaves}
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


def _condition(value: str, condition: Condition, feature: Feature, dialect: Dialect) -> str:
    if isinstance(condition, Blank):
        return f"{value} IS NULL" if condition.blank else f"{value} IS NOT NULL"
    if isinstance(condition, Categories):
        test = _membership(value, condition, feature, dialect)
    elif feature.word is not None:  # which cannot hold % or _, since they are separators
        return f"{value} {'NOT LIKE' if condition.above else 'LIKE'} {dialect.text(f'% {feature.word} %')}"
    else:
        test = _comparison(value, condition, feature, dialect)
    return f"{test} OR {value} IS NULL" if condition.blank else test


def _membership(value: str, condition: Categories, feature: Feature, dialect: Dialect) -> str:
    labels = [dialect.text(spelled(feature.labels[code])) for code in condition.codes]
    if not labels:  # SQL has no empty list
        return f"{value} IS NOT NULL" if condition.negated else "1 = 0"
    return f"{value} {'NOT IN' if condition.negated else 'IN'} ({', '.join(labels)})"


def _comparison(value: str, condition: Threshold, feature: Feature, dialect: Dialect) -> str:
    if feature.part == DatePart.TIME:
        return f"{value} {'>=' if condition.above else '<'} '{first_minute_above(condition.value)}'"
    if feature.kind == Kind.NUMBER:
        threshold = dialect.number(condition.value)
    else:
        threshold = dialect.moment(condition.value, feature.kind)
    return f"{value} {'>' if condition.above else '<='} {threshold}"
