"""What tells one compiled version of a kernel from another.

Numba alone watches only the kernel's own file, and gives every CPU the same file names. Our key
covers all the sources that go into a kernel, and the CPU, so machines can share one folder.
"""

import ast
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm

VARIABLE = "KATAN_PLAIN_NUMBA"  # turns off our use of Numba's private parts
IS_PLAIN = os.environ.get(VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off")

_OUR_PACKAGES = ("katan_env", "katan_agents")
_DEFINITION = re.compile(rb"\n\n\n(?:def |class |@)|\Z")
_config: Any = numba.config
NO_FOLDER = "no cache folder is writable, so every start compiles; set NUMBA_CACHE_DIR"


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


def _statements_to_last_import(source: bytes) -> list[ast.stmt]:
    """Parsing whole modules would take a fifth of the time that importing us takes."""
    after_imports = next(_DEFINITION.finditer(source, max(source.rfind(b"import"), 0)))
    try:
        return ast.parse(source[: after_imports.start()]).body
    except SyntaxError:  # the cut fell inside a string
        return ast.parse(source).body


@functools.cache
def _source_and_imports(module_name: str) -> tuple[bytes, list[str]]:
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_bytes()
    return source, list(_imported_names(_statements_to_last_import(source), module.__package__))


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
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]


@functools.cache
def say_once(notice: str) -> None:
    print(f"katan_env: {notice}", file=sys.stderr, flush=True)
