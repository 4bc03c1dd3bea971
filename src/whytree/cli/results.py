"""Write a user's rows back, as they were typed, with predictions beside them."""

import codecs
from typing import BinaryIO

import numpy as np
import polars as pl

from whytree.errors import quoted
from whytree.explain.reasons import reason_lines
from whytree.explain.shap import shap_values
from whytree.kernels.layout import Array
from whytree.model.model import Model
from whytree.table.sheet import Sheet, note, unused_name
from whytree.table.table import Table

_ROWS_AT_ONCE = 100_000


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
    classes, names = model.outcome.classes, model.outcome.class_names
    if classes is None:
        return pl.DataFrame({"prediction": values[:, 0]})
    labels = pl.Series(names if classes.dtype.kind in "OU" else classes).gather(values.argmax(axis=1))
    return pl.DataFrame({"prediction": labels} | {f"probability_{name}": values[:, k] for k, name in enumerate(names)})


def write_rows(sheet: Sheet, added: pl.DataFrame, stream: BinaryIO, suffix: str) -> None:
    added = _renamed(added, set(sheet.cells.columns))
    if suffix == ".parquet":
        sheet.cells.hstack(added).write_parquet(stream)
        return
    separator = "\t" if suffix == ".tsv" else sheet.separator
    # A spreadsheet would run text that starts like a formula. The user's own cells are theirs, and stay as they are.
    added = added.with_columns(pl.col(pl.String).str.replace(r"^(\s*([=@]|[-+].*[^\d.])|[\t\r])", "'$1"))
    if separator == ";" and sheet.cells.select(pl.any_horizontal(pl.all().str.contains(r"^-?\d+,\d+$").any())).item():
        added = added.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))
    table = sheet.cells.hstack(added)
    headings = [heading or None for heading in (*(sheet.headings or sheet.cells.columns), *added.columns)]
    stream.write(codecs.BOM_UTF8 if sheet.marked and suffix else b"")
    for rows in (
        pl.DataFrame([headings], dict.fromkeys(table.columns, pl.String), orient="row"),
        *table.iter_slices(_ROWS_AT_ONCE),
    ):
        stream.write(rows.write_csv(include_header=False, separator=separator).encode())


def _renamed(added: pl.DataFrame, taken: set[str]) -> pl.DataFrame:
    names = {name: unused_name(name, taken | set(added.columns)) for name in added.columns if name in taken}
    if names:
        old, new = next(iter(names.items()))
        note(f"the table already has a column {quoted(old)}, so the new one is {quoted(new)}")
    return added.rename(names)
