"""whytree rules"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def rules(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: Annotated[Path | None, Argument(metavar="DATA", help="With --of, the rows to count the groups on.")] = None,
    of: Annotated[str | None, Option(metavar="CLASS", help="List groups by their chance of this class.")] = None,
    tree: options.TreeNumber = None,
    leaves: options.Leaves = None,
    whole: options.Whole = False,
    target: options.Answers = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Print a tree as if/then rules. With --of, they go from the highest risk down. A large tree is summarised.

    \b
    Example:
      whytree rules loans.whytree
      whytree rules loans.whytree --all
      whytree rules loans.whytree loans.csv --of bad
    """
    from whytree.explain.rules import rules_of

    if data is not None and of is None:
        raise WhytreeError("DATA is for counting the groups of one class; name the class with --of")
    options.check_at_most_one({"--leaves": leaves is not None, "--all": whole})
    if as_json and leaves is not None:
        raise WhytreeError("--json holds every rule, so --leaves is for the printed ones")
    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = options.model_of_one_target(model)
        if of is None:
            found = rules_of(fitted, tree or 0)
        else:
            from whytree.explain.segments import segments_of
            from whytree.workflow.new_rows import rows_with_answers

            rows = None if data is None else rows_with_answers(fitted, data, target, reading, threads)
            found = segments_of(fitted, of, tree, rows, threads)
    if as_json and of is not None:
        say(found.heading)  # JSON has no place for where the figures come from
    if as_json:
        print(json.dumps(found.to_dicts(), indent=2))
    else:
        print(found.to_text(leaves) if whole or leaves else found)
