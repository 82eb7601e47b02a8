"""Blocks of games that are played in another process, or on another machine."""

import contextlib
import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cloudpickle

from katan_env.errors import KatanError

from .entrants import Entrant
from .matches import Block, BlockRunner, Played

_REMEDY = "play in one process, or name the agent as module:Class, so that each makes its own"


class Job(NamedTuple):
    runner: int
    block: Block


Keep = Callable[[Job, Played], None]


class Shipment:
    """Runners whose agents are pickled one by one, so that an error can name the agent."""

    def __init__(self, runners: Sequence[BlockRunner]) -> None:
        self._runners = [replace(runner, entrants=()) for runner in runners]
        self._entrants = [list(map(_pack, runner.entrants, runner.names)) for runner in runners]

    def play(self, job: Job, tell: Callable[[Played], None]) -> BaseException | None:
        """Returns what went wrong, if anything. Each block gets the agents as they were sent."""
        runner = self._runners[job.runner]
        try:
            entrants = list(map(_unpack, self._entrants[job.runner], runner.names))
            replace(runner, entrants=entrants).play_and_tell(job.block, tell)
        except (Exception, KeyboardInterrupt) as error:
            # Neither a traceback nor a cause is pickled with an error.
            error.add_note("".join(traceback.format_exception(error.__cause__ or error)))
            return error
        return None

    def play_whole(self, job: Job) -> tuple[list[Played], BaseException | None]:
        news: list[Played] = []
        return news, self.play(job, news.append)


def _pack(entrant: Entrant, name: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(entrant))  # it carries lambdas, and classes of `__main__`
    except Exception as error:
        # A script's class may use a global that cannot be pickled. By name, it needs none.
        with contextlib.suppress(Exception):
            return pickle.dumps(entrant)
        raise KatanError(
            f"{name} cannot be pickled for other processes ({error}); {_REMEDY}"
        ) from None


def _unpack(packed: bytes, name: str) -> Entrant:
    try:
        entrant: Entrant = pickle.loads(packed)
    except (Exception, SystemExit) as error:
        raise KatanError(
            f"{name} cannot be unpickled in another process "
            f"({type(error).__name__}: {error}); {_REMEDY}"
        ) from error
    return entrant
