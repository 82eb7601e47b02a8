"""Clone the moves in a dataset into a `Scorer`, and then fine-tune the clone by self-play.

python imitation.py games.npz --steps 500000 --out runs/taught
"""

import argparse

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy, cross_entropy

import katan_agents
from katan_agents.nn import Scorer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--steps", type=int, default=500_000, help="of fine-tuning")
parser.add_argument("--clone", default="clone.safetensors", help="where the clone is saved")
parser.add_argument("--out", default="runs/taught", help="a new folder for the fine-tuning")
chosen = parser.parse_args()

data = np.load(chosen.dataset)
observations, masks = torch.tensor(data["observations"]), torch.tensor(data["action_masks"]) > 0
actions, won = torch.tensor(data["actions"]).long(), torch.tensor(data["outcomes"] > 0).float()

# Hold out whole games. Two decisions of one game are so alike that either gives the other away.
is_held_out = np.isin(data["games"], np.unique(data["games"])[::10])
training, validation = (torch.tensor(np.flatnonzero(it)) for it in (~is_held_out, is_held_out))

torch.manual_seed(0)
network = Scorer()
optimizer = torch.optim.Adam(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, 3e-3, total_steps=chosen.epochs * len(training.split(256))
)


def loss_of(rows: torch.Tensor) -> torch.Tensor:
    output = network(observations[rows], masks[rows])
    surprise = cross_entropy(output.logits, actions[rows], reduction="none")
    is_considered = surprise < 1000  # a scorer never considers some offers, so it cannot learn them
    # Its win chances are the value that fine-tuning starts from. A few games are soon learned by
    # heart, so they count for little.
    chance = output.win_logits.softmax(dim=1)[:, 0]
    return (surprise * is_considered).mean() + 0.1 * binary_cross_entropy(chance, won[rows])


@torch.no_grad()
def agreement(rows: torch.Tensor) -> float:
    best = [network(observations[it], masks[it]).logits.argmax(dim=1) for it in rows.split(1024)]
    return float((torch.cat(best) == actions[rows]).float().mean())


for epoch in range(chosen.epochs):
    for rows in training[torch.randperm(len(training))].split(256):
        optimizer.zero_grad()
        loss_of(rows).backward()
        optimizer.step()
        schedule.step()
    print(f"epoch {epoch}: agrees with {agreement(validation):.1%} of the held-out moves")

katan_agents.save_network(network, chosen.clone)
config = katan_agents.TrainConfig(
    init=chosen.clone, steps=chosen.steps, players=(4,), offers_per_turn=(0,), evaluations=0
)
katan_agents.train(chosen.out, config)
