"""Starting and resuming a run."""

import re
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks
from katan_env.support.extras import require
from katan_env.support.files import as_path
from katan_env.support.machine import usable_cores

from ..cluster import import_ray
from ..evaluation.running import warn_of_stalling
from ..networks.architecture import SCORERS
from ..networks.checkpoint import Checkpoint, InvalidCheckpoint
from ..registry import names_code
from ..user_code import IMPORT_PATH, check_chosen_by_user
from .config import RELEASE_1, SETTINGS, TrainConfig, read_settings, with_one_length
from .folder import RunFolder
from .precompile import compiling_aside

if TYPE_CHECKING:
    from .trainer import Trainer

# The rest would change the networks or the meaning of the logs.
_CHANGEABLE = (
    "minutes",
    "steps",
    "threads",
    "device",
    "workers",
    "ray_address",
    "ray_wait",
    "save_seconds",
)
_MOST_DEFAULT_THREADS = 8


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which was saved first."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def train(
    out: str | PathLike[str],
    config: TrainConfig | None = None,
    *,
    progress: bool = True,
    callback: Any = None,
) -> Path:
    """Train by self-play into a new folder, and return it. `load` takes it as an agent.

    `callback` is what Stable-Baselines3's `learn` takes: one of its callbacks, or a list of them.
    """
    if not isinstance(config := TrainConfig() if config is None else config, TrainConfig):
        raise WrongType(f"config must be a TrainConfig, not {checks.brief(config)}")
    folder = RunFolder(as_path(out))
    folder.refuse_if_used()
    _run(config, folder, None, progress, callback)
    return folder.path


def resume(
    run: str | PathLike[str], *, progress: bool = True, callback: Any = None, **changes: Any
) -> Path:
    """Go on with a run from its last save. `minutes` and `steps`, if given, are new totals.

    Edits to the run's config.toml count as changes too, and those given here overrule them.
    """
    for name in changes.keys() - SETTINGS.keys():
        raise WrongType(checks.unknown("setting", name, _CHANGEABLE))
    folder = RunFolder(as_path(run))
    with folder.claim(is_new=False):
        saved = folder.load_state()
        try:
            before = TrainConfig(
                **(RELEASE_1 if saved.info["version"] == 1 else {}) | saved.info["config"]
            )
        except (KeyError, TypeError) as error:
            raise InvalidCheckpoint(f"{folder.path} has a damaged configuration: {error}") from None
        in_file = read_settings(folder.config_file) if folder.config_file.exists() else {}
        edits = {name: value for name, value in in_file.items() if value != getattr(before, name)}
        config = replace(before, **with_one_length(edits) | with_one_length(changes))
        if not config.network:  # settings written before the run leave the network to the default
            config = replace(config, network=before.network)
        _refuse_changes(before, config, saved, changes, folder)
        check_code_in_file({name: getattr(config, name) for name in SETTINGS.keys() - changes})
        _run(config, folder, saved, progress, callback)
    return folder.path


def _refuse_changes(
    before: TrainConfig,
    config: TrainConfig,
    saved: Checkpoint,
    given: Mapping[str, Any],
    folder: RunFolder,
) -> None:
    # Release 1 did not keep the rating opponent, so its runs must be told where the file went.
    changeable = (*_CHANGEABLE, *["evaluation_opponent"] * (saved.info["version"] == 1))
    for name in SETTINGS:
        was, wanted = getattr(before, name), getattr(config, name)
        if wanted != was and name not in changeable:
            where = "" if name in given else f"{folder.config_file} was edited, but "
            raise KatanError(
                f"{where}{name} cannot change in a run from {checks.brief(was)}; "
                f"these can: {', '.join(changeable)}"
            )


def check_code_in_file(settings: Mapping[str, Any]) -> None:
    """Refuse settings from a file that would run code which the user has not named."""
    if reward := settings.get("reward"):
        check_chosen_by_user(reward)
    if names_code(opponent := settings.get("evaluation_opponent", "")):
        name = re.sub("^(no-offers:)+", "", opponent)
        if name.startswith("sb3:") or not IMPORT_PATH.fullmatch(name):
            raise KatanError(
                f"{opponent} runs code, so a file cannot name it: "
                "if you trust it, pass it as --evaluation-opponent"
            )
        check_chosen_by_user(name)


def _run(
    config: TrainConfig, folder: RunFolder, saved: Checkpoint | None, progress: bool, callback: Any
) -> None:
    with compiling_aside(config.network in ("", *SCORERS)) as finish_compiling:
        for module in ("torch", "stable_baselines3", "tensorboard", "psutil"):
            require(module, "train")
        if config.workers:
            import_ray(config.ray_address)
        from ..ppo.rollouts import Rollouts, torch_threads
        from .callbacks import as_callback
        from .preparation import prepare, rehearse
        from .trainer import Trainer

        warn_of_stalling(config.points_to_win)
        callback = as_callback(callback)
        prepared = prepare(config, saved)
        finish_compiling()
    threads = config.threads or min(usable_cores(), _MOST_DEFAULT_THREADS)
    with ExitStack() as stack:
        stack.enter_context(_borrowing_torch(config, saved.info["rollouts"] if saved else 0))
        self_play = prepared.self_play
        rehearse(self_play)
        trainer = Trainer(prepared, folder, stack.enter_context(torch_threads(threads)), threads)
        if config.evaluations:
            trainer.rate(0, 1)  # compiles before the clock starts
        rollouts = stack.enter_context(
            closing(Rollouts(self_play.task, threads, self_play.counters.rollouts))
        )
        stack.enter_context(_stopping_on_signals(trainer))
        if saved:  # first, or a kill in between would make the old file look like an edit
            folder.save_config(prepared.config)
            trainer.save(
                {
                    key: saved.info[key]
                    for key in ("win_rates", "rating_games")
                    if saved.info.get(key)
                }
            )
        else:
            stack.enter_context(folder.claim(is_new=True))
            trainer.save({})
            folder.save_config(prepared.config)
        trainer.run(rollouts, callback, progress)


@contextmanager
def _borrowing_torch(config: TrainConfig, rollouts_done: int) -> Iterator[None]:
    """One thread, and a generator seeded for dropout. The caller gets both back as they were."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed + rollouts_done)
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _stopping_on_signals(trainer: "Trainer") -> Iterator[None]:
    """A first Ctrl-C or SIGTERM ends the run after this rollout, with a save; a second, at once."""
    received: list[int] = []

    def stop(number: int, _frame: Any) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)
        trainer.should_stop = True

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if received:
        raise Interrupted(received[0])
