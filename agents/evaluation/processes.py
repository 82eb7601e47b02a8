"""Playing blocks on several cores of this machine.

`ProcessPoolExecutor` cannot stop a busy worker, nor hear from one before its task ends.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing import connection
from typing import Any

import numpy as np

from katan_env.errors import KatanError

from ..cluster import search_path
from ..players.seating import is_built_in
from ..players.simple import RandomAgent
from .matches import Block, BlockRunner, Played
from .shipping import Job, Keep, Shipment

_MOST_ON_WINDOWS = 61  # it waits on at most 63 handles, and Python keeps two for itself
_SECONDS_TO_EXIT = 5
_IDLE = "idle"


@dataclass
class _Worker:
    process: Any = None  # None for the thread of this process
    job: Job | None = None


def pool_size(processes: int, jobs: int) -> int:
    return min(processes, jobs, _MOST_ON_WINDOWS if sys.platform == "win32" else processes)


def play_in_processes(
    runners: Sequence[BlockRunner], jobs: Sequence[Job], processes: int, keep: Keep
) -> None:
    shipment, is_all_ours = Shipment(runners), all(runner.is_built_in for runner in runners)
    workers: dict[Any, _Worker] = {}
    try:
        # Our own agents neither hang nor crash, so this process can play while the others start.
        for _ in range(pool_size(processes, len(jobs)) - is_all_ours):
            _start_process(workers)
        _compile_for_all(runners)
        if is_all_ours:
            link, theirs = multiprocessing.Pipe()
            workers[link] = _Worker()
            threading.Thread(target=_serve, args=(theirs,), daemon=True).start()
        _hand_out(workers, shipment, runners, deque(jobs), keep)
        if not is_all_ours:  # a user's agent may have files to flush
            _let_finish(workers)
    finally:
        started = [worker.process for worker in workers.values() if worker.process]
        for process in started:
            process.kill()
        for process in started:
            process.join()
        for link in workers:
            link.close()


def _start_process(workers: dict[Any, _Worker]) -> None:
    context = multiprocessing.get_context("spawn")
    link, theirs = context.Pipe()
    process = context.Process(target=_be_worker, args=(theirs, search_path()))
    with theirs, _without_missing_script():
        process.start()
        workers[link] = _Worker(process)


@contextlib.contextmanager
def _without_missing_script() -> Iterator[None]:
    """A new process first runs the main script, which is not there if it was piped to Python."""
    main = sys.modules["__main__"]
    script = getattr(main, "__file__", None)
    is_missing = script is not None and not os.path.isfile(script)
    if is_missing:
        main.__file__ = None
    try:
        yield
    finally:
        if is_missing:
            main.__file__ = script


def _compile_for_all(runners: Sequence[BlockRunner]) -> None:
    """The first move of each kind of built-in agent fills the compile cache."""
    kinds = {type(each): each for run in runners for each in run.entrants if is_built_in(each)}
    lineups = np.zeros((1, runners[0].options.get("players", 4)), np.int64)
    for entrant in kinds.values() or [RandomAgent(0)]:
        rehearsal = replace(runners[0], entrants=[entrant], batch_options={"max_decisions": 1})
        rehearsal.play(Block(np.zeros(1, np.int64), lineups, 0))


def _hand_out(
    workers: dict[Any, _Worker],
    shipment: Shipment,
    runners: Sequence[BlockRunner],
    jobs: deque[Job],
    keep: Keep,
) -> None:
    unfinished, listening = len(jobs), list(workers)
    while unfinished:
        ready: list[Any] = connection.wait(listening)
        for link in ready:
            worker = workers[link]
            with _explaining_death(worker, runners):
                message = link.recv()
            if isinstance(message, BaseException):
                raise message
            if isinstance(message, Played):
                assert worker.job
                keep(worker.job, message)
                continue
            unfinished -= worker.job is not None
            if not jobs:
                listening.remove(link)
                continue
            with _explaining_death(worker, runners):
                if worker.job is None:
                    link.send(shipment)
                worker.job = jobs.popleft()
                link.send(worker.job)


@contextlib.contextmanager
def _explaining_death(worker: _Worker, runners: Sequence[BlockRunner]) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        if worker.process is None:
            raise
        worker.process.join(_SECONDS_TO_EXIT)
        ended = f"ended with exit code {worker.process.exitcode}"
        if worker.job is None:
            raise KatanError(
                f"a process {ended} as it started; a script that asks for several processes "
                "must do so under if __name__ == '__main__'"
            ) from None
        runner, block = runners[worker.job.runner], worker.job.block
        names = ", ".join(runner.names[entrant] for entrant in np.unique(block.lineups))
        raise KatanError(
            f"the process in which {names} played games {block.first_game} to "
            f"{block.first_game + len(block.seeds) - 1} {ended}"
        ) from None


def _let_finish(workers: dict[Any, _Worker]) -> None:
    for link in workers:
        link.close()
    for worker in workers.values():
        if worker.job is not None:
            worker.process.join(_SECONDS_TO_EXIT)


def _be_worker(link: Any, path: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to deal with
    threading.Thread(target=_die_with_parent, daemon=True).start()
    sys.path[:] = path
    # A process is meant to use one core, and torch would start a thread for each.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    _serve(link)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _serve(link: Any) -> None:
    with link, contextlib.suppress(EOFError, OSError):  # the parent has hung up
        link.send(_IDLE)
        shipment = link.recv()
        while True:
            error = shipment.play(link.recv(), link.send)
            link.send(_IDLE if error is None else error)
