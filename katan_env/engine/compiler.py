"""The two decorators that compile our Python, and the disk cache behind them."""

import functools
import hashlib
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.cpu_options import FastMathOptions
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it runs without Numba's reference counting.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": FastMathOptions(
        {"arcp", "contract", "nsz", "reassoc"}
    ),  # infinities and NaNs keep their meaning
}
_IMPORT = re.compile(r"^from (\.[\w.]*|katan_env[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(function: Function) -> Function:
    """Mark a function that kernels call. It is compiled into each of them."""
    return register_jitable(**_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, cached on disk, without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:
        _say_once("no cache folder is writable, so every start compiles; set NUMBA_CACHE_DIR")
    return cast(Function, dispatcher)


@functools.cache
def _say_once(notice: str) -> None:
    print(f"katan_env: {notice}", file=sys.stderr, flush=True)


@functools.cache
def _source_and_imports(module_name: str) -> tuple[bytes, list[str]]:
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_bytes()
    imports = []
    for origin, names in _IMPORT.findall(source.decode()):
        parent = importlib.util.resolve_name(origin, module.__package__)
        children = [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
        imports += [child if child in sys.modules else parent for child in children]
    return source, imports


def source_digest(module_name: str) -> str:
    """A hash of a module and of all our modules that it imports, directly or not."""
    sources: dict[str, bytes] = {}
    waiting = [module_name]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imports = _source_and_imports(name)
            waiting += imports
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()  # type: ignore[attr-defined]
    return hashlib.sha256(b"".join([settings, *sorted(sources.values())])).hexdigest()[:16]


class _CacheFiles(caching.CompileResultCacheImpl):
    """Numba watches only a kernel's own file; these names change with its callees too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._digest = source_digest(function.__module__)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{self._digest}", abiflags))


class _Cache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = super().load_overload(sig, target_context)
        if loaded is None:
            _say_once("compiling, which takes some seconds the first time only")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _say_once(f"compiled code could not be cached: {error.strerror}")
