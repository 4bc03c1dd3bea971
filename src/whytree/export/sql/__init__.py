"""A model as one SELECT. A tree that people could read is nested CASEs; anything larger walks a table of steps."""

from collections.abc import Sequence

from whytree.errors import WhytreeError, counted, listed, quoted
from whytree.export.sql.cases import as_cases, fits_as_cases
from whytree.export.sql.dialects import DIALECTS, Dialect, identifier
from whytree.export.sql.walks import as_walk
from whytree.export.summary import headline
from whytree.model.model import Model
from whytree.table.schema import folded

_SMALLER = "learn it with fewer columns, classes or trees, or with larger leaves (min_samples_leaf)"


def to_sql(model: Model, table: str | Sequence[str] = "t", dialect: str = "sqlite") -> str:
    """A `table` such as "sales.customers" is in a schema. A sequence gives the parts of its name exactly."""
    own = DIALECTS.get({"postgres": "postgresql"}.get(str(dialect).lower(), str(dialect).lower()))
    if own is None:
        raise WhytreeError(f"dialect={dialect!r} is not supported; use {listed([*map(repr, DIALECTS)], 'or')}")
    used = [name for name, is_used in zip(model.schema.names, model.used_columns, strict=True) if is_used]
    if max(len(model.schema) + model.outcome.width, 3 * model.outcome.width) + 3 > own.most_columns:
        raise WhytreeError(f"{own.name} gives at most {counted(own.most_columns, 'column')}; {_SMALLER}")
    _check_names([*used, *(["whytree_x", "whytree_number"] * (own.name == "DuckDB"))], own)
    _check_names(model.outcome.added_names * (own.name == "PostgreSQL"), own)
    source = ".".join(map(identifier, table.split(".") if isinstance(table, str) else table))
    query = (as_cases if fits_as_cases(model) else as_walk)(model, source, own)
    if len(query) > own.most_letters:
        raise WhytreeError(
            f"the query would be longer than the {own.most_letters:,} letters that {own.name} takes; {_SMALLER}"
        )
    return f"-- {headline(model)}\n{query}"


def _check_names(names: Sequence[str], dialect: Dialect) -> None:
    """PostgreSQL keeps 63 bytes of a name, and the others ignore its case."""
    seen: dict[object, str] = {}
    for name in names:
        key = name.encode()[:63] if dialect.name == "PostgreSQL" else folded(name, "")
        if key in seen:
            both = f"{quoted(seen[key], 100)} and {quoted(name, 100)}"
            raise WhytreeError(f"{dialect.name} cannot tell the columns {both} apart; rename one, or its class")
        seen[key] = name
