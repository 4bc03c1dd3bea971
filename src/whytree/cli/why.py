"""whytree why"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, printable, quoted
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
    keep: Annotated[list[str] | None, options.columns("Suggest no change to this column.")] = None,
    to: Annotated[str | None, Option(metavar="ANSWER", help="The class or number to aim for.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="SVG", help="Draw the row's path here.")] = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Give the reasons for one prediction, and what would change it.

    \b
    Example:
      whytree why loans.whytree applicants.csv --row 3 --keep age
      whytree why loans.whytree --set age=45 --set residence=Rent
    """
    from whytree.explain.reasons import explanations
    from whytree.explain.what_if import MAX_CHANGES, what_if
    from whytree.export.svg import tree_svg
    from whytree.model.file import load_model
    from whytree.workflow.one_row import one_row

    options.check_output(output, model, *filter(None, [data]), suffixes=[".svg"])
    threads = thread_count(n_jobs)
    with progress("Explaining"):
        fitted = load_model(model)
        if output is not None and fitted.settings.forest:
            raise WhytreeError("-o draws a single tree's path; for a forest, see `whytree report`")
        table = one_row(fitted, data, row, values or [], reading)
        goal = to if to is None or fitted.outcome.classes is not None else _number(to)
        explanation = explanations(fitted, table, threads)[0]
        changes = what_if(fitted, table, keep or (), goal, MAX_CHANGES, threads)
        if output is not None:
            with whole_file(output) as stream:
                stream.write(tree_svg(fitted, leaf=int(fitted.walker.leaves(table, 1)[0, 0])).encode())
            say(f"Drew {printable(output)}.")
    if as_json:
        print(json.dumps(explanation.to_dict() | {"what_if": [change.to_dict() for change in changes]}, indent=2))
    else:
        print(f"{explanation}\n\n{changes}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise WhytreeError(f"the model predicts a number, so --to must be a plain one, not {quoted(text)}") from None
