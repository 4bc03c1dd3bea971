"""A model of any size as tables held in text, and a recursive query that walks them.

As CASEs, a forest of a million nodes would take these engines minutes and gigabytes to plan. Votes are added in the
trees' order, so that a tie falls as it does in `predict`.
"""

import json
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from whytree.export.flat import Flat, Test, flattened
from whytree.export.inputs import inputs_of
from whytree.export.sql.dialects import Dialect, binary_parts
from whytree.export.sql.outputs import finished, output_names
from whytree.model.model import Model


def as_walk(model: Model, source: str, dialect: Dialect) -> str:
    flat = flattened(model)
    reads = [dialect.read(given, coded=True) for given in inputs_of(model)] or ["NULL"]
    return {"SQLite": _sqlite, "DuckDB": _duckdb, "PostgreSQL": _postgresql}[dialect.name](
        model, flat, reads, source, dialect
    )


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def _members(flat: Flat) -> list[str]:
    return [f" {' '.join(map(str, test.members))} " * (test.threshold is None) for test in flat.tests]


def _sqlite(model: Model, flat: Flat, reads: list[str], source: str, dialect: Dialect) -> str:
    """Each row walks the trees in turn. A number is held as a whole number and a power of two, which is exact."""
    classes, names = range(model.outcome.width), output_names(model)
    tests = [
        [t.column, *binary_parts(t.threshold or 0.0), own or None, int(t.blank)]
        for t, own in zip(flat.tests, _members(flat), strict=True)
    ]
    votes = [[part for value in row for part in binary_parts(value)] for row in flat.votes.tolist()]
    tests_text, steps, votes_text = (
        json.dumps(rows, separators=(",", ":")) for rows in (tests, flat.steps.tolist(), votes)
    )

    def part(place: int) -> str:
        return f"json_extract(value, '$[{place}]')"

    def number(place: int) -> str:
        return f"{part(place)} * pow(2, {part(place + 1)})"

    value = f"CASE s.c{''.join(f' WHEN {place} THEN given.x{place}' for place in range(len(reads)))} END"
    sums = _listed(f"s{k}" for k in classes)
    walk = f"""WITH RECURSIVE walk(tree, link, {sums}) AS (
    SELECT 0, {flat.roots[0]}, {_listed("0.0" for _ in classes)}
    UNION ALL
    SELECT tree, CASE WHEN coalesce(CASE WHEN s.members IS NULL THEN {value} <= s.threshold
        ELSE instr(s.members, ' ' || CAST({value} AS INTEGER) || ' ') END, s.blank) THEN s.yes ELSE s.no END, {sums}
    FROM walk CROSS JOIN whytree_steps AS s ON s.id = link WHERE link >= 0
    UNION ALL
    SELECT tree + 1, json_extract('{flat.roots}', '$[' || (tree + 1) || ']'),
      {_listed(f"s{k} + v{k}" for k in classes)}
    FROM walk CROSS JOIN whytree_votes AS v ON v.id = link WHERE link < 0
  ) SELECT {sums} FROM walk WHERE link IS NULL"""
    # JSON would keep 15 digits of a number, and quote() keeps them all.
    results = [f"quote(r{k})" if k or model.outcome.classes is None else "r0" for k in range(len(names))]
    groups = _listed(f"json_array({_listed(results[k : k + 100])})" for k in range(0, len(results), 100))
    fetched = [f"json_extract(result.value, '$[{k // 100}][{k % 100}]')" for k in range(len(results))]
    fetched = [own if result == "r0" else f"CAST({own} AS REAL)" for own, result in zip(fetched, results, strict=True)]
    return f"""WITH whytree_tests AS MATERIALIZED (
  SELECT key AS id, {part(0)} AS c, {number(1)} AS threshold, {part(3)} AS members, {part(4)} AS blank
  FROM json_each('{tests_text}')
), whytree_steps AS MATERIALIZED (
  SELECT key AS id, c, threshold, members, blank, {part(1)} AS yes, {part(2)} AS no
  FROM json_each('{steps}') CROSS JOIN whytree_tests ON whytree_tests.id = {part(0)}
), whytree_votes AS MATERIALIZED (
  SELECT -1 - key AS id, {", ".join(f"{number(2 * k)} AS v{k}" for k in classes)}
  FROM json_each('{votes_text}')
)
SELECT t.*, {", ".join(f"{own} AS {name}" for own, name in zip(fetched, names, strict=True))}
FROM {source} AS t CROSS JOIN json_each((SELECT (SELECT json_array(json_array({groups})) FROM (
{finished(model, dialect, walk)}
)) FROM (SELECT
      {_lines([f"{read} AS x{place}" for place, read in enumerate(reads)])}
) AS given)) AS result"""


def _postgresql(model: Model, flat: Flat, reads: list[str], source: str, dialect: Dialect) -> str:
    """Each row walks the trees in turn. An array of numbers is indexed at once; a join would be planned badly."""
    classes, members = range(model.outcome.width), _members(flat)
    arrays = {
        "roots": ("int", flat.roots),
        **{name: ("int", own) for name, own in zip(("tests", "yes", "no"), flat.steps.T.tolist(), strict=True)},
        "columns": ("int", [test.column + 1 for test in flat.tests]),
        "thresholds": ("float8", [test.threshold or 0 for test in flat.tests]),
        "blanks": ("bool", [int(test.blank) for test in flat.tests]),
        "starts": ("int", list(accumulate(map(len, members), initial=1))),
        "votes": ("float8", flat.votes.ravel().tolist()),
    }

    def at(name: str, place: str) -> str:
        return f"(SELECT {name} FROM whytree_model)[{place} + 1]"

    votes = [at("votes", f"(-1 - link) * {len(classes)} + {k}") for k in classes]
    start, stop = at("starts", "test"), at("starts", "test + 1")
    walk = f"""WITH RECURSIVE walk(tree, link, {_listed(f"s{k}" for k in classes)}) AS (
    SELECT 0, {flat.roots[0]}, {_listed("0::float8" for _ in classes)}
    UNION ALL
    SELECT tree + (link < 0)::int,
      CASE WHEN link < 0 THEN {at("roots", "tree + 1")}
        WHEN coalesce(CASE WHEN {start} = {stop} THEN given.x[{at("columns", "test")}] <= {at("thresholds", "test")}
          ELSE position(textsend(' ' || given.x[{at("columns", "test")}] || ' ')
            IN substr((SELECT members FROM whytree_model), {start}, {stop} - {start})) > 0 END, {at("blanks", "test")})
        THEN {at("yes", "link")} ELSE {at("no", "link")} END,
      {_lines([f"CASE WHEN link < 0 THEN s{k} + {vote} ELSE s{k} END" for k, vote in enumerate(votes)])}
    FROM (SELECT *, {at("tests", "link")} AS test FROM walk WHERE link IS NOT NULL OFFSET 0) AS walk
  ) SELECT * FROM walk WHERE link IS NULL"""
    held = [f"'{{{_listed(values)}}}'::{kind}[] AS {name}" for name, (kind, values) in arrays.items()]
    return f"""WITH whytree_model AS NOT MATERIALIZED (SELECT
      {_lines([*held, f"'{''.join(members)}'::bytea AS members"])}
)
SELECT t.*, {", ".join(f"result.r{k} AS {name}" for k, name in enumerate(output_names(model)))}
FROM {source} AS t, LATERAL (SELECT ARRAY[
      {_lines(reads)}
]::float8[] AS x OFFSET 0) AS given, LATERAL (
{finished(model, dialect, walk)}
) AS result"""


def _duckdb(model: Model, flat: Flat, reads: list[str], source: str, dialect: Dialect) -> str:
    """All rows go down all trees together, a level at a time."""
    classes = range(model.outcome.width)

    def table(first: str, **columns: tuple[str, list[object]]) -> str:
        count = len(next(iter(columns.values()))[1])
        own = [
            f"CAST(unnest(string_split('{_listed(values)}', ',')) AS {kind}) AS {name}"
            for name, (kind, values) in columns.items()
        ]
        return f"MATERIALIZED (SELECT unnest({first.format(count)}) AS id,\n      {_lines(own)})"

    tests, yes, no = (flat.steps if len(flat.steps) else np.zeros((1, 3), int)).T.tolist()
    own = flat.tests or [Test(0, 0.0, (), False)]
    added = "list_reduce(list(v{0} ORDER BY tree), lambda total, vote: total + vote) AS s{0}"
    sums = f"""SELECT number, {", ".join(map(added.format, classes))}
  FROM whytree_walk JOIN whytree_votes AS v ON v.id = link GROUP BY number"""
    described = table(
        "range({})",
        c=("INT", [test.column + 1 for test in own]),
        threshold=("DOUBLE", [test.threshold or 0 for test in own]),
        members=("TEXT", [*_members(flat)] or [""]),
        blank=("BOOL", [int(test.blank) for test in own]),
    )
    return f"""WITH RECURSIVE whytree_tests AS {described},
whytree_links AS {table("range({})", test=("INT", tests), yes=("INT", yes), no=("INT", no))},
whytree_steps AS MATERIALIZED (
  SELECT l.id, c, threshold, members, blank, yes, "no" FROM whytree_links AS l JOIN whytree_tests AS t ON t.id = test
),
whytree_votes AS {table("range(-1, -1 - {}, -1)", **{f"v{k}": ("DOUBLE", flat.votes[:, k].tolist()) for k in classes})},
whytree_table AS MATERIALIZED (SELECT *, row_number() OVER () AS whytree_number FROM {source}),
whytree_rows AS MATERIALIZED (SELECT whytree_number AS number, CAST([
      {_lines(reads)}
] AS DOUBLE[]) AS x FROM whytree_table AS t),
whytree_walk(number, tree, link) AS (
  SELECT number, unnest(range({len(flat.roots)})), unnest({flat.roots}) FROM whytree_rows
  UNION ALL
  SELECT number, tree, CASE WHEN CASE WHEN x[c] IS NULL THEN blank WHEN members = '' THEN x[c] <= threshold
    ELSE contains(members, ' ' || TRY_CAST(x[c] AS BIGINT) || ' ') END THEN yes ELSE "no" END
  FROM whytree_walk JOIN whytree_steps AS s ON s.id = link JOIN whytree_rows USING (number)
)
SELECT t.* EXCLUDE (whytree_number), {", ".join(f"result.r{k} AS {name}" for k, name in enumerate(output_names(model)))}
FROM whytree_table AS t JOIN (
{finished(model, dialect, sums)}
) AS result ON result.number = whytree_number ORDER BY whytree_number"""


def _lines(terms: list[str]) -> str:
    return ",\n      ".join(terms)
