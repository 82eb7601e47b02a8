"""Where the work is done.

On CPUs, each core has a process that plays its own games and learns from them. They meet only to
add up gradients. Threads would wait for each other at every small call, over the GIL.

Games are played elsewhere in two cases, and their samples are then sent here: on Ray workers, and
on this machine's cores for a network that learns on another device but cannot play there.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from katan_env import GameBatch, actions, observation
from katan_env.internal.games import one_way_seed
from katan_env.support import Array, KatanError

from ..agent import Agent
from ..algorithms.algorithm import make_algorithm
from ..networks.agent import Computing
from ..networks.architecture import ATTRIBUTES, Tensors, Trained, prefixed, under
from ..networks.modules import buffers_of, load_tensors, tensors_of
from ..networks.torch_agent import settle
from ..parallel.cluster import Workers
from ..parallel.messages import CannotTravel
from ..parallel.processes import Processes, barrier
from ..parallel.shared_memory import Mailbox, Parcel, ProcessGroup, shared_memory
from ..registry import agent_for
from .collector import Collector, Summary
from .curriculum import Options
from .learner import Learner, Update
from .memory import cores_for
from .pool import Draw
from .preparation import Task, make_policy
from .samples import Samples, make_samples

_MOST_STEPPING_THREADS = 4
_SAMPLE_BYTES = 4000  # generous, since what finds no room in a mailbox travels slowly


def differences(before: Tensors, after: Tensors) -> dict[str, Array]:
    is_same = partial(np.array_equal, equal_nan=True)
    return {name: it for name, it in after.items() if not is_same(it, before.get(name, ()))}


class Worker:
    """One process's part. Without tables it learns from samples handed to it; it need never learn.

    Its state is a *snapshot*, of `learner/N/model/...` and `learner/N/algorithm/...`. A method that
    takes `changes` first loads those parts of one.
    """

    def __init__(
        self,
        task: Task,
        tables: Sequence[Options],
        seed: Sequence[int],
        saved: Tensors,
        device: str = "cpu",
        group: Callable[[], ProcessGroup] = ProcessGroup,
        shares_steps: bool = False,
        threads: int = 1,
        mailbox: Callable[[], Mailbox] = Mailbox,
    ) -> None:
        self._task, self._saved, self._device, self._group = task, saved, device, group()
        self._random, self._mailbox, config = np.random.default_rng(seed), mailbox(), task.config
        torch.set_num_threads(1)
        for reseed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            reseed(self._draw_seed() % 2**32)  # for users' code
        self.policies = [make_policy(config, it, self._draw_seed(), device) for it in task.starts]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)  # so that all copies start alike
            self.algorithms = [
                make_algorithm(task.algorithm, each.network, config, self._load_agent, device)
                for each in self.policies
            ]
        self.load(saved)
        self.samples: Sequence[Samples] = ()
        if tables:
            count_step = self._group.count_step if shares_steps else None
            self._collector = Collector(
                task, tables, self.policies, self._random, device, threads, count_step
            )

    def _draw_seed(self) -> int:
        return int(self._random.integers(2**63))

    def _load_agent(self, name: str) -> Agent:
        recipe = self._task.rivals.named(str(name))
        return recipe(one_way_seed(self._draw_seed()), Computing(self._device))

    @cached_property
    def learners(self) -> list[Learner]:
        task, pairs = self._task, zip(self.policies, self.algorithms, strict=True)
        learners = [Learner(task.config, *pair, task.metrics, self._group) for pair in pairs]
        for index, learner in enumerate(learners):
            learner.optimizers.restore(under(f"learner/{index}/optimizer/", self._saved))
        return learners

    def modules(self) -> Iterator[tuple[str, torch.nn.Module]]:
        for index, policy in enumerate(self.policies):
            yield f"learner/{index}/model/", policy.network
            yield f"learner/{index}/algorithm/", self.algorithms[index]

    def snapshot(self) -> dict[str, Array]:
        unchanged = {ATTRIBUTES: np.zeros(0, np.uint8)}
        return prefixed({prefix: unchanged | tensors_of(it) for prefix, it in self.modules()})

    def load(self, changes: Tensors) -> None:
        for prefix, module in self.modules():
            if changed := under(prefix, changes):
                load_tensors(module, tensors_of(module) | changed, type(module).__name__)
                settle(module)

    def optimizer_states(self) -> dict[str, Array]:
        """Of the parameters that this process steps."""
        states = enumerate(learner.optimizers.state() for learner in self.learners)
        return prefixed({f"learner/{index}/optimizer/": state for index, state in states})

    def play(self, changes: Tensors, pool: Draw | None, progress: float) -> Summary:
        started = time.perf_counter()
        self.load(changes)
        summary, rollouts = self._collector.collect(pool, progress)
        config = self._task.config
        choice = config.memory_steps if self.policies[0].memory_size else 1, config.keep_share
        pairs = zip(self.algorithms, rollouts, strict=True)
        made = [make_samples(*pair, *choice, self._random) for pair in pairs]
        self.samples, logged = zip(*made, strict=True)
        summary.metrics.update(prefixed({"train/": logged[0]}))
        summary.metrics["time/playing"] = time.perf_counter() - started
        return summary

    def play_to_send(
        self, snapshot: Tensors, pool: Draw | None, progress: float
    ) -> tuple[Summary, Parcel, Tensors]:
        """For learners in other processes. Also returns what `targets` changed in the snapshot."""
        summary = self.play(snapshot, pool, progress)
        changes = differences(snapshot, self.snapshot())
        return summary, self._mailbox.post([each.compact() for each in self.samples]), changes

    def learn(
        self, changes: Tensors, updates: Sequence[Update], samples: Sequence[Samples]
    ) -> list[Array]:
        self.load(changes)
        each = zip(self.learners, samples or self.samples, updates, strict=True)
        return [learner.learn(own, update, self._random) for learner, own, update in each]


def rehearsed(task: Task) -> Task:
    """A short rollout and its gradient try the user's code, and compile before the clock starts."""
    config, name = task.config, task.algorithm.__name__
    short = replace(config, games=8, rollout_steps=32, workers=0, ray_address="")
    short = replace(short, keep_share=max(config.keep_share, 0.25))
    trial = task._replace(config=short, starts=task.starts[:1])
    worker = Worker(trial, trial.tables(1, 0)[0], [config.seed], {}, config.device)
    held, members = worker.snapshot().keys(), len(config.opponents)
    worker.play({}, Draw((), np.full(members, 1 / max(members, 1))), progress=0.0)
    metrics = worker.learners[0].try_out(worker.samples[0])
    for key in sorted(worker.snapshot().keys() - held):
        made = key.rpartition("/")[2]
        raise KatanError(f"{name} must make {made} in its constructor, so that a run can resume")
    if config.teacher and config.teacher not in task.rivals.of_algorithm:
        raise KatanError(f"{name} does not load its teacher, so leave that out")
    vector = worker.learners[0].vector  # which has no room for the metrics yet
    size = vector.nbytes + len(metrics) * vector.itemsize
    return task._replace(metrics=metrics, vector_bytes=size)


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
        self._samples: list[list[Samples]] = []  # of their last rollout, by player and learner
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
        config, count = task.config, task.config.workers or len(self._others) * self._plays_aside
        makers = [
            partial(Worker, task, tables, (config.seed, rollouts_done, index), {})
            for index, tables in enumerate(task.tables(count, rollouts_done))
        ]
        if config.workers:
            self._players = Workers(makers, config.ray_address, config.ray_wait)
            self._mailboxes = [Mailbox()] * count
        elif makers:
            kept = config.games * config.rollout_steps * config.keep_share
            with shared_memory(count, int(kept * _SAMPLE_BYTES / count)) as handle:
                boxes = [partial(Mailbox, rank, count, handle) for rank in range(count)]
                self._others.start([partial(it, mailbox=boxes[at]) for at, it in enumerate(makers)])
                self._mailboxes = [make() for make in boxes]
                self._others.results()
            self._players, self._others = self._others, Processes(0)

    def _start_learners(self, task: Task, saved: Tensors, done: int, shares_steps: bool) -> None:
        """They also play the games, unless others do."""
        config, count = task.config, 1 + len(self._others)
        tables = [[]] * count if self._players else task.tables(count, done)
        with shared_memory(count, task.vector_bytes) as handle:
            makers = []
            for rank in range(count):
                wait = barrier if rank else self._others.barrier
                group = partial(ProcessGroup, rank, count, handle, wait)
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
        summaries, parcels, changes = zip(*self._players.results(), strict=True)
        self._is_playing, self._samples = False, list(map(Mailbox.open, self._mailboxes, parcels))
        self.first.load(changes[0])
        self.pass_on(changes[0])
        return list(summaries)

    def play_ahead(self, pool: Draw | None, progress: float) -> bool:
        """Begin the next rollout, if others are there to play it."""
        if self._players and not self._is_playing:
            self._players.begin("play_to_send", self.first.snapshot(), pool, progress)
            self._is_playing = True
        return self._is_playing

    def learn(self, updates: Sequence[Update]) -> list[Array]:
        """Each learner's metrics, for each step."""
        count, pairs = 1 + len(self._others), zip(self.first.learners, *self._samples, strict=True)
        joined = [learner.join(parts, self._random) for learner, *parts in pairs if parts]
        own, *theirs = ([each.share(rank, count) for each in joined] for rank in range(count))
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
