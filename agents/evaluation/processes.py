"""Playing blocks in other processes: on the cores of this machine with loky, or on Ray."""

import os
import pickle
import queue
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.games import is_compiled
from katan_env.support.waiting import check_deadline, post_deadlines

from ..parallel.cluster import Workers, search_path
from ..players.simple import RandomAgent
from .matches import Block, BlockRunner, Played
from .notebook import InFlight, Line, Past

_SECONDS_TO_EXIT = 5
_GRACE_SECONDS = 2  # for a worker to tell of a move timeout itself
_SECONDS_FOR_REPLIES = 120
_SETTLED = "settled"
_REMEDY = "play in one process, or name the agent as module:Class, so that each makes its own"


class Job(NamedTuple):
    runner: int
    block: Block
    past: Past | None = None
    """What the journal has of it, if there is a journal."""

    def play(self, runner: BlockRunner, keep: "Keep", in_flight: InFlight) -> None:
        tell = partial(keep, self._replace(past=None))
        runner.play_and_tell(self.block, tell, self.past, in_flight)


Keep = Callable[[Job, Played | Line], None]


def _seconds_for_replies(runners: Sequence[BlockRunner]) -> float:
    """How long a contest that has stopped waits for the replies that it has asked for."""
    return min(runners[0].move_timeout or _SECONDS_FOR_REPLIES, _SECONDS_FOR_REPLIES)


def play_here(runners: Sequence[BlockRunner], jobs: Sequence[Job], keep: Keep) -> None:
    in_flight = InFlight()
    try:
        for job in jobs:
            job.play(runners[job.runner], keep, in_flight)
    finally:
        in_flight.close(_seconds_for_replies(runners))


def _pickled(runners: Sequence[BlockRunner]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(runners))  # it carries lambdas, and classes of `__main__`
    except Exception as error:
        names = _names(runners, lambda each: not (isinstance(each, str) or is_compiled(each)))
        raise KatanError(
            f"{names} cannot be pickled for other processes ({error}); {_REMEDY}"
        ) from None


def _names(runners: Sequence[BlockRunner], is_suspect: Callable[[Any], bool]) -> str:
    seated = (pair for each in runners for pair in zip(each.names, each.entrants, strict=True))
    return " or ".join({name: None for name, entrant in seated if is_suspect(entrant)})


def _play_pickled(pickled: bytes, job: Job, keep: Keep, in_flight: InFlight) -> None:
    """Each block gets the agents as they were sent."""
    try:
        runner = pickle.loads(pickled)[job.runner]
    except (Exception, SystemExit) as error:
        raise KatanError(
            "an agent cannot be unpickled in another process "
            f"({type(error).__name__}: {error}); {_REMEDY}"
        ) from error
    job.play(runner, keep, in_flight)


def play_in_processes(
    runners: Sequence[BlockRunner], jobs: Sequence[Job], processes: int, keep: Keep
) -> None:
    # Compiled agents neither hang nor crash, so this process can play while the others start.
    plays_too = all(runner.is_compiled for runner in runners)
    workers, waiting = min(processes, len(jobs)) - plays_too, deque(jobs)
    inbox = _Inbox(keep, len(jobs))

    def tell(job: Job, played: Played | Line) -> None:
        keep(job, played)
        inbox.read()

    try:
        with _pool(runners, workers, inbox.messages) as pool:
            starts = [pool.executor.submit(int) for _ in range(workers)]
            _compile_for_all(runners)
            for start in starts:
                arguments = (pool.executor, start, waiting, inbox.messages)
                threading.Thread(target=_feed_a_worker, args=arguments, daemon=True).start()
            try:
                for job in _taken_from(waiting) if plays_too else ():
                    job.play(runners[job.runner], tell, InFlight())
                    inbox.unfinished -= 1
                while inbox.unfinished:
                    inbox.read(seconds=0.5)  # on Windows, Ctrl-C cannot end a wait
                    for file in pool.deadlines.iterdir():
                        check_deadline(file, _GRACE_SECONDS)
            except BaseException as error:
                waiting.clear()
                if jobs[0].past and not plays_too and not isinstance(error, BrokenExecutor):
                    pool.settle()
                    inbox.wait_until_settled(workers, _seconds_for_replies(runners))
                raise
    except BrokenExecutor as error:
        codes = re.search(r"\{(.*)\}", str(error))
        raise KatanError(
            f"a process has ended without warning{f', with {codes[1]}' if codes else ''}; "
            f"{_names(runners, lambda _: True)} was to play in it"
        ) from error
    finally:
        inbox.read(raises=False)


class _Inbox:
    """Workers' games as they finish, None for each job that is done, and errors."""

    def __init__(self, keep: Keep, jobs: int) -> None:
        self._keep, self.unfinished, self._settled = keep, jobs, 0
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def read(self, seconds: float = 0, raises: bool = True) -> None:
        """All that has come, after waiting so long for the first."""
        with suppress(queue.Empty):
            while True:
                message, seconds = self.messages.get(timeout=seconds), 0
                if message is None:
                    self.unfinished -= 1
                elif message == _SETTLED:
                    self._settled += 1
                elif not isinstance(message, BaseException):
                    self._keep(*message)
                elif raises:
                    raise message

    def wait_until_settled(self, workers: int, seconds: float) -> None:
        """Until no worker has a reply in flight."""
        deadline = time.monotonic() + seconds
        while self._settled < workers and time.monotonic() < deadline:
            self.read(seconds=0.1, raises=False)


def _taken_from(waiting: deque[Job]) -> Iterator[Job]:
    """Several threads may take from one queue."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _feed_a_worker(pool: Any, start: Any, waiting: deque[Job], messages: Any) -> None:
    """A job is handed out only when a worker is free, since another may get to it sooner."""
    try:
        start.result()
        for job in _taken_from(waiting):
            messages.put(pool.submit(_play_in_worker, job).result())
    except BaseException as error:
        messages.put(error)


class _Pool(NamedTuple):
    executor: Any
    deadlines: Path  # a folder, in which each worker says by when its agent must answer
    settle: Callable[[], None]  # tells the workers to ask no model again


@contextmanager
def _pool(runners: Sequence[BlockRunner], size: int, inbox: Any) -> Iterator[_Pool]:
    """loky's pool, and a pipe for two things that it lacks.

    It hears nothing from a job before its end, so a failure would lose the finished games of every
    block in play. And its workers wait for ever if this process is killed.
    """
    import loky  # slow to import

    context = loky.backend.get_context("loky")
    ours, theirs = context.Pipe()
    alarm, sound = context.Pipe(duplex=False)
    listener = threading.Thread(target=_pass_on, args=(ours, inbox), daemon=True)
    with ours, theirs, alarm, sound, tempfile.TemporaryDirectory() as folder:
        # As an argument, so many bytes would make each worker's start wait for the one before.
        (agents := Path(folder, "agents")).write_bytes(_pickled(runners))
        (deadlines := Path(folder, "deadlines")).mkdir()
        pool = loky.ProcessPoolExecutor(
            size,
            context=context,
            initializer=_start_worker,
            initargs=(agents, deadlines, theirs, alarm, context.Lock(), search_path()),
            env={
                "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),  # one core each
                "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # or importing torch passes for a leak
            },
        )
        last_call = threading.Timer(_SECONDS_TO_EXIT, ours.send, ["exit"])
        listener.start()
        try:
            yield _Pool(pool, deadlines, partial(sound.send, "settle"))
            if not all(runner.is_compiled for runner in runners):
                last_call.start()  # a user's agent may have files to flush, or a thread that hangs
                pool.shutdown()
        finally:
            pool.shutdown(kill_workers=True)
            last_call.cancel()
            theirs.close()
            listener.join(_SECONDS_TO_EXIT)


def _pass_on(link: Any, inbox: Any) -> None:
    with suppress(EOFError, OSError):
        while True:
            inbox.put(link.recv())


def _compile_for_all(runners: Sequence[BlockRunner]) -> None:
    """The first move of each kind of compiled agent fills the compile cache."""
    kinds = {type(each): each for run in runners for each in run.entrants if is_compiled(each)}
    lineups = np.zeros((1, runners[0].options.get("players", 4)), np.int64)
    for entrant in kinds.values() or [RandomAgent(0)]:
        rehearsal = replace(runners[0], entrants=[entrant], batch_options={"max_decisions": 1})
        rehearsal.play(Block(np.zeros(1, np.int64), lineups, 0))


_worker: dict[str, Any] = {}


def _start_worker(
    agents: Path, deadlines: Path, link: Any, alarm: Any, sending: Any, path: list[str]
) -> None:
    def tell(job: Job, played: Played | Line) -> None:
        with sending:
            link.send((job, played))

    def settle_on_alarm() -> None:
        with suppress(OSError):
            alarm.poll(None)
            in_flight.close(_SECONDS_FOR_REPLIES)
            with sending:
                link.send(_SETTLED)

    def exit_with_parent() -> None:
        try:
            link.poll(None)  # the parent speaks only to end us, and its death closes the pipe
        finally:
            os._exit(1)

    for name in ("SIGINT", "SIGHUP"):  # the terminal's signals are for the parent to deal with
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    in_flight = InFlight()
    for watch in (exit_with_parent, settle_on_alarm):
        threading.Thread(target=watch, daemon=True).start()
    post_deadlines(deadlines / str(os.getpid()))
    sys.path[:] = path
    _worker.update(pickled=agents.read_bytes(), keep=tell, in_flight=in_flight)


def _play_in_worker(job: Job) -> None:
    _play_pickled(job=job, **_worker)


def play_on_ray(
    runners: Sequence[BlockRunner],
    jobs: Sequence[Job],
    workers: int,
    address: str,
    wait_seconds: float,
    keep: Keep,
) -> None:
    makers = [partial(_RayWorker, _pickled(runners))] * workers
    with closing(Workers(makers, address, wait_seconds)) as cluster:
        for index, (news, error) in cluster.map("play", jobs):
            for played in news:
                keep(jobs[index], played)
            if error is not None:
                raise error


class _RayWorker(NamedTuple):
    pickled: bytes

    def play(self, job: Job) -> tuple[list[Played | Line], BaseException | None]:
        """The games that finished, and what went wrong, if anything."""
        news: list[Played | Line] = []
        try:
            _play_pickled(self.pickled, job, lambda _, played: news.append(played), InFlight())
        except (Exception, KeyboardInterrupt) as error:
            # Neither a traceback nor a cause is pickled with an error.
            error.add_note("".join(traceback.format_exception(error.__cause__ or error)))
            return news, error
        return news, None
