"""Where the work is done.

On CPUs, each core has a process that plays its own games and learns from them. They meet only to
add up gradients. Threads would wait for each other at every small call, over the GIL.

Games are played elsewhere in two cases, and their samples are then sent here: on Ray workers, and
on this machine's cores for a network that learns on another device but cannot play there.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from katan_env import GameBatch, actions, observation
from katan_env.support import Array

from ..networks.architecture import Tensors, Trained
from ..networks.modules import buffers_of
from ..parallel import serving
from ..parallel.all_reduce import ProcessGroup, shared_memory
from ..parallel.cluster import Workers
from ..parallel.messages import CannotTravel
from ..parallel.processes import Processes
from ..registry import agent_for
from .collector import Summary
from .learner import Update
from .memory import cores_for
from .pool import Draw
from .preparation import Task
from .samples import Samples
from .worker import Worker

_MOST_STEPPING_THREADS = 4


class WorkerGroup:
    first: Worker  # the one in this process

    def __init__(self, task: Task) -> None:
        """The other processes begin to load at once. On a first start, one compiles the network."""
        config, cores = task.config, cores_for(task.config)
        is_on_cpu, count = config.device == "cpu", min(cores, config.games)
        self._plays_aside = not (is_on_cpu or config.workers or task.plays_on_device)
        self._threads = 1 if is_on_cpu else min(cores, _MOST_STEPPING_THREADS)
        self._others = Processes(count - 1 if is_on_cpu else count * self._plays_aside)
        self._players: Any = None  # those who play elsewhere
        self._samples: list[list[Samples]] = []  # of their last rollout, by process and learner
        self._changes: dict[str, Array] = {}  # that the others have yet to load
        self._is_playing = self._is_warming = False
        with suppress(CannotTravel):  # `start` will meet it again, and say so
            jobs = [(() if index else task.starts[:1],) for index in range(len(self._others))]
            self._others.begin_each(_warm_up, jobs)
            self._is_warming = True

    @property
    def is_alone(self) -> bool:
        return not (len(self._others) or self._players)

    def await_warm_up(self) -> None:
        """This process compiles the engine meanwhile."""
        GameBatch(1, seed=0).step([0])
        with suppress(CannotTravel):
            self._others.results() if self._is_warming else None

    def start(self, task: Task, saved: Tensors, rollouts_done: int, shares_steps: bool) -> None:
        """With `shares_steps`, a quicker core plays more of a rollout."""
        self._random = np.random.default_rng([task.config.seed, rollouts_done, 0, 1])
        saved = {name: each for name, each in saved.items() if name.startswith("learner/")}
        try:
            self._start_players(task, rollouts_done)
            self._start_learners(task, saved, rollouts_done, shares_steps)
        except CannotTravel as error:
            reason = f"your code cannot be copied to another process ({error})"
            print(f"training in one process, because {reason}", file=sys.stderr)
            self._others.close()
            self._start_learners(task, saved, rollouts_done, shares_steps)

    def _start_players(self, task: Task, rollouts_done: int) -> None:
        config = task.config
        makers = [
            partial(Worker, task, tables, (config.seed, rollouts_done, index), {})
            for count in [config.workers or len(self._others) * self._plays_aside]
            for index, tables in enumerate(task.tables(count, rollouts_done))
        ]
        if config.workers:
            self._players = Workers(makers, config.ray_address, config.ray_wait)
        elif makers:
            self._others.start(makers)
            self._others.results()
            self._players, self._others = self._others, Processes(0)

    def _start_learners(self, task: Task, saved: Tensors, done: int, shares_steps: bool) -> None:
        """They also play the games, unless others do."""
        config, count = task.config, 1 + len(self._others)
        tables = [[]] * count if self._players else task.tables(count, done)
        with shared_memory(count, task.vector_bytes) as handle:
            makers = []
            for rank in range(count):
                barrier = serving.barrier if rank else self._others.barrier
                group = partial(ProcessGroup, rank, count, handle, barrier)
                seed = (config.seed, done, rank, 2) if self._players else (config.seed, done, rank)
                place = tables[rank], seed, saved, config.device
                makers.append(partial(Worker, task, *place, group, shares_steps and count > 1))
            self._others.start(makers[1:])
            self.first = makers[0](self._threads)
            self._others.results()
        self.optimizer_states()  # which makes the optimisers, before the clock starts

    def pass_on(self, changes: Tensors) -> None:
        """Of the first worker's snapshot, made by anything but the steps that all take together."""
        self._changes |= changes

    def play(self, pool: Draw | None, progress: float) -> list[Summary]:
        if not self._players:
            self._others.begin("play", self._changes, pool, progress)
            self._changes = {}
            return [self.first.play({}, pool, progress), *self._others.results()]
        self.play_ahead(pool, progress)
        summaries, by_player, changes = zip(*self._players.results(), strict=True)
        self._is_playing, count = False, 1 + len(self._others)
        self.first.load(changes[0])
        self.pass_on(changes[0])
        joined = [Samples.join(parts, self._random) for parts in zip(*by_player, strict=True)]
        self._samples = [[each.share(rank, count) for each in joined] for rank in range(count)]
        return list(summaries)

    def play_ahead(self, pool: Draw | None, progress: float) -> bool:
        """Begin the next rollout, if others are there to play it."""
        if self._players and not self._is_playing:
            self._players.begin("play_to_send", self.first.snapshot(), pool, progress)
            self._is_playing = True
        return self._is_playing

    def learn(self, updates: Sequence[Update]) -> list[Array]:
        """Each learner's metrics, for each step."""
        own, *theirs = self._samples or [[]] * (1 + len(self._others))
        jobs = [(self._changes, updates, [each.compact() for each in part]) for part in theirs]
        self._others.begin_each("learn", jobs)
        metrics, self._changes = self.first.learn({}, updates, own), {}
        self._others.results()
        for index, policy in enumerate(self.first.policies):  # such as a batch norm's statistics
            buffers = buffers_of(policy.network).items()
            self.pass_on({f"learner/{index}/model/{name}": each for name, each in buffers})
        return metrics

    def optimizer_states(self) -> dict[str, Array]:
        self._others.begin("optimizer_states")
        shares = [self.first.optimizer_states(), *self._others.results()]
        return {name: each for share in shares for name, each in share.items()}

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The results in no fixed order, worked out by all the processes that learn."""
        count = 1 + len(self._others)
        shares = [(function, items[rank::count]) for rank in range(count)]
        try:
            self._others.begin_each(_map, shares[1:])
        except CannotTravel:
            return _map(function, items)
        return [each for part in [_map(*shares[0]), *self._others.results()] for each in part]

    def close(self) -> None:
        self._others.close()
        if self._players:
            self._players.close()


def _map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(each) for each in items]


def _warm_up(starts: Sequence[Trained]) -> None:
    nothing = np.zeros((0, observation.SIZE), np.int8), np.zeros((0, actions.SIZE))
    for start in starts:
        agent_for(start).analyse_batch(*nothing)
