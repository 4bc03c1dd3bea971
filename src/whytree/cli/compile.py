"""whytree compile"""

from typing import Annotated

from typer import Option

from whytree.cli.terminal import progress, say


def compile(
    n_jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Processes to use.  [default: one for each processor]")
    ] = None,
) -> None:
    """Compile everything now, so that no later run has to.

    It takes a few minutes. Without it, each part is compiled when it is first used. Run it when you build a
    container's image.

    \b
    Example:
      whytree compile --n-jobs 4
    """
    from whytree.workflow.compiling import compile_kernels

    with progress("Compiling"):
        compile_kernels(n_jobs)
    say("Everything is compiled.")
