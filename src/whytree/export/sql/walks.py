"""A model of any size as tables held in text, and a recursive query that walks them.

As CASEs, a forest of a million nodes would take these engines minutes and gigabytes to plan. Votes are added in the
trees' order, so that a tie falls as it does in `predict`. The tables are those of `FlatModel`, and in each query sK is
the sum of the votes for class K.
"""

import json
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from whytree.export.flat import FlatModel, Test, flattened
from whytree.export.inputs import Input, inputs_of
from whytree.export.sql.dialect import Dialect
from whytree.export.sql.duckdb import DuckDB
from whytree.export.sql.outputs import MAX_ARGUMENTS, output_names, with_results
from whytree.export.sql.rows import from_clocks, read, with_clocks
from whytree.export.sql.sqlite import SQLite, binary_parts
from whytree.model.model import Model


class _Reads(NamedTuple):
    """A model's inputs, and the SQL for each. Those that are numbers come first, and then the words of each text."""

    inputs: list[Input]
    numbers: list[str]
    texts: list[str]

    def passes(self, by_number: str, asks_word: str, has_word: str) -> str:
        """Whether a row passes a test of either kind. A model with no words need not ask which it is."""
        return f"CASE WHEN {asks_word} THEN {has_word} ELSE {by_number} END" if self.texts else by_number


def as_walk(model: Model, source: str, dialect: Dialect) -> str:
    """The query for a forest or a large tree."""
    flat = flattened(model)
    inputs = inputs_of(model)
    numbers = [read(given, dialect, coded=True) for given in inputs if not given.words]
    texts = [read(given, dialect, coded=True) for given in inputs if given.words]
    reads = _Reads(inputs, numbers if inputs else ["NULL"], texts)
    if isinstance(dialect, SQLite):
        return _sqlite_query(model, flat, reads, source, dialect)
    if isinstance(dialect, DuckDB):
        return _duckdb_query(model, flat, reads, source, dialect)
    return _postgresql_query(model, flat, reads, source, dialect)


def _joined(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def _on_lines(terms: list[str]) -> str:
    return ",\n      ".join(terms)


def _members_text(test: Test) -> str:
    """A test's codes or its word, with a space on each side of each for a search of text. Empty for a threshold."""
    if test.word is not None:
        return f" {test.word} "
    return f" {' '.join(map(str, test.members))} " if test.threshold is None else ""


def _named_results(model: Model) -> str:
    return ", ".join(f"result.r{k} AS {name}" for k, name in enumerate(output_names(model)))


def _sqlite_query(model: Model, flat: FlatModel, reads: _Reads, source: str, dialect: Dialect) -> str:
    """A query in which each row walks the trees in turn. With no LATERAL, its results come out through json_each."""
    packed = []
    outputs = []
    for k, name in enumerate(output_names(model)):
        group, place = divmod(k, MAX_ARGUMENTS)
        unpacked = f"json_extract(result.value, '$[{group}][{place}]')"
        if k == 0 and model.outcome.classes is not None:
            packed.append("r0")
            outputs.append(f"{unpacked} AS {name}")
        else:  # JSON would keep 15 digits of a number, and quote() keeps them all
            packed.append(f"quote(r{k})")
            outputs.append(f"CAST({unpacked} AS REAL) AS {name}")
    starts = range(0, len(packed), MAX_ARGUMENTS)
    groups = _joined(f"json_array({_joined(packed[start : start + MAX_ARGUMENTS])})" for start in starts)
    clocks = from_clocks(reads.inputs, dialect)
    if clocks:  # a limit stops the planner from copying each read into the walk
        clocks += " LIMIT 1 OFFSET 0"
    given = [f"{value} AS x{place}" for place, value in enumerate([*reads.numbers, *reads.texts])]
    return f"""WITH {_sqlite_tables(flat)}
SELECT t.*, {", ".join(outputs)}
FROM {source} AS t CROSS JOIN json_each((SELECT (SELECT json_array(json_array({groups})) FROM (
{with_results(model, dialect, _sqlite_sums(flat, reads))}
)) FROM (SELECT
      {_on_lines(given)}{clocks}
) AS given)) AS result"""


def _sqlite_tables(flat: FlatModel) -> str:
    """The model's tables, from JSON. A number is held as a whole number and a power of two, which is exact."""
    tests = [
        [test.place, *binary_parts(test.threshold or 0.0), _members_text(test) or None, int(test.blank)]
        for test in flat.tests
    ]
    votes = [[part for value in row for part in binary_parts(value)] for row in flat.votes.tolist()]

    def rows_of(table: object) -> str:
        return f"json_each('{json.dumps(table, separators=(',', ':'))}')"

    def field(place: int) -> str:
        return f"json_extract(value, '$[{place}]')"

    def number(place: int) -> str:
        return f"{field(place)} * pow(2, {field(place + 1)})"

    return f"""whytree_tests AS MATERIALIZED (
  SELECT key AS id, {field(0)} AS c, {number(1)} AS threshold, {field(3)} AS members, {field(4)} AS blank
  FROM {rows_of(tests)}
), whytree_steps AS MATERIALIZED (
  SELECT key AS id, c, threshold, members, blank, {field(1)} AS yes, {field(2)} AS no
  FROM {rows_of(flat.steps.tolist())} CROSS JOIN whytree_tests ON whytree_tests.id = {field(0)}
), whytree_votes AS MATERIALIZED (
  SELECT -1 - key AS id, {", ".join(f"{number(2 * k)} AS v{k}" for k in range(flat.n_outputs))}
  FROM {rows_of(votes)}
)"""


def _sqlite_sums(flat: FlatModel, reads: _Reads) -> str:
    """A query for the sums of the votes for the row `given`. Its link becomes NULL after the last tree."""
    classes = range(flat.n_outputs)
    branches = "".join(f" WHEN {place} THEN given.x{place}" for place in range(len(reads.numbers) + len(reads.texts)))
    value = f"CASE s.c{branches} END"
    by_number = f"""CASE WHEN s.members IS NULL THEN {value} <= s.threshold
        ELSE instr(s.members, ' ' || CAST({value} AS INTEGER) || ' ') END"""
    passes = reads.passes(by_number, f"s.c >= {len(reads.numbers)}", f"instr({value}, s.members)")
    sums = _joined(f"s{k}" for k in classes)
    return f"""WITH RECURSIVE walk(tree, link, {sums}) AS (
    SELECT 0, {flat.roots[0]}, {_joined("0.0" for _ in classes)}
    UNION ALL
    SELECT tree, CASE WHEN coalesce({passes}, s.blank) THEN s.yes ELSE s.no END, {sums}
    FROM walk CROSS JOIN whytree_steps AS s ON s.id = link WHERE link >= 0
    UNION ALL
    SELECT tree + 1, json_extract('{flat.roots}', '$[' || (tree + 1) || ']'),
      {_joined(f"s{k} + v{k}" for k in classes)}
    FROM walk CROSS JOIN whytree_votes AS v ON v.id = link WHERE link < 0
  ) SELECT {sums} FROM walk WHERE link IS NULL"""


def _postgresql_query(model: Model, flat: FlatModel, reads: _Reads, source: str, dialect: Dialect) -> str:
    """A query in which each row walks the trees in turn."""
    texts = [f"convert_to({text}, 'UTF8')" for text in reads.texts]
    words = f", ARRAY[\n      {_on_lines(texts)}\n] AS words" if texts else ""
    return f"""WITH whytree_model AS NOT MATERIALIZED (SELECT
      {_on_lines(_postgresql_arrays(flat))}
)
SELECT t.*, {_named_results(model)}
FROM {source} AS t, LATERAL (SELECT ARRAY[
      {_on_lines(reads.numbers)}
]::float8[] AS x{words}{from_clocks(reads.inputs, dialect)} OFFSET 0) AS given, LATERAL (
{with_results(model, dialect, _postgresql_sums(flat, reads))}
) AS result"""


def _postgresql_arrays(flat: FlatModel) -> list[str]:
    """The model as arrays, which count from 1. An array is indexed at once, where a join would be planned badly."""

    def array(name: str, element_type: str, values: Iterable[object]) -> str:
        return f"'{{{_joined(values)}}}'::{element_type}[] AS {name}"

    tests, if_passed, if_failed = flat.steps.T.tolist()
    members = [_members_text(test) for test in flat.tests]
    lengths = [len(text.encode()) for text in members]
    return [
        array("roots", "int", flat.roots),
        array("tests", "int", tests),
        array("yes", "int", if_passed),
        array("no", "int", if_failed),
        array("columns", "int", [test.place + 1 for test in flat.tests]),
        array("thresholds", "float8", [test.threshold or 0 for test in flat.tests]),
        array("blanks", "bool", [int(test.blank) for test in flat.tests]),
        array("starts", "int", accumulate(lengths, initial=1)),  # of each test's part of `members`
        array("votes", "float8", flat.votes.ravel().tolist()),
        f"'{''.join(members)}'::bytea AS members",
    ]


def _postgresql_sums(flat: FlatModel, reads: _Reads) -> str:
    """A query for the sums of the votes for the row `given`. Its link becomes NULL after the last tree."""

    def element(array: str, index: str) -> str:
        return f"(SELECT {array} FROM whytree_model)[{index} + 1]"

    classes = range(flat.n_outputs)
    votes = [element("votes", f"(-1 - link) * {flat.n_outputs} + {k}") for k in classes]
    place = element("columns", "test")
    value = f"given.x[{place}]"
    start = element("starts", "test")
    stop = element("starts", "test + 1")
    blank = element("blanks", "test")
    members = f"substr((SELECT members FROM whytree_model), {start}, {stop} - {start})"
    by_number = f"""CASE WHEN {start} = {stop} THEN {value} <= {element("thresholds", "test")}
          ELSE position(textsend(' ' || {value} || ' ')
            IN {members}) > 0 END"""
    has_word = f"position({members} IN given.words[{place} - {len(reads.numbers)}]) > 0"
    passes = reads.passes(by_number, f"{place} > {len(reads.numbers)}", has_word)
    return f"""WITH RECURSIVE walk(tree, link, {_joined(f"s{k}" for k in classes)}) AS (
    SELECT 0, {flat.roots[0]}, {_joined("0::float8" for _ in classes)}
    UNION ALL
    SELECT tree + (link < 0)::int,
      CASE WHEN link < 0 THEN {element("roots", "tree + 1")}
        WHEN coalesce({passes}, {blank})
        THEN {element("yes", "link")} ELSE {element("no", "link")} END,
      {_on_lines([f"CASE WHEN link < 0 THEN s{k} + {vote} ELSE s{k} END" for k, vote in enumerate(votes)])}
    FROM (SELECT *, {element("tests", "link")} AS test FROM walk WHERE link IS NOT NULL OFFSET 0) AS walk
  ) SELECT * FROM walk WHERE link IS NULL"""


def _duckdb_query(model: Model, flat: FlatModel, reads: _Reads, source: str, dialect: DuckDB) -> str:
    """A query in which all rows go down all trees together, a level at a time."""
    totals = [
        f"list_reduce(list(v{k} ORDER BY tree), lambda total, vote: total + vote) AS s{k}"
        for k in range(flat.n_outputs)
    ]
    sums = f"""SELECT number, {", ".join(totals)}
  FROM whytree_walk JOIN whytree_votes AS v ON v.id = link GROUP BY number"""
    words = f", [\n      {_on_lines(reads.texts)}\n] AS words" if reads.texts else ""
    by_number = """CASE WHEN x[c] IS NULL THEN blank WHEN members = '' THEN x[c] <= threshold
    ELSE contains(members, ' ' || TRY_CAST(x[c] AS BIGINT) || ' ') END"""
    passes = reads.passes(by_number, f"c > {len(reads.numbers)}", f"contains(words[c - {len(reads.numbers)}], members)")
    return f"""WITH RECURSIVE {_duckdb_tables(flat)},
whytree_table AS MATERIALIZED (SELECT *, row_number() OVER () AS whytree_number FROM {source}),
whytree_rows AS MATERIALIZED (SELECT whytree_number AS number, CAST([
      {_on_lines(reads.numbers)}
] AS DOUBLE[]) AS x{words} FROM {with_clocks("whytree_table", reads.inputs, dialect)} AS t),
whytree_walk(number, tree, link) AS (
  SELECT number, unnest(range({len(flat.roots)})), unnest({flat.roots}) FROM whytree_rows
  UNION ALL
  SELECT number, tree, CASE WHEN {passes} THEN yes ELSE "no" END
  FROM whytree_walk JOIN whytree_steps AS s ON s.id = link JOIN whytree_rows USING (number)
)
SELECT t.* EXCLUDE (whytree_number), {_named_results(model)}
FROM whytree_table AS t JOIN (
{with_results(model, dialect, sums)}
) AS result ON result.number = whytree_number ORDER BY whytree_number"""


def _duckdb_tables(flat: FlatModel) -> str:
    """The model's tables, with each column split out of one string."""

    def column(name: str, column_type: str, values: Iterable[object]) -> str:
        return f"CAST(unnest(string_split('{_joined(values)}', ',')) AS {column_type}) AS {name}"

    def table(ids: str, columns: list[str]) -> str:
        return f"MATERIALIZED (SELECT unnest({ids}) AS id,\n      {_on_lines(columns)})"

    # An empty string splits into one item, so a model that never splits has a test and a step that no row reaches.
    tests = flat.tests or [Test(0, 0.0, (), False)]
    steps = flat.steps if len(flat.steps) else np.zeros((1, 3), int)
    test_columns = [
        column("c", "INT", [test.place + 1 for test in tests]),
        column("threshold", "DOUBLE", [test.threshold or 0 for test in tests]),
        column("members", "TEXT", map(_members_text, tests)),
        column("blank", "BOOL", [int(test.blank) for test in tests]),
    ]
    link_columns = [column(name, "INT", steps[:, place].tolist()) for place, name in enumerate(("test", "yes", "no"))]
    vote_columns = [column(f"v{k}", "DOUBLE", flat.votes[:, k].tolist()) for k in range(flat.n_outputs)]
    return f"""whytree_tests AS {table(f"range({len(tests)})", test_columns)},
whytree_links AS {table(f"range({len(steps)})", link_columns)},
whytree_steps AS MATERIALIZED (
  SELECT l.id, c, threshold, members, blank, yes, "no" FROM whytree_links AS l JOIN whytree_tests AS t ON t.id = test
),
whytree_votes AS {table(f"range(-1, -1 - {len(flat.votes)}, -1)", vote_columns)}"""
