"""whytree compile"""

from whytree.cli import options
from whytree.cli.terminal import progress, say


def compile(n_jobs: options.Threads = None) -> None:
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
