"""Teach a network the moves in a dataset: python imitation.py games.npz imitator.safetensors"""

import sys

import numpy as np
import torch
from my_network import Net

import katan_agents

data = np.load(sys.argv[1])
observations, masks = torch.tensor(data["observations"]), torch.tensor(data["action_masks"]) > 0
chosen, won = torch.tensor(data["actions"]).long(), torch.tensor(data["outcomes"] > 0).float()

torch.manual_seed(0)
network = Net(width=64)
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
for epoch in range(4):
    agreed = 0
    for rows in torch.randperm(len(chosen)).split(256):
        logits, values = network(observations[rows], masks[rows])
        logits = logits.masked_fill(~masks[rows], -1e9)
        loss = torch.nn.functional.cross_entropy(logits, chosen[rows])
        optimizer.zero_grad()
        (loss + (values - won[rows]).square().mean()).backward()
        optimizer.step()
        agreed += int((logits.argmax(dim=1) == chosen[rows]).sum())
    print(f"epoch {epoch}: it agrees with {agreed / len(chosen):.0%} of the moves")

katan_agents.save_network(network, sys.argv[2], width=64)
