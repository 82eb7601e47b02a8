"""Playing blocks: in this process, in others on this machine, or on Ray."""

import os
import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from katan_env.internal.games import is_compiled
from katan_env.support import KatanError
from katan_env.support.waiting import SECONDS_BETWEEN_LOOKS, check_deadline, post_deadlines

from ..parallel.cluster import Workers
from ..parallel.messages import CannotTravel, pack_error, pickled, unpack_error, unpickled
from ..parallel.processes import Process, tell, when_asked_to_stop
from ..parallel.threads import THREADS_VARIABLE, one_torch_thread
from ..players.simple import RandomAgent
from .ledger import Ledger
from .matches import Block, BlockRunner, Keep, Played
from .reply_cache import InFlight, Line

_SECONDS_TO_EXIT = 5
_GRACE_SECONDS = 2  # for a worker to tell of a move timeout itself
_IN_FLIGHT = InFlight()  # of a worker, in all the contests that it serves
_REMEDY = "play in one process, or name the agent as module:Class, so that each makes its own"


def play_here(ledger: Ledger) -> None:
    with closing(InFlight(ledger.runners[0].move_timeout)) as in_flight, one_torch_thread():
        for block in ledger.left:
            ledger.runners[block.field].play_and_keep(block, ledger.keep, in_flight)


def _names(runners: Sequence[BlockRunner], is_suspect: Callable[[Any], bool]) -> str:
    seated = (pair for each in runners for pair in zip(each.names, each.entrants, strict=True))
    return " or ".join({name: None for name, entrant in seated if is_suspect(entrant)})


class _Parcel:
    """The runners, for another process. Each block there gets the agents as they were sent."""

    def __init__(self, runners: Sequence[BlockRunner]) -> None:
        self._runners = [replace(each, entrants=()) for each in runners]
        try:
            self._entrants = [pickled(each.entrants) for each in runners]
        except CannotTravel as error:
            names = _names(runners, lambda each: not (isinstance(each, str) or is_compiled(each)))
            raise KatanError(
                f"{names} cannot be pickled for other processes ({error}); {_REMEDY}"
            ) from None

    def play(self, block: Block, keep: Keep, in_flight: InFlight) -> None:
        try:
            entrants = unpickled(self._entrants[block.field])
        except CannotTravel as error:
            raise KatanError(
                f"an agent cannot be unpickled in another process ({error}); {_REMEDY}"
            ) from error.__cause__
        replace(self._runners[block.field], entrants=entrants).play_and_keep(block, keep, in_flight)

    def arrive(self, deadlines: Path) -> Self:
        """In a process of a pool, which notes in `deadlines` by when its agent must answer."""
        post_deadlines(deadlines / str(os.getpid()))
        when_asked_to_stop(_exit_once_answered)
        return self

    def play_and_tell(self, block: Block) -> None:
        self.play(block, lambda *news: tell(news), _IN_FLIGHT)

    def play_whole(self, block: Block) -> tuple[list[Played | Line], tuple[bytes, bytes] | None]:
        """For Ray, which passes nothing on before the end: the finished games, and any error."""
        news: list[Played | Line] = []
        try:
            self.play(block, lambda _, played: news.append(played), InFlight())
        except (Exception, KeyboardInterrupt) as error:
            return news, pack_error(error)
        return news, None


def _exit_once_answered() -> None:
    _IN_FLIGHT.close()
    os._exit(0)


def play_on_ray(ledger: Ledger, workers: int, address: str, wait_seconds: float) -> None:
    parcel = _Parcel(ledger.runners)
    with closing(Workers([lambda: parcel] * workers, address, wait_seconds)) as cluster:
        for index, (news, error) in cluster.map("play_whole", ledger.left):
            for played in news:
                ledger.keep(ledger.left[index], played)
            if error is not None:
                raise unpack_error(error)


@contextmanager
def spare_processes() -> Iterator[list[Process]]:
    """Where contests in a row leave their processes for each other. One takes seconds to start."""
    spare: list[Process] = []
    try:
        yield spare
        Process.let_exit(spare, _SECONDS_TO_EXIT)
    finally:
        for process in spare:
            process.close()


def play_in_processes(ledger: Ledger, processes: int, spare: list[Process] | None) -> None:
    # Compiled agents neither hang nor crash, so this process can play while the others start.
    plays_too = all(runner.is_compiled for runner in ledger.runners)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        closing(_Pool(ledger)) as pool,
    ):
        pool.start(processes - plays_too, deadlines := Path(folder), spare or [])
        try:
            if plays_too:
                pool.play_too()
            while pool.unfinished:
                pool.read(SECONDS_BETWEEN_LOOKS)
                for file in deadlines.iterdir():
                    check_deadline(file, _GRACE_SECONDS)
        except BaseException:
            if ledger.left[0].past and not plays_too:
                pool.await_replies()
            raise
        if spare is not None:
            spare += pool.release()
        elif not plays_too:  # a user's agent may have files to flush, or a thread that hangs
            Process.let_exit(pool.processes, _SECONDS_TO_EXIT)


class _Pool:
    """A thread for each process hands it a block whenever it is free, and passes on its news."""

    def __init__(self, ledger: Ledger) -> None:
        self._runners, self._waiting, self._keep = ledger.runners, deque(ledger.left), ledger.keep
        self.unfinished = len(ledger.left)
        self.processes: list[Process] = []
        self._threads: list[threading.Thread] = []
        # Arguments for `keep`, None for each block that is done, and errors.
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def start(self, count: int, deadlines: Path, spare: list[Process]) -> None:
        make = partial(_Parcel(self._runners).arrive, deadlines)
        threads = {THREADS_VARIABLE: os.environ.get(THREADS_VARIABLE, "1")}
        self.processes.extend(spare.pop() if spare else Process(threads) for _ in range(count))
        _compile_for_all(self._runners)
        for process in self.processes:
            thread = threading.Thread(target=self._feed, args=(process, make), daemon=True)
            thread.start()
            self._threads.append(thread)

    def _blocks(self) -> Iterator[Block]:
        with suppress(IndexError):
            while True:
                yield self._waiting.popleft()

    def _feed(self, process: Process, make: Callable[[], Any]) -> None:
        try:
            process.begin(None, make)
            process.result()
            for block in self._blocks():
                process.begin("play_and_tell", block)
                self._inbox.put(process.result(self._inbox.put))
        except ChildProcessError:
            death = f"a process has ended without warning, with status {process.status}"
            names = _names(self._runners, lambda _: True)
            self._inbox.put(KatanError(f"{death}; {names} was to play in it"))
        except BaseException as error:
            self._inbox.put(error)
            with suppress(ChildProcessError):
                process.result(self._inbox.put)  # replies that were in flight, until it ends

    def play_too(self) -> None:
        def keep(block: Block, played: Played | Line) -> None:
            self._keep(block, played)
            self.read()

        for block in self._blocks():
            self._runners[block.field].play_and_keep(block, keep, InFlight())
            self.unfinished -= 1

    def read(self, seconds: float = 0, raises: bool = True) -> None:
        """All that has come, after waiting so long for the first."""
        with suppress(queue.Empty):
            while True:
                message, seconds = self._inbox.get(timeout=seconds), 0
                if message is None:
                    self.unfinished -= 1
                elif not isinstance(message, BaseException):
                    self._keep(*message)
                elif raises:
                    raise message

    def await_replies(self) -> None:
        """Each worker asks no model again, and ends once it has no reply in flight."""
        self._waiting.clear()
        for process in self.processes:
            process.ask_to_stop()
        deadline = time.monotonic() + InFlight(self._runners[0].move_timeout).seconds
        while any(each.is_alive() for each in self._threads) and time.monotonic() < deadline:
            self.read(0.1, raises=False)

    def release(self) -> list[Process]:
        """Its processes, idle and no longer its own. One may not even have started yet."""
        while any(each.is_alive() for each in self._threads):
            self.read(0.01)
        released, self.processes = self.processes, []
        return released

    def close(self) -> None:
        """The games that the workers had told of are kept."""
        for process in self.processes:
            process.kill()
        for thread in self._threads:
            thread.join()
        for process in self.processes:
            process.close()
        self.read(raises=False)


def _compile_for_all(runners: Sequence[BlockRunner]) -> None:
    """The first move of each kind of compiled agent fills the compile cache."""
    kinds = {type(each): each for run in runners for each in run.entrants if is_compiled(each)}
    lineups = np.zeros((1, runners[0].options.get("players", 4)), np.int64)
    for entrant in kinds.values() or [RandomAgent(0)]:
        rehearsal = replace(runners[0], entrants=[entrant], batch_options={"max_decisions": 1})
        rehearsal.play(Block(np.zeros(1, np.int64), lineups, 0))
