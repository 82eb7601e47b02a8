"""Where the training games are played: on this process's threads, or on Ray actors."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import torch

from ..cluster import Workers
from ..networks.architecture import Tensors
from .collector import Collector, Experience, Opponent, Task


def torch_threads(count: int) -> ThreadPoolExecutor:
    """Threads in each of which torch keeps to one. Its own would stall on a busy machine."""
    return ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))


class Rollouts:
    def __init__(self, task: Task, threads: int, rollouts_done: int) -> None:
        settings = task.settings
        shares = min(settings.workers or threads, settings.games)
        makers = [
            partial(
                Collector,
                task,
                len(range(index, settings.games, shares)),
                (settings.seed, rollouts_done, index),
            )
            for index in range(shares)
        ]
        self.num_envs = settings.games  # what Stable-Baselines3's callbacks ask of an environment
        self._workers = (
            Workers(makers, settings.ray_address, settings.ray_wait) if settings.workers else None
        )
        self._collectors = [] if self._workers else [make() for make in makers]
        self._threads = torch_threads(len(self._collectors) + 1)

    def start(
        self, learners: Sequence[Tensors], pool: Sequence[Opponent]
    ) -> "Future[list[Experience]]":
        """Begin a rollout. The one before it must have ended."""
        if self._workers:
            return self._threads.submit(self._workers.call_each, "collect", learners, pool)
        parts = [self._threads.submit(each.collect, learners, pool) for each in self._collectors]
        return self._threads.submit(lambda: [part.result() for part in parts])

    def close(self) -> None:
        self._threads.shutdown()
        if self._workers:
            self._workers.close()
