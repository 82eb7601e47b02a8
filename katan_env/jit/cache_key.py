"""What tells one compiled version of a kernel from another.

Numba alone watches only the kernel's own file, and gives every CPU the same file names.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding as llvm

from .plain import IS_PLAIN
from .sources import source_digest

_config: Any = numba.config


def cache_key(function: Callable[..., Any]) -> str:
    return f"{source_digest(function.__module__)}-{_machine_tag()}"


@functools.cache
def _machine_tag() -> str:
    """The CPU's name, and a hash of all else but the sources that shapes the machine code."""
    name = _config.CPU_NAME or llvm.get_host_cpu_name()
    settings = (_features(), numba.__version__, _config.BOUNDSCHECK, int(_config.OPT), IS_PLAIN)
    return f"{name}-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"


def _features() -> object:
    if _config.CPU_FEATURES is not None:
        return _config.CPU_FEATURES
    try:
        return llvm.get_host_cpu_features().flatten(), bool(_config.ENABLE_AVX)
    except RuntimeError:  # LLVM cannot tell on some systems, and Numba then uses none
        return ""
