"""Whether an export's results are the model's."""

import warnings

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import WhytreeError, WhytreeWarning
from whytree.export.onnx import to_onnx
from whytree.export.python import to_python
from whytree.export.sql import to_sql
from whytree.model.model import Model
from whytree.table.frames import frame_of
from whytree.table.matching import matched_table
from whytree.table.schema import spelled
from whytree.verify.runners import TABLE, run_onnx, run_python, run_sql

TOLERANCE = 1e-9  # relative: far above the rounding of another program's exp and log, and far below a wrong leaf
_NEGLIGIBLE = 1e-12  # a difference in probability, however small the probability is


def agreeing(model: Model, rows: pl.DataFrame, target: str, server: str | None = None) -> Array:
    """For each row, whether the export gives the model's answer.

    `target` is "python", "onnx" or a dialect of SQL, and the rows have the model's columns, in order.
    """
    with warnings.catch_warnings(action="ignore", category=WhytreeWarning):  # predict gives them
        expected = model.values(matched_table(frame_of(rows), model.schema, 1), 1)
    rows = pl.DataFrame([_portable(cells) for cells in rows])
    if target == "python":
        results = run_python(to_python(model), model, rows)
    elif target == "onnx":
        results = run_onnx(to_onnx(model).SerializeToString(), model, rows)
    else:
        results = run_sql(to_sql(model, TABLE, target), target, server, rows)
    if len(results) != rows.height:
        raise WhytreeError(f"the export gave {len(results):,} rows for {rows.height:,}")
    found = np.array([result[-model.outcome.width :] for result in results], float).reshape(expected.shape)
    if model.outcome.classes is None:
        return np.isclose(found[:, 0], expected[:, 0], rtol=TOLERANCE, atol=0)
    same_probabilities = np.isclose(found, expected, rtol=TOLERANCE, atol=_NEGLIGIBLE).all(axis=1)
    same_classes = [
        result[0] == answer or spelled(result[0]) == spelled(answer)
        for result, answer in zip(results, model.answers(expected).tolist(), strict=True)
    ]
    return same_probabilities & np.array(same_classes, bool)


def _portable(cells: pl.Series) -> pl.Series:
    """A column in a type that every export takes.

    Durations and times of day become seconds, and numbers that may be too long for a database's integers become text.
    """
    if cells.dtype in (pl.Decimal, pl.UInt64, pl.Int128, pl.UInt128):
        return cells.cast(pl.String)
    if cells.dtype in (pl.Duration, pl.Time, pl.Null):
        return pl.Series(cells.name, frame_of(cells.to_frame()).cells(0).values, nan_to_null=True)
    return cells
