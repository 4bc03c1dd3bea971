"""whytree predict"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, printable
from whytree.threads import thread_count
from whytree.writing import whole_file

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".gz", ".zip", ".arff", ".whytree")


def predict(
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="A CSV or Parquet file to write.")
    ] = None,
    n_jobs: options.Threads = None,
    header: options.Header = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
) -> None:
    """Give back a table's rows, with a prediction and probabilities added.

    \b
    Example:
      whytree predict loans.whytree applicants.csv -o predictions.csv
    """
    from whytree.cli.new_rows import rows_for
    from whytree.cli.results import prediction_columns, write_rows
    from whytree.model.file import load_model
    from whytree.table.reading import read_sheet
    from whytree.table.sheet import Reading

    options.check_output(output, model, data)
    suffix = "" if output is None else output.suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise WhytreeError(f"predictions cannot be written as {suffix}; end the name with .csv or .parquet")
    reading, threads = Reading(header, separator, encoding, decimal, day_first), thread_count(n_jobs)
    with progress("Reading"):
        fitted, sheet = load_model(model), read_sheet(data, reading)
        added = prediction_columns(fitted, fitted.values(rows_for(fitted, sheet, reading, threads), threads))
        if output is not None:
            with whole_file(output) as stream:
                write_rows(sheet, added, stream, suffix)
    if output is None:
        write_rows(sheet, added, sys.stdout.buffer, suffix)
    else:
        say(f"Wrote {counted(added.height, 'prediction')} to {printable(output)}.")
