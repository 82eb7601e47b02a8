"""How soft a search's `probabilities` are, and whether they are as sure as they should be.

python benchmarks/search_policy.py [--network champion] [--decisions 400]

The decisions come from the network's own official games without offers.
"""

import argparse
from typing import Any

import numpy as np

import katan_agents
from katan_env import GameBatch

MOST_MOVES = 300  # about a game
BINS = [0, 0.5, 0.7, 0.9]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", default="champion")
    parser.add_argument("--decisions", type=int, default=400)
    chosen = parser.parse_args()
    network: Any = katan_agents.load(chosen.network, seed=0)
    search: Any = katan_agents.load(f"search:{chosen.network}", seed=0)
    batch = GameBatch(chosen.decisions, seed=0, rules="official", offers_per_turn=0)
    for moves in range(MOST_MOVES):
        actions = network.act_batch(batch.observations, batch.action_masks)
        batch.step(actions, where=np.linspace(0, MOST_MOVES, len(batch)) > moves)
    seen = batch.observations, batch.action_masks
    prior, policy = (each.analyse_batch(*seen).probabilities for each in (network, search))
    played, with_other_deals = search.act_batch(*seen), search.act_batch(*seen)
    for name, shares in (("network", prior), ("search", policy)):
        entropy = -(shares * np.log(shares + (shares == 0))).sum(axis=1).mean()
        print(
            f"{name}: entropy {entropy:.2f} nats; the likeliest move has "
            f"{shares.max(axis=1).mean():.0%}, and the search plays it in "
            f"{(shares.argmax(axis=1) == played).mean():.0%}"
        )
    print("decisions  share of the likeliest  played by a search with other deals")
    top, is_repeated = policy.max(axis=1), policy.argmax(axis=1) == with_other_deals
    for index in np.unique(bins := np.digitize(top, BINS)):
        inside = bins == index
        print(f"{inside.sum():9} {top[inside].mean():23.0%} {is_repeated[inside].mean():36.0%}")


if __name__ == "__main__":
    main()
