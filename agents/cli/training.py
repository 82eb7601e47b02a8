"""`katan train`."""

import sys
import time
from dataclasses import fields
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError

from ..ppo.settings import TrainConfig, read_settings, with_one_length
from ..runs import training
from .arguments import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("--out", type=Path, help="a new folder for the run (runs/DATE-TIME)")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="go on with this run")
    parser.add_argument("--config", type=Path, metavar="TOML", help="settings; flags override them")
    for setting in fields(TrainConfig):
        default: Any = setting.default
        is_list = isinstance(default, tuple)
        shown = " ".join(map(str, default)) if is_list else default
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}",
            type=type((default or ("",))[0] if is_list else default),
            nargs="+" if is_list else None,
            metavar="X",
            help=f"{setting.metadata['meaning']} ({'none' if shown == '' else shown})",
        )


def train(
    out: Path | None = None, resume: Path | None = None, config: Path | None = None, **flags: Any
) -> None:
    """Train agents by PPO self-play."""
    if flags.get("steps") and "minutes" in flags:
        raise KatanError("give --minutes or --steps, not both")
    settings = read_settings(config) if config else {}
    settings |= with_one_length(flags)
    if resume and out and out.resolve() != resume.resolve():
        raise KatanError("a resumed run stays in its folder; leave out --out")
    if resume:
        folder = training.resume(resume, **settings)
    else:
        out = out or Path("runs") / time.strftime("%Y%m%d-%H%M%S")
        folder = training.train(out, TrainConfig(**settings))
    print(f"The run is complete. Try: katan evaluate {folder}", file=sys.stderr)
