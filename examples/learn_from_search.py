"""Train a network on its own search's results.

    python learn_from_search.py runs/board taught.safetensors

The network plays itself, and now and then searches. It learns to prefer the moves that the search
preferred, and to forecast what the search found. The search then uses the better network.
It works for any network without a memory that gives `win_logits`.
"""

import argparse
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

import katan_agents
from katan_env import GameBatch

MOVES_BETWEEN_SEARCHES = 11  # decisions that follow each other are too alike to teach much
MINIBATCH, EPOCHS = 256, 2


def gather(batch: GameBatch, search: Any, searches: int, seed: int) -> list[Tensor]:
    """Observations and masks, with the search's probabilities and win chances for them."""
    player = katan_agents.load(search.network, seed, temperature=1.0)
    rows = []
    for step in range(searches):
        search.reseed(seed * searches + step)  # `analyse` alone would meet the same dice each time
        probabilities, win_chances = search.analyse_batch(batch.observations, batch.action_masks)
        rows.append((batch.observations.copy(), batch.action_masks > 0, probabilities, win_chances))
        batch.step(probabilities.argmax(axis=1))
        for _ in range(MOVES_BETWEEN_SEARCHES):
            batch.step(player.act_batch(batch.observations, batch.action_masks))
    return [torch.tensor(np.concatenate(column)) for column in zip(*rows, strict=True)]


def learn(network: Any, optimizer: torch.optim.Optimizer, lessons: list[Tensor]) -> float:
    """Returns how often the network agreed with the search before it was taught."""
    observations, masks, probabilities, win_chances = lessons
    agreed = 0
    for epoch in range(EPOCHS):
        for rows in torch.randperm(len(masks)).split(MINIBATCH):
            output = network(observations[rows], masks[rows])
            logits = output.logits.masked_fill(~masks[rows], -1e9)
            loss = cross_entropy(logits, probabilities[rows].float())
            loss += cross_entropy(output.win_logits, win_chances[rows])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            if epoch == 0:
                agreed += int((logits.argmax(dim=1) == probabilities[rows].argmax(dim=1)).sum())
    return agreed / len(masks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", help="a champion, a checkpoint or a run")
    parser.add_argument("out", help="the checkpoint to write")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--games", type=int, default=64, help="played side by side")
    parser.add_argument("--searches", type=int, default=16, help="in each game, in a round")
    parser.add_argument("--simulations", type=int, default=36)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    chosen = parser.parse_args()

    torch.manual_seed(0)
    search: Any = katan_agents.load(f"search:{chosen.network}", simulations=chosen.simulations)
    network = search.network  # the search plays with whatever weights this has
    optimizer = torch.optim.Adam(network.parameters(), lr=chosen.learning_rate)
    batch = GameBatch(chosen.games, seed=0, rules="official", offers_per_turn=0)
    # Spread the games out, or the first round would be all openings.
    player = katan_agents.load(network, 0, temperature=1.0)
    for moves in range(300):
        actions = player.act_batch(batch.observations, batch.action_masks)
        batch.step(actions, where=np.linspace(0, 300, len(batch)) > moves)

    for round_ in range(chosen.rounds):
        agreement = learn(network, optimizer, gather(batch, search, chosen.searches, round_))
        print(f"round {round_}: the network had the search's move {agreement:.0%} of the time")
        # If your network was made with arguments, pass them here too.
        katan_agents.save_network(network, chosen.out)


if __name__ == "__main__":
    main()
