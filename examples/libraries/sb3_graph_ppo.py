"""MaskablePPO with a graph network, against opponents that get stronger. Needs the train extra."""

import sys

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import katan_agents
from katan_agents.sb3 import KatanVecEnv
from katan_env import observation


class CornerNetwork(BaseFeaturesExtractor):
    """Each corner reads itself, its hexes and its edges, and then hears from its neighbours."""

    def __init__(self, space: spaces.Box, width: int = 16) -> None:
        sample = observation.tensors(space.high)
        super().__init__(space, 54 * width + sample.players.size + sample.own.size)
        inputs = sum(block.shape[-1] for block in (sample.corners, sample.hexes, sample.edges))
        self.encode, self.listen = nn.Linear(inputs, width), nn.Linear(2 * width, width)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        seen = observation.tensors(observations)
        hexes = gather(seen.hexes, observation.CORNER_HEXES)
        edges = gather(seen.edges, observation.CORNER_EDGES)
        corners = self.encode(torch.cat([seen.corners, hexes, edges], dim=-1)).relu()
        neighbours = gather(corners, observation.CORNER_NEIGHBOURS)
        corners = self.listen(torch.cat([corners, neighbours], dim=-1)).relu()
        return torch.cat([corners.flatten(1), seen.players.flatten(1), seen.own], dim=1)


def gather(rows: torch.Tensor, table: object) -> torch.Tensor:
    """Sum the rows that an adjacency table lists. Its padding of -1 picks an added row of zeros."""
    return nn.functional.pad(rows, (0, 0, 0, 1))[:, torch.tensor(table)].sum(dim=2)


steps = int(sys.argv[1]) if sys.argv[1:] else 100_000
games = VecNormalize(KatanVecEnv(16, offers_per_turn=0, points_to_win=4, shaping=0.1))
network = {"features_extractor_class": CornerNetwork}
model = MaskablePPO(
    "MlpPolicy", games, n_steps=64, batch_size=256, n_epochs=2, policy_kwargs=network, seed=0
)
for name in ("random", "greedy"):
    games.set_attr("opponents", katan_agents.load(name))
    model.learn(steps)
    wins: list[bool] = list(model.ep_success_buffer or [])
    print(f"against {name}: won {sum(wins)} of the last {len(wins)} games")
