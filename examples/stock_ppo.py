"""Stock MaskablePPO on `Katan-v1`, then evaluated like any agent. A flat network learns slowly."""

import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
from sb3_contrib import MaskablePPO

import katan_agents
from katan_env.observation import scaled

steps = int(sys.argv[1]) if sys.argv[1:] else 50_000
env = gymnasium.make("katan_env:Katan-v1", offers_per_turn=0, shaping=0.1)
model = MaskablePPO("MlpPolicy", env, n_steps=min(steps, 2048), seed=0).learn(steps)


def trained(observation: Mapping[str, Any]) -> int:
    # Agents are shown whole numbers, and the model has learned from scaled ones.
    action, _ = model.predict(scaled(observation), action_masks=observation["action_mask"])
    return int(action)


print(katan_agents.evaluate(trained, against="random", games=4, offers_per_turn=0))
