"""One process's part in a run: it plays its own games, and learns from them with the others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from katan_env.support.arrays import Array

from ..networks.architecture import Tensors
from ..networks.policy import Policy, Standing
from ..parallel.all_reduce import ProcessGroup
from .collect import Collector, Summary
from .learner import Learner, Update
from .lessons import Lessons
from .pool import Draw
from .task import Task


class Worker:
    def __init__(
        self,
        task: Task,
        tables: Sequence[Mapping[str, Any]],
        seed: Sequence[int],
        optimizer_states: Sequence[Tensors],
        exchange: Callable[[], ProcessGroup] = ProcessGroup,
        shares_steps: bool = False,
        policies: Sequence[Policy] = (),
        threads: int = 1,
    ) -> None:
        """Without tables, it learns from lessons that it is handed."""
        settings, joined = task.settings, exchange()
        if joined.rank:
            torch.set_num_threads(1)
            torch.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        self._policies, self._random = policies or task.policies("cpu"), np.random.default_rng(seed)
        self.learners = [Learner(settings, each, joined) for each in self._policies]
        for learner, state in zip(self.learners, optimizer_states, strict=True):
            learner.restore(state)
        self._lessons: Sequence[Lessons] = ()
        if tables:
            count_step = joined.count_step if shares_steps and joined.size > 1 else None
            self._collector = Collector(
                task, tables, seed, self._policies, settings.device, threads, count_step
            )

    def _follow(self, changes: Sequence[Standing]) -> None:
        for policy, standing in zip(self._policies, changes, strict=False):
            policy.follow(standing)
        for policy in self._policies:
            policy.settle()  # a callback may have called `train()`

    def play(self, changes: Sequence[Standing], pool: Draw | None) -> Summary:
        self._follow(changes)
        summary, self._lessons = self._collector.collect(pool)
        return summary

    def learn(
        self, changes: Sequence[Standing], updates: Sequence[Update], lessons: Sequence[Lessons]
    ) -> list[Array]:
        self._follow(changes)
        each = zip(self.learners, lessons or self._lessons, updates, strict=True)
        return [learner.learn(own, update, self._random) for learner, own, update in each]

    def optimizer_states(self) -> list[dict[str, Array]]:
        return [learner.optimizer_state() for learner in self.learners]
