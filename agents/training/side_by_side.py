"""The runs of a study, each in a process of its own if the machine has room for several."""

import sys
import traceback
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from katan_env.errors import KatanError
from katan_env.support.waiting import SECONDS_BETWEEN_LOOKS

from ..parallel.messages import CannotTravel
from ..parallel.processes import Process
from ..parallel.serving import tell
from ..parallel.signals import follow_parent, stopping_gently
from ..user_code import adopt, imported_things, own_modules
from . import run as training
from .config import TrainConfig
from .folder import RunFolder
from .logs import BAR
from .memory import runs_at_once

_SELF_EXPLAINING = (KatanError, FloatingPointError, OSError, ImportError)

Ending = tuple[Path, BaseException | None]


def train_side_by_side(configs: Mapping[Path, TrainConfig], progress: bool) -> None:
    """A run that fails does not stop the others. The error at the end names it."""
    failures: dict[Path, BaseException] = {}
    with closing(_endings(dict(configs), progress)) as endings:
        for run, error in endings:
            if error is None:
                continue
            has_begun = any(RunFolder(each).has_begun for each in configs)
            if isinstance(error, KatanError | ImportError) and not has_begun:
                raise error  # a mistake in the settings, which every seed would meet
            failures[run] = error
            is_plain = isinstance(error, _SELF_EXPLAINING)
            told = str(error) if is_plain else "".join(traceback.format_exception(error))
            tqdm.write(f"{run} failed: {told}", sys.stderr)
    if failures:
        said = [f"{run} failed ({type(it).__name__}: {it})" for run, it in failures.items()]
        done = len(configs) - len(failures)
        said.append(f"{done} of {len(configs)} seeds are complete, and --resume tries again")
        raise KatanError("; ".join(said)) from next(iter(failures.values()))


def _endings(waiting: dict[Path, TrainConfig], progress: bool) -> Generator[Ending, None, None]:
    at_once = min(len(waiting), *map(runs_at_once, waiting.values()))
    if at_once > 1:
        try:
            yield from _in_processes(waiting, at_once, progress)
        except CannotTravel as error:
            reason = f"your code cannot be copied to another process ({error})"
            print(f"training one seed at a time, because {reason}", file=sys.stderr)
    for run, config in waiting.items():
        if progress:
            print(run, file=sys.stderr)
        try:
            _train(run, config, progress)
        except Exception as error:
            yield run, error


def _train(run: Path, config: TrainConfig, progress: training.Progress) -> None:
    """What its files name has been checked already."""
    if RunFolder(run).has_begun:
        training.resume(run, asdict(config), progress)
    else:
        training.train(run, config, progress, in_study=True)


def _train_for_parent(run: Path, config: TrainConfig, things: dict[str, Any]) -> None:
    adopt(things)
    follow_parent()
    _train(run, config, progress=tell)


def _in_processes(
    waiting: dict[Path, TrainConfig], at_once: int, progress: bool
) -> Iterator[Ending]:
    """A run leaves `waiting` once it has ended."""
    configs, unstarted, stops = dict(waiting), list(waiting), list[None]()
    modules, shares = own_modules(), dict.fromkeys(waiting, 0.0)  # of each run, that is done
    running: dict[Future[Any], tuple[Path, Process]] = {}
    with (
        stopping_gently(lambda: stops.append(None)),
        ThreadPoolExecutor(at_once) as threads,
        tqdm(total=1.0, desc=f"{len(configs)} seeds", bar_format=BAR, disable=not progress) as bar,
        ExitStack() as stack,
    ):
        while running or (unstarted and not stops):
            if unstarted and not stops and len(running) < at_once:
                run, process = unstarted.pop(0), stack.enter_context(closing(Process()))
                things = imported_things(map(str, asdict(configs[run]).values()))
                with suppress(ChildProcessError):  # `result` will say so
                    process.begin(_train_for_parent, run, configs[run], things, by_value=modules)
                running[threads.submit(process.result, partial(shares.__setitem__, run))] = (
                    run,
                    process,
                )
                continue
            for _, process in running.values() if stops else ():
                process.ask_to_stop()
            for ended in wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                (run, process), error = running.pop(ended), ended.exception()
                process.close()
                if isinstance(error, CannotTravel):
                    raise error
                del waiting[run]
                shares[run] = 1.0
                if not stops:
                    yield run, error
            under_way = (f"{run.name} {it:.0%}" for run, it in shares.items() if 0 < it < 1)
            bar.set_postfix_str(", ".join(under_way), refresh=False)
            bar.update(min(sum(shares.values()) / len(shares), 1.0) - bar.n)
