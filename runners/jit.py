"""Compiler flags and the cache of compiled kernels, in one place.

Numba notices edits to a kernel's own file only. So the cache folder is named after every source file beside
the kernel, and a kernel may call only kernels of its own folder, of `tensors` and of `draws`. Its constants
may also come from `units`.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from littlebang.runners.files import private_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# All of `fastmath` except the promise of finite numbers, which would compile NaN checks away.
_FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}


@cache
def cache_folder() -> Path:
    """A private folder on node-local disk. Cached kernels are run as code, so nobody else may write there."""
    return private_folder("kernels")


def compile_lock() -> FileLock:
    """Held while compiling, so that the workers of one node compile once."""
    return FileLock(cache_folder() / "lock")


@cache
def _source_hash(folder: Path) -> str:
    shared = [Path(__file__).with_name(name) for name in ("jit.py", "tensors.py", "draws.py", "units.py")]
    sources = b"".join(path.read_bytes() for path in [*shared, *sorted(folder.glob("*.py"))])
    return hashlib.blake2b(sources, digest_size=8).hexdigest()


class _SelfContainedLibrary(JITCodeLibrary):
    """A kernel's machine code, which calls only its own copies of other kernels.

    Numba optimises each copy anew, so copies can round differently, and it leaves the choice among them to
    the linker. A process that has compiled the kernels would then differ from one that has loaded them.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()  # type: ignore[misc]
        for function in self._final_module.functions:  # type: ignore[attr-defined]
            if function.name.startswith("_ZN") and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"


class _Pipeline(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SelfContainedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def _compile(function: Function, **options: Any) -> Function:
    shared = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    own = cache_folder() / _source_hash(Path(inspect.getfile(function)).parent)
    numba.config.CACHE_DIR = str(own)  # type: ignore[attr-defined]
    try:
        options |= {"pipeline_class": _Pipeline, "no_cfunc_wrapper": True}
        decorate = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST, **options)
        return cast(Function, decorate(function))
    finally:
        numba.config.CACHE_DIR = shared  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """Compile a function that allocates nothing. Calls to it then count no references."""
    return _compile(function, _nrt=False)


def inline(function: Function, fastmath: set[str] | bool = _FAST) -> Function:
    """Merge a function that allocates nothing into the kernels that call it, so that their loops vectorise.

    From Python it runs uncompiled, which saves a quarter of the time of compiling.
    """
    register = register_jitable(error_model="numpy", fastmath=fastmath, _nrt=False, forceinline=True)
    return cast(Function, register(function))


def algebra(function: Function) -> Function:
    """An `inline` function of finite numbers. Terms with a factor of constant zero then vanish."""
    return inline(function, fastmath=True)
