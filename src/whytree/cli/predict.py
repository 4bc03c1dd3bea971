"""whytree predict"""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import counted, printable
from whytree.threads import thread_count
from whytree.writing import whole_file

if TYPE_CHECKING:
    import polars as pl

    from whytree.table.sheet import Reading, Sheet


@options.reads_a_table
def predict(
    reading: "Reading",
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="A .csv, .xlsx, .parquet or .jsonl file.")
    ] = None,
    reasons: Annotated[bool, Option("--reasons", help="Add a column that says why.")] = False,
    shap: Annotated[bool, Option("--shap", help="Add each column's SHAP value for the prediction.")] = False,
    n_jobs: options.Threads = None,
) -> None:
    """Give back a table's rows, with a prediction and probabilities added.

    \b
    Example:
      whytree predict loans.whytree applicants.csv -o predictions.csv
    """
    from whytree.cli.new_rows import expecting, rows_in_batches
    from whytree.cli.results import added_columns, beside
    from whytree.files.output import SUFFIXES, write_rows
    from whytree.files.reading import batches_in
    from whytree.model.file import load_model

    options.check_output(output, model, data, suffixes=SUFFIXES)
    threads, rows = thread_count(n_jobs), 0

    def results() -> Iterator[tuple["Sheet", "pl.DataFrame"]]:
        nonlocal rows
        for sheet, table in rows_in_batches(fitted, batches, reading, threads):
            yield sheet, beside(added_columns(fitted, table, reasons, shap, threads), sheet.cells.columns)
            rows += table.rows

    # A progress bar would get in among rows that go to the same terminal.
    with progress("Predicting", shown=output is not None or not sys.stdout.isatty()):
        fitted = load_model(model)
        with (
            batches_in(data, expecting(fitted, reading)) as batches,
            whole_file(output) if output else nullcontext(sys.stdout.buffer) as stream,
        ):
            write_rows(results(), stream, output.name if output else "")
    if output is not None:
        say(f"Wrote {counted(rows, 'prediction')} to {printable(output)}.")
