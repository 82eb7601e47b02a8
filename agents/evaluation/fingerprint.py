"""A checksum of a user's object: its attributes, its code, and whatever that code refers to.

Code counts as Python compiled it, so a comment does not. A library's code counts by its name.
A pickle would not do, since it holds a module's functions by name, and differs between processes.
"""

import dis
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..user_code import is_users_own

_PLAIN = (type(None), bool, int, float, complex, str)
_GENERATORS = ("Random", "RandomState", "Generator")  # Python's, NumPy's, torch's


def fingerprint(thing: Any, package: str, stand_in: Callable[[Any], Any]) -> str:
    """`package` is the user's even if it is installed. `stand_in` may replace what is met."""
    walk, total, waiting = _Walk(package), hashlib.sha256(), [thing]
    met: dict[int, tuple[int, Any]] = {}  # which also keeps an id from being used again
    while waiting:
        if type(each := waiting.pop()) is bytes:
            total.update(each)
        elif type(each) in _PLAIN:
            total.update(ascii([each]).encode())
        elif type(each) is tuple:
            waiting += [*each, len(each)]
        elif id(each) in met:
            waiting.append(met[id(each)][0])
        else:
            met[id(each)] = len(met), each
            with suppress(Exception):  # what cannot be looked into, such as a lock, has no parts
                waiting += walk.parts(stand_in(each))
    return total.hexdigest()[:16]


class _Walk:
    def __init__(self, package: str) -> None:
        self._package, self._imported = package, set[str]()

    def _is_own(self, module: str, file: str | None) -> bool:
        return module.partition(".")[0] in ("__main__", self._package) or is_users_own(file)

    def _has_own_class(self, kind: type) -> bool:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return self._is_own(kind.__module__, file)

    def parts(self, thing: Any) -> Iterable[Any]:
        match thing:
            case ModuleType():
                is_own = self._is_own(thing.__name__, vars(thing).get("__file__"))
                is_namespace = "__path__" in vars(thing) and not vars(thing).get("__file__")
                return _members(thing) if is_own or is_namespace else [thing.__name__]
            case type() if self._has_own_class(thing):
                return [thing.__bases__, *_members(thing)]
            case type():
                return [thing.__qualname__]
            case FunctionType():
                return self._of_function(thing)
            case MethodType():
                return [thing.__func__, thing.__self__]
            case CodeType():
                return [thing.co_code, thing.co_names, thing.co_consts, *self._imports(thing)]
            case CellType():
                return [thing.cell_contents]
        return self._of_object(thing)

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        yield function.__closure__  # a library's decorator may hold the user's function there
        space, code = function.__globals__, function.__code__
        if space.get("__file__") and not self._is_own(space["__name__"], space["__file__"]):
            yield code.co_qualname
            return
        yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
        yield from (space[name] for name in _operands(code, "LOAD_GLOBAL") if name in space)
        if any(True for _ in _operands(code, "IMPORT_NAME")):  # which may be a relative one
            yield from self._source_of(space.get("__package__") or "")

    def _imports(self, code: CodeType) -> Iterator[CodeType]:
        for name in _operands(code, "IMPORT_NAME"):
            yield from self._source_of(name)

    def _source_of(self, module: str) -> Iterator[CodeType]:
        """What a function imports only when it is called may not have been imported yet."""
        if not (top := module.partition(".")[0]) or top in self._imported:
            return
        self._imported.add(top)
        with suppress(ValueError, SyntaxError):
            if not (spec := find_spec(top)):
                return
            places = list(spec.submodule_search_locations or [spec.origin or ""])
            for place in map(Path, filter(os.path.isabs, places)):
                if self._is_own(top, str(place)):
                    for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
                        yield compile(file.read_bytes(), "", "exec", dont_inherit=True)

    def _of_object(self, thing: Any) -> Iterator[Any]:
        yield (kind := type(thing))
        torch = sys.modules.get("torch")
        if isinstance(thing, os.PathLike):
            yield os.fspath(thing)
        elif torch and isinstance(thing, torch.Tensor):
            yield thing.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
        elif kind in (set, frozenset):
            yield sorted(thing, key=repr)
        elif kind in (dict, list):
            yield tuple(thing.items() if kind is dict else thing)
        elif kind is property:
            yield thing.fget
        elif self._has_own_class(kind):
            yield getattr(thing, "__dict__", None)  # even if it refuses to be pickled
            yield from _as_pickled(thing)
        elif hasattr(thing, "__wrapped__"):  # as in a static method, or one compiled by Numba
            yield thing.__wrapped__
        elif not _is_transient(kind):
            yield from _as_pickled(thing)


def _as_pickled(thing: Any) -> list[Any]:
    return [list(part) if isinstance(part, Iterator) else part for part in thing.__reduce_ex__(4)]


def _is_transient(kind: type) -> bool:
    """Connections, files and locks, which `with` closes, and generators, which are reseeded."""
    return kind.__name__ in _GENERATORS or hasattr(kind, "__enter__") or hasattr(kind, "__aenter__")


def _members(space: Any) -> list[Any]:
    """Without what Python adds, such as the path of its file."""
    members = sorted(vars(space).items())
    return [(name, it) for name, it in members if callable(it) or not name.startswith("__")]


def _operands(code: CodeType, operation: str) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == operation)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _operands(inner, operation)
