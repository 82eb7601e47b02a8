"""Self-play on sb3-contrib's MaskablePPO.

Its loop, schedules, logger and callbacks stay. Rollouts and the update are replaced: the stock ones
take the next row of a slot for the same player's next state, and score every action id where we
score the legal few.
"""

import time
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule, update_learning_rate

from katan_env import actions, observation
from katan_env.support.arrays import Array

from ..networks.checkpoint import Checkpoint
from .buffer import DecisionBuffer
from .collector import Tensors
from .learner import METRICS, Learner, under
from .rollouts import Rollouts
from .settings import TrainConfig

_FINAL_RATE_SHARE = 1 / 50


class LearnersPolicy(MaskableActorCriticPolicy):
    """Holds the networks in place of the stock actor and critic."""

    def __init__(self, *arguments: Any, config: TrainConfig) -> None:
        self._config = config
        super().__init__(*arguments)

    def _build(self, lr_schedule: Any) -> None:
        self.learners = torch.nn.ModuleList(
            Learner(self._config) for _ in range(self._config.learners)
        )


class SelfPlayPPO(MaskablePPO):
    def __init__(
        self, config: TrainConfig, threads: Executor, opponents: dict[str, Tensors]
    ) -> None:
        rate = config.learning_rate
        super().__init__(
            LearnersPolicy,
            env=None,  # type: ignore[arg-type]
            learning_rate=LinearSchedule(rate, rate * _FINAL_RATE_SHARE, 1.0),
            n_steps=config.rollout_steps,
            batch_size=config.minibatch,
            n_epochs=config.epochs,
            gamma=1.0,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            rollout_buffer_class=DecisionBuffer,  # type: ignore[arg-type]
            policy_kwargs={"config": config},
            device=config.device,
            _init_setup_model=False,
        )
        self.observation_space, self.action_space = observation.space(), actions.space()
        self.n_envs = config.games
        with torch.random.fork_rng(devices=[]):  # the caller's own generator is left as it was
            torch.default_generator.manual_seed(config.seed)
            self._setup_model()
        self.config, self._threads, self._opponents = config, threads, opponents
        self.learners: list[Learner] = list(self.policy.learners)  # type: ignore[arg-type]
        self.entropy_schedule = LinearSchedule(config.entropy, config.final_entropy, 1.0)
        self.past_selves: list[Tensors] = []
        self.rollouts = self.games_played = 0
        self.seconds = 0.0

    @property
    def progress(self) -> float:
        config = self.config
        done = (
            self.num_timesteps / config.steps
            if config.steps
            else self.seconds / 60 / config.minutes
        )
        return min(done, 1.0)

    def set_random_seed(self, seed: int | None = None) -> None:
        """SB3 would reseed the global generators, which we neither use nor own."""

    def counters(self) -> dict[str, Any]:
        return {
            "steps": self.num_timesteps,
            "rollouts": self.rollouts,
            "games": self.games_played,
            "seconds": self.seconds,
        }

    def snapshot(self) -> dict[str, Array]:
        """The learners and the pool. With the counters, it is all that a run resumes from."""
        groups: dict[str, Tensors] = {
            **{f"learner/{index}": each.snapshot() for index, each in enumerate(self.learners)},
            **{f"past/{index}": tensors for index, tensors in enumerate(self.past_selves)},
            **{
                f"opponent/{index}": self._opponents.get(name, {})
                for index, name in enumerate(self.config.opponents)
            },
        }
        return {f"{group}/{name}": a for group in groups for name, a in groups[group].items()}

    def restore(self, saved: Checkpoint) -> None:
        tensors, info = saved
        self.num_timesteps, self.rollouts = info["steps"], info["rollouts"]
        self.games_played, self.seconds = info["games"], info["seconds"]
        for index, learner in enumerate(self.learners):
            learner.restore(under(f"learner/{index}/", tensors))
        past = (under(f"past/{index}/", tensors) for index in range(self.config.pool_size))
        self.past_selves = [weights for weights in past if weights]
        for index, name in enumerate(self.config.opponents):
            if weights := under(f"opponent/{index}/", tensors):
                self._opponents[name] = weights

    def learn_from(self, rollouts: Rollouts, callback: BaseCallback) -> None:
        """Learn until the callback, which is asked before each rollout, says stop."""
        self.set_logger(Logger(None, []))  # or SB3 opens one in a temporary folder
        self.env = rollouts  # type: ignore[assignment]
        self._last_obs = np.zeros(0)  # the collectors hold the games: there is nothing to reset
        self.learn(2**62, callback, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        self._current_progress_remaining = 1 - self.progress

    def collect_rollouts(
        self, env: Any, callback: BaseCallback, rollout_buffer: Any, *_: Any, **__: Any
    ) -> bool:
        if not callback.on_step():
            return False
        started = time.perf_counter()
        weights = [learner.model.arrays() for learner in self.learners]
        fixed_pool = [self._opponents.get(name, name) for name in self.config.opponents]
        parts = env.collect(weights, [*fixed_pool, *self.past_selves])
        rollout_buffer.fill(parts)
        decisions = int((rollout_buffer.learners >= 0).sum())
        turns = np.concatenate([part.game_turns for part in parts])
        self.num_timesteps += decisions
        self.games_played += len(turns)
        record = self.logger.record
        record("rollout/games", self.games_played)
        record("rollout/truncated", sum(part.truncated for part in parts))
        record(
            "rollout/candidates",
            len(rollout_buffer.features) / max(len(rollout_buffer.decisions), 1),
        )
        record("time/playing", time.perf_counter() - started)
        if len(turns):
            record("rollout/turns", turns.mean())
        return True

    def train(self) -> None:
        started = time.perf_counter()
        self.rollouts += 1
        rate = self.lr_schedule(self._current_progress_remaining)
        self.ent_coef = self.entropy_schedule(self._current_progress_remaining)
        random = np.random.default_rng([self.config.seed, self.rollouts])
        buffer: Any = self.rollout_buffer
        metrics = []
        for index, learner in enumerate(self.learners):
            for optimizer in learner.optimizers:
                update_learning_rate(optimizer, rate)
            for _ in range(self.n_epochs):
                for rows in buffer.minibatches(index, self.config.minibatch, random):
                    metrics.append(self._descend(learner, rows))
            learner.update_average(self.rollouts)
        self._grow_pool()
        if metrics:
            for name, value in zip(METRICS, torch.stack(metrics).mean(dim=0).tolist(), strict=True):
                self.logger.record(f"train/{name}", value)
        self.logger.record("train/learning_rate", rate)
        self.logger.record("time/learning", time.perf_counter() - started)

    def _descend(self, learner: Learner, rows: Array) -> torch.Tensor:
        """Threads each take a shard. Unlike torch's own, they do not stall on a busy machine."""

        def gradients(shard: Array) -> tuple[torch.Tensor, ...]:
            samples: Any = self.rollout_buffer._get_samples(shard)
            return learner.gradients(samples, self.ent_coef, len(rows))

        shards = min(self.config.threads, len(rows)) if self.device.type == "cpu" else 1
        return learner.descend(list(self._threads.map(gradients, np.array_split(rows, shards))))

    def _grow_pool(self) -> None:
        config = self.config
        if config.pool_share and config.pool_size and self.rollouts % config.pool_every == 0:
            self.past_selves += [dict(learner.average) for learner in self.learners]
            del self.past_selves[: -config.pool_size]
