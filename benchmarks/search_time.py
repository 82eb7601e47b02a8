"""What a search costs for a decision, beside `search`, which uses the champion.

python benchmarks/search_time.py search:champion-1 search:runs/board

All get the same decisions, from the champion's games, and take turns on one thread.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from turns import Stopwatch

import katan_agents
from katan_env import GameBatch

TOGETHER = 12  # what one seat of four has to decide in a step of a contest's block


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*")
    parser.add_argument("--rounds", type=int, default=20, help=f"of {TOGETHER} decisions")
    chosen = parser.parse_args()
    torch.set_num_threads(1)
    agents = {name: katan_agents.load(name, seed=0) for name in ("search", *chosen.agents)}
    batch = GameBatch(TOGETHER, seed=0, rules="official", offers_per_turn=0)
    champion = katan_agents.load("champion", seed=0)
    for agent in agents.values():  # compiles
        agent.act_batch(batch.observations, batch.action_masks)
    alone, together = defaultdict[str, Stopwatch](Stopwatch), defaultdict[str, Stopwatch](Stopwatch)
    for _ in range(chosen.rounds):
        for _ in range(37):
            batch.step(champion.act_batch(batch.observations, batch.action_masks))
        for name, agent in agents.items():
            with together[name]:
                agent.act_batch(batch.observations, batch.action_masks)
            with alone[name]:
                for seen, mask in zip(batch.observations, batch.action_masks, strict=True):
                    agent.act({"observation": seen, "action_mask": mask})
    for name in agents:
        for how, watches in (("alone", alone), (f"{TOGETHER} together", together)):
            each, ratio = np.divide(
                watches[name].cpu, [chosen.rounds * TOGETHER, watches["search"].cpu]
            )
            print(f"{name}, {how}: {each * 1000:.0f} ms a decision, {ratio:.2f} times search")


if __name__ == "__main__":
    main()
