"""The two decorators that compile our Python, and the disk cache behind them."""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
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
_OUR_PACKAGES = ("katan_env", "katan_agents")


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


def _imported_names(statements: list[ast.stmt], package: str | None) -> Iterator[str]:
    """What a module imports into its globals, which is all that a kernel can refer to."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            origin = "." * statement.level + (statement.module or "")
            parent = importlib.util.resolve_name(origin, package)
            for alias in statement.names:
                child = f"{parent}.{alias.name}"
                yield child if child in sys.modules else parent
        elif isinstance(statement, ast.If | ast.Try | ast.With):
            yield from _imported_names([*ast.walk(statement)][1:], package)  # type: ignore[arg-type]


@functools.cache
def _source_and_imports(module_name: str) -> tuple[bytes, list[str]]:
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_bytes()
    return source, list(_imported_names(ast.parse(source).body, module.__package__))


@functools.cache
def _may_hold_callees(name: str, importer: str) -> bool:
    """Our modules, those of the importer's own package, and loose ones in its folder."""
    if not (file := getattr(sys.modules.get(name), "__file__", None)):
        return False
    if name.partition(".")[0] in (*_OUR_PACKAGES, importer.partition(".")[0]):
        return True
    return Path(file).parent == Path(str(sys.modules[importer].__file__)).parent


@functools.cache
def source_digest(module_name: str) -> str:
    """A hash of a module and of all our modules that it imports, directly or not."""
    sources: dict[str, bytes] = {}
    waiting = [module_name]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imports = _source_and_imports(name)
            waiting += [each for each in imports if _may_hold_callees(each, name)]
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
