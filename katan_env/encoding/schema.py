"""The one table that defines the observation. docs/encoding.md is checked against it.

Each column is (width, highest value). Seats are relative: 0 is the observer, 1 the next clockwise.
"""

from typing import Any, TypeAlias

import numpy as np

from ..engine.components import RESOURCES, SEATS
from ..engine.house import LARGEST_DECK
from ..engine.state import Option, Phase
from ..engine.topology import CORNERS, EDGES, HEXES
from ..support import Column

ENCODING_VERSION = 1
"""The version of observations and action ids, which checkpoints and datasets record."""

View: TypeAlias = Any  # one record of OBSERVATION


class Hex(Column):
    """The columns of `hexes` (19, 8): what a hex pays, its number, and the robber."""

    RESOURCE = RESOURCES, 1
    NUMBER = 1, 12
    PIPS = 1, 5
    ROBBER = 1, 1


class Corner(Column):
    """The columns of `corners` (54, 10): a building by seat (2 for a city), and a harbour."""

    BUILDING = SEATS, 2
    HARBOUR = RESOURCES + 1, 1


class Edge(Column):
    """The columns of `edges` (72, 4): a road, by seat."""

    ROAD = SEATS, 1


class Player(Column):
    """The columns of `players` (4, 27): what the observer knows of each seat."""

    PRESENT = 1, 1
    ACTIVE = 1, 1
    ACTOR = 1, 1
    WINNER = 1, 1
    SETUP_RANK = 1, 3
    PUBLIC_POINTS = 1, 17
    HAND_SIZE = 1, 95
    AT_LEAST = RESOURCES, 19
    AT_MOST = RESOURCES, 19
    CARDS = 1, 25
    PLAYED = 5, 14
    ROAD_LENGTH = 1, 15
    LONGEST_ROAD = 1, 1
    LARGEST_ARMY = 1, 1
    DISCARDS = 1, 95


class Offer(Column):
    """The columns of `offer` (4, 14): each seat's part in the open offer."""

    STANCE = 4, 1
    GIVES = RESOURCES, 19
    ASKS = RESOURCES, 19


class Own(Column):
    """The columns of `own` (26,): what only the observer knows."""

    HAND = RESOURCES, 19
    CARDS = 5, 14
    NEW_CARDS = 5, 14
    POINTS = 1, 22
    DRAFT_GIVES = RESOURCES, 19
    DRAFT_ASKS = RESOURCES, 19


class Turn(Column):
    """The columns of `turn` (48,): the phase, the turn so far, the bank and the deck."""

    PHASE = len(Phase), 1
    DICE = 1, 12
    CARD_PLAYED = 1, 1
    CARDS_BOUGHT = 1, 25
    FREE_ROADS = 1, 2
    PLACEMENTS = 1, 8
    OFFERS_MADE = 1, 126
    OFFERED = RESOURCES * RESOURCES, 126
    BANK = RESOURCES, 19
    DECK = 1, 25


# Each block's rows and columns. `own` is private, and the card counts in `players` are the
# observer's; all else is public.
BLOCKS: dict[str, tuple[tuple[int, ...], type[Column]]] = {
    "hexes": ((HEXES,), Hex),
    "corners": ((CORNERS,), Corner),
    "edges": ((EDGES,), Edge),
    "players": ((SEATS,), Player),
    "offer": ((SEATS,), Offer),
    "own": ((), Own),
    "turn": ((), Turn),
    "options": ((), Option),
}
_HIGHS = {
    name: np.tile([column.high for column in columns for _ in range(column.width)], (*rows, 1))
    for name, (rows, columns) in BLOCKS.items()
}
OBSERVATION = np.dtype([(name, "i1", highs.shape) for name, highs in _HIGHS.items()])
OBSERVATION_SIZE = OBSERVATION.itemsize
OBSERVATION_HIGH = np.concatenate([highs.ravel() for highs in _HIGHS.values()]).astype(np.int8)
OBSERVATION_HIGH.flags.writeable = False

# A deck that is larger than the box's takes counts of its cards, and points, past those values.
MOST_POINTS = Player.PUBLIC_POINTS.high + LARGEST_DECK
LARGE_DECK_HIGH = OBSERVATION_HIGH.copy()
LARGE_DECK_HIGH[np.isin(OBSERVATION_HIGH, (Own.CARDS.high, Turn.DECK.high))] = LARGEST_DECK
LARGE_DECK_HIGH[Own.POINTS.high == OBSERVATION_HIGH] = MOST_POINTS

# No offer gives brick for brick, so that count is free to say whether the game has a house.
HOUSE_COLUMN = int(Turn.OFFERED)
HOUSE_MARK = OBSERVATION.fields["turn"][1] + HOUSE_COLUMN  # type: ignore[index]
