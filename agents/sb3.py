"""Single-seat games as a Stable-Baselines3 `VecEnv`. Importing this module loads torch."""

import time
from typing import Any

import numpy as np

from katan_env import SingleSeatVectorEnv
from katan_env.internal.games import SubEnv, assign, reset_options
from katan_env.support import Array, require

require("stable_baselines3", "train")
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

__all__ = ["KatanVecEnv"]

_INFO_KEYS = ("points", "winner", "illegal_action", "is_success")
_ARRAY_KEYS = ("action_mask", "house", "events")  # the last two are not always there


class KatanVecEnv(VecEnv):
    """Takes the options of `SingleSeatEnv`. It reports episodes as `VecMonitor` would.

    A finished game restarts in the same step, with its last observation in `terminal_observation`.
    """

    def __init__(self, num_envs: int, **options: Any) -> None:
        self._games = games = SingleSeatVectorEnv(num_envs, autoreset_mode="SameStep", **options)
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self._started = time.time()
        super().__init__(num_envs, games.single_observation_space, games.single_action_space)

    def reset(self) -> Array:
        positions = [reset_options(options).get("position") for options in self._options]
        observations, infos = self._games.reset(seed=self._seeds, options={"position": positions})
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
                **{key: joined["final_info"][key][game] for key in _ARRAY_KEYS if key in joined},
                "terminal_observation": joined["final_obs"][game],
                "TimeLimit.truncated": bool(truncated[game] and not terminated[game]),
                "episode": episode | {"t": time.time() - self._started},
            }
        self._returns[dones] = self._lengths[dones] = 0
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """bool (num_envs, 374), as `MaskablePPO` asks for them."""
        return self._games.action_masks()

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        games = list(self._get_indices(indices))
        if method_name == "action_masks" and indices is None:  # asked for on every step
            return list(self._games.action_masks(*args, **kwargs))
        results = []
        for game, env in [(game, SubEnv(self._games, game)) for game in games]:
            results.append(getattr(env, method_name)(*args, **kwargs))
            if method_name == "reset":
                self._returns[game] = self._lengths[game] = 0
        return results

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        envs = [SubEnv(self._games, game) for game in self._get_indices(indices)]
        return [getattr(env, attr_name) for env in envs]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Only `opponents` can be set. They play from the next move on."""
        games = list(self._get_indices(indices))
        assign(self._games, attr_name, [value] * len(games), games)

    def get_images(self) -> list[Any]:
        return list(self._games.render())

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._games.close()


def _split(infos: dict[str, Any]) -> list[dict[str, Any]]:
    arrays = {key: infos[key] for key in _ARRAY_KEYS if key in infos}
    rows = zip(*(infos[key].tolist() for key in _INFO_KEYS), *arrays.values(), strict=True)
    keys = (*_INFO_KEYS, *arrays)
    return [{**dict(zip(keys, row, strict=True)), "TimeLimit.truncated": False} for row in rows]
