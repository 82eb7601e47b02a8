"""Where the training games are played: on this process's threads, or on Ray actors."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from ..cluster import Workers
from .collector import Collector, Experience, Opponent, Tensors
from .settings import TrainConfig


class Rollouts:
    def __init__(self, config: TrainConfig, threads: Executor, rollouts_done: int) -> None:
        shares = min(config.workers or config.threads, config.games)
        self._makers = [
            partial(
                Collector,
                config,
                len(range(index, config.games, shares)),
                (config.seed, rollouts_done, index),
            )
            for index in range(shares)
        ]
        self._threads = threads
        self._workers = Workers(self._makers, config.ray_address) if config.workers else None
        self._collectors = [] if self._workers else [make() for make in self._makers]

    def collect(self, learners: Sequence[Tensors], pool: Sequence[Opponent]) -> list[Experience]:
        if self._workers:
            return self._workers.call_each("collect", learners, pool)
        return list(self._threads.map(lambda each: each.collect(learners, pool), self._collectors))

    def close(self) -> None:
        if self._workers:
            self._workers.close()
