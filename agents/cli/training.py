"""`katan train`."""

import argparse
import ast
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from dataclasses import Field, replace
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.internal.games import ENVIRONMENT_OFFERS
from katan_env.support.files import as_path

from ..evaluation.studies import seed_folders
from ..registry import NAMES
from ..training import run as training
from ..training import study
from ..training.config import SETTINGS, TrainConfig, read_settings, with_one_length
from ..training.curriculum import commonest_options
from ..training.folder import RunFolder
from ..user_code import check_backslashes, import_flags, imported_name
from .arguments import add_command
from .terminal import say

_JSON_WORDS = {"true": True, "false": False, "null": None}


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("--out", type=Path, help="a new folder for the run (runs/DATE-TIME)")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="go on with this run or study")
    meaning = "train a study: a run for each seed, in OUT/seed-N"
    parser.add_argument(
        "--seeds", type=_value, nargs="+", action="extend", metavar="N", help=meaning
    )
    parser.add_argument("--config", type=Path, metavar="TOML", help="settings; flags override them")
    for name, setting in SETTINGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **_flag_for(setting))


def _flag_for(setting: "Field[Any]") -> dict[str, Any]:
    default, meaning = setting.default, setting.metadata["meaning"]
    if setting.name == "network_args":
        return {"nargs": "+", "metavar": "KEY=VALUE", "help": meaning}
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    flag = {"help": meaning if shown in ("", None) else f"{meaning} ({shown})"}
    if setting.type in (bool, bool | None):
        return flag | {"action": argparse.BooleanOptionalAction}
    is_text = isinstance(default, str) or setting.name in ("board", "opponents")
    return flag | {
        "type": str if is_text else _value,
        "nargs": "+" if isinstance(default, tuple) else None,
        "metavar": "X",
    }


def _value(text: str) -> Any:
    """A Python value, or one of JSON's three words. Anything else stays text."""
    if text in _JSON_WORDS:
        return _JSON_WORDS[text]
    check_backslashes(text)
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def _read_arguments(pairs: list[str]) -> Iterator[tuple[str, Any]]:
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise KatanError(f"--network-args takes KEY=VALUE, such as width=32, not {pair}")
        yield key, _value(text)


def train(
    out: Path | None = None,
    resume: Path | None = None,
    config: Path | None = None,
    seeds: list[int] | None = None,
    **flags: Any,
) -> None:
    """Train agents by PPO self-play."""
    if flags.get("steps") and "minutes" in flags:
        raise KatanError("give --minutes or --steps, not both")
    if seeds and "seed" in flags:
        raise KatanError("give --seed or --seeds, not both")
    if resume and out and as_path(out).resolve() != as_path(resume).resolve():
        raise KatanError("a resumed run stays in its folder; leave out --out")
    flags |= {key: imported_name(flags[key]) for key in ("network", "reward") if key in flags}
    settings = read_settings(config) if config else {}
    training.check_stored_choices({key: settings[key] for key in settings.keys() - flags})
    if "network_args" in flags:
        flags["network_args"] = settings.get("network_args", {}) | dict(
            _read_arguments(flags["network_args"])
        )
    settings |= with_one_length(flags)
    if resume:
        folder = study.resume(resume, seeds=seeds, **settings)
    else:
        out = out or Path("runs") / time.strftime("%Y%m%d-%H%M%S")
        folder = study.train(out, TrainConfig(**settings), seeds=seeds)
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
    for name, value in commonest_options(config).items():
        flag = name.replace("_", "-")
        if name in usual and usual[name] == value:
            continue
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield f"--{flag}"
            yield "unlimited" if value is None else str(file if isinstance(value, dict) else value)
