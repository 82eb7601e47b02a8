"""Single-seat games as a Stable-Baselines3 `VecEnv`. Importing this module loads torch."""

import time
from typing import Any

import numpy as np

from katan_env import SingleSeatVectorEnv
from katan_env.support.arrays import Array
from katan_env.support.extras import require

require("stable_baselines3", "train")
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

__all__ = ["KatanVecEnv"]

_INFO_KEYS = ("points", "winner", "illegal_action", "is_success")


class KatanVecEnv(VecEnv):
    """Takes the options of `katan_env.SingleSeatEnv`. It reports episodes as `VecMonitor` would."""

    def __init__(self, num_envs: int, **options: Any) -> None:
        self._games = SingleSeatVectorEnv(num_envs, **options)
        games = self._games
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self._started = time.time()
        super().__init__(num_envs, games.single_observation_space, games.single_action_space)

    def reset(self) -> Array:
        observations, infos = self._games.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = _split(infos)
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, joined = self._games.step(self._actions)
        infos, dones = _split(joined), terminated | truncated
        self._returns += rewards
        self._lengths += 1
        for game in np.flatnonzero(dones):
            episode = {"r": float(self._returns[game]), "l": int(self._lengths[game])}
            infos[game] = {
                **{key: joined["final_info"][key][game].item() for key in _INFO_KEYS},
                "terminal_observation": joined["final_obs"][game],
                "TimeLimit.truncated": bool(truncated[game]),
                "episode": episode | {"t": time.time() - self._started},
            }
        self._returns[dones] = self._lengths[dones] = 0
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        return self._games.action_masks()

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        """Calls a method of the vector environment once, and deals out its rows."""
        rows = getattr(self._games, method_name)(*args, **kwargs)
        return [None if rows is None else rows[game] for game in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._games, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._games, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._games.close()


def _split(infos: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(infos[key].tolist() for key in _INFO_KEYS), strict=True)
    return [
        {**dict(zip(_INFO_KEYS, row, strict=True)), "TimeLimit.truncated": False} for row in rows
    ]
