"""Numba's disk cache, under file names that change with a kernel's callees and with the CPU.

Numba alone watches only the kernel's own file, and gives every CPU the same file names. This builds
on its private classes, so `attach` raises if they no longer do what we need.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import caching, codegen

from .notices import say_once
from .sources import source_digest

_config: Any = numba.config


@functools.cache
def _machine_tag() -> str:
    """The CPU's name, and a hash of all else but the sources that shapes the machine code."""
    name = _config.CPU_NAME or llvm.get_host_cpu_name()
    features = _config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    settings = (features, numba.__version__, _config.BOUNDSCHECK, int(_config.OPT))
    return f"{name}-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"


def _tag(function: Callable[..., Any]) -> str:
    return f"{source_digest(function.__module__)}-{_machine_tag()}"


class _Files(caching.CompileResultCacheImpl):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._tag = _tag(function)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{self._tag}", abiflags))


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = super().load_overload(sig, target_context)
        # Two processes that save different signatures at once can pick the same data file.
        return loaded if loaded and loaded.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            say_once(f"compiled code could not be cached: {error.strerror}")


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    try:
        cache = _Cache(function)
    except RuntimeError:
        return say_once("no cache folder is writable, so every start compiles; set NUMBA_CACHE_DIR")
    if _tag(function) not in cache._cache_file._index_path:
        raise AttributeError("it no longer lets us name the cache's files")
    if not isinstance(dispatcher._cache, caching.NullCache):
        raise AttributeError("a dispatcher holds its cache in another way")
    dispatcher._cache = cache
