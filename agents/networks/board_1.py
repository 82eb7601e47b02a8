"""The `board` network of checkpoint version 2, which stored checkpoints and runs hold.

It must go on computing the same, so it shares nothing with board.py.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from katan_agents.nn import Network
from katan_env import actions, observation
from katan_env.actions import Kind
from katan_env.observation import Corner, Hex, Offer, Own, Player, Turn

CORNERS, SEATS, ROADS_AHEAD = 54, 4, 3
COSTS = torch.tensor([[1.0, 1, 0, 0, 0], [1, 1, 1, 1, 0], [0, 0, 0, 2, 3], [0, 0, 1, 1, 1]])
HAND_FEATURES = 5 + COSTS.numel() + 2 * len(COSTS) + 1


def incidence(table: np.ndarray, columns: int) -> Tensor:
    return torch.tensor((table[:, :, None] == np.arange(columns)).any(axis=1)).float()


def two_layers(inputs: int, outputs: int) -> nn.Module:
    first, second = nn.Linear(inputs, outputs), nn.Linear(outputs, outputs)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


def places_of_actions() -> Tensor:
    """For each action id, the corners that it concerns."""
    places = torch.zeros(actions.SIZE, CORNERS)
    places[actions.ids(Kind.SETTLEMENT)] = places[actions.ids(Kind.CITY)] = torch.eye(CORNERS)
    places[actions.ids(Kind.ROAD)] = incidence(observation.EDGE_CORNERS, CORNERS)
    places[actions.ids(Kind.ROBBER)] = incidence(observation.HEX_CORNERS, CORNERS) / 2
    return places


def describe_hand(hand: Tensor, rates: Tensor) -> Tensor:
    """A hand, what it lacks for each item, and what it still lacks after trading with the bank."""
    spare = hand[..., None, :] - COSTS.to(hand)
    lacking = (-spare).relu()
    short = lacking.sum(-1)
    still_short = (short - (spare.relu() / rates[..., None, :]).floor().sum(-1)).relu()
    is_large = hand.sum(-1, keepdim=True) > 7
    parts = [hand / 3, lacking.flatten(-2) / 2, short / 2, (still_short == 0), is_large]
    return torch.cat(parts, -1)


class FirstBoardNetwork(Network):
    def __init__(self, corner_width: int = 32, width: int = 128, rounds: int = 2) -> None:
        super().__init__()
        if not (1 <= corner_width <= 1024 and 1 <= width <= 4096 and 0 <= rounds <= 32):
            raise ValueError("corner_width goes up to 1024, width to 4096 and rounds to 32")
        rivals = torch.zeros(actions.SIZE, dtype=torch.long)
        rivals[actions.ids(Kind.STEAL)] = rivals[actions.ids(Kind.TRADE)] = torch.arange(1, SEATS)
        constant = partial(nn.Buffer, persistent=False)
        self.hexes_at = constant(incidence(observation.CORNER_HEXES, 19))
        self.edges_at = constant(incidence(observation.CORNER_EDGES, 72))
        self.neighbours = constant(incidence(observation.CORNER_NEIGHBOURS, CORNERS))
        self.places, self.rivals = constant(places_of_actions()), constant(rivals)
        self.cards = constant(torch.tensor(actions.CARDS).float())
        self.kinds = constant(torch.tensor(list(map(actions.kind, range(actions.SIZE)))))

        sample = observation.tensors(torch.zeros(1, observation.SIZE))
        corners, seats, _, _ = self.read_board(sample)
        shared = sample.own.shape[-1] + sample.turn.shape[-1] + sample.options.shape[-1]
        self.corner = nn.Linear(corners.shape[-1], corner_width)
        both = 2 * corner_width  # a corner's own units, and what it hears
        self.messages = nn.ModuleList(nn.Linear(both, corner_width) for _ in range(rounds))
        self.seat = two_layers(seats.shape[-1] + 2 * corner_width, width // 2)
        self.trunk = two_layers(SEATS * (width // 2) + shared, width)
        self.value = nn.Linear(width, 1)
        self.query = nn.Linear(width, width)
        self.kind = nn.Embedding(len(Kind), width)
        self.action = nn.Linear(corner_width + width // 2 + 5 + HAND_FEATURES + SEATS + 1, width)
        self.judge = nn.Sequential(nn.ReLU(), nn.Linear(width, 32), nn.ReLU())
        self.question = nn.Linear(width, 32)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                is_last = layer in (self.value, self.question)
                nn.init.orthogonal_(layer.weight, 0.1 if is_last else 1.0)
                nn.init.zeros_(layer.bias)
        nn.init.normal_(self.kind.weight, std=0.5)

    def read_board(self, seen: observation.Tensors) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Inputs for the corners and the seats, each seat's ground, and its rates at the bank."""
        hex_pips = seen.hexes[..., Hex.RESOURCE.span] * seen.hexes[..., Hex.PIPS.span]
        blocked = hex_pips.sum(-1, True) * seen.hexes[..., Hex.ROBBER.span]
        pips, robbed = (self.hexes_at @ torch.cat([hex_pips, blocked], -1)).split([5, 1], -1)
        harbours = seen.corners[..., Corner.HARBOUR.span]

        # From here the corners are the last axis, so that a step along the board is one product.
        buildings = seen.corners[..., Corner.BUILDING.span].transpose(1, 2)
        roads = seen.edges.transpose(1, 2) @ self.edges_at.T
        built = buildings.sum(1, keepdim=True)
        is_open = (built + built @ self.neighbours == 0).float()
        is_passable, is_free = built == buildings, seen.edges.sum(-1)[:, None] == 0
        reach = [((roads + buildings > 0) & is_passable).float()]
        for _ in range(ROADS_AHEAD - 1):
            further = (reach[-1] @ self.edges_at * is_free) @ self.edges_at.T + reach[-1]
            reach.append(further.clamp(max=1) * is_passable)
        nearness = torch.stack(reach).mean(0)

        production = buildings @ pips
        owned = buildings @ harbours > 0
        rates = torch.where(owned[..., :5], 2.0, torch.where(owned[..., 5:], 3.0, 4.0))
        total = pips.sum(-1)[:, None]
        fresh = (pips / (1 + production[:, :1] / 3)).sum(-1)[:, None]  # what the observer lacks
        worth = is_open * (total + fresh) / 16
        ahead = (worth * (1 - reach[0][:, :1])) @ self.neighbours
        by_corner = [
            *(total / 6, fresh / 6, is_open, worth, ahead, ahead @ self.neighbours / 3),
            *(buildings[:, :1], built - buildings[:, :1]),
            *(roads[:, :1] == 1, roads[:, :1] > 1, roads[:, 1:].sum(1, True) / 2),
            *(reach[0][:, :1], nearness[:, :1], nearness[:, 1:].amax(1, True)),
            seen.players[:, None, 1:, Player.PUBLIC_POINTS] @ buildings[:, 1:] / 8,
        ]
        figures = torch.cat(by_corner, 1).transpose(1, 2)
        corners = torch.cat([pips / 3, robbed / 3, harbours, figures], -1)

        least, most = (seen.players[..., it.span] for it in (Player.AT_LEAST, Player.AT_MOST))
        sites = torch.stack([(ring * worth).amax(-1) for ring in reach], -1)
        by_seat = [
            *(seen.players / 4, seen.offer, seen.players[..., : Player.SETUP_RANK]),
            *(production / 6, production.sqrt() / 2, buildings @ robbed / 5, (4 - rates) / 2),
            *(describe_hand((least + most) / 2, rates), sites, sites > 0),
            torch.stack([buildings == 1, buildings == 2], -1).sum(2) / 2,
        ]
        ground = torch.stack([buildings / 4, nearness * is_open / 2], 2)
        return corners, torch.cat(by_seat, -1), ground, rates

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        seen = observation.tensors(observations.to(torch.float32, copy=True))
        seen.turn[:, Turn.OFFERED] = 0  # not an offer, but the mark of a game with a house
        corners, seats, ground, rates = self.read_board(seen)

        corners = self.corner(corners).relu()
        for message in self.messages:
            heard = self.neighbours @ corners / 3
            corners = corners + message(torch.cat([corners, heard], -1)).relu()
        ground = (ground.flatten(1, 2) @ corners).reshape(len(corners), SEATS, -1)
        seats = self.seat(torch.cat([seats, ground], -1)) * seen.players[..., Player.PRESENT.span]
        turn = torch.cat([seen.turn[:, : Turn.DICE], seen.turn[:, Turn.DICE :] / 12], -1)
        shared = [seen.own / 3, turn, seen.options.clamp(max=12) / 6]
        trunk = self.trunk(torch.cat([seats.flatten(1), *shared], -1))

        # Only the legal actions are scored: `rows` says whose each is, and `ids` which.
        rows, ids = action_masks.nonzero(as_tuple=True)
        kinds, rates = self.kinds[ids], rates[rows, 0]
        active = seen.players[..., Player.ACTIVE].argmax(1)[rows]
        rivals = torch.where(self.rivals[ids] > 0, self.rivals[ids], active)
        terms = seen.offer[..., Offer.GIVES.span] - seen.offer[..., Offer.ASKS.span]
        must_pay = seen.turn[rows, Turn.PLACEMENTS] >= 2 * seen.options[rows, 0]
        cards = self.cards[ids] * must_pay[:, None]
        cards = torch.where((kinds == Kind.BANK)[:, None] & (cards < 0), -rates, cards)
        is_trade = (kinds == Kind.ACCEPT) | (kinds == Kind.TRADE)
        cards = cards + terms[rows, rivals] * is_trade[:, None]
        description = [
            self.gather_places(corners, rows, ids),
            seats.flatten(0, 1).index_select(0, rows * SEATS + rivals),
            cards / 2,
            describe_hand(seen.own[rows, Own.HAND.span] + cards, rates),
            self.harm_done(seen)[rows, ids],
        ]
        hidden = self.action(torch.cat(description, -1)) + self.kind(kinds)
        hidden = hidden + self.query(trunk).index_select(0, rows)
        scores = (self.judge(hidden) * self.question(trunk).index_select(0, rows)).sum(-1)
        # Offers are many, so they start rarer, or an untrained network would do little else.
        scores = scores - 4.0 * ((kinds >= Kind.OFFER) & (kinds <= Kind.ASK))
        logits = scores.new_zeros(action_masks.shape).index_put((rows, ids), scores)
        return logits, self.value(trunk).squeeze(-1)

    def gather_places(self, corners: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
        """For each legal action, the sum of the corners that it concerns."""
        places = self.places[ids]
        which, corner = places.nonzero(as_tuple=True)
        parts = corners.flatten(0, 1).index_select(0, rows[which] * CORNERS + corner)
        sums = parts.new_zeros(len(ids), parts.shape[1])
        return sums.index_add(0, which, parts * places[which, corner, None])

    def harm_done(self, seen: observation.Tensors) -> Tensor:
        """For each move of the robber, the pips that it takes from each seat, and the hex's own."""
        buildings = self.hexes_at.T @ seen.corners[..., Corner.BUILDING.span]
        harm = nn.functional.pad(buildings, (0, 1), value=1) * seen.hexes[..., Hex.PIPS.span] / 5
        robber = actions.ids(Kind.ROBBER)
        return nn.functional.pad(harm, (0, 0, robber.start, actions.SIZE - robber.stop))
