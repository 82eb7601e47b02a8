"""Stable-Baselines3's callbacks in our loop. docs/training.md says what they may use."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger

from katan_env import Game, observation
from katan_env.errors import WrongType
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.files import as_path

from ..networks.checkpoint import SUFFIX, save_checkpoint
from ..registry import agent_for
from .collect import Summary
from .self_play import SelfPlay


def as_callback(given: Any) -> BaseCallback | None:
    """From what Stable-Baselines3's `learn` takes: a callback, a list of them, or a function."""
    if given is None or isinstance(given, BaseCallback):
        return given
    if isinstance(given, list | tuple):
        return CallbackList([each for each in map(as_callback, given) if each])
    if isinstance(given, type) or not callable(given):
        raise WrongType(f"callback must be a Stable-Baselines3 callback, not {checks.brief(given)}")
    return ConvertCallback(given)


class Model:
    """What a callback finds as `self.model`. It stands for the first learner."""

    def __init__(self, self_play: SelfPlay, logger: Logger) -> None:
        self.config, self.logger = self_play.task.settings, logger
        self.policy, self.n_envs = self_play.policies[0].network, self.config.games
        self.env = SimpleNamespace(num_envs=self.n_envs)
        self.num_timesteps = self_play.counters.steps
        self._self_play = self_play
        self._agents: dict[int, Any] = {}

    def get_env(self) -> Any:
        return self.env

    def get_vec_normalize_env(self) -> None:
        return None

    def dump_logs(self, iteration: int = 0) -> None:
        self.logger.dump(self.num_timesteps)

    def save(self, path: str | PathLike[str]) -> None:
        """As one of our checkpoints, whatever ending the path has."""
        file = as_path(str(path).removesuffix(".zip").removesuffix(SUFFIX) + SUFFIX)
        file.parent.mkdir(parents=True, exist_ok=True)
        info = {**asdict(self._self_play.counters), "config": asdict(self.config), "win_rate": None}
        save_checkpoint(file, self._self_play.averaged(0), info)

    def predict(
        self,
        observations: Array,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        """For a network with a memory, the state is a player for each environment."""
        rollouts = self._self_play.counters.rollouts
        if rollouts not in self._agents:
            self._agents = {rollouts: agent_for(self._self_play.averaged(0), rollouts)}
        agent, rows = self._agents[rollouts], np.reshape(observations, (-1, observation.SIZE))
        if rows.dtype.kind == "f" and rows.max() <= 1:  # a whole one has at least 2 players
            rows = np.rint(rows * observation.HIGH)
        if action_masks is None:
            action_masks = np.stack(
                [Game.from_observation(row, 0).observe(0)["action_mask"] for row in rows]
            )
        agent.temperature = 0.0 if deterministic else 1.0
        masks = np.reshape(action_masks, (len(rows), -1))
        if not hasattr(agent, "new_game"):
            return agent.act_batch(rows, masks).reshape(np.shape(observations)[:-1]), None
        is_new = np.ravel(episode_start) if episode_start is not None else np.zeros(len(rows))
        state = [
            agent.new_game() if state is None or is_new[row] else state[row]
            for row in range(len(rows))
        ]
        chosen = [state[row].act_batch(rows[[row]], masks[[row]]) for row in range(len(rows))]
        return np.reshape(chosen, np.shape(observations)[:-1]), state


class Callbacks:
    """Games run in other processes too, so a rollout's steps are reported once it is over."""

    def __init__(self, callback: BaseCallback | None, self_play: SelfPlay, logger: Logger) -> None:
        self._callback, self._counters = callback or CallbackList([]), self_play.counters
        self._is_wanted, self._total = callback is not None, self_play.task.settings.steps or 2**62
        self._model: Any = Model(self_play, logger)

    def start(self) -> None:
        self._callback.init_callback(self._model)
        self._callback.on_training_start({"self": self._model, "total_timesteps": self._total}, {})

    def start_rollout(self) -> None:
        self._callback.on_rollout_start()

    def end_rollout(self, parts: Sequence[Summary], steps_before: int) -> bool:
        """Returns whether to go on."""
        if not self._is_wanted:
            return True
        dones, rewards = (
            np.concatenate([getattr(part, name) for part in parts], axis=1)
            for name in ("dones", "rewards")
        )
        totals = np.linspace(steps_before, self._counters.steps, len(dones) + 1)[1:]
        for step, total in enumerate(totals):
            self._model.num_timesteps = round(total)
            infos: list[dict[str, Any]] = [{} for _ in dones[step]]
            self._callback.update_locals(
                {"dones": dones[step], "rewards": rewards[step], "infos": infos}
            )
            if not self._callback.on_step():
                return False
        self._callback.on_rollout_end()
        return True

    def end(self) -> None:
        self._model.num_timesteps = self._counters.steps
        self._callback.on_training_end()
