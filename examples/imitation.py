"""Teach a network the moves in a dataset: python imitation.py games.npz imitator.safetensors"""

import sys

import numpy as np
import torch
from my_network import Net

import katan_agents

data = np.load(sys.argv[1])
observations, masks = torch.tensor(data["observations"]), torch.tensor(data["action_masks"]) > 0
chosen, won = torch.tensor(data["actions"]).long(), torch.tensor(data["outcomes"] > 0).float()

# Hold out whole games. Two decisions of one game are so alike that either gives the other away.
is_held_out = np.isin(data["games"], np.unique(data["games"])[::10])
training, validation = (torch.tensor(np.flatnonzero(it)) for it in (~is_held_out, is_held_out))

torch.manual_seed(0)
network = Net(width=64)
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)


def judge(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    logits, values = network(observations[rows], masks[rows])
    return logits.masked_fill(~masks[rows], -1e9), values


@torch.no_grad()
def accuracy(rows: torch.Tensor) -> float:
    agreed = [judge(part)[0].argmax(dim=1) == chosen[part] for part in rows.split(4096)]
    return float(torch.cat(agreed).float().mean())


for epoch in range(4):
    for rows in training[torch.randperm(len(training))].split(256):
        logits, values = judge(rows)
        loss = torch.nn.functional.cross_entropy(logits, chosen[rows])
        optimizer.zero_grad()
        (loss + (values - won[rows]).square().mean()).backward()
        optimizer.step()
    print(f"epoch {epoch}: validation accuracy {accuracy(validation):.1%}")

katan_agents.save_network(network, sys.argv[2], width=64)
