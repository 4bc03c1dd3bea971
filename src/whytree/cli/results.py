"""The columns that `whytree predict` adds."""

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import quoted, warn
from whytree.explain.reasons import reason_lines
from whytree.explain.shap import shap_values
from whytree.model.model import Model
from whytree.table.schema import names_beside
from whytree.table.table import Table


def added_columns(model: Model, table: Table, reasons: bool, shap: bool, threads: int) -> pl.DataFrame:
    values = model.values(table, threads)
    added = _prediction_columns(model, values)
    if reasons:
        added = added.hstack([pl.Series("reasons", reason_lines(model, table, threads), pl.String)])
    if shap:
        pushes = shap_values(model, table, threads)[np.arange(table.rows), :, values.argmax(axis=1)]
        added = added.hstack(
            [pl.Series(f"shap_{name}", own) for name, own in zip(model.schema.names, pushes.T, strict=True)]
        )
    return added


def _prediction_columns(model: Model, values: Array) -> pl.DataFrame:
    classes, columns = model.outcome.classes, [*values.T]
    if classes is not None:
        labels = pl.Series(model.outcome.class_names if classes.dtype.kind in "OU" else classes)
        columns.insert(0, labels.gather(values.argmax(axis=1)))
    return pl.DataFrame(dict(zip(model.outcome.added_names, columns, strict=True)))


def beside(added: pl.DataFrame, taken: list[str]) -> pl.DataFrame:
    names = dict(zip(added.columns, names_beside(added.columns, taken), strict=True))
    if first := next((old for old, new in names.items() if old != new), None):
        warn(f"the table already has a column {quoted(first)}, so the new one is {quoted(names[first])}")
    return added.rename(names)
