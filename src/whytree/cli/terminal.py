"""Notes and progress, which go to standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from whytree.threads import watched

_PATIENCE, _TICK = 1.0, 0.1  # seconds before progress shows, and between looks at it
_CLEAR = "\r\x1b[K"


def say(text: str) -> None:
    sys.stderr.write(f"{_CLEAR * sys.stderr.isatty()}{text}\n")
    sys.stderr.flush()


@contextmanager
def progress(doing: str, shown: bool = True) -> Iterator[None]:
    """Show what is being done if it takes over a second, and say if kernels have to be compiled."""
    from whytree.kernels.compiler.jit import when_compiling

    state, finished = (doing, 0, 0), threading.Event()

    def watch(stage: str, done: int, total: int) -> None:
        nonlocal state
        state = (stage, done, total) if done < total else ("Working", 0, 0)

    def tick() -> None:
        start, said = time.monotonic(), ("", 0)
        while shown and not finished.wait(_TICK):
            (stage, done, total), seconds = state, time.monotonic() - start
            share = done / total if total else 0
            line = f"{stage}: {f'{share:.0%}, ' if total else ''}{seconds:.0f} s"
            if seconds >= _PATIENCE and sys.stderr.isatty():
                sys.stderr.write(f"{_CLEAR}{'█' * int(20 * share):░<20} {line}")
                sys.stderr.flush()
            elif seconds >= _PATIENCE and said != (stage, int(4 * share)):  # a log gets a line for each quarter
                said = (stage, int(4 * share))
                say(line)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        with watched(watch), when_compiling(_announce_compiling):
            yield
    finally:
        finished.set()
        ticker.join()
        sys.stderr.write(_CLEAR * sys.stderr.isatty())


_announced = threading.Lock()  # never released, so that only the first thread to compile says so


def _announce_compiling() -> None:
    if _announced.acquire(blocking=False):
        say("Compiling a part that has not yet run on this machine. It is kept, and takes up to about 20 seconds.")
