"""whytree importance"""

import json
from typing import TYPE_CHECKING

from whytree.cli import options
from whytree.cli.terminal import progress
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def importance(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: options.Data,
    target: options.Answers = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Measure how much a model needs each column.

    \b
    Example:
      whytree importance loans.whytree loans.csv
    """
    from whytree.explain.importance import importance as measured
    from whytree.learn.held_out import evaluator_for
    from whytree.workflow.new_rows import rows_with_answers

    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = options.model_of_one_target(model)
        table, truth = rows_with_answers(fitted, data, target, reading, threads)
        found = measured(evaluator_for(fitted, table, truth, threads), threads)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
