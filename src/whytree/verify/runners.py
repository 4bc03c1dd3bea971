"""Each export, run by the program that it is for. All take typed rows, and give a row of results for each."""

import datetime as dt
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import WhytreeError, import_optional, printable
from whytree.export.onnx.inputs import takes_text
from whytree.export.sql.dialect import identifier
from whytree.model.model import Model
from whytree.table.cells import cells_of
from whytree.table.schema import Column, spelled
from whytree.table.zones import moments_at
from whytree.threads import spans

Results: TypeAlias = Sequence[Sequence[Any]]  # the prediction, and then any probabilities

TABLE = "whytree_rows_to_check"
_MAX_ERROR_LETTERS = 300  # a database's message may quote the whole query
_ONNX_BATCH = 1000  # rows: a graph holds a number for each row and word
_DRIVERS = {"duckdb": "duckdb", "postgresql": "psycopg"}


def run_python(source: str, model: Model, rows: pl.DataFrame) -> Results:
    module: dict[str, Any] = {}
    exec(compile(source, "the export", "exec"), module)
    predict_proba = module.get("predict_proba", lambda row: ())
    return [(module["predict"](row), *predict_proba(row)) for row in rows.iter_rows(named=True)]


def run_onnx(content: bytes, model: Model, rows: pl.DataFrame) -> Results:
    session = import_optional("onnxruntime", "onnx").InferenceSession(content, providers=["CPUExecutionProvider"])
    columns = zip(session.get_inputs(), model.schema.columns, rows, strict=True)
    feed = {graph_input.name: _onnx_input(column, cells) for graph_input, column, cells in columns}
    batches = [
        session.run(None, {name: values[span.start : span.stop] for name, values in feed.items()})
        for span in spans(rows.height, _ONNX_BATCH)
    ]
    outputs = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    answers = outputs[0].tolist()
    probabilities = [()] * len(answers) if model.outcome.classes is None else outputs[1].tolist()
    return [(answer, *shares) for answer, shares in zip(answers, probabilities, strict=True)]


def _onnx_input(column: Column, cells: pl.Series) -> Array:
    """A column as the graph takes it: text, or else float64 with times as microseconds in UTC."""
    if takes_text(column):
        return np.array(["" if value is None else spelled(value) for value in cells.to_list()], object)
    if column.has_categories or cells.dtype == pl.String:
        return cells.cast(pl.Float64, strict=False).to_numpy()
    given = cells_of(cells, column.name)
    if column.zone and not given.zone:
        return np.asarray(moments_at(given.values, column.zone), float)
    return np.asarray(given.values, float)


def run_sql(query: str, dialect: str, server: str | None, rows: pl.DataFrame) -> Results:
    """The columns that a query adds to these rows. It must read TABLE, a temporary table that is made for it."""
    if dialect == "postgresql" and server is None:
        raise WhytreeError("checking PostgreSQL needs a --server, such as postgresql://user@localhost/database")
    driver = import_optional(_DRIVERS[dialect], "sql") if dialect in _DRIVERS else sqlite3
    database = server if dialect == "postgresql" and server else ":memory:"
    columns = ", ".join(f"{identifier(cells.name)} {_sql_type(cells.dtype)}" for cells in rows)
    try:
        with closing(driver.connect(database)) as connection:
            connection.execute(f"CREATE TEMPORARY TABLE {TABLE} ({columns})")
            _insert(connection, dialect, rows)
            return [row[rows.width :] for row in connection.execute(query).fetchall()]
    except driver.Error as error:
        reason = printable(str(error)[:_MAX_ERROR_LETTERS].strip())
        raise WhytreeError(f"{dialect} could not run the query: {reason}") from None


def _sql_type(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE PRECISION"
    if isinstance(dtype, pl.Datetime):
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype == pl.Date:
        return "DATE"
    return "BOOLEAN" if dtype == pl.Boolean else "TEXT"


def _insert(connection: Any, dialect: str, rows: pl.DataFrame) -> None:
    """Fill TABLE, in the way that is quick in each database."""
    if dialect == "postgresql":
        with connection.cursor().copy(f"COPY {TABLE} FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
    elif dialect == "duckdb":
        lists = [cells.to_list() for cells in rows]
        connection.execute(f"INSERT INTO {TABLE} SELECT {', '.join(['unnest(?)'] * rows.width)}", lists)
    else:
        texts = ([_for_sqlite(cell) for cell in row] for row in rows.iter_rows())
        connection.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join('?' * rows.width)})", texts)


def _for_sqlite(cell: Any) -> Any:
    """A cell, with a date as ISO text. SQLite reads no offset that has seconds, as those before standard time do."""
    if isinstance(cell, dt.datetime) and (offset := cell.utcoffset()) and offset % dt.timedelta(minutes=1):
        cell = cell.astimezone(dt.UTC)
    return str(cell) if isinstance(cell, dt.date) else cell
