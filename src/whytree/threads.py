"""Share work among threads, in a way that Ctrl-C can stop and a progress bar can follow."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import TypeVar

from whytree.errors import WhytreeError, noting_as_here

Job = TypeVar("Job")
Result = TypeVar("Result")

# Polars sets up Ctrl-C so that it does not end a wait. So a wait wakes this often, in seconds, to let Python see it.
_POLL_INTERVAL = 0.1
_MAX_THREADS = 1024  # in effect no limit, since each caller says how many it wants

# Called with what is being done, the jobs finished and the jobs in all.
watcher: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watch: Callable[[str, int, int], None] | None) -> Iterator[None]:
    """Report the progress of the work inside the block to `watch`."""
    token = watcher.set(watch)
    try:
        yield
    finally:
        watcher.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` asks for.

    None and -1 mean every processor that is ours to use, -2 all but one, and so on.
    """
    if n_jobs is None:
        n_jobs = -1
    elif not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise WhytreeError(f"n_jobs={n_jobs!r} is not supported; use a number of threads, or None for all")
    if n_jobs > 0:
        return int(n_jobs)
    return max(1, _usable_processors() + 1 + n_jobs)


def _usable_processors() -> int:
    """All that this process may run on or, in a worker of joblib's such as `GridSearchCV` starts, its share of them."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parallel = sys.modules.get("joblib.parallel")
    if parallel is None or not parallel.get_active_backend()[0].nesting_level:
        return usable
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets this in its processes, but cannot for its threads
    return min(usable, int(share)) if share.isdecimal() else 1


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only when needed and are kept: starting them is a tenth of a small fit.
    return ThreadPoolExecutor(max_workers=_MAX_THREADS, thread_name_prefix="whytree")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a fork copies the pool but not its threads


def in_threads(
    work: Callable[[Job], Result], jobs: Sequence[Job], threads: int, doing: str | None = None
) -> list[Result]:
    """The result of `work` for each job, in the jobs' order, from up to so many threads.

    Work that says what it is `doing` may be long. It reports progress, and stays off the calling thread, which is then
    free to notice Ctrl-C.
    """
    if doing is None and min(threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    pending = deque(enumerate(jobs))
    watch = watcher.get()
    results: dict[int, Result] = {}

    def report() -> None:
        if watch and doing:
            watch(doing, len(results), len(jobs))

    def drain() -> None:
        """Take jobs until none is left. A failure stops the other threads from starting more."""
        while True:
            try:
                number, job = pending.popleft()
            except IndexError:
                return
            try:
                results[number] = work(job)
            except BaseException:
                pending.clear()
                raise
            report()

    caller_works = doing is None
    n_helpers = min(threads, len(jobs))
    if caller_works:
        n_helpers -= 1
    report()
    try:
        helpers = [_pool().submit(noting_as_here(drain)) for _ in range(n_helpers)]
        if caller_works:
            drain()
        while wait(helpers, _POLL_INTERVAL).not_done:
            pass
        for helper in helpers:
            helper.result()  # raises whatever its job raised
    finally:
        pending.clear()
    return [results[number] for number in range(len(jobs))]


def prefetched(work: Callable[[Job], Result], jobs: Iterable[Job], count: int) -> Iterator[Result]:
    """The result of `work` for each job, in order, with so many more already under way in other threads."""
    running: deque[Future[Result]] = deque()
    for job in jobs:
        running.append(_pool().submit(noting_as_here(work), job))
        if len(running) > count:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def spans(total: int, size: int) -> list[range]:
    """The numbers below `total`, cut into nearly equal ranges of at most `size`."""
    count = math.ceil(total / max(1, size))
    return [range(total * i // count, total * (i + 1) // count) for i in range(count)]
