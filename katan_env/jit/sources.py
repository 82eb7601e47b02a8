"""Which source files go into a kernel."""

import ast
import functools
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_OUR_PACKAGES = ("katan_env", "katan_agents")
_DEFINITION = re.compile(rb"\n\n\n(?:def |class |@)|\Z")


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
