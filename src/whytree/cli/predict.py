"""whytree predict"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, printable
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def predict(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A .csv, .xlsx, .parquet or .jsonl file; on a cluster, a folder."),
    ] = None,
    reasons: Annotated[bool, Option("--reasons", help="Add a column that says why.")] = False,
    shap: Annotated[bool, Option("--shap", help="Add SHAP values; with two classes, for the second.")] = False,
    interval: Annotated[
        str | None, Option(metavar="P", help="Add a range that holds the true number with this chance, such as 0.9.")
    ] = None,
    remedies: Annotated[bool, Option("--remedies", help="Add a column with each refusal's best change.")] = False,
    to: options.WantedAnswer = None,
    keep: options.Unchanged = None,
    n_jobs: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Add a prediction and probabilities to each row of a table.

    \b
    Example:
      whytree predict loans.whytree applicants.csv -o predictions.csv
      whytree predict loans.whytree applicants.csv --reasons --remedies -o letters.csv
    """
    from whytree.explain.remedies import Remedies
    from whytree.files.output import SUFFIXES
    from whytree.workflow.predicting import FilePredictor

    if not remedies and (to is not None or keep):
        raise WhytreeError(f"{'--keep' if keep else '--to'} needs --remedies")
    if cluster is None:
        options.check_output(output, model, data, suffixes=SUFFIXES)
    # A progress bar would get in among rows that go to the same terminal.
    with progress("Predicting", shown=output is not None or not sys.stdout.isatty()):
        threads = thread_count(n_jobs) if cluster is None else 1  # a worker's threads each take a file
        predictor = FilePredictor(
            options.model_of_one_target(model), reading, threads, reasons, shap, coverage=options.coverage_in(interval)
        )
        if remedies:
            wanted = Remedies(predictor.model, options.wanted_answer(to, predictor.model.outcome), keep or ())
            say(wanted.summary())
            predictor = replace(predictor, remedies=wanted)
        if cluster is None:
            rows = predictor.write(data, output)
        else:
            from whytree.workflow.on_cluster import predict_files

            rows = predict_files(cluster, data, predictor, output)
    for note in predictor.notes:
        say(note)
    if output is not None:
        say(f"Wrote {counted(rows, 'prediction')} to {printable(output)}.")
