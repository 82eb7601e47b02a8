"""The two decorators that compile our Python.

The disk cache and the quick way to compile rest on private parts of Numba. Where a release changes
those, we do without, and say so: a start is then slower, but the results are the same.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from ..errors import KatanError
from .notices import say_once

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it runs without Numba's reference counting.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},  # infinities and NaNs keep their meaning
}
_NO_CACHE = "every start compiles"
_NO_PIPELINE = "compiling takes about twice as long"


def _do_without(consequence: str, error: Exception) -> None:
    say_once(f"{consequence}, because Numba {numba.__version__} has changed ({error})")


try:
    from . import cache
except (ImportError, AttributeError) as error:
    cache = None  # type: ignore[assignment]
    _do_without(_NO_CACHE, error)
try:
    from . import pipeline
except (ImportError, AttributeError) as error:
    pipeline = None  # type: ignore[assignment]
    _do_without(_NO_PIPELINE, error)


def compiled(function: Function) -> Function:
    """Mark a function that kernels call. It is compiled into each of them."""
    return register_jitable(pipeline_class=_callee_compiler, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, cached on disk, without the GIL."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(Function, _refuse_to_run)
    options = {**_OPTIONS, "nogil": True, "pipeline_class": _kernel_compiler}
    dispatcher = numba.njit(**options)(function)
    if cache:
        try:
            cache.attach(dispatcher, function)
        except (AttributeError, TypeError) as error:
            _do_without(_NO_CACHE, error)
    return cast(Function, dispatcher)


def _refuse_to_run(*_: Any) -> NoReturn:
    raise KatanError(
        "katan_env cannot run with NUMBA_DISABLE_JIT set, because its engine uses machine "
        "operations that plain Python does not have; unset NUMBA_DISABLE_JIT"
    )


@functools.cache
def _has_pipeline() -> bool:
    try:
        if pipeline:
            pipeline.check(_OPTIONS)
    except Exception as error:
        _do_without(_NO_PIPELINE, error)
        return False
    return bool(pipeline)


def _callee_compiler(*arguments: Any) -> Any:
    return (pipeline.CalleeCompiler if _has_pipeline() else Compiler)(*arguments)


def _kernel_compiler(*arguments: Any) -> Any:
    say_once("compiling, which takes some seconds the first time only")
    return (pipeline.KernelCompiler if _has_pipeline() else Compiler)(*arguments)
