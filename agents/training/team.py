"""Where the work is done.

On CPUs, each core has a process that plays its own games and learns from them. They meet only to
add up gradients. Threads would wait for each other at every small call, over the GIL.

Games are played elsewhere in two cases, and their lessons are then sent here: on Ray workers, and
on this machine's cores for a network that learns on another device but cannot play there.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from katan_env import GameBatch, actions, observation
from katan_env.support.arrays import Array

from ..networks.architecture import Tensors, Trained
from ..networks.modules import plain_attributes, tensors_of
from ..networks.policy import Policy, Standing
from ..parallel import processes
from ..parallel.all_reduce import ProcessGroup, shared_memory
from ..parallel.cluster import Workers
from ..parallel.processes import CannotTravel, Processes
from ..registry import agent_for
from .collect import Collector, Summary
from .learner import Update, gradient_vector
from .lessons import Lessons
from .pool import Draw
from .task import Task
from .worker import Worker

_MOST_STEPPING_THREADS = 4


class Team:
    def __init__(
        self, task: Task, policies: Sequence[Policy], cores: int, has_callback: bool = False
    ) -> None:
        """The other processes begin to load at once. `start` sets them to work."""
        self._task, self._policies, self._cores = task, policies, cores
        settings, self._is_on_cpu = task.settings, task.settings.device == "cpu"
        self._plays_aside = not (self._is_on_cpu or settings.workers or policies[0].plays_on_device)
        count = min(cores, settings.games)
        self._others = Processes(count - 1 if self._is_on_cpu else count * self._plays_aside)
        self._players: Any = None  # those who play elsewhere
        self._lessons: list[list[Lessons]] = []  # of their last rollout, by process and learner
        self._is_playing = False
        self._has_callback = has_callback

    def warm_up(self) -> None:
        """The others load what they need, and on a first start, one compiles how the network plays.

        This process compiles the engine meanwhile.
        """
        start = self._task.starts[0]
        jobs = [(start if index == 0 else None,) for index in range(len(self._others))]
        try:
            self._others.begin_each(_warm_up, jobs)
            self._is_warming = True
        except CannotTravel:
            self._is_warming = False

    def await_warm_up(self) -> None:
        GameBatch(1, seed=0).step([0])
        if self._is_warming:
            with suppress(CannotTravel):  # `start` will meet it again, and say so
                self._others.results()

    def start(self, rollouts_done: int, optimizer_states: Sequence[Tensors]) -> None:
        try:
            self._start(rollouts_done, optimizer_states)
        except CannotTravel as error:
            reason = f"your code cannot be copied to another process ({error})"
            print(f"training in one process, because {reason}", file=sys.stderr)
            self._others.close()
            self._plays_aside = False
            self._start(rollouts_done, optimizer_states)

    def _start(self, rollouts_done: int, states: Sequence[Tensors]) -> None:
        settings = self._task.settings
        self._random = np.random.default_rng([settings.seed, rollouts_done, 0, 1])
        elsewhere = settings.workers or len(self._others) * self._plays_aside
        if elsewhere and not self._players:
            self._start_players(elsewhere, rollouts_done)
        self._start_learners(rollouts_done, states)

    def _start_players(self, count: int, rollouts_done: int) -> None:
        task, settings = self._task, self._task.settings
        makers = [
            partial(Collector, task, tables, (settings.seed, rollouts_done, index))
            for index, tables in enumerate(task.tables(count, rollouts_done))
        ]
        if self._plays_aside:
            self._others.start(makers)
            self._others.results()
            self._players, self._others = self._others, Processes(0)
        else:
            self._players = Workers(makers, settings.ray_address, settings.ray_wait)

    def _start_learners(self, rollouts_done: int, states: Sequence[Tensors]) -> None:
        """They also play the games, unless others do."""
        task, settings = self._task, self._task.settings
        count, seed = 1 + len(self._others), (settings.seed, rollouts_done)
        tables = [[]] * count if self._players else task.tables(count, rollouts_done)
        threads = 1 if self._is_on_cpu else min(self._cores, _MOST_STEPPING_THREADS)
        # A run with `steps` must repeat, and a callback is told of the steps of all games at once.
        shares_steps = not (settings.steps or self._has_callback)
        with shared_memory(count, gradient_vector(self._policies[0]).nbytes) as handle:
            barriers = [self._others.barrier, *[processes.barrier] * (count - 1)]
            exchanges = [
                partial(ProcessGroup, rank, count, handle, barriers[rank]) for rank in range(count)
            ]
            own, *theirs = (
                partial(
                    Worker, task, tables[rank], (*seed, rank), states, exchanges[rank], shares_steps
                )
                for rank in range(count)
            )
            self._others.start(theirs)
            self._worker = own(self._policies, threads)
            self._others.results()

    @property
    def figure_names(self) -> Sequence[str]:
        return self._worker.learners[0].names

    def _standings(self, with_attributes: bool = True) -> list[Standing]:
        networks = [each.network for each in self._policies]
        return [
            Standing(tensors_of(each), plain_attributes(each) if with_attributes else {})
            for each in networks
        ]

    def _changes(self) -> list[Standing]:
        """The networks, if they change here by more than the steps that all take together."""
        may_change = self._has_callback or self._policies[0].has_statistics
        return self._standings() if may_change and len(self._others) else []

    def play(self, pool: Draw | None) -> list[Summary]:
        if not self._players:
            self._others.begin("play", self._changes(), pool)
            return [self._worker.play([], pool), *self._others.results()]
        self.play_ahead(pool)
        summaries, by_player = zip(*self._players.results(), strict=True)
        self._is_playing, count = False, 1 + len(self._others)
        joined = [Lessons.join(parts, self._random) for parts in zip(*by_player, strict=True)]
        self._lessons = [[each.share(rank, count) for each in joined] for rank in range(count)]
        return list(summaries)

    def play_ahead(self, pool: Draw | None) -> bool:
        """Begin the next rollout, if others are there to play it."""
        if self._players and not self._is_playing:
            # A compiled twin reads no attribute, and its players need not have torch.
            standings = self._standings(with_attributes=self._policies[0].plays_on_device)
            self._players.begin("collect_to_send", standings, pool)
            self._is_playing = True
        return self._is_playing

    def learn(self, updates: Sequence[Update]) -> list[Array]:
        """Each learner's figures, for each step."""
        own, *theirs = self._lessons or [[]] * (1 + len(self._others))
        changes = self._changes()
        self._others.begin_each(
            "learn", [(changes, updates, [each.compact() for each in part]) for part in theirs]
        )
        figures = self._worker.learn([], updates, own)
        self._others.results()
        return figures

    def optimizer_states(self) -> list[dict[str, Array]]:
        self._others.begin("optimizer_states")
        shares = [self._worker.optimizer_states(), *self._others.results()]
        return [
            {k: v for each in own for k, v in each.items()} for own in zip(*shares, strict=True)
        ]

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


def _warm_up(start: Trained | None) -> None:
    if start:
        nothing = np.zeros((0, observation.SIZE), np.int8), np.zeros((0, actions.SIZE))
        agent_for(start).analyse_batch(*nothing)
