"""The decorators that compile kernels, and the disk cache behind them."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing or slicing an array costs no atomic reference count. Callers allocate instead.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _PackageCache(caching.FunctionCache):
    """Numba notices edits to a kernel's own file only. This also notices edits to what it calls."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _SOURCES)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk should cost the cache, not the fit
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """A loop that Python calls."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel that runs so often that a call would show."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def called(function: Function) -> Function:
    """A part of a kernel that the compiler may leave as a call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


@contextmanager
def when_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` each time that a kernel is not in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            tell()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
