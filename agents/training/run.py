"""Starting and resuming one run. study.py has the public forms."""

import importlib.util
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks
from katan_env.support.extras import require
from katan_env.support.files import as_path

from ..evaluation.running import warn_of_stalling
from ..networks.checkpoint import Checkpoint, InvalidCheckpoint
from ..parallel.cluster import import_ray, is_local
from ..players.chat import LLM
from ..registry import names_code
from ..upgrade import upgraded_settings
from ..user_code import IMPORT_PATH, check_chosen_by_user
from .config import SETTINGS, TrainConfig, read_settings, with_one_length
from .folder import RunFolder

# The rest would change the networks or the meaning of the logs.
_CHANGEABLE = (
    *("minutes", "steps", "threads", "device", "bfloat16", "compile"),
    *("workers", "ray_address", "ray_wait", "save_seconds"),
)
_FOUND = (
    *("network", "network_args", "width", "head_width", "games", "rollout_steps", "minibatch"),
    *("keep_share", "learning_rate", "entropy"),
)


def train(
    out: str | PathLike[str],
    config: TrainConfig | None = None,
    *,
    progress: bool = True,
    callback: Any = None,
) -> Path:
    config, folder = checked_config(config), RunFolder(as_path(out))
    folder.refuse_if_used()
    _run(config, folder, None, progress, callback)
    return folder.path


def checked_config(config: Any) -> TrainConfig:
    if not isinstance(config := TrainConfig() if config is None else config, TrainConfig):
        raise WrongType(f"config must be a TrainConfig, not {checks.brief(config)}")
    return config


def resume(
    run: str | PathLike[str], *, progress: bool = True, callback: Any = None, **changes: Any
) -> Path:
    folder = RunFolder(as_path(run))
    with folder.claim(is_new=False):
        saved = folder.load_state()
        _run(changed_config(folder, saved, changes), folder, saved, progress, callback)
    return folder.path


def changed_config(folder: RunFolder, saved: Checkpoint, changes: Mapping[str, Any]) -> TrainConfig:
    """The settings that a run would resume with, if it may."""
    for name in changes.keys() - SETTINGS.keys():
        raise WrongType(checks.unknown("setting", name, _CHANGEABLE))
    try:
        before = TrainConfig(**saved.info["config"])
    except (KeyError, TypeError) as error:
        raise InvalidCheckpoint(f"{folder.path} has a damaged configuration: {error}") from None
    edits = _edits(folder, before, saved.info["version"])
    given = {name: value for name, value in changes.items() if not _is_left_open(name, value)}
    given = upgraded_settings(given, saved.info["version"]) if "network" in given else given
    wanted = with_one_length(edits) | with_one_length(given)
    leaves_ray: dict[str, Any] = {"ray_address": ""} if wanted.get("workers") == 0 else {}
    config = replace(before, **leaves_ray | wanted)
    _refuse_changes(before, config, saved, changes, folder)
    check_stored_choices({name: getattr(config, name) for name in SETTINGS.keys() - changes})
    return config


def _edits(folder: RunFolder, before: TrainConfig, version: int) -> dict[str, Any]:
    if not folder.config_file.exists():
        return {}
    in_file = read_settings(folder.config_file)
    return {
        name: value
        for name, value in upgraded_settings(in_file, version).items()
        if getattr(before, name) not in (value, in_file.get(name))
        and not _is_left_open(name, value)
    }


def _is_left_open(name: str, value: Any) -> bool:
    """What is left to the default keeps the value that the run found for it."""
    return name in _FOUND and not value and value != 0


def _refuse_changes(
    before: TrainConfig,
    config: TrainConfig,
    saved: Checkpoint,
    given: Mapping[str, Any],
    folder: RunFolder,
) -> None:
    changeable = (*_CHANGEABLE, *saved.info["changeable"])
    for name in SETTINGS:
        was, wanted = getattr(before, name), getattr(config, name)
        if wanted != was and name not in changeable:
            where = "" if name in given else f"{folder.config_file} was edited, but "
            raise KatanError(
                f"{where}{name} cannot change in a run from {checks.brief(was)}; "
                f"these can: {', '.join(changeable)}"
            )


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
        _check_stored_agent(opponent, "--opponents")
    _check_stored_agent(settings.get("evaluation_opponent", ""), "--evaluation-opponent")


def _check_stored_agent(agent: str, flag: str) -> None:
    if not names_code(agent):
        return
    name = re.sub("^(no-offers:)+", "", agent)
    if name.startswith(LLM):
        raise KatanError(
            f"a language model may cost money, so a file cannot name it: pass {agent} as {flag}"
        )
    # Arguments, a pickle, or a path to any file would all be the file's own choice.
    if name.startswith("sb3:") or ".py:" in name or not IMPORT_PATH.fullmatch(name):
        raise KatanError(
            f"{agent} runs code, so a file cannot name it: if you trust it, pass it as {flag}"
        )
    check_chosen_by_user(name)


def _run(
    config: TrainConfig, folder: RunFolder, saved: Checkpoint | None, progress: bool, callback: Any
) -> None:
    for module in ("torch", "stable_baselines3", "tensorboard", "psutil"):
        if sys.modules.get(module) is None and not importlib.util.find_spec(module):
            require(module, "train")
    if config.workers:
        import_ray(config.ray_address)
    warn_of_stalling(max(config.points_to_win), max(config.players))
    from .launch import launch

    launch(config, folder, saved, progress, callback)
