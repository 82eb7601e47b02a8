"""A study: a folder with a run for each seed, in seed-0, seed-1 and so on."""

import re
import warnings
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.files import as_path

from ..networks.checkpoint import SUFFIX, checkpoint_file, read_checkpoint
from ..players.names import NAMES, AgentName, is_path

_SEED = re.compile("seed-([0-9]+)")


def seed_folder(study: Path, seed: int) -> Path:
    return study / f"seed-{seed}"


def seed_of(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def seed_folders(path: Path) -> list[Path]:
    """In the order of their seeds, begun or not. There are none unless the path is a study."""
    if not path.is_dir() or checkpoint_file(path):
        return []
    found = (each for each in path.iterdir() if _SEED.fullmatch(each.name) and each.is_dir())
    return sorted(found, key=lambda each: (seed_of(each), each))


def named_study(agent: Any) -> AgentName | None:
    """As in `search:runs/a(simulations=50)`, where what surrounds the folder holds for each run."""
    if not isinstance(agent, str | PathLike):
        return None
    is_plain = isinstance(agent, PathLike) or is_path(agent)
    name = AgentName(fspath(agent)) if is_plain else AgentName.parse(agent)
    if name.builtin or not is_path(name.core) or not seed_folders(as_path(name.core)):
        return None
    if isinstance(agent, str) and name.core in NAMES:
        raise KatanError(
            f"{name.core} is both an agent's name and a study in this folder; "
            f"write builtin:{name.core} for ours, or ./{name.core} for the study"
        )
    return name


def trained_runs(study: Path) -> list[Path]:
    """Those that can play. Each that is not fully trained is named in a warning."""
    runs = [run for run in seed_folders(study) if checkpoint_file(run)]
    if not runs:
        raise KatanError(f"no seed of {study} has a checkpoint")
    for run in seed_folders(study):
        if run not in runs:
            warnings.warn(f"{run} has no checkpoint, and is left out", stacklevel=2)
        elif _is_unfinished(run):
            warnings.warn(f"{run} has not finished its training", stacklevel=2)
    return runs


def _is_unfinished(run: Path) -> bool:
    latest = run / f"latest{SUFFIX}"
    match latest.exists() and read_checkpoint(latest).info:
        case {"config": {"steps": total}, "steps": done} if total:
            return bool(done < total)
        case {"config": {"minutes": minutes}, "seconds": seconds}:
            return bool(seconds / 60 < minutes)
    return False
