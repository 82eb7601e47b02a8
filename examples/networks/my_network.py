"""A network of your own. From this folder: katan train --network my_network:Net"""

import torch
from torch import Tensor, nn

from katan_agents.nn import Network
from katan_env import actions, observation
from katan_env.actions import Kind
from katan_env.observation import Corner, Hex


class Net(Network):
    """One hidden layer over everything but the board, and a corner's pips to choose sites by."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        sample = observation.tensors(observation.HIGH)
        inputs = sample.players.size + sample.offer.size + sample.own.size + sample.turn.size
        self.body = nn.Sequential(nn.Linear(inputs, width), nn.ReLU())
        self.policy, self.value = nn.Linear(width, actions.SIZE), nn.Linear(width, 1)
        self.site = nn.Sequential(
            nn.Linear(5 + Corner.HARBOUR.width, 16), nn.ReLU(), nn.Linear(16, 1)
        )
        hexes_at = (observation.CORNER_HEXES[:, :, None] == range(19)).any(axis=1)
        self.hexes_at = nn.Buffer(torch.tensor(hexes_at).float(), persistent=False)

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        seen = observation.tensors(observation.scaled(observations))
        hidden = self.body(
            torch.cat([seen.players.flatten(1), seen.offer.flatten(1), seen.own, seen.turn], 1)
        )
        pips = self.hexes_at @ (seen.hexes[..., Hex.RESOURCE.span] * seen.hexes[..., Hex.PIPS.span])
        sites = self.site(torch.cat([pips, seen.corners[..., Corner.HARBOUR.span]], -1))[..., 0]
        # The ids of settlements, and then those of cities, come first, in the order of the corners.
        bonus = nn.functional.pad(
            sites.repeat(1, 2), (0, actions.SIZE - actions.ids(Kind.CITY).stop)
        )
        return self.policy(hidden) + bonus, self.value(hidden)[:, 0]
