"""whytree report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import printable
from whytree.threads import thread_count
from whytree.writing import whole_file

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def report(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="HTML", help="The page to write.")] = Path("report.html"),
    rows: Annotated[int, Option(min=0, metavar="N", help="Include the N rows that it gets most wrong, up to 100.")] = 0,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Score each group, period or band of this, and not of the weightiest column."),
    ] = None,
    target: options.Answers = None,
    n_jobs: options.Threads = None,
) -> None:
    """Write a web page about a model, to send to a colleague. It is one file, and works offline.

    \b
    Example:
      whytree report loans.whytree loans.csv -o report.html
      whytree report loans.whytree last-year.csv --by region
    """
    from whytree.files.source import source_name
    from whytree.report.page import report_html
    from whytree.workflow.new_rows import rows_with_breakdown

    options.check_output(output, model, data, suffixes=[".html", ".htm"])
    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = options.model_of_one_target(model)
        table, truth, breakdown = rows_with_breakdown(fitted, data, target, options.one_column(by), reading, threads)
        page = report_html(fitted, table, truth, source_name(data.name), rows, threads, breakdown)
    with whole_file(output) as stream:
        stream.write(page)
    say(f"Wrote {printable(output)}.")
