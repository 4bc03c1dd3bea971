"""whytree regions"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import printable
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions

_OUT = Path("out.png")


@options.reads_a_table
def regions(
    reading: "ReadOptions",
    model: options.SavedModel,
    data: options.Data,
    x: Annotated[str, Option("--x", "-x", metavar="COLUMN", help="The column across.")],
    y: Annotated[str, Option("--y", "-y", metavar="COLUMN", help="The column upwards.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PICTURE", help="A PNG, SVG, PDF or JPEG file.")] = _OUT,
    target: options.Answers = None,
    n_jobs: options.Threads = None,
) -> None:
    """Draw rows beside a model's answers, over two columns.

    \b
    Example:
      whytree regions loans.whytree loans.csv -x age -y balance -o regions.png
    """
    from whytree.demo.pictures import save_picture
    from whytree.demo.regions import plot_regions
    from whytree.workflow.new_rows import rows_with_answers

    options.check_picture(output, model, data)
    threads = thread_count(n_jobs)
    with progress("Drawing"):
        fitted = options.model_of_one_target(model)
        table, truth = rows_with_answers(fitted, data, target, reading, threads)
        save_picture(plot_regions(fitted, table, truth, (x, y), threads), output)
    say(f"Drew {printable(output)}.")
