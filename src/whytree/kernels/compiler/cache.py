"""The disk cache of compiled kernels.

Numba's own would ignore an edit to a kernel's parts, could not be read where it cannot be written, and has one index
for all of a kernel's signatures, which two processes that compile at once can spoil. Here each has a file to itself.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

_KERNELS = Path(__file__).parents[1]
_SOURCE_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_KERNELS.rglob("*.py")))).hexdigest()


def cache_folders() -> list[Path]:
    """Where kernels are looked for, in order. They are saved in the first that can be written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "whytree")]
    return [_KERNELS / "__pycache__", Path(user_cache_dir("whytree", appauthor=False))]


def can_be_saved() -> bool:
    """Whether any of the folders can be written."""
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return True
    return False


def cache_for(function: Callable[..., Any]) -> caching.NullCache:
    """A kernel's cache. One from outside this package gets none, since an edit to it would not be noticed."""
    if not Path(function.__code__.co_filename).is_relative_to(_KERNELS):
        return caching.NullCache()
    return KernelCache(f"{function.__module__}.{function.__name__}")


class KernelCache(caching.NullCache):
    """The compiled forms of one kernel."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _file_name(self, signature: Any, codegen: Any) -> str:
        """A name that changes with anything on which the machine code depends."""
        processor = codegen.magic_tuple()
        versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, _SOURCE_HASH)
        key = repr((str(signature), processor, versions, numba.config.BOUNDSCHECK))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel, or None if it is missing or damaged."""
        name = self._file_name(sig, target_context.codegen())
        for folder in cache_folders():
            with suppress(Exception):  # unpickling a damaged file can raise nearly anything
                return compiler.CompileResult._rebuild(target_context, *pickle.loads((folder / name).read_bytes()))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Save a compiled kernel, if there is anywhere to. A full disk should cost the cache and not the fit."""
        name = self._file_name(sig, cres.codegen)
        contents = serialize.dumps(cres._reduce())
        for folder in cache_folders():
            unfinished = folder / f"{uuid.uuid4().hex}.tmp"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(contents)
                os.replace(unfinished, folder / name)
                return
            except OSError:
                with suppress(OSError):
                    unfinished.unlink()
