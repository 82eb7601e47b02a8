"""MaskablePPO under `VecNormalize`, against opponents that get stronger."""

import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import katan_agents
from katan_agents.sb3 import KatanVecEnv

steps = int(sys.argv[1]) if sys.argv[1:] else 100_000
games = VecNormalize(KatanVecEnv(16, offers_per_turn=0, points_to_win=4, shaping=0.1))
model = MaskablePPO("MlpPolicy", games, n_steps=64, batch_size=256, n_epochs=2, seed=0)
for name in ("random", "greedy"):
    games.set_attr("opponents", katan_agents.load(name))
    model.learn(steps)
    wins: list[bool] = list(model.ep_success_buffer or [])
    print(f"against {name}: won {sum(wins)} of the last {len(wins)} games")
