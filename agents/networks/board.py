"""A network that learns from the board's tensors: `train.py --network board`.

It uses public names only, so that you can copy this file and change it.

1. Each corner reads its hexes, harbour, buildings and roads, and then hears from its neighbours.
2. Each seat reads its own row, its production, the corners that it owns and can reach, and any
   house rules.
3. A trunk joins the seats with the turn. It gives the value, and a query.
4. The query scores each corner, each seat, and each way to gain or lose cards of one resource.
5. An action's logit is the sum of the scores that concern it, and of one for its kind.

No shape depends on the position, which suits a GPU, `torch.compile` and export. Where there are no
weights, the batch is the last axis: each small step then runs over long rows of numbers.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from katan_agents.nn import HouseInput, Network, Output
from katan_env import actions, observation
from katan_env.actions import Kind
from katan_env.observation import Corner, Hex, House, Offer, Own, Player, Tensors, Turn

HEXES, CORNERS, EDGES, SEATS, RESOURCES, ROADS_AHEAD = 19, 54, 72, 4, 5, 3
ITEMS, COSTS = 4, observation.costs_in(np.zeros(observation.HOUSE_SIZE, np.float32))
ID_COUNTS = [(kind, len(actions.ids(kind))) for kind in Kind]
# How an action can change the count of one resource. A 0 stands for the rate at the bank.
CHANGES = (0, -3, -2, -1, 1, 2, 3)
# The kinds of action that change only the hand, by the score that they use.
USES = [Kind.BANK], [Kind.OFFER, Kind.GIVE, Kind.ASK], [Kind.PLENTY, Kind.DISCARD], [Kind.MONOPOLY]


def incidence(table: np.ndarray, columns: int) -> Tensor:
    """An adjacency table as a matrix of 0 and 1. Its padding of -1 falls on a spare column."""
    matrix = torch.zeros(len(table), columns + 1)
    return matrix.scatter_(1, torch.tensor(table % (columns + 1)), 1)[:, :columns].contiguous()


def changes_of_actions() -> Tensor:
    """Which scores, by resource, change and use, count for each action id."""
    table = torch.zeros(RESOURCES, len(CHANGES), len(USES), actions.SIZE)
    for use, kinds in enumerate(USES):
        for action in (action for kind in kinds for action in actions.ids(kind)):
            for resource in np.flatnonzero(actions.CARDS[action]):
                change = actions.CARDS[action, resource]
                is_rate = change < 0 and action in actions.ids(Kind.BANK)
                table[resource, CHANGES.index(0 if is_rate else change), use, action] = 1
    return table.flatten(0, 2)


def pairs_of_offers() -> Tensor:
    """For each pair of a resource given and one asked, the offers of it."""
    cards = torch.tensor(actions.CARDS[actions.ids(Kind.OFFER)]).T
    return ((cards < 0)[:, None] & (cards > 0)).flatten(0, 1).float()


def two_layers(inputs: int, outputs: int) -> nn.Module:
    first, second = nn.Linear(inputs, outputs), nn.Linear(outputs, outputs)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


def along(matrix: Tensor, rows: Tensor) -> Tensor:
    """A step along the board, from the places on the first axis to others, as one product."""
    return (matrix @ rows.flatten(1)).unflatten(1, rows.shape[1:])


def features_last(parts: list[Tensor]) -> Tensor:
    """From parts of shape (n, ..., B) to a layer's input, of shape (..., B, all n)."""
    return torch.cat(parts).movedim(0, -1)


class Head(nn.Module):
    """Scores things of shape (count, B, inputs) in the light of the trunk."""

    def __init__(self, inputs: int, width: int, hidden: int, scores: int) -> None:
        super().__init__()
        self.thing, self.query = nn.Linear(inputs, hidden, bias=False), nn.Linear(width, hidden)
        self.score = nn.Linear(hidden, scores, bias=False)

    def forward(self, things: Tensor, trunk: Tensor) -> Tensor:
        return self.score(self.thing(things).add_(self.query(trunk)).relu_())


class BoardNetwork(Network):
    keep_share, mixed_precision = 0.33, True
    reads: tuple[str, ...] = ("house",)

    def __init__(self, corner_width: int = 32, width: int = 128, rounds: int = 1) -> None:
        super().__init__()
        if not (1 <= corner_width <= 1024 and 2 <= width <= 4096 and 0 <= rounds <= 32):
            raise ValueError("corner_width goes up to 1024, width to 4096 and rounds to 32")

        def constant(tensor: Tensor) -> Tensor:
            return nn.Buffer(tensor.float(), persistent=False)

        kinds = torch.tensor([actions.kind(action) for action in range(actions.SIZE)])
        self.hexes_at = constant(incidence(observation.CORNER_HEXES, HEXES))
        self.edges_at = constant(incidence(observation.CORNER_EDGES, EDGES))
        self.neighbours = constant(incidence(observation.CORNER_NEIGHBOURS, CORNERS))
        self.costs, self.changes = constant(torch.tensor(COSTS)), constant(torch.tensor(CHANGES))
        self.kinds = constant(nn.functional.one_hot(kinds).T)
        self.exchanges, self.pairs = constant(changes_of_actions()), constant(pairs_of_offers())
        # Offers are many, so they start rarer, or an untrained network would do little else.
        self.prior = constant(-4 * ((kinds >= Kind.OFFER) & (kinds <= Kind.ASK)))

        sample = self.split(torch.zeros(1, observation.SIZE))
        corners, seats, shared, changes, *_ = self.read(sample, None)
        self.corner = nn.Linear(corners.shape[-1], corner_width)
        self.messages = nn.ModuleList(nn.Linear(corner_width, corner_width) for _ in range(rounds))
        self.seat = two_layers(seats.shape[-1] + 2 * corner_width, width // 2)
        self.trunk = two_layers(SEATS * (width // 2) + shared.shape[-1], width)
        self.value, self.overall = nn.Linear(width, 1), nn.Linear(width, len(Kind) + RESOURCES + 1)
        self.corner_head = Head(corner_width, width, corner_width, 3)
        self.seat_head = Head(width // 2, width, width // 2, 6)
        self.change_head = Head(changes.shape[-1], width, corner_width, len(USES))
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Linear):
                is_last = name.endswith(("value", "overall", "score"))
                nn.init.orthogonal_(layer.weight, 0.1 if is_last else 1.0)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        self.house_input = HouseInput(width // 2)

    def split(self, observations: Tensor) -> Tensors:
        """The named tensors as floats of shape (columns, ..., B)."""
        kind = observations.device.type
        is_low = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        dtype = torch.get_autocast_dtype(kind) if is_low else self.costs.dtype
        blocks = observation.tensors(observations.T.contiguous().to(dtype, copy=True).T)
        blocks.turn[:, Turn.OFFERED] = 0  # not an offer, but the mark of a game with a house
        return Tensors(*(block.transpose(0, -1) for block in blocks))

    def read(self, seen: Tensors, house: Any) -> tuple[Tensor, ...]:
        """What needs no weights: the layers' inputs, the seats' ground, and the hexes' users."""
        like, hexes, players = seen.own, seen.hexes, seen.players
        tables = self.hexes_at, self.edges_at, self.neighbours
        hexes_at, edges_at, neighbours = (each.to(like) for each in tables)

        def total(values: Tensor, axis: int = 0) -> Tensor:
            return values.sum(axis, dtype=like.dtype)

        def near(values: Tensor) -> Tensor:
            return neighbours @ values

        # The ground, by resource or seat, then by corner.
        hex_pips = hexes[Hex.RESOURCE.span] * hexes[Hex.PIPS]
        pips, robbed = hexes_at @ hex_pips, hexes_at @ (hexes[Hex.PIPS] * hexes[Hex.ROBBER])
        buildings = seen.corners[Corner.BUILDING.span].contiguous()
        harbours, roads = seen.corners[Corner.HARBOUR.span], edges_at @ seen.edges
        built, is_free = total(buildings), 1 - total(seen.edges)
        is_open = (1 - built - near(built)).relu()
        is_passable = (1 - built + buildings).relu()
        reach = [(roads + buildings).clamp(max=1) * is_passable]
        for _ in range(ROADS_AHEAD - 1):
            further = edges_at @ (edges_at.T @ reach[-1] * is_free) + reach[-1]
            reach.append(further.clamp(max=1) * is_passable)
        nearness = sum(reach[1:], reach[0]) / ROADS_AHEAD
        production = total(pips[:, None] * buildings, 2)
        owned = total(harbours[:, None] * buildings, 2).clamp(max=1)
        rates = 4 - torch.maximum(2 * owned[:RESOURCES], owned[RESOURCES])
        richness = total(pips)
        fresh = total(pips / (1 + production[:, :1] / 3))  # the pips that the observer lacks
        worth = is_open * (richness + fresh) / 16
        ahead = near(worth * (1 - reach[0][0]))
        by_corner = [
            *(robbed / 3, richness / 6, fresh / 6, is_open, worth, ahead, near(ahead) / 3),
            *(buildings[0], built - buildings[0], total(roads[1:]) / 2),
            *(roads[0].clamp(max=1), (roads[0] - 1).relu(), reach[0][0], nearness[0]),
            nearness[1:].amax(0),
            total(players[Player.PUBLIC_POINTS, 1:, None] * buildings[1:]) / 8,
            total(harbours[:RESOURCES] * production[:, :1]) / 6,
        ]
        corners = features_last([pips / 3, harbours, torch.stack(by_corner)])
        ground = torch.cat([buildings / 4, nearness * is_open / 2])

        # Each seat's likely hand; then the observer's after a trade with that seat, or a purchase.
        hands = (players[Player.AT_LEAST.span] + players[Player.AT_MOST.span]) / 2
        own, costs = seen.own[Own.HAND.span][:, None], self.costs.to(like)[..., None]
        if house is not None:
            costs = costs + house[:, House.COSTS.span].T.unflatten(0, (ITEMS, RESOURCES))
        terms = seen.offer[Offer.GIVES.span] - seen.offer[Offer.ASKS.span]
        every_hand = torch.cat([hands, own + terms, (own - costs.transpose(0, 1)).relu()], 1)
        every_rate = torch.cat([rates, rates[:, :1].expand(-1, SEATS + ITEMS, -1)], 1)
        # By item: the cards that a hand lacks, how many, and whether the bank can supply them.
        spare = every_hand - costs[:, :, None]
        lacking = (-spare).relu()
        short = total(lacking, 1)
        can_pay = (total((spare.relu() / every_rate).floor(), 1) >= short).to(like)
        needs = torch.cat([short, can_pay])
        after_trade, after_purchase = (needs[:, SEATS:] - needs[:, :1]).split(SEATS, 1)
        lacking, short, can_pay = lacking[:, :, :SEATS], short[:, :SEATS], can_pay[:, :SEATS]
        sites = torch.stack([(ring * worth).amax(1) for ring in reach])
        cities = total((buildings - 1).relu(), 1)
        by_seat = [
            *(total(buildings * robbed, 1) / 5, total(buildings, 1) / 2 - cities, cities / 2),
            *((players[Player.HAND_SIZE] > 7).to(like), total(terms)),
        ]
        of_seats = [
            *(players / 4, players[: Player.SETUP_RANK], seen.offer, torch.stack(by_seat)),
            *(production / 6, production.sqrt() / 2, (4 - rates) / 2, sites, sites.sign()),
            *(hands / 3, lacking.flatten(0, 1) / 2, short / 2, can_pay, after_trade),
        ]
        seats = features_last(of_seats)
        turn = [seen.turn[: Turn.DICE], seen.turn[Turn.DICE :] / 12]
        purchases = (after_purchase * (short[:, 0] == 0)).flatten(0, 1) / 2
        shared = features_last([seen.own / 3, purchases, *turn, seen.options.clamp(max=12) / 6])

        # What each change in one resource would do to the observer's hand, by resource and change.
        changes = self.changes.to(like)[:, None]
        change = changes - rates[:, :1] * (changes == 0)
        after = own + change
        more_short = (costs[:, :, None] - after).relu() - lacking[:, :, :1]
        own_short, could_pay = short[:, :1, None], can_pay[:, :1, None]
        of_rivals = total(production[:, 1:], 1) / 18, total(hands[:, 1:], 1) / 4
        by_resource = torch.stack([production[:, 0] / 6, *of_rivals])
        sign = change.sign()
        by_change = [
            torch.stack([change / 2, sign, after / 3, (1 - after).relu()]),
            *(by_resource[:, :, None] * sign, more_short, more_short * could_pay),
            *(more_short / (1 + own_short), (1 - own_short - more_short).relu()),
        ]
        changes = features_last([each.flatten(1, 2) for each in by_change])
        return corners, seats, shared, changes, ground, hexes_at.T @ buildings, hex_pips

    def forward(
        self, observations: Tensor, action_masks: Tensor, shift: Any = None, house: Any = None
    ) -> Output:
        """A subclass may pass `shift`, of shape (B, width), which is added to the trunk."""
        seen = self.split(observations)
        corners, seats, shared, changes, ground, users, hex_pips = self.read(seen, house)

        corners = self.corner(corners).relu_()
        for message in self.messages:
            corners = corners + message(along(self.neighbours / 3, corners)).relu_()
        ground = ground.permute(2, 0, 1) @ corners.transpose(0, 1)
        ground = ground.unflatten(1, (2, SEATS)).permute(2, 0, 1, 3).flatten(2)
        seats = self.seat(torch.cat([seats, ground], -1))
        seats = seats + self.house_input(house, observations)
        seats = seats * seen.players[Player.PRESENT, :, :, None]
        trunk = self.trunk(torch.cat([*seats, shared], -1))
        trunk = trunk if shift is None else trunk + shift

        settlements, cities, road_ends = self.corner_head(corners, trunk).unbind(-1)
        wins, steals, trades, accepts, harm, touch = self.seat_head(seats, trunk).unbind(-1)
        exchanges = self.change_head(changes, trunk).transpose(0, 1).flatten(1)
        kinds, resources, repeats = self.overall(trunk).split([len(Kind), RESOURCES, 1], -1)
        robbery = harm[:, None] * users * seen.hexes[Hex.PIPS] / 4
        robbery = (robbery + touch[:, None] * users.clamp(max=1)).sum(0)
        by_kind = {
            Kind.SETTLEMENT: settlements,
            Kind.CITY: cities,
            Kind.ROAD: self.edges_at.T @ road_ends,
            Kind.ROBBER: robbery + (resources.T[:, None] * hex_pips).sum(0) / 4,
            Kind.STEAL: steals[1:],
            Kind.OFFER: self.pairs.T @ seen.turn[Turn.OFFERED.span].clamp(max=1) * repeats.T,
            Kind.ACCEPT: (accepts * seen.players[Player.ACTIVE]).sum(0, keepdim=True),
            Kind.TRADE: trades[1:],
        }
        nothing = torch.zeros_like(settlements)
        placed = torch.cat([by_kind.get(kind, nothing[:count]) for kind, count in ID_COUNTS])
        logits = placed.T + kinds @ self.kinds + exchanges @ self.exchanges + self.prior
        return Output(logits, self.value(trunk)[:, 0], wins.T, hidden=trunk)
