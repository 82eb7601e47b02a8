"""The two decorators that compile our Python.

The disk cache and the quick way to compile rest on private parts of Numba. Where a release changes
those, we do without, and say so: a start is then slower, but the results are the same. A user can
ask for that too, with KATAN_PLAIN_NUMBA=1. Sums may then be rounded as on another CPU.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba.extending import register_jitable

from ..errors import KatanError
from .cache_key import IS_PLAIN, VARIABLE, say_once

Function = TypeVar("Function", bound=Callable[..., Any])

_PLAIN_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},  # infinities and NaNs keep their meaning
}
# Compiled code never allocates, so it runs without Numba's reference counting.
_OPTIONS = {**_PLAIN_OPTIONS, "_nrt": False, "no_cfunc_wrapper": True}
_NO_CACHE = "every start compiles"
_NO_PIPELINE = "compiling takes about twice as long"


def _do_without(consequence: str, error: Exception) -> None:
    say_once(f"{consequence}, because Numba {numba.__version__} has changed ({error})")


if IS_PLAIN:
    from . import plain_cache

    say_once(f"{VARIABLE} is set, so compiling takes longer")
else:
    from numba.core.compiler import Compiler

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
    options = _PLAIN_OPTIONS if IS_PLAIN else {**_OPTIONS, "pipeline_class": _callee_compiler}
    return register_jitable(**options)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, cached on disk, without the GIL."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(Function, _refuse_to_run)
    if IS_PLAIN:
        return cast(Function, plain_cache.cached_kernel(function, _PLAIN_OPTIONS | {"nogil": True}))
    options = {**_OPTIONS, "nogil": True, "pipeline_class": _kernel_compiler}
    dispatcher = numba.njit(**options)(function)
    if cache:
        try:
            cache.attach(dispatcher, function)
        except (AttributeError, TypeError) as error:
            _do_without(_NO_CACHE, error)
    return cast(Function, dispatcher)


def call_and_bind(kernel: Any, *arguments: Any) -> Callable[[], Any]:
    """Call a kernel, and return a way to repeat the call that skips finding the arguments' types.

    That search takes longer than a move. The arrays must keep their type and shape.
    """
    kernel(*arguments)
    versions = [] if IS_PLAIN else list(kernel.overloads.values())
    return functools.partial(versions[0].entry_point if len(versions) == 1 else kernel, *arguments)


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
