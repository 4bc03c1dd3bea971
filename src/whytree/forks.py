"""Refuse at once what would wait for ever in a forked process.

A fork copies no threads. If Polars had started some before the fork, the child waits for them at its first query.
"""

import os
import threading
from functools import cache

from whytree.errors import WhytreeError

_FIRST_PROCESS = os.getpid()
_TRIAL_TIMEOUT = 2.0  # seconds, for a query that takes a millisecond


def need_polars(what: str, cure: str = "") -> None:
    """Raise an error if Polars would hang in this process. Call it before any query.

    `what` is the work that needs Polars, and `cure` is another way out, if there is one.
    """
    if os.getpid() != _FIRST_PROCESS and not _trial_in(os.getpid()).is_set():
        other_cure = f"{cure}, or " if cure else ""
        raise WhytreeError(
            f"{what} needs Polars, which cannot run in a process that was forked after using it; "
            f'{other_cure}start processes by "spawn", or use Polars only after the fork'
        )


@cache
def _trial_in(process: int) -> threading.Event:
    """An event that is set once Polars has answered a small query in this process.

    The process's id is only the cache's key, so that a further fork makes a new trial.
    """
    import polars as pl

    answered = threading.Event()

    def query() -> None:
        pl.read_csv(b"text\na\n").to_series().str.contains("a")
        answered.set()

    threading.Thread(target=query, daemon=True).start()
    answered.wait(_TRIAL_TIMEOUT)
    return answered
