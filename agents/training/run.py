"""Starting and resuming one run. study.py has the public forms."""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from katan_env.support import FilePath, KatanError, WrongType, as_path, checks, refused_as, require

from ..evaluation.running import warn_of_stalling
from ..evaluation.studies import OF_THE_MACHINE, seed_folders
from ..networks.checkpoint import Checkpoint, InvalidCheckpoint
from ..parallel.cluster import import_ray, is_local
from ..registry import check_stored_agent
from ..upgrade import upgraded_settings
from ..user_code import check_chosen_by_user
from .config import SETTINGS, TrainConfig, is_left_open, with_one_length, with_pinned_names
from .config_file import read_settings
from .curriculum import held_out_options
from .folder import RunFolder

Progress = bool | Callable[[float], None]
"""Whether to show a bar, or else whom to tell the share of the run that is done."""
# The rest would change the networks or the meaning of the logs.
_CHANGEABLE = ("minutes", "steps", *OF_THE_MACHINE)


def train(
    run: Path, config: TrainConfig, progress: Progress, callback: Any = None, in_study: bool = False
) -> None:
    """A run of a study takes what another of its seeds has read, if one has begun."""
    (folder := RunFolder(run)).refuse_if_used()
    others = map(RunFolder, seed_folders(run.parent) if in_study else ())
    sibling = next((each.load_state() for each in others if each.has_begun), None)
    _trainer_for(config).launch(config, folder, None, sibling, progress, callback)


def resume(run: Path, changes: Mapping[str, Any], progress: Progress, callback: Any = None) -> None:
    with (folder := RunFolder(run)).claim(is_new=False):
        config = changed_config(folder, saved := folder.load_state(), changes)
        _trainer_for(config).launch(config, folder, saved, None, progress, callback)


def held_out_rules(
    run: FilePath | TrainConfig, count: int = 10, seed: int = 0
) -> list[dict[str, Any]]:
    """Prices and decks from a run's ranges that it never trains on, as keywords for `evaluate`.

    `run` is a run's or a study's folder, or its settings. There are fewer than `count` only if
    fewer are kept out. Raises `KatanError` if its `held_out` is 0.
    """
    if not isinstance(run, TrainConfig):
        folder = (seed_folders(as_path(run)) or [as_path(run)])[0]
        run = TrainConfig(**read_settings(RunFolder(folder).config_file))
    if not run.held_out:
        raise KatanError("this run keeps no rules out: train with held_out above 0")
    count = checks.integer("count", count, 1, 10_000)
    return held_out_options(run, count, checks.seed_or_random(seed))


def changed_config(folder: RunFolder, saved: Checkpoint, changes: Mapping[str, Any]) -> TrainConfig:
    """The settings that a run would resume with, if it may."""
    for name in changes.keys() - SETTINGS.keys():
        raise WrongType(checks.unknown("setting", name, _CHANGEABLE))
    damaged = f"{folder.path} has a damaged configuration: "
    with refused_as(InvalidCheckpoint, damaged, KeyError, TypeError):
        before = TrainConfig(**saved.info["config"])
    edits = _edits(folder, before, saved.info["version"])
    given = {name: value for name, value in changes.items() if not is_left_open(name, value)}
    if "network" in given or saved.info["version"] > 1:  # a run of version 1 may change opponents
        given = upgraded_settings(given, saved.info["version"])
    wanted = with_one_length(edits) | with_one_length(given)
    leaves_ray: dict[str, Any] = {"ray_address": ""} if wanted.get("workers") == 0 else {}
    config = replace(before, **leaves_ray | wanted)
    moving = {name: it for name in wanted if (it := getattr(config, name)) != getattr(before, name)}
    config = replace(config, **with_pinned_names(moving))
    changeable = (*_CHANGEABLE, *saved.info["changeable"])
    for name in SETTINGS:
        if (was := getattr(before, name)) != getattr(config, name) and name not in changeable:
            where = "" if name in changes else f"{folder.config_file} was edited, but "
            raise KatanError(
                f"{where}{name} cannot change in a run from {checks.brief(was)}; "
                f"these can: {', '.join(changeable)}"
            )
    check_stored_choices({name: getattr(config, name) for name in SETTINGS.keys() - changes})
    return config


def _edits(folder: RunFolder, before: TrainConfig, version: int) -> dict[str, Any]:
    if not folder.config_file.exists():
        return {}
    in_file = read_settings(folder.config_file)
    return {
        name: value
        for name, value in upgraded_settings(in_file, version).items()
        if getattr(before, name) not in (value, in_file.get(name)) and not is_left_open(name, value)
    }


def check_stored_choices(settings: Mapping[str, Any]) -> None:
    """Refuse settings from a file that would run code which the user has not named."""
    if not is_local(address := settings.get("ray_address", "")):
        raise KatanError(
            f"a Ray cluster's replies can run code here, so a file cannot choose {address}: "
            "if you trust it, pass it as --ray-address, or in Python as ray_address"
        )
    if reward := settings.get("reward"):
        check_chosen_by_user(reward)
    for opponent in settings.get("opponents", ()):
        check_stored_agent(opponent, "--opponents")
    for name in ("evaluation_opponent", "teacher"):
        check_stored_agent(settings.get(name, ""), f"--{name.replace('_', '-')}")
    for text in _texts_in(settings.get("algorithm_args")):  # any of them may name an agent
        check_stored_agent(text, "one of --algorithm-args")


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts_in(part)]
    return [value] * isinstance(value, str)


def _trainer_for(config: TrainConfig) -> Any:
    """That module takes seconds to import, so what is missing is refused first."""
    for module in ("torch", "stable_baselines3", "tensorboard", "psutil"):
        if sys.modules.get(module) is None and not importlib.util.find_spec(module):
            require(module, "train")
    if config.workers:
        import_ray(config.ray_address)
    warn_of_stalling(max(config.points_to_win), max(config.players))
    from . import trainer

    return trainer
