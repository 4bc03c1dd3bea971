"""Refuse work that clearly cannot fit in memory, before the system has to kill it."""

import math
import os
from contextlib import suppress
from pathlib import Path

from whytree.errors import WhytreeError

_SURELY_FITS = 1 << 26
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """In bytes: the least of the machine's memory and any cap on this process. Infinite where it cannot be known."""
    limits = [math.inf]
    with suppress(ImportError):  # Windows has none of these
        import resource

        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def need_memory(size: float, what: str, cure: str) -> None:
    if size > _SURELY_FITS and size > (limit := memory_limit()):
        raise WhytreeError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory, but there is {limit / 1e9:,.1f} GB; {cure}"
        )
