"""`katan train`."""

import argparse
import ast
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from katan_env.internal.engine import HOUSE_RULES
from katan_env.internal.games import ENVIRONMENT_OFFERS, TABLES
from katan_env.support import KatanError, as_path
from katan_env.support.files import numbered

from ..evaluation.studies import seed_folders
from ..registry import NAMES
from ..training import run as training
from ..training import study
from ..training.config import SETTINGS, Flag, Switch, TrainConfig, documentation, with_one_length
from ..training.config_file import read_settings
from ..training.curriculum import commonest_options, ranges_in
from ..training.folder import RunFolder
from ..user_code import check_backslashes, import_flags, imported_name
from .arguments import add_command
from .outputs import say

_ARGUMENTS = ("network_args", "algorithm_args")
_JSON_WORDS = {"true": True, "false": False, "null": None}


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.usage, add = "%(prog)s [--SETTING VALUE ...]", parser.add_argument
    add("--out", type=Path, help="a new folder for the run (runs/DATE-TIME)")
    add("--resume", type=Path, metavar="RUN", help="go on with this run or study")
    meaning = "train a study: a run for each seed, in OUT/seed-N"
    add("--seeds", type=_value, nargs="+", action="extend", metavar="N", help=meaning)
    add("--config", type=Path, metavar="TOML", help="settings; flags override them")
    for name, meaning, heading in documentation():
        add = parser.add_argument_group(heading).add_argument if heading else add
        add(f"--{name.replace('_', '-')}", **_flag_for(name, meaning.replace("`", "")))


def _flag_for(name: str, meaning: str) -> dict[str, Any]:
    default, pairs = SETTINGS[name].default, {"nargs": "+", "metavar": "KEY=VALUE", "help": meaning}
    if name in _ARGUMENTS:
        return pairs
    if name == "variants":
        return pairs | {"action": "append", "help": f"{meaning} Give the flag once for each."}
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    flag = {"help": meaning if shown in ("", None) else f"{meaning} ({shown})"}
    if SETTINGS[name].type in (Flag, Switch):
        return flag | {"action": argparse.BooleanOptionalAction}
    if name in HOUSE_RULES.keys() - TABLES:  # with no value, it is told what it takes
        return flag | {"type": _value, "nargs": "*", "metavar": "X"}
    is_text = isinstance(default, str) or name in ("board", "opponents", *TABLES)
    nargs = "+" if isinstance(default, tuple) else None
    return flag | {"type": str if is_text else _value, "nargs": nargs, "metavar": "X"}


def _value(text: str) -> Any:
    """A Python value, or one of JSON's three words. Anything else stays text."""
    if text in _JSON_WORDS:
        return _JSON_WORDS[text]
    check_backslashes(text)
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def _pairs_in(name: str, words: list[str]) -> Iterator[tuple[str, Any]]:
    for word in words:
        key, equals, text = word.partition("=")
        if isinstance(whole := _value(word), dict):  # as a sweep passes them
            yield from whole.items()
        elif equals:
            yield key, _value(text)
        else:
            raise KatanError(f"--{name.replace('_', '-')} takes words like KEY=VALUE, not {word}")


def _as_meant(name: str, given: Any) -> Any:
    """A sweep passes a list as one word. A flag with no value was meant as a switch."""
    if given == []:
        return True
    if name == "variants":
        swept = _value(given[0][0])
        return swept if isinstance(swept, list) else [dict(_pairs_in(name, it)) for it in given]
    if isinstance(given, list) and len(given) == 1 and name not in _ARGUMENTS:
        is_list = isinstance(given[0], str) and given[0].startswith("[")
        only = _value(given[0]) if is_list else given[0]
        return only if isinstance(only, list) else given
    return imported_name(given) if name in ("network", "reward", "algorithm") else given


@contextmanager
def _new_folder() -> Iterator[Path]:
    """Jobs that start in the same second each get their own. It goes again if it stays empty."""
    had_runs = (runs := Path("runs")).exists()
    for folder in numbered(runs / time.strftime("%Y%m%d-%H%M%S")):
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            for each in (folder, runs)[: 2 - had_runs]:
                each.rmdir()


def train(
    out: Path | None = None,
    resume: Path | None = None,
    config: Path | None = None,
    seeds: list[int] | None = None,
    **flags: Any,
) -> None:
    """Train agents by self-play."""
    if flags.get("steps") and "minutes" in flags:
        raise KatanError("give --minutes or --steps, not both")
    if seeds and "seed" in flags:
        raise KatanError("give --seed or --seeds, not both")
    if resume and out and as_path(out).resolve() != as_path(resume).resolve():
        raise KatanError("a resumed run stays in its folder; leave out --out")
    flags = {name: _as_meant(name, given) for name, given in flags.items()}
    settings = read_settings(config) if config else {}
    for name in flags.keys() & _ARGUMENTS:
        given = dict(_pairs_in(name, flags[name]))
        kept = {key: value for key, value in settings.get(name, {}).items() if key not in given}
        training.check_stored_choices({name: kept})
        flags[name] = kept | given
    training.check_stored_choices({key: settings[key] for key in settings.keys() - flags})
    settings |= with_one_length(flags)
    if resume:
        folder = study.resume(resume, seeds=seeds, **settings)
    else:
        with nullcontext(out) if out else _new_folder() as place:
            folder = study.train(place, TrainConfig(**settings), seeds=seeds)
    runs = seed_folders(folder)
    is_plain = str(folder) not in NAMES and not str(folder).startswith("-")
    words = [str(folder) if is_plain else f"./{folder}", *_rule_flags(runs[0] if runs else folder)]
    command = shlex.join(words) if os.name == "posix" else subprocess.list2cmdline(words)
    kind = "study" if runs else "run"
    say(f"The {kind} is complete. Try: katan evaluate {command}{import_flags()}")


def _rule_flags(run: Path) -> Iterator[str]:
    """Those that make `katan evaluate` play at one of the run's own tables."""
    file = RunFolder(run).config_file
    config: Any = TrainConfig(**read_settings(file))
    usual = commonest_options(TrainConfig(offers_per_turn=(ENVIRONMENT_OFFERS,)))
    if ENVIRONMENT_OFFERS in config.offers_per_turn:
        config = replace(config, offers_per_turn=(ENVIRONMENT_OFFERS,))
    if config.positions:
        yield from ("--positions", config.positions)
    for name, value in (options := commonest_options(config)).items():
        flag = name.replace("_", "-")
        if (name in usual and usual[name] == value) or name in ranges_in(options):
            continue
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield f"--{flag}"
            yield "unlimited" if value is None else str(file if isinstance(value, dict) else value)
