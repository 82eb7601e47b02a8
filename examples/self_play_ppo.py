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
from katan_env import actions, observation

GAMES, STEPS, MINIBATCHES = 64, 64, 8
LEARNING_RATE, CLIP_RANGE, ENTROPY_WEIGHT, GAE_LAMBDA = 1e-2, 0.2, 0.01, 0.8
RULES: dict[str, Any] = {"rules": "official", "offers_per_turn": 0}


def two_layers(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))


class Player(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.score = two_layers(len(katan_agents.ACTION_FEATURE_NAMES))
        self.value = two_layers(observation.tensors(observation.HIGH).players.size)

    def forward(self, observations: np.ndarray, masks: np.ndarray) -> tuple[Tensor, Tensor]:
        """The log chance of each action, and the value for the seat that decides."""
        scores = self.score(torch.from_numpy(katan_agents.action_features(observations, masks)))
        logits = torch.full((len(masks), actions.SIZE), -1e9).masked_scatter(
            torch.tensor(masks > 0), scores
        )
        seats = torch.from_numpy(observation.tensors(observation.scaled(observations)).players)
        return logits.log_softmax(dim=1), self.value(seats.flatten(1))[:, 0]

    def act(self, seen: dict[str, np.ndarray]) -> int:
        return int(self.act_batch(seen["observation"][None], seen["action_mask"][None])[0])

    @torch.no_grad()
    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.asarray(self(observations, masks)[0].argmax(dim=1))


@torch.no_grad()
def play(player: Player, batch: katan_env.GameBatch) -> dict[str, np.ndarray]:
    """A rollout, with a row for each decision whose outcome is known."""
    steps = []
    for _ in range(STEPS):
        # The batch overwrites its arrays in every step, so they are copied.
        step = {
            name: getattr(batch, name).copy() for name in ("observations", "action_masks", "actors")
        }
        log_chances, values = player(batch.observations, batch.action_masks)
        chosen = log_chances.exp().multinomial(1)
        batch.step(chosen[:, 0].numpy())
        step |= {
            "actions": chosen,
            "log_chances": log_chances.gather(1, chosen)[:, 0],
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
        log_chances, values = player(old["observations"].numpy(), old["action_masks"].numpy())
        ratio = (log_chances.gather(1, old["actions"])[:, 0] - old["log_chances"]).exp()
        advantages = (old["advantages"] - old["advantages"].mean()) / old["advantages"].std()
        clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        entropy = -(log_chances.exp() * log_chances).sum(dim=1).mean()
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
