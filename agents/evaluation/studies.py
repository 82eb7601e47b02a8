"""A study: a folder with a run for each seed, in seed-0, seed-1 and so on."""

import re
import warnings
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from katan_env.errors import KatanError
from katan_env.support.files import as_path

from ..networks.checkpoint import SUFFIX, checkpoint_file, read_checkpoint
from ..registry import NAMES

_SEED = re.compile("seed-([0-9]+)")
_NAME = re.compile(r"((?:no-offers:|search:)*)(.+?)\s*(\(\s*\w+\s*=[^/]*)?", re.DOTALL)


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


class NamedStudy(NamedTuple):
    """As in `search:runs/a(simulations=50)`, where what surrounds the folder holds for each run."""

    before: str
    folder: Path
    after: str

    def agent_of(self, run: Path) -> str | Path:
        return f"{self.before}{run}{self.after}" if self.before or self.after else run


def named_study(agent: Any) -> NamedStudy | None:
    if not isinstance(agent, str | PathLike) or not (parts := _NAME.fullmatch(fspath(agent))):
        return None
    whole: tuple[Any, ...] = ("", agent, "")
    for before, folder, after in [whole, parts.groups("")] if isinstance(agent, str) else [whole]:
        try:
            is_study = bool(seed_folders(as_path(folder)))
        except (OSError, ValueError):  # a name need not be a possible path
            continue
        if is_study and folder in NAMES:
            raise KatanError(
                f"{folder} is both an agent's name and a study in this folder; "
                f"write builtin:{folder} for ours, or ./{folder} for the study"
            )
        if is_study:
            return NamedStudy(before, as_path(folder), after)
    return None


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
