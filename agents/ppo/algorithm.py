"""PPO by self-play: the learners, their pool of opponents, and one update from one rollout."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch

from katan_env.support.arrays import Array

from ..networks.architecture import Tensors, Trained
from ..networks.modules import tensors_of
from .buffer import Decisions
from .collector import Experience, Opponent, Task
from .learner import Learner, under
from .losses import METRICS

_FINAL_RATE_SHARE = 1 / 50


@dataclass
class Counters:
    steps: int = 0  # the learners' decisions
    rollouts: int = 0
    games: int = 0
    seconds: float = 0.0


class SelfPlay:
    def __init__(
        self, task: Task, starts: Sequence[Trained], opponents: Sequence[Opponent]
    ) -> None:
        self.task, self.counters = task, Counters()
        self.learners = [Learner(task.settings, start) for start in starts]
        self._opponents = opponents
        self._past_selves: list[Trained] = []

    def players(self) -> tuple[list[Tensors], list[Opponent]]:
        """The learners' weights and the pool, as a rollout takes them."""
        return [tensors_of(each.module) for each in self.learners], [
            *self._opponents,
            *self._past_selves,
        ]

    def count(self, parts: Sequence[Experience]) -> dict[str, float]:
        """Count a rollout, and return its figures for the log."""
        turns = np.concatenate([part.game_turns for part in parts])
        kept = [each for part in parts for each in part.kept]
        self.counters.rollouts += 1
        self.counters.steps += sum(sum(part.played) for part in parts)
        self.counters.games += len(turns)
        figures: dict[str, float] = {
            "rollout/games": self.counters.games,
            "rollout/truncated": sum(part.truncated for part in parts),
            "time/playing": max(part.seconds for part in parts),
        }
        choices = sum(len(each.candidates) or int(each.inputs[1].sum()) for each in kept)
        figures["rollout/candidates"] = choices / max(sum(len(each.counts) for each in kept), 1)
        return figures | ({"rollout/turns": float(turns.mean())} if len(turns) else {})

    def learn(
        self, parts: Sequence[Experience], progress: float, helpers: Executor, threads: int
    ) -> dict[str, float]:
        """Update every learner from a counted rollout, and return the figures for the log."""
        started, settings = time.perf_counter(), self.task.settings
        rate = settings.learning_rate * (1 + progress * (_FINAL_RATE_SHARE - 1))
        entropy = settings.entropy + progress * (settings.final_entropy - settings.entropy)
        random, metrics = np.random.default_rng([settings.seed, self.counters.rollouts]), []
        for index, learner in enumerate(self.learners):
            for optimizer in learner.optimizers:
                optimizer.param_groups[0]["lr"] = rate
            count = max(round(sum(part.played[index] for part in parts) / settings.minibatch), 1)
            minibatches = _deal([part.kept[index] for part in parts], count)
            if settings.overlap:
                minibatches = learner.catch_up(minibatches, helpers)
            for epoch in range(settings.epochs):
                if epoch and minibatches:
                    minibatches = _deal([Decisions.join(minibatches).shuffled(random)], count)
                metrics += [
                    learner.descend(each, entropy, helpers, threads) for each in minibatches
                ]
            learner.update_average(self.counters.rollouts)
        self._grow_pool()
        means = torch.stack(metrics).mean(dim=0).tolist() if metrics else ()
        figures = {f"train/{name}": mean for name, mean in zip(METRICS, means, strict=False)}
        return figures | {
            "train/learning_rate": rate,
            "time/learning": time.perf_counter() - started,
        }

    def _grow_pool(self) -> None:
        settings = self.task.settings
        if (
            settings.pool_share
            and settings.pool_size
            and self.counters.rollouts % settings.pool_every == 0
        ):
            self._past_selves += [learner.averaged for learner in self.learners]
            del self._past_selves[: -settings.pool_size]

    def snapshot(self) -> dict[str, Array]:
        groups: dict[str, Tensors] = {
            **{f"learner/{index}": each.snapshot() for index, each in enumerate(self.learners)},
            **{f"past/{index}": each.tensors for index, each in enumerate(self._past_selves)},
        }
        return {f"{group}/{name}": a for group in groups for name, a in groups[group].items()}

    def restore(self, tensors: Mapping[str, Array], counters: Counters) -> None:
        self.counters = counters
        for index, learner in enumerate(self.learners):
            learner.restore(under(f"learner/{index}/", tensors))
        past = (under(f"past/{index}/", tensors) for index in range(self.task.settings.pool_size))
        self._past_selves = [Trained(self.task.architecture, each) for each in past if each]


def _deal(parts: Sequence[Decisions], count: int) -> list[Decisions]:
    """Minibatches with a share of each part. A norm can take no statistics of a single decision."""
    minibatches = (
        Decisions.join([each.share(step, count) for each in parts]) for step in range(count)
    )
    return [each for each in minibatches if len(each.counts) > 1]
