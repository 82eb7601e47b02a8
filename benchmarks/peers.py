"""fastcatan's rates, as JSON. It needs Python 3.12, so speed.py may run this in another Python."""

import json
import os
import sys
import time

import numpy as np

os.environ["OMP_NUM_THREADS"] = "1"
import fastcatan

_PLAYER_TRADE = 268  # its ids from here on


def measure(games: int, warm_up: int, steps: int) -> dict[str, float]:
    batch = fastcatan.BatchedEnv(games, 0)
    batch.reset()
    masks = np.zeros((games, fastcatan.MASK_WORDS), np.uint64)
    observations = np.zeros((games, fastcatan.OBS_SIZE), np.float32)
    rewards, dones = np.zeros(games, np.float32), np.zeros(games, np.uint8)
    batch.write_masks(masks)
    random, rates = np.random.default_rng(0), {}
    for name, count in (("warm-up", warm_up), ("mask", steps), ("observation", steps)):
        seconds = 0.0
        for _ in range(count):
            legal = np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")[
                :, :_PLAYER_TRADE
            ]
            counts = legal.sum(axis=1, dtype=np.int64)
            picks = np.cumsum(counts) - counts + random.integers(counts)
            actions = (np.flatnonzero(legal)[picks] % _PLAYER_TRADE).astype(np.uint32)
            started = time.perf_counter()
            batch.step(actions, rewards, dones)
            batch.write_masks(masks)
            if name == "observation":
                batch.write_obs(observations)
            seconds += time.perf_counter() - started
        rates[name] = games * count / seconds
    return rates


if __name__ == "__main__":
    print(json.dumps({"version": fastcatan.__version__, **measure(*map(int, sys.argv[1:]))}))
