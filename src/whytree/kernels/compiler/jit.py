"""The decorators that compile kernels.

A kernel is a function that Python calls. Its parts are the `inlined` and `called` functions that it uses.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from llvmlite import binding
from numba import __version__ as numba_version
from numba import njit
from numba.core import caching, codegen, compiler, compiler_machinery, event, typed_passes, untyped_passes

from whytree.kernels.compiler.cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing or slicing an array costs no atomic reference count. Callers allocate instead.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# The private parts of Numba that the classes here call or override. An override of one that had gone would be ignored.
_HOOKS = (
    (caching.NullCache, "load_overload"),
    (caching.NullCache, "save_overload"),
    (compiler.CompileResult, "_reduce"),
    (compiler.CompileResult, "_rebuild"),
    (codegen.JITCodeLibrary, "_optimize_final_module"),
    (codegen.JITCodeLibrary, "_optimize_functions"),
    (compiler.Compiler, "compile_extra"),
)

# Those of Numba's passes that kernels need. The rest are for closures, `with` blocks, array expressions and reference
# counts, which kernels do not have, and would add a fifth to the time that compiling takes.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


def _need_hook(owner: Any, name: str) -> None:
    if not hasattr(owner, name):
        raise ImportError(
            f"whytree cannot work with Numba {numba_version}, which has no {name}; "
            "install a version that whytree's requirements allow"
        )


for _owner, _name in _HOOKS:
    _need_hook(_owner, _name)


def _definitions(module: Any, linkage: str) -> list[Any]:
    """The functions with this linkage whose bodies are in an LLVM module."""
    return [each for each in module.functions if not each.is_declaration and each.linkage.name == linkage]


class _Library(codegen.JITCodeLibrary):
    """Code that is only tidied as it is added, where Numba would optimise each function in full."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, binding.create_pass_builder(self._codegen._tm, binding.create_pipeline_tuning_options()))


class _PartLibrary(_Library):
    """The code of a part, which is left for the kernel to optimise and assemble.

    Numba would do both for the part, and again inside each of its callers.
    """

    def _optimize_final_module(self) -> None:
        for function in _definitions(self._final_module, "external"):
            function.linkage = "available_externally"  # LLVM makes no machine code for these


class _CalledPartLibrary(_PartLibrary):
    """The code of a part that is never inlined."""

    def _optimize_final_module(self) -> None:
        for function in _definitions(self._final_module, "external"):
            function.add_function_attribute("noinline")
        super()._optimize_final_module()


class _KernelLibrary(_Library):
    """The code of a kernel and all of its parts, optimised once as a whole.

    Parts become private to the kernel, so that a call passes only those fields of a named tuple that are used.
    """

    has_long_loops = True

    def _optimize_final_module(self) -> None:
        for function in _definitions(self._final_module, "available_externally"):
            function.linkage = "internal"
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = self.has_long_loops
        tuning.loop_unrolling = self.has_long_loops
        tuning.loop_interleaving = self.has_long_loops
        passes = binding.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _ShortLoopKernelLibrary(_KernelLibrary):
    """The code of a kernel whose loops are neither vectorised nor unrolled."""

    has_long_loops = False


def _compiled(function: Function, library: type, **options: bool) -> Any:
    """A Numba dispatcher for the function, which compiles it into this class of library when it is first used."""

    class Pipeline(compiler.Compiler):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()

        def define_pipelines(self) -> list[Any]:
            manager = compiler_machinery.PassManager("nopython")
            for each in _PASSES:
                manager.add_pass(each)
            manager.finalize()
            return [manager]

        def compile_extra(self, func: Any) -> Any:
            was_collecting = gc.isenabled()
            gc.disable()  # compiling makes millions of objects, and searching them for garbage is time lost
            try:
                return super().compile_extra(func)
            finally:
                if was_collecting:
                    gc.enable()

    return njit(pipeline_class=Pipeline, **_OPTIONS, **options)(function)


def kernel(function: Function, library: type = _KernelLibrary) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = _compiled(function, library, nogil=True)
    _need_hook(compiled, "_cache")
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


def kernel_of_short_loops(function: Function) -> Function:
    """Compile a kernel with its loops left as they are written. On a few rows, unrolling them would only cost."""
    return kernel(function, _ShortLoopKernelLibrary)


def inlined(function: Function) -> Function:
    """Compile a part of a kernel that is copied into each caller."""
    return cast(Function, _compiled(function, _PartLibrary, forceinline=True, no_cpython_wrapper=True))


def called(function: Function) -> Function:
    """Compile a part of a kernel that stays a separate function, so that its loops get the registers to themselves."""
    return cast(Function, _compiled(function, _CalledPartLibrary, forceinline=False, no_cpython_wrapper=True))


def called_and_cached(function: Function) -> Function:
    """Compile a large `called` part, and keep it on disk, so that another process can prepare it for this one."""
    compiled: Any = called(function)
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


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
