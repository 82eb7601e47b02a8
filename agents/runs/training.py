"""Starting and resuming a run."""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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
from ..networks.checkpoint import Checkpoint, InvalidCheckpoint
from ..ppo.collector import Collector
from ..ppo.rollouts import Rollouts
from ..ppo.settings import SETTINGS, TrainConfig, with_one_length
from ..registry import BOTS, load, load_tensors
from .folder import RunFolder

if TYPE_CHECKING:
    from .monitor import Monitor

# The rest would change the networks or the meaning of the logs.
_CHANGEABLE = ("minutes", "steps", "threads", "device", "workers", "ray_address", "save_seconds")
_MOST_DEFAULT_THREADS = 8


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which was saved first."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def train(
    out: str | PathLike[str], config: TrainConfig | None = None, *, progress: bool = True
) -> Path:
    """Train by self-play into a new folder, and return it. `load` takes it as an agent."""
    if not isinstance(config := TrainConfig() if config is None else config, TrainConfig):
        raise WrongType(f"config must be a TrainConfig, not {checks.brief(config)}")
    _check_machine(config)
    load(config.evaluation_opponent)
    opponents = {name: load_tensors(name) for name in config.opponents if name not in BOTS}
    folder = RunFolder(as_path(out))
    with folder.claim(is_new=True):
        _run(config, folder, opponents, None, progress)
    return folder.path


def resume(run: str | PathLike[str], *, progress: bool = True, **changes: Any) -> Path:
    """Go on with a run from its last save. `minutes` and `steps`, if given, are new totals."""
    for name in changes:
        if name not in SETTINGS:
            raise WrongType(checks.unknown("setting", name, _CHANGEABLE))
    folder = RunFolder(as_path(run))
    with folder.claim(is_new=False):
        saved = folder.load_state()
        try:
            before = TrainConfig(**saved.info["config"])
        except (KeyError, TypeError) as error:
            raise InvalidCheckpoint(f"{folder.path} has a damaged configuration: {error}") from None
        config = replace(before, **with_one_length(changes))
        for name in changes.keys() - _CHANGEABLE:
            if getattr(config, name) != getattr(before, name):
                raise KatanError(
                    f"{name} cannot change in a run; these can: {', '.join(_CHANGEABLE)}"
                )
        _check_machine(config)
        _run(config, folder, {}, saved, progress)
    return folder.path


def _check_machine(config: TrainConfig) -> None:
    for module in ("torch", "sb3_contrib", "tensorboard"):
        require(module, "train")
    if config.workers:
        import_ray(config.ray_address)
    if config.device != "cpu":
        found = require("torch", "train").cuda.device_count()
        if int(config.device.partition(":")[2] or 0) >= found:
            raise KatanError(
                f"device {config.device} is not there: torch finds {found} CUDA devices"
            )


def _run(
    config: TrainConfig,
    folder: RunFolder,
    opponents: dict[str, Any],
    saved: Checkpoint | None,
    progress: bool,
) -> None:
    from ..ppo.algorithm import SelfPlayPPO
    from .monitor import Monitor

    config = replace(config, threads=config.threads or min(usable_cores(), _MOST_DEFAULT_THREADS))
    with ExitStack() as stack:
        threads = stack.enter_context(_single_threaded_torch(config.threads))
        ppo = SelfPlayPPO(config, threads, opponents)
        if saved:
            ppo.restore(saved)
        monitor = Monitor(ppo, folder, threads, load(config.evaluation_opponent), progress)
        stack.enter_context(closing(monitor))
        # Compile before the clock starts, and before workers would each do so.
        Collector(config, 1, [0]).collect([ppo.learners[0].average], [])
        monitor.rate(0, 1)
        rollouts = stack.enter_context(closing(Rollouts(config, threads, ppo.rollouts)))
        stack.enter_context(_stopping_on_signals(monitor))
        monitor.save(saved.info["win_rates"] if saved else None)
        folder.save_config(config)
        ppo.learn_from(rollouts, monitor)


@contextmanager
def _single_threaded_torch(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Our own threads, in each of which torch keeps to one."""
    torch = require("torch", "train")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)


@contextmanager
def _stopping_on_signals(monitor: "Monitor") -> Iterator[None]:
    """A first Ctrl-C or SIGTERM ends the run after this rollout, with a save; a second, at once."""
    received: list[int] = []

    def stop(number: int, _frame: Any) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)
        monitor.should_stop = True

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
