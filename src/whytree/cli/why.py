"""whytree why"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, printable
from whytree.threads import thread_count
from whytree.writing import whole_file

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def why(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: Annotated[Path | None, Argument(metavar="DATA", help="A table that holds the row.")] = None,
    row: Annotated[int | None, Option(metavar="N", help="Which row; the first under the header is 1.")] = None,
    values: Annotated[
        list[str] | None, Option("--set", metavar="COLUMN=VALUE", help="Give or change a value. May be repeated.")
    ] = None,
    keep: options.Unchanged = None,
    to: options.WantedAnswer = None,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="Past cases to compare with.  [default: DATA, if it has the answers]")
    ] = None,
    target: options.Answers = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="SVG", help="Draw the row's path here.")] = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Give the reasons for one prediction. It also says what would change it, and shows similar past cases.

    \b
    Example:
      whytree why loans.whytree applicants.csv --row 3 --keep age --cases loans.csv
      whytree why loans.whytree --set age=45 --set residence=Rent
    """
    from whytree.explain.editing import Scope
    from whytree.explain.reasons import explanations
    from whytree.explain.similar import MAX_CASES, similar_cases
    from whytree.explain.what_if import MAX_CHANGES, what_if
    from whytree.export.svg import tree_svg
    from whytree.workflow.one_row import RowSource, row_and_cases

    options.check_output(output, model, *filter(None, [data, cases]), suffixes=[".svg"])
    threads = thread_count(n_jobs)
    with progress("Explaining"):
        fitted = options.model_of_one_target(model)
        if output is not None and fitted.settings.forest:
            raise WhytreeError("-o draws a single tree's path; for a forest, see `whytree report`")
        table, real, past = row_and_cases(fitted, RowSource(data, row, values or []), cases, target, reading)
        goal = options.wanted_answer(to, fitted.outcome)
        explanation = explanations(fitted, table, threads)[0]
        changes = what_if(Scope(fitted, keep or (), real), table, goal, MAX_CHANGES, threads)
        similar = [] if past is None else similar_cases(fitted, table, past, MAX_CASES, threads)
        if output is not None:
            with whole_file(output) as stream:
                stream.write(tree_svg(fitted, leaf=int(fitted.walker.leaves(table, 1)[0, 0])).encode())
            say(f"Drew {printable(output)}.")
    if as_json:
        added = {"what_if": [change.to_dict() for change in changes], "similar": [case.to_dict() for case in similar]}
        print(json.dumps(explanation.to_dict() | added, indent=2))
    else:
        print(explanation, changes, *([similar] if similar else []), sep="\n\n")
