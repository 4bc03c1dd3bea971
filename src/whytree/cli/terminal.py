"""Notes and progress, which go to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from whytree.threads import watched

_PATIENCE = 1.0  # seconds before a bar shows. Quicker work gets none, and does not wait for Rich to be imported.
_announced = threading.Lock()  # never released, so that only the first thread to compile says so


def say(text: str) -> None:
    """Write a line for the user that is no part of the result."""
    sys.stderr.write(f"{text}\n")
    sys.stderr.flush()


@contextmanager
def progress(doing: str, shown: bool = True) -> Iterator[None]:
    """Show on a terminal how long work is going, and say if kernels have to be compiled."""
    from whytree.kernels.compiler.jit import when_compiling

    with _progress_bar(doing) if shown and sys.stderr.isatty() else nullcontext(), when_compiling(_announce_compiling):
        yield


@contextmanager
def _progress_bar(doing: str) -> Iterator[None]:
    """A bar that another thread draws once the work has taken a while, and that vanishes when it ends."""
    finished = threading.Event()
    latest = [(doing, 0, 0)]

    def watch(stage: str, done: int, total: int) -> None:
        latest[0] = (stage, done, total) if done < total else ("Working", 0, 0)

    drawer = threading.Thread(target=_draw_until, args=(finished, latest), daemon=True)
    drawer.start()
    try:
        with watched(watch):
            yield
    finally:
        finished.set()
        drawer.join()


def _draw_until(finished: threading.Event, latest: list[tuple[str, int, int]]) -> None:
    """`latest` holds the stage, and its jobs done and in all."""
    if finished.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        shown = ("", 0)
        while not finished.wait(1 / bar.live.refresh_per_second):
            stage, done, total = latest[0]
            if (stage, total) != shown:  # a task cannot go back to having no total
                bar.remove_task(task)
                task = bar.add_task(stage, total=total or None)
                shown = (stage, total)
            bar.update(task, completed=done)


def _announce_compiling() -> None:
    if _announced.acquire(blocking=False):
        say("Compiling a part that has not yet run on this machine. It is kept, and takes up to about 20 seconds.")
