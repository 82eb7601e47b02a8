"""fastcatan's batch as a rival. It needs Python 3.12, so it may run in another Python than ours."""

import os
from functools import cache

import numpy as np
from turns import Stopwatch, serve

os.environ["OMP_NUM_THREADS"] = "1"
import fastcatan

_PLAYER_TRADE = 268  # its ids from here on
_WARM_UP = 1500  # steps, as for ours


class _Batch:
    def __init__(self, games: int) -> None:
        self._games = fastcatan.BatchedEnv(games, 0)
        self._games.reset()
        self._masks = np.zeros((games, fastcatan.MASK_WORDS), np.uint64)
        self._observations = np.zeros((games, fastcatan.OBS_SIZE), np.float32)
        self._rewards, self._dones = np.zeros(games, np.float32), np.zeros(games, np.uint8)
        self._games.write_masks(self._masks)
        self._random = np.random.default_rng(0)
        for _ in range(_WARM_UP):
            self.step(self.random_actions(), False)

    def random_actions(self) -> np.ndarray:
        legal = np.unpackbits(self._masks.view(np.uint8), 1, _PLAYER_TRADE, bitorder="little")
        counts = legal.sum(axis=1, dtype=np.int64)
        picks = np.cumsum(counts) - counts + self._random.integers(counts)
        return (np.flatnonzero(legal)[picks] % _PLAYER_TRADE).astype(np.uint32)

    def step(self, actions: np.ndarray, observations: bool) -> None:
        self._games.step(actions, self._rewards, self._dones)
        self._games.write_masks(self._masks)
        if observations:
            self._games.write_obs(self._observations)


_warm_batch = cache(_Batch)


def batch(games: int, steps: int, observations: bool = True) -> dict[str, float]:
    played, watch = _warm_batch(games), Stopwatch()
    for _ in range(steps):
        actions = played.random_actions()
        with watch:
            played.step(actions, observations)
    return watch.each(games * steps)


if __name__ == "__main__":
    serve(batch)
