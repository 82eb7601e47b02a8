"""Users' own code, by name. A file never chooses code to run."""

import ast
import functools
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from katan_env.support import KatanError, as_path, checks, refused_as

IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)")
CODE_NAME = re.compile(r"(?:[A-Za-z_][\w.]*|.+?\.py):[A-Za-z_]\w*")  # by its module or its file
_QUOTED = re.compile(r"""(\w*)('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""", re.DOTALL)

_named_by_user: dict[str, str] = {}  # each module, as it was typed
_adopted: dict[str, Any] = {}


def import_named(name: str) -> Any:
    """For a name that the user typed: a module or a .py file, or a thing in one after a colon."""
    if name in _adopted:
        return _adopted[name]
    typed, attribute = _parts(name)
    if "" not in sys.path:  # a console script, unlike `python`, does not look in the current folder
        sys.path.append("")
    with refused_as(KatanError, f"cannot load {name}: ", ImportError, AttributeError, ValueError):
        module = _import_file(typed) if typed.endswith(".py") else importlib.import_module(typed)
        _named_by_user[module.__name__] = typed
        return getattr(module, attribute) if attribute else module


def imported_name(name: str) -> str:
    """A typed name of code is imported, and becomes `module:thing`. Others stay as they are."""
    if not CODE_NAME.fullmatch(name):
        return name
    import_named(name)
    typed, attribute = _parts(name)
    return f"{import_named(typed).__name__}:{attribute}"


def _parts(name: str) -> tuple[str, str]:
    typed, _, attribute = name.rpartition(":")
    return (typed, attribute) if CODE_NAME.fullmatch(name) else (name, "")


def _import_file(typed: str) -> ModuleType:
    """As a module of its own folder, so that it finds its neighbours, and other processes it."""
    if not (file := as_path(typed).absolute()).is_file():
        raise ImportError(f"{typed} does not exist")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    importlib.invalidate_caches()
    module = importlib.import_module(file.stem)
    if not ((found := getattr(module, "__file__", None)) and file.samefile(found)):
        raise ImportError(f"another module is called {file.stem} already; rename the file")
    return module


def read_arguments(name: str, brackets: str) -> tuple[list[Any], dict[str, Any]]:
    """The plain values in the brackets at the end of a name."""
    check_backslashes(brackets)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):  # of a backslash that stands for itself
            call = ast.parse(f"call{brackets}", mode="eval").body
        match call:
            case ast.Call(ast.Name(), values, pairs) if all(pair.arg for pair in pairs):
                keywords = {str(pair.arg): ast.literal_eval(pair.value) for pair in pairs}
                if len(keywords) == len(pairs):
                    return [ast.literal_eval(value) for value in values], keywords
    raise KatanError(
        f"cannot read the arguments of {checks.brief(name)}: give each once, as a plain Python "
        "value, with text in quotes, as in bots:Builder(depth=2, style='bold')"
    )


def check_backslashes(typed: str) -> None:
    """Python would read a part of a Windows path as a line break, a tab or the like."""
    for prefix, quoted in _QUOTED.findall(typed):
        escape = re.search(r"\\[abfnrtv0-7xuUN]", quoted.replace("\\\\", ""))
        if escape and "r" not in prefix.lower():
            raise KatanError(
                f"in {quoted[:200]}, {escape[0]} would stand for another character: "
                f"write r{quoted[:200]}, or a path with /"
            )


def find_imported(name: str) -> Any:
    """The thing `module:thing`, if its module is imported already. This runs no code."""
    if name in _adopted:
        return _adopted[name]
    if not (match := IMPORT_PATH.fullmatch(name)):
        raise KatanError(f"expected a name like module:thing, not {checks.brief(name)}")
    if (module := sys.modules.get(match[1])) is None:
        raise _not_named(name)
    if match[2] not in vars(module) and match[1] == "__main__":
        raise KatanError(
            f"{match[2]} was defined in the script or notebook that saved it; define it here "
            f"first, or move it to a module and import it from there: from MODULE import {match[2]}"
        )
    if match[2] not in vars(module):
        public = [each for each in vars(module) if not each.startswith("_")]
        raise KatanError(f"cannot load {name}: {checks.unknown('name', match[2], public)}")
    return vars(module)[match[2]]


def check_chosen_by_user(name: str) -> None:
    """Refuse a file's `module:thing` unless the user named the module, or wrote and imported it.

    Libraries are imported without anyone's asking, so a file may not pick a function of theirs.
    """
    module_name = name.partition(":")[0]
    if module_name in _named_by_user:
        return
    module = sys.modules.get(module_name)
    if module_name != "__main__" and not is_users_own(getattr(module, "__file__", None)):
        raise _not_named(name)
    if getattr(find_imported(name), "__module__", module_name) != module_name:
        raise _not_named(name)


@functools.cache
def is_users_own(file: str | None) -> bool:
    if file is None or {"site-packages", "dist-packages"} & set(Path(file).parts):
        return False
    # Where modules really came from. Homebrew's `sysconfig` names the standard library by a link.
    files = (sys.modules[name].__file__ for name in ("os", "katan_env", "katan_agents"))
    standard, *ours = (Path(str(each)).parent for each in files)
    folders = [standard, standard.with_name("DLLs"), *ours]
    return not any(Path(file).is_relative_to(folder) for folder in folders)


def search_path() -> list[str]:
    """Where this process finds modules, for another that must unpickle a user's classes."""
    return [os.path.abspath(folder) for folder in (*sys.path, "")]


def own_modules() -> list[ModuleType]:
    """Those imported so far that are neither installed libraries nor ours."""
    return [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and name == vars(module).get("__name__") != "__main__"
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and os.path.isabs(file)
        and is_users_own(file)
    ]


def imported_things(texts: Iterable[str]) -> dict[str, Any]:
    """For another process: each `module:thing` in these texts, and any that a checkpoint names."""
    names = [match[0] for text in texts for match in IMPORT_PATH.finditer(text)]
    kinds = [module.Network] if (module := sys.modules.get(f"{__package__}.nn")) else []
    for kind in kinds:
        kinds += kind.__subclasses__()
    names += [f"{kind.__module__}:{kind.__qualname__}" for kind in kinds]
    found = {}
    for name in names:
        with suppress(KatanError):  # the process that needs it will say so
            found[name] = find_imported(name)
    return found


def adopt(things: Mapping[str, Any]) -> None:
    """Take the `imported_things` of another process. Importing them could run a script anew."""
    _adopted.update(things)


def _not_named(name: str) -> KatanError:
    module_name = name.partition(":")[0]
    return KatanError(
        f"{name} is code, which runs only if you name its module: "
        f"if you trust it, pass --import {module_name}, or in Python import it first"
    )


def import_flags() -> str:
    """The flags with which a later command would name the same modules."""
    modules = (f'"{it}"' if " " in it else it for it in sorted(_named_by_user.values()))
    return "".join(f" --import {module}" for module in modules)
