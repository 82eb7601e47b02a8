"""A study: a folder with a run for each seed, in seed-0, seed-1 and so on."""

import re
import warnings
from collections.abc import Collection, Iterable
from itertools import pairwise
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from katan_env.support import KatanError, as_path, checks

from ..networks.checkpoint import SUFFIX, checkpoint_file, read_checkpoint
from ..players.names import NAMES, AgentName, is_path, two_meanings

_SEED = re.compile("seed-([0-9]+)")
# They say where a run trains, and not what it learns.
OF_THE_MACHINE = (
    *("threads", "device", "bfloat16", "compile"),
    *("workers", "ray_address", "ray_wait", "save_seconds"),
)


class Study(NamedTuple):
    runs: dict[int, Path]  # those that count, by the seed that they were trained with
    unfinished: tuple[int, ...]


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
    name = AgentName(fspath(agent)) if is_plain else AgentName.parse(fspath(agent))
    if name.builtin or not is_path(name.core) or not seed_folders(as_path(name.core)):
        return None
    if isinstance(agent, str) and name.core in NAMES:
        raise two_meanings(name.core, kind="study")
    return name


def latest_header(run: Path) -> dict[str, Any]:
    """Its `config` has all of a run's settings. It is empty if the run has no latest checkpoint."""
    latest = run / f"latest{SUFFIX}"
    return read_checkpoint(latest).info if latest.is_file() else {}


def trained_runs(study: Path) -> Study:
    """Those that have finished their training, or if none has, those that have begun it."""
    folders = seed_folders(study)
    saved = filter(checkpoint_file, folders)
    headers = {run: latest_header(run) or read_checkpoint(run).info for run in saved}
    if not (begun := [run for run in headers if headers[run].get("steps") != 0]):
        raise KatanError(f"no seed of {study} has trained")
    finished = [run for run in begun if not _is_unfinished(headers[run])]
    check_seeds(runs := finished or begun)
    _refuse_copies({run: headers[run]["sha256"] for run in runs}, "have the same weights")
    for run in (run for run in folders if run not in finished):
        fate = "counts as it stands" if run in runs else "is left out"
        warnings.warn(f"{run} has not finished its training, and {fate}", stacklevel=2)
    seeds = {run: latest_header(run).get("config", {}).get("seed", seed_of(run)) for run in folders}
    _refuse_copies({run: seeds[run] for run in runs}, "have the same seed")
    unfinished = tuple(seeds[run] for run in folders if run not in finished)
    return Study({seeds[run]: run for run in runs}, unfinished)


def _is_unfinished(header: dict[str, Any]) -> bool:
    match header:
        case {"config": {"steps": total}, "steps": done} if total:
            return bool(done < total)
        case {"config": {"minutes": minutes}, "seconds": seconds}:
            return bool(seconds / 60 < minutes)
    return False


def check_seeds(runs: Iterable[Path], may_differ: Collection[str] = ()) -> None:
    """Refuse runs that are not one way of training, with a seed each."""
    configs = {run: config for run in runs if (config := latest_header(run).get("config"))}
    seeds = {run: config["seed"] for run, config in configs.items()}
    _refuse_copies(seeds, "were trained with the same --seed")
    for (one, its), (other, theirs) in pairwise(configs.items()):
        ignored = {"seed", *OF_THE_MACHINE, *may_differ, *["minutes"] * bool(its.get("steps"))}
        for key in sorted(its.keys() & theirs.keys() - ignored):
            if _comparable(its[key]) != _comparable(theirs[key]):
                raise KatanError(
                    f"the seeds of a study have the same settings, but {key} is "
                    f"{checks.brief(its[key])} in {one} and {checks.brief(theirs[key])} in "
                    f"{other}; move one of them out of the study"
                )


def _comparable(value: Any) -> Any:
    """Each seed may start from, or play against, its own seed of an earlier study."""
    if isinstance(value, list):
        return list(map(_comparable, value))
    if isinstance(value, str):
        return AgentName.parse(_SEED.sub("seed-N", value)).pinned()
    return value


def _refuse_copies(marks: dict[Path, Any], likeness: str) -> None:
    first_with: dict[Any, Path] = {}
    for run, mark in marks.items():
        if (first := first_with.setdefault(mark, run)) != run:
            raise KatanError(
                f"{first} and {run} {likeness}, so they are one run, and not two seeds; "
                "move one of them out of the study"
            )
