"""Self-play PPO over `GameBatch` in one file, to change at will: python self_play_ppo.py [ROLLOUTS]

One network plays every seat. It scores each legal action from that action's features.
"""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import katan_agents
import katan_env
from katan_agents.nn import FEATURES, Network

GAMES, STEPS, MINIBATCHES = 64, 64, 8
LEARNING_RATE, CLIP_RANGE, ENTROPY_WEIGHT, GAE_LAMBDA = 1e-2, 0.2, 0.01, 0.8
RULES: dict[str, Any] = {"rules": "official", "offers_per_turn": 0}
OF_ACTIONS = [f"action_{name}" for name in ("kind", "points", "total_pips", "hand_short")]
OF_SEATS = ["seat_points_to_go", "seat_lead", "seat_production"]


def two_layers(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))


class Player(Network):
    reads = ("features",)

    def __init__(self) -> None:
        super().__init__()
        self.score = two_layers(sum(FEATURES[name][-1] for name in OF_ACTIONS))
        self.value = two_layers(sum(FEATURES[name][-1] for name in OF_SEATS))

    def forward(self, observations: Tensor, masks: Tensor, features: Any) -> tuple[Tensor, Tensor]:
        """The log probability of each action, and the value for the seat that decides."""
        legal = masks.nonzero(as_tuple=True)
        scores = self.score(torch.cat([features[name][legal] for name in OF_ACTIONS], dim=1))
        logits = torch.full(masks.shape, -1e9).index_put(legal, scores[:, 0])
        values = self.value(torch.cat([features[name] for name in OF_SEATS], dim=1))
        return logits.log_softmax(dim=1), values[:, 0]


@torch.no_grad()
def play(player: Player, batch: katan_env.GameBatch) -> dict[str, np.ndarray]:
    """A rollout, with a row for each decision whose outcome is known."""
    steps = []
    for _ in range(STEPS):
        # The batch overwrites its arrays in every step, so they are copied.
        step = {
            name: getattr(batch, name).copy() for name in ("observations", "action_masks", "actors")
        }
        log_probs, values = player(
            torch.tensor(batch.observations), torch.tensor(batch.action_masks)
        )
        chosen = log_probs.exp().multinomial(1)
        batch.step(chosen[:, 0].numpy())
        step |= {
            "actions": chosen,
            "log_probs": log_probs.gather(1, chosen)[:, 0],
            "values": values,
        }
        step |= {
            name: getattr(batch, name).copy() for name in ("rewards", "terminated", "truncated")
        }
        steps.append(step)
    rollout = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    # The next row of a game is another seat's, so the usual estimate would be wrong here.
    rollout["advantages"], rollout["returns"], is_known = katan_agents.chain_advantages(
        *(rollout[name] for name in ("actors", "values", "rewards", "terminated", "truncated")),
        gamma=0.99,
        gae_lambda=GAE_LAMBDA,
    )
    return {name: array[is_known] for name, array in rollout.items()}


def learn(player: Player, optimizer: torch.optim.Optimizer, rollout: dict[str, np.ndarray]) -> None:
    for rows in torch.randperm(len(rollout["actions"])).chunk(MINIBATCHES):
        old = {name: torch.from_numpy(array)[rows] for name, array in rollout.items()}
        log_probs, values = player(old["observations"], old["action_masks"])
        ratio = (log_probs.gather(1, old["actions"])[:, 0] - old["log_probs"]).exp()
        advantages = (old["advantages"] - old["advantages"].mean()) / old["advantages"].std()
        clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean()
        value_loss = (values - old["returns"]).square().mean()
        optimizer.zero_grad()
        (policy_loss + value_loss - ENTROPY_WEIGHT * entropy).backward()
        optimizer.step()


if __name__ == "__main__":
    torch.manual_seed(0)
    player, batch = Player(), katan_env.GameBatch(GAMES, seed=0, shaping=0.2, **RULES)
    optimizer = torch.optim.Adam(player.parameters(), LEARNING_RATE)
    rollouts = int(sys.argv[1]) if sys.argv[1:] else 100
    for done in range(rollouts + 1):
        if done in (0, rollouts):
            result = katan_agents.evaluate(player, against="random", games=48, **RULES).agents[0]
            print(
                f"after {done} rollouts it wins {result.win_rate:.0%} against three random players"
            )
        if done < rollouts:
            learn(player, optimizer, play(player, batch))
