"""PPO by self-play: its rounds, their schedules, and the averages of the weights."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from katan_env.support.arrays import Array

from ..networks.architecture import Tensors, Trained, prefixed, under
from ..networks.contract import METRICS
from ..networks.modules import as_array, tensors_of
from ..networks.policy import Policy
from .collect import Summary
from .learner import Update
from .pool import Draw, Pool
from .task import Task
from .team import Team

_FINAL_RATE_SHARE = 1 / 50
# How far the learning rate has fallen, by the share of the run that is done.
_FALLS = {
    "linear": lambda done: done,
    "cosine": lambda done: (1 - math.cos(math.pi * done)) / 2,
    "constant": lambda done: 0.0,
}


@dataclass
class Counters:
    steps: int = 0  # the learners' decisions
    rollouts: int = 0
    games: int = 0
    seconds: float = 0.0


class SelfPlay:
    """`saved` is a `snapshot` to go on from. The task's starts must be its `learner/N/model/`."""

    def __init__(
        self,
        task: Task,
        policies: Sequence[Policy],
        team: Team,
        counters: Counters,
        saved: Tensors,
    ) -> None:
        self.task, self.policies, self.team, self.counters = task, policies, team, counters
        self._architecture = task.starts[0].architecture
        self._averages = [
            {
                name: torch.tensor(array, device=task.settings.device)
                for name, array in (
                    tensors_of(policy.network) | under(f"learner/{index}/average/", saved)
                ).items()
            }
            for index, policy in enumerate(policies)
        ]
        self._pool = Pool(task.settings, task.starts[0], saved)
        self._played: list[int] = []
        self._is_stale = self._next_is_stale = False
        states = [under(f"learner/{index}/optimizer/", saved) for index in range(len(policies))]
        team.start(counters.rollouts, states)

    def averaged(self, learner: int) -> Trained:
        """What checkpoints hold."""
        average = self._averages[learner]
        return Trained(self._architecture, {name: as_array(each) for name, each in average.items()})

    def _draw(self) -> Draw | None:
        if not self.task.settings.pool_share:
            return None
        return self._pool.draw(self.averaged(0) if self._pool.is_empty else None)

    def play(self) -> tuple[list[Summary], dict[str, float]]:
        """Play a rollout and count it. Also returns its figures for the log."""
        parts = self.team.play(self._draw())
        self._is_stale, self._next_is_stale = self._next_is_stale, False
        self._played = np.sum([part.played for part in parts], axis=0).tolist()
        turns = np.concatenate([part.game_turns for part in parts])
        self.counters.rollouts += 1
        self.counters.steps += sum(self._played)
        self.counters.games += len(turns)
        figures: dict[str, float] = {
            "rollout/games": self.counters.games,
            "rollout/truncated": sum(part.truncated for part in parts),
            "rollout/candidates": float(np.mean([part.candidates for part in parts])),
            "time/playing": max(part.seconds for part in parts),
        }
        figures |= self._pool.note(np.sum([part.pairings for part in parts], axis=0))
        return parts, figures | ({"rollout/turns": float(turns.mean())} if len(turns) else {})

    def learn(self, progress: float) -> dict[str, float]:
        """Update every learner from the last rollout, and return the figures for the log."""
        started, settings = time.perf_counter(), self.task.settings
        if settings.overlap and progress < 1:
            self._next_is_stale = self.team.play_ahead(self._draw())
        fallen = _FALLS[settings.learning_rate_schedule](progress)
        rate = settings.learning_rate * (1 + fallen * (_FINAL_RATE_SHARE - 1))
        entropy = settings.entropy + progress * (settings.final_entropy - settings.entropy)
        updates = [
            Update(
                max(round(played / settings.minibatch), played > 0), rate, entropy, self._is_stale
            )
            for played in self._played
        ]
        steps, names = np.concatenate(self.team.learn(updates)), self.team.figure_names
        self._check_finite(steps, names)
        self._update_averages()
        self._grow_pool()
        means = steps.mean(axis=0).tolist() if len(steps) else ()
        figures = {f"train/{name}": mean for name, mean in zip(names, means, strict=False)}
        return figures | {
            "train/learning_rate": rate,
            "time/learning": time.perf_counter() - started,
        }

    def _check_finite(self, steps: Array, names: Sequence[str]) -> None:
        """The first to fail is the cause: from then on the weights spoil everything."""
        for step in steps[~np.isfinite(steps).all(axis=1)][:1]:
            failed = [
                name for name, each in zip(names, step, strict=False) if not np.isfinite(each)
            ]
            own, network = [each for each in failed if each not in METRICS], self._architecture.name
            if own:
                raise FloatingPointError(f"the loss {own[0]!r} of {network}.losses is not finite")
            what = (
                f"the loss is not finite ({failed[0]})" if failed else "the gradient is not finite"
            )
            raise FloatingPointError(f"{what}, with the outputs of {network}")

    @torch.no_grad()
    def _update_averages(self) -> None:
        """Buffers, such as a norm's running statistics, are taken as they are."""
        share = 1 / max(self.task.settings.averaging * self.counters.rollouts, 1)
        for policy, average in zip(self.policies, self._averages, strict=True):
            learned = {name for name, _ in policy.network.named_parameters(remove_duplicate=False)}
            for name, tensor in policy.network.state_dict().items():
                if name in learned and tensor.is_floating_point():
                    average[name].lerp_(tensor.to(average[name].dtype), share)
                else:
                    average[name].copy_(tensor)

    def _grow_pool(self) -> None:
        settings = self.task.settings
        is_due = self.counters.rollouts % settings.pool_every == 0
        if settings.pool_share and settings.pool_size and is_due:
            self._pool.add([self.averaged(index) for index in range(len(self.policies))])

    def snapshot(self) -> dict[str, Array]:
        """All that a run needs to go on exactly."""
        tensors: dict[str, Array] = {}
        for index, state in enumerate(self.team.optimizer_states()):
            tensors |= prefixed(f"learner/{index}/model/", tensors_of(self.policies[index].network))
            tensors |= prefixed(f"learner/{index}/average/", self.averaged(index).tensors)
            tensors |= prefixed(f"learner/{index}/optimizer/", state)
        return tensors | self._pool.snapshot()
