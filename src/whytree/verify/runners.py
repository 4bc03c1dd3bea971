"""Each export, run by the program that it is for. All take typed rows, and give a row of results for each."""

import datetime as dt
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import WhytreeError, optional, printable
from whytree.export.onnx import takes_text
from whytree.export.sql.dialects import identifier
from whytree.model.model import Model
from whytree.table.cells import cells_of
from whytree.table.schema import Column, spelled
from whytree.table.zones import moments_at

Results: TypeAlias = Sequence[Sequence[Any]]  # the prediction, and then any probabilities

TABLE = "whytree_rows_to_check"


def run_python(source: str, model: Model, rows: pl.DataFrame) -> Results:
    names: dict[str, Any] = {}
    exec(compile(source, "the export", "exec"), names)
    probabilities = names.get("predict_proba", lambda row: ())
    return [(names["predict"](row), *probabilities(row)) for row in rows.iter_rows(named=True)]


def run_onnx(content: bytes, model: Model, rows: pl.DataFrame) -> Results:
    session = optional("onnxruntime", "onnx").InferenceSession(content, providers=["CPUExecutionProvider"])
    columns = zip(session.get_inputs(), model.schema.columns, rows, strict=True)
    outputs = session.run(None, {own.name: _onnx_input(column, cells) for own, column, cells in columns})
    answers = outputs[0].tolist()
    probabilities = [()] * len(answers) if model.outcome.classes is None else outputs[1].tolist()
    return [(answer, *shares) for answer, shares in zip(answers, probabilities, strict=True)]


def _onnx_input(column: Column, cells: pl.Series) -> Array:
    if takes_text(column):
        return np.array(["" if value is None else spelled(value) for value in cells.to_list()], object)
    if column.has_categories or cells.dtype == pl.String:
        return cells.cast(pl.Float64, strict=False).to_numpy()
    given = cells_of(cells, column.name)
    return np.asarray(given.values if given.zone or not column.zone else moments_at(given.values, column.zone), float)


def run_sql(query: str, dialect: str, server: str | None, rows: pl.DataFrame) -> Results:
    """The query must read TABLE, which is made for it and is temporary."""
    if dialect == "postgresql" and server is None:
        raise WhytreeError("checking PostgreSQL needs a --server, such as postgresql://user@localhost/database")
    library = {"duckdb": ("duckdb", "sql"), "postgresql": ("psycopg", "sql")}.get(dialect)
    driver = sqlite3 if library is None else optional(*library)
    names = ", ".join(f"{identifier(cells.name)} {_type(cells.dtype)}" for cells in rows)
    try:
        with closing(driver.connect(server if dialect == "postgresql" and server else ":memory:")) as connection:
            connection.execute(f"CREATE TEMPORARY TABLE {TABLE} ({names})")
            _insert(connection, dialect, rows)
            return [row[rows.width :] for row in connection.execute(query).fetchall()]
    except driver.Error as error:
        raise WhytreeError(f"{dialect} could not run the query: {printable(str(error)[:300].strip())}") from None


def _type(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE PRECISION"
    if isinstance(dtype, pl.Datetime):
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype == pl.Date:
        return "DATE"
    return "BOOLEAN" if dtype == pl.Boolean else "TEXT"


def _insert(connection: Any, dialect: str, rows: pl.DataFrame) -> None:
    if dialect == "postgresql":
        with connection.cursor().copy(f"COPY {TABLE} FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
    elif dialect == "duckdb":
        lists = [cells.to_list() for cells in rows]
        connection.execute(f"INSERT INTO {TABLE} SELECT {', '.join(['unnest(?)'] * rows.width)}", lists)
    else:
        texts = ([str(cell) if isinstance(cell, dt.date) else cell for cell in row] for row in rows.iter_rows())
        connection.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join('?' * rows.width)})", texts)
