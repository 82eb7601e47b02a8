"""One process's part in a run: it plays its own games, and learns from them with the others."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from katan_env.internal.games import one_way_seed
from katan_env.support import Array, KatanError

from ..agent import Agent
from ..algorithms.algorithm import make_algorithm
from ..networks.agent import Computing
from ..networks.architecture import ATTRIBUTES, Tensors, prefixed, under
from ..networks.modules import load_tensors, tensors_of
from ..networks.torch_agent import settle
from ..parallel.all_reduce import ProcessGroup
from .collector import Collector, Summary
from .curriculum import Options
from .learner import Learner, Update
from .pool import Draw
from .preparation import Task, make_policy
from .samples import Samples, make_samples


def differences(before: Tensors, after: Tensors) -> dict[str, Array]:
    is_same = partial(np.array_equal, equal_nan=True)
    return {name: it for name, it in after.items() if not is_same(it, before.get(name, ()))}


class Worker:
    """It learns from samples that it is handed if it has no tables, and need never learn at all.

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
    ) -> None:
        self._task, self._saved, self._device, self._group = task, saved, device, group()
        self._random, config = np.random.default_rng(seed), task.config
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
    ) -> tuple[Summary, list[Samples], Tensors]:
        """For learners in other processes. Also returns what `targets` changed in the snapshot."""
        summary = self.play(snapshot, pool, progress)
        changes = differences(snapshot, self.snapshot())
        return summary, [each.compact() for each in self.samples], changes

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
