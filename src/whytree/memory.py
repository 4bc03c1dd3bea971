"""Refuse work that clearly cannot fit in memory, before the system has to kill it."""

import errno
import math
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from whytree.errors import WhytreeError

_SURELY_FITS = 1 << 26  # bytes; up to 64 MB, the files that hold the limits are not worth reading
# Where Linux keeps a container's limit, in versions 2 and 1 of cgroups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class OutOfMemoryError(WhytreeError, MemoryError):
    """Memory that ran out in the middle of the work."""


def memory_limit() -> float:
    """The least of the machine's memory and any cap on this process, in bytes. It is infinite if none is known."""
    limits = [_address_space_limit()]
    with suppress(AttributeError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def _address_space_limit() -> float:
    """The cap from `ulimit`, which counts memory that is reserved whether or not it is ever used."""
    with suppress(ImportError):  # Windows has no such caps
        import resource

        caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
        return min((cap for cap in caps if cap > 0), default=math.inf)
    return math.inf


def _address_space_in_use() -> int:
    """The bytes that this process has reserved, or 0 if that is not known."""
    with suppress(OSError):  # only Linux says
        return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    return 0


def need_memory(size: float, what: str, cure: str, reserved: float = 0) -> None:
    """Refuse work that will use `size` bytes, or reserve `reserved` more than the process has already."""
    if size > _SURELY_FITS:
        _check_fits(size, memory_limit(), what, cure)
    if reserved > _SURELY_FITS:
        _check_fits(reserved + _address_space_in_use(), _address_space_limit(), what, cure)


def _check_fits(size: float, limit: float, what: str, cure: str) -> None:
    if size > limit:
        raise WhytreeError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory, but there is {limit / 1e9:,.1f} GB; {cure}"
        )


@contextmanager
def explaining_shortage(doing: str, cure: str) -> Iterator[None]:
    """Turn a shortage of memory that no estimate foresaw into an error that says what to do."""
    try:
        yield
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        raise OutOfMemoryError(f"there is not enough memory for {doing}; {cure}") from None
