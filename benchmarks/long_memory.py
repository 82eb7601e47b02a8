"""Can a GRU learn to keep a fact that it is shown once, and asked for 30 decisions later?

python benchmarks/long_memory.py --seeds 0 1 2 [--hold 3] [--set memory_steps=4]

The games, PPO and all the settings are the defaults. Only the reward is this task's. Each seat is
shown a new bit every 37 of its decisions. 30 decisions on, it is paid 1 if the parity of its action
id is that bit, and -1 if not. At every decision, the GRU also reads the phase and the dice.
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import katan_agents
from katan_agents.algorithms import PPO, Rollout
from katan_agents.nn import Network, Output
from katan_env import actions, observation
from katan_env.observation import Turn

DELAY, PERIOD, WIDTH = 30, 37, 64
CLOCK, FACT = WIDTH, WIDTH + 1  # two columns of the memory that run the task; the GRU reads neither


class Quizzed(Network):
    """`hold` is added to the bias of the GRU's update gate. At 0, the GRU is as torch makes it."""

    memory_size = WIDTH + 2

    def __init__(self, hold: float = 0.0) -> None:
        super().__init__()
        self.cue, self.noise = nn.Embedding(4, WIDTH), nn.Linear(Turn.DICE + 1, WIDTH)
        self.cell, self.head = nn.GRUCell(WIDTH, WIDTH), nn.Linear(WIDTH, 2)
        self.cell.bias_hh.data[WIDTH : 2 * WIDTH] += hold
        self.signs = nn.Buffer(torch.arange(actions.SIZE) % 2 * 2.0 - 1, persistent=False)

    def forward(self, observations: Tensor, action_masks: Tensor, memory: Tensor) -> Output:  # type: ignore[override]
        hidden, (clock, fact) = memory[:, :WIDTH], memory[:, WIDTH:].detach().split(1, dim=1)
        bit = observations.sum(dim=1, keepdim=True) % 2
        cue = torch.where(clock == 0, 2 + bit, (clock == DELAY).long())[:, 0]
        turn = observation.tensors(observation.scaled(observations)).turn[:, : Turn.DICE + 1]
        hidden = self.cell(self.cue(cue) + self.noise(turn), hidden)
        leaning, value = self.head(hidden).split(1, dim=1)
        fact = torch.where(clock == 0, 2.0 * bit - 1, fact)
        memory = torch.cat([hidden, (clock + 1) % PERIOD, fact], dim=1)
        return Output(leaning * self.signs, value[:, 0], memory=memory)


class Quiz(PPO):
    def targets(self, rollout: Rollout) -> dict[str, Any]:
        clock, fact = rollout._decisions.columns["memory"][:, [CLOCK, FACT]].T
        masks = rollout.action_masks
        is_asked = (clock == DELAY) & masks[:, ::2].any(axis=1) & masks[:, 1::2].any(axis=1)
        rollout.rewards = (is_asked * fact * (rollout.actions % 2 * 2 - 1)).astype(np.float32)
        rollout.log("right", np.sum(rollout.rewards > 0) / max(is_asked.sum(), 1))
        return super().targets(rollout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--hold", type=float, default=0.0)
    parser.add_argument("--set", nargs="*", default=[], metavar="SETTING=VALUE")
    chosen = parser.parse_args()
    settings = {name: json.loads(value) for name, value in (it.split("=") for it in chosen.set)}
    settings |= {"network": Quizzed, "network_args": {"hold": chosen.hold}, "algorithm": Quiz}
    for seed in chosen.seeds:
        config = katan_agents.TrainConfig(
            steps=chosen.steps, seed=seed, threads=1, evaluations=0, **settings
        )
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            katan_agents.train(folder, config, progress=False)
            with Path(folder, "progress.csv").open() as log:
                right = [float(row["train/right"]) for row in csv.DictReader(log)]
        tenths = " ".join(f"{each.mean():.0%}" for each in np.array_split(right, 10))
        print(f"seed {seed}: right by tenths: {tenths}; {time.process_time() - started:.0f} s")


if __name__ == "__main__":
    main()
