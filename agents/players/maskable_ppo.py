"""A saved `MaskablePPO` of sb3-contrib as an agent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from katan_env import actions, observation
from katan_env.errors import KatanError
from katan_env.support.arrays import Array
from katan_env.support.extras import require

from ..agent import Agent, as_batch, checked_batch


class MaskablePPOAgent(Agent):
    """Plays the model's likeliest legal action. The file is a pickle: opening it runs code."""

    def __init__(self, path: Path) -> None:
        self._policy = _load_policy(path)
        seen, moves = self._policy.observation_space, self._policy.action_space
        self._is_scaled = seen == observation.space(scaled=True)
        if moves != actions.space() or not (self._is_scaled or seen == observation.space()):
            raise KatanError(
                f"{path} was not trained on the observations and actions of Katan-v0 or Katan-v1: "
                f"it takes {type(seen).__name__} {seen.dtype} {seen.shape}, and gives {moves}"
            )

    def act(self, observation: Mapping[str, Array]) -> int:
        return int(self.act_batch(*as_batch(observation))[0])

    def act_batch(self, observations: Array, action_masks: Array) -> Array:
        views, masks = checked_batch(observations, action_masks)
        seen = views.view(np.int8).reshape(len(views), -1)
        seen = observation.scaled(seen) if self._is_scaled else seen
        chosen, _ = self._policy.predict(seen, action_masks=masks != 0, deterministic=True)
        return np.asarray(chosen)


def _load_policy(path: Path) -> Any:
    found = path if path.is_file() else Path(f"{path}.zip")  # `save` adds this ending
    if not found.is_file():
        raise KatanError(f"sb3: needs the path of a saved MaskablePPO, and {path} is not a file")
    algorithm, torch = require("sb3_contrib", "train").MaskablePPO, require("torch", "train")
    try:
        # With its saved seed, `load` would reseed the user's global generators; with its saved
        # number of environments, it would allocate a whole rollout buffer.
        with found.open("rb") as file, torch.random.fork_rng(devices=[]):
            return algorithm.load(file, device="cpu", seed=None, n_envs=1).policy
    except Exception as error:  # a pickle can fail in any way
        raise KatanError(f"{found} cannot be opened as a MaskablePPO: {error}") from error
