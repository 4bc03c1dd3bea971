"""A model as one SELECT. A tree that people could read is nested CASEs; anything larger walks a table of steps."""

from collections.abc import Sequence

from whytree.errors import WhytreeError, counted, listed, quoted
from whytree.export.inputs import input_places
from whytree.export.sql.cases import as_cases, fits_as_cases
from whytree.export.sql.dialect import Dialect, identifier
from whytree.export.sql.duckdb import DuckDB
from whytree.export.sql.postgresql import PostgreSQL
from whytree.export.sql.sqlite import SQLite
from whytree.export.sql.walks import as_walk
from whytree.export.summary import introduction
from whytree.model.model import Model

_DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
_ALIASES = {"postgres": "postgresql"}
_ADVICE = "learn it with fewer columns, classes or trees, or with larger leaves (min_samples_leaf)"


def to_sql(model: Model, table: str | Sequence[str] = "t", dialect: str = "sqlite") -> str:
    """A query that gives a table's rows with the model's predictions added.

    A `table` such as "sales.customers" is in a schema. A sequence gives the parts of its name exactly.
    """
    database = _dialect_named(dialect)
    if _widest_select(model) > database.max_columns:
        raise WhytreeError(f"{database.name} gives at most {counted(database.max_columns, 'column')}; {_ADVICE}")
    used = [name for name, is_used in zip(model.schema.names, model.used_columns, strict=True) if is_used]
    _check_names([*used, *database.reserved_columns], database)
    if isinstance(database, PostgreSQL):  # two long classes' columns could be cut to the same name
        _check_names(model.outcome.added_names, database)

    parts = table.split(".") if isinstance(table, str) else table
    source = ".".join(map(identifier, parts))
    query = as_cases(model, source, database) if fits_as_cases(model) else as_walk(model, source, database)
    if len(query) > database.max_query_length:
        limit = f"the {database.max_query_length:,} letters that {database.name} takes"
        raise WhytreeError(f"the query would be longer than {limit}; {_ADVICE}")
    return f"-- {introduction(model)}\n{query}"


def _dialect_named(name: str) -> Dialect:
    key = str(name).lower()
    key = _ALIASES.get(key, key)
    if key not in _DIALECTS:
        raise WhytreeError(f"dialect={name!r} is not supported; use {listed([*map(repr, _DIALECTS)], 'or')}")
    return _DIALECTS[key]


def _widest_select(model: Model) -> int:
    """An upper bound on the columns of any SELECT in the query."""
    outermost = len(model.schema) + model.outcome.width
    calibrating = 3 * model.outcome.width  # each class has a sum, its odds and a probability
    n_inputs = int(input_places(model).max()) + 1
    return max(outermost, calibrating, n_inputs) + 3  # with a few more, such as the prediction and the total


def _check_names(names: Sequence[str], dialect: Dialect) -> None:
    """Raise an error if the database would take two of these names for one."""
    seen: dict[object, str] = {}
    for name in names:
        key = dialect.name_key(name)
        if key in seen:
            # Long enough to show where two names differ, past the part that PostgreSQL keeps.
            both = f"{quoted(seen[key], 100)} and {quoted(name, 100)}"
            raise WhytreeError(f"{dialect.name} cannot tell the columns {both} apart; rename one, or its class")
        seen[key] = name
