"""Have other processes compile kernels ahead of their use. One process can compile only one at a time."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from whytree.errors import WhytreeError
from whytree.kernels.compiler.cache import can_be_saved
from whytree.kernels.compiler.jit import when_compiling
from whytree.threads import in_threads, thread_count

# The parts of `whytree.rehearsal` that between them use every kernel, with the slowest to compile first.
_REHEARSALS = (
    "large tree",
    "forest",
    "sparse forest with another loss",
    "sparse tree with another loss",
    "forest with another loss",
    "tree with another loss",
    "sparse forest",
    "sparse tree",
    "tree",
)


def _command(*rehearsals: str) -> list[str]:
    return [sys.executable, "-P", "-m", "whytree.rehearsal", *rehearsals]  # -P keeps the user's folder off the path


def compile_kernels(n_jobs: int | None = None) -> None:
    """Compile all of whytree's fast code now, so that no later call on this kind of processor has to wait for that.

    Otherwise each part is compiled when it is first used. It takes a few minutes, and the result is kept on disk, so
    run it once when you build a container's image. Whatever is already compiled is left as it is.

    n_jobs: how many processes share the work. By default there is one for each processor.

    Example:
        >>> import whytree
        >>> whytree.compile_kernels(n_jobs=2)  # doctest: +SKIP
    """
    if not can_be_saved():
        raise WhytreeError("there is no folder in which to keep what is compiled; name one in NUMBA_CACHE_DIR")

    running: list[subprocess.Popen[str]] = []

    def rehearse(name: str) -> None:
        with subprocess.Popen(_command(name), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            running.append(process)
            _, errors = process.communicate()
        if process.returncode:
            *_, last_line = ["it was stopped", *errors.splitlines()]
            raise WhytreeError(f"compiling for a {name} failed: {last_line}")

    try:
        in_threads(rehearse, _REHEARSALS, thread_count(n_jobs), "Compiling")
    finally:
        for process in running:  # after an interrupt, which they may not have had
            process.kill()


@contextmanager
def compiling_ahead(forest: bool, threads: int) -> Iterator[None]:
    """If the fit in the block has to compile, let a second process start on what the fit will need last."""
    with ExitStack() as stack:

        @cache
        def start_helper() -> None:
            if threads == 1 or not can_be_saved():
                return
            command = _command("small nodes", "answers") if forest else _command("answers")
            nowhere = subprocess.DEVNULL
            with suppress(OSError):  # the fit can do without it
                helper = stack.enter_context(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))
                stack.callback(helper.kill)

        with when_compiling(start_helper):
            yield
