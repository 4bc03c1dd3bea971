"""The decorators that compile kernels, and the disk cache behind them."""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, codegen, compiler, event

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


class _Part(codegen.JITCodeLibrary):
    """Numba would optimise and assemble each part, and again inside each caller. This leaves that to the kernel."""

    attributes: tuple[str, ...] = ()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "available_externally"
                for attribute in self.attributes:
                    function.add_function_attribute(attribute)


class _Whole(codegen.JITCodeLibrary):
    """Parts are private to the kernel, so that a call passes only those fields of a named tuple that are used."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "available_externally":
                function.linkage = "internal"
        super()._optimize_final_module()


def _compiled(function: Function, library: type, attributes: tuple[str, ...] = (), **options: bool) -> Any:
    class Pipeline(compiler.Compiler):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.attributes = attributes
            self.state.library.enable_object_caching()

        def compile_extra(self, func: Any) -> Any:
            collecting = gc.isenabled()
            gc.disable()  # compiling makes millions of objects, and searching them for garbage is time lost
            try:
                return super().compile_extra(func)
            finally:
                if collecting:
                    gc.enable()

    return njit(pipeline_class=Pipeline, **_OPTIONS, **options)(function)


def kernel(function: Function) -> Function:
    """A loop that Python calls."""
    compiled = _compiled(function, _Whole, nogil=True)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel that is copied into each caller."""
    return cast(Function, _compiled(function, _Part, forceinline=True, no_cpython_wrapper=True))


def called(function: Function) -> Function:
    """A part that gets the registers to itself. Its loops are not unrolled, which on a few rows would only cost."""
    return cast(
        Function, _compiled(function, _Part, ("noinline", "optsize"), forceinline=False, no_cpython_wrapper=True)
    )


def vectorised(function: Function) -> Function:
    """A part whose loops are long, and are worth unrolling."""
    return cast(Function, _compiled(function, _Part, ("noinline",), forceinline=False, no_cpython_wrapper=True))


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
