"""whytree predict"""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, printable
from whytree.threads import thread_count
from whytree.writing import whole_file

if TYPE_CHECKING:
    import polars as pl

    from whytree.model.model import Model
    from whytree.table.sheet import Reading, Sheet


@options.reads_a_table
def predict(
    reading: "Reading",
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A .csv, .xlsx, .parquet or .jsonl file; on a cluster, a folder."),
    ] = None,
    reasons: Annotated[bool, Option("--reasons", help="Add a column that says why.")] = False,
    shap: Annotated[bool, Option("--shap", help="Add each column's SHAP value for the prediction.")] = False,
    n_jobs: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Give back a table's rows, with a prediction and probabilities added.

    \b
    Example:
      whytree predict loans.whytree applicants.csv -o predictions.csv
    """
    from whytree.files.output import SUFFIXES
    from whytree.model.file import load_model

    # A progress bar would get in among rows that go to the same terminal.
    with progress("Predicting", shown=output is not None or not sys.stdout.isatty()):
        if cluster is None:
            options.check_output(output, model, data, suffixes=SUFFIXES)
            rows = _write(load_model(model), reading, reasons, shap, thread_count(n_jobs), output, data)
        else:
            from whytree.cli.on_cluster import files_in, for_each_file

            files, write = files_in(data), partial(_write, load_model(model), reading, reasons, shap, 1)
            if output is None or output.suffix or output.resolve() in {path.parent for path in files}:
                raise WhytreeError(
                    "on a cluster, each file's predictions go in a file of its name; give -o another folder"
                )
            if len({path.name for path in files}) < len(files):
                raise WhytreeError("some of the files have the same name, so their predictions would too")
            output.mkdir(exist_ok=True)
            folder = output.resolve()
            rows = sum(for_each_file(cluster, lambda path: write(folder / path.name, path), files))
    if output is not None:
        say(f"Wrote {counted(rows, 'prediction')} to {printable(output)}.")


def _write(
    model: "Model", reading: "Reading", reasons: bool, shap: bool, threads: int, output: Path | None, data: Path
) -> int:
    """Gives the number of rows."""
    from whytree.cli.new_rows import expecting, rows_in_batches
    from whytree.cli.results import added_columns, beside
    from whytree.files.output import write_rows
    from whytree.files.reading import batches_in

    rows = 0

    def results() -> Iterator[tuple["Sheet", "pl.DataFrame"]]:
        nonlocal rows
        for sheet, table in rows_in_batches(model, batches, reading, threads):
            yield sheet, beside(added_columns(model, table, reasons, shap, threads), sheet.cells.columns)
            rows += table.rows

    with (
        batches_in(data, expecting(model, reading)) as batches,
        whole_file(output) if output else nullcontext(sys.stdout.buffer) as stream,
    ):
        write_rows(results(), stream, output.name if output else "")
    return rows
