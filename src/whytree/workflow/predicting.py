"""Give back a file's rows with a model's answers beside them, a batch at a time."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import quoted, warn
from whytree.explain.reasons import reason_lines
from whytree.explain.remedies import Remedies
from whytree.explain.shap import shap_values
from whytree.export.decisions import decision_notes
from whytree.files.output import write_rows
from whytree.files.reading import batches_in
from whytree.model.model import Model
from whytree.table.schema import names_beside
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.table import Table
from whytree.workflow.new_rows import rows_in_batches, with_expected_columns
from whytree.writing import whole_file


@dataclass(frozen=True, eq=False)
class FilePredictor:
    """A model, how to read the files that it is given, and what to add to them."""

    model: Model
    reading: ReadOptions
    threads: int
    reasons: bool = False
    shap: bool = False
    coverage: float | None = None  # of the ranges to add, if any
    remedies: Remedies | None = None

    @property
    def notes(self) -> list[str]:
        """Sentences on how to read the columns that it adds."""
        notes = decision_notes(self.model)
        names = self.model.outcome.class_names
        if self.shap and len(names) == 2:  # one class for all rows, so that a column can be averaged
            notes.append(f"The SHAP values are for {quoted(names[1])} in every row, whichever class it is given.")
        elif self.shap and names:
            notes.append("Each row's SHAP values are for the class that it is given.")
        return notes

    def write(self, data: Path, output: Path | None) -> int:
        """Write the rows of `data` with their answers, to standard output if there is no `output`. Returns how many."""
        rows = 0

        def answered() -> Iterator[tuple[Sheet, pl.DataFrame]]:
            nonlocal rows
            every_column = self.remedies is not None  # a remedy should suit even those that the model does not use
            for sheet, table in rows_in_batches(self.model, batches, self.reading, self.threads, every_column):
                yield sheet, _named_apart(self._added_columns(table), sheet.cells.columns)
                rows += table.rows

        with (
            batches_in(data, with_expected_columns(self.model, self.reading)) as batches,
            whole_file(output) if output else nullcontext(sys.stdout.buffer) as stream,
        ):
            write_rows(answered(), stream, output.name if output else "")
        return rows

    def _added_columns(self, table: Table) -> pl.DataFrame:
        model = self.model
        values = model.values(table, self.threads)
        added = _prediction_columns(model, values)
        if self.coverage is not None:
            low, high = model.ranges(table, self.coverage, self.threads).T
            added = added.hstack([pl.Series("prediction_low", low), pl.Series("prediction_high", high)])
        if self.reasons:
            added = added.hstack([pl.Series("reasons", reason_lines(model, table, self.threads), pl.String)])
        if self.remedies is not None:
            added = added.hstack([pl.Series("remedy", self.remedies.lines(table, values, self.threads), pl.String)])
        if self.shap:
            labels = 1 if model.outcome.width == 2 else model.decision.labels(values)
            explained = shap_values(model, table, self.threads)[np.arange(table.rows), :, labels]
            columns = zip(model.schema.names, explained.T, strict=True)
            added = added.hstack([pl.Series(f"shap_{name}", column) for name, column in columns])
        return added


def _prediction_columns(model: Model, values: Array) -> pl.DataFrame:
    """The prediction and, for classes, each one's probability."""
    classes = model.outcome.classes
    columns = [*values.T]
    if classes is not None:
        labels = pl.Series(model.outcome.class_names if classes.dtype.kind in "OU" else classes)
        columns.insert(0, labels.gather(model.decision.labels(values)))
    return pl.DataFrame(dict(zip(model.outcome.added_names, columns, strict=True)))


def _named_apart(added: pl.DataFrame, taken: list[str]) -> pl.DataFrame:
    """The added columns, renamed where the table already has their names."""
    names = dict(zip(added.columns, names_beside(added.columns, taken), strict=True))
    clashes = [old for old, new in names.items() if old != new]
    if clashes:
        warn(f"the table already has a column {quoted(clashes[0])}, so the new one is {quoted(names[clashes[0]])}")
    return added.rename(names)
