"""whytree predict"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, printable
from whytree.threads import thread_count
from whytree.writing import whole_file

if TYPE_CHECKING:
    from whytree.table.sheet import Reading

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".gz", ".zip", ".arff", ".whytree")


@options.reads_a_table
def predict(
    reading: "Reading",
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="A CSV or Parquet file to write.")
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
    from whytree.cli.new_rows import rows_for
    from whytree.cli.results import added_columns, write_rows
    from whytree.model.file import load_model
    from whytree.table.reading import read_sheet

    options.check_output(output, model, data)
    suffix = "" if output is None else output.suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise WhytreeError(f"predictions cannot be written as {suffix}; end the name with .csv or .parquet")
    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted, sheet = load_model(model), read_sheet(data, reading)
        added = added_columns(fitted, rows_for(fitted, sheet, reading, threads), reasons, shap, threads)
        if output is not None:
            with whole_file(output) as stream:
                write_rows(sheet, added, stream, suffix)
    if output is None:
        write_rows(sheet, added, sys.stdout.buffer, suffix)
    else:
        say(f"Wrote {counted(added.height, 'prediction')} to {printable(output)}.")
