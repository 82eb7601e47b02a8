"""A study: a folder with a run for each seed, in seed-0, seed-1 and so on."""

import re
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.files import as_path

from ..networks.checkpoint import SUFFIX, checkpoint_file, read_checkpoint
from ..registry import NAMES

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


def is_study(agent: Any) -> bool:
    if not isinstance(agent, str | PathLike) or not agent:
        return False
    try:
        found = bool(seed_folders(as_path(agent)))
    except (OSError, ValueError):  # a name need not be a possible path
        return False
    if found and agent in NAMES:
        raise KatanError(
            f"{agent} is both an agent's name and a study in this folder; "
            f"write builtin:{agent} for ours, or ./{agent} for the study"
        )
    return found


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
