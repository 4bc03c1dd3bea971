"""whytree evaluate"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def evaluate(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: options.Data,
    target: options.Answers = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Score each group, period or band of this too.")
    ] = None,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on a table that has the true answers.

    --threshold or --cost tries a decision rule, and leaves the model's file alone. With both, the costs price the
    threshold.

    \b
    Example:
      whytree evaluate loans.whytree last-year.csv
      whytree evaluate loans.whytree last-year.csv --cost bad=5 --by sex
    """
    from whytree.model.decision import costs_by_class
    from whytree.workflow.evaluating import evaluation_of
    from whytree.workflow.new_rows import rows_with_breakdown

    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = options.model_of_one_target(model)
        prices = costs_by_class(fitted.outcome, options.by_class(cost, "--cost")) if cost else None
        # Given both, the threshold decides and the costs only put a price on it.
        if decision := options.decision_among(threshold, None if threshold else cost, fitted.outcome):
            fitted = replace(fitted, decision=decision)
        table, truth, breakdown = rows_with_breakdown(fitted, data, target, options.one_column(by), reading, threads)
        evaluation = evaluation_of(fitted, table, truth, threads, breakdown, prices)
    print(json.dumps(evaluation.to_dict(), indent=2) if as_json else evaluation)
