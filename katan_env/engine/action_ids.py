"""Action ids. Each kind of move owns a run of ids; an id's offset in the run is its argument."""

from enum import IntEnum
from itertools import combinations_with_replacement, permutations

import numpy as np

from ..support import Array
from .components import RESOURCES, SEATS
from .topology import CORNERS, EDGES, HEXES


class Kind(IntEnum):
    """A kind of move, which owns a run of action ids."""

    SETTLEMENT = 0
    CITY = 1
    ROAD = 2
    ROLL = 3
    END = 4
    BUY = 5
    KNIGHT = 6
    ROAD_BUILDING = 7
    PLENTY = 8
    MONOPOLY = 9
    ROBBER = 10
    STEAL = 11
    DISCARD = 12
    BANK = 13
    OFFER = 14
    GIVE = 15
    ASK = 16
    PROPOSE = 17
    ACCEPT = 18
    DECLINE = 19
    TRADE = 20
    WITHDRAW = 21


_SWAPS = list(permutations(range(RESOURCES), 2))  # (give, get): four in a row share what they give
_PLENTY = [*combinations_with_replacement(range(RESOURCES), 2), *((r,) for r in range(RESOURCES))]
_RATIOS = [(1, 1), (2, 1), (3, 1), (1, 2), (1, 3)]
_ONE = np.eye(RESOURCES, dtype=np.int8)

SWAPS = np.array(_SWAPS)
SWAP_COUNT = len(_SWAPS)
OFFER_RATIOS = np.array(_RATIOS)
PLENTY_CARDS = np.array([_ONE[list(cards)].sum(axis=0) for cards in _PLENTY], np.int8)
PLENTY_PAIRS = len(_PLENTY) - RESOURCES
OFFER_GIVES = np.array([given * _ONE[give] for given, _ in _RATIOS for give, _ in _SWAPS])
OFFER_ASKS = np.array([asked * _ONE[ask] for _, asked in _RATIOS for _, ask in _SWAPS])

_RUN_LENGTHS = {
    Kind.SETTLEMENT: CORNERS,
    Kind.CITY: CORNERS,
    Kind.ROAD: EDGES,
    Kind.PLENTY: len(_PLENTY),
    Kind.MONOPOLY: RESOURCES,
    Kind.ROBBER: HEXES,
    Kind.STEAL: SEATS - 1,
    Kind.DISCARD: RESOURCES,
    Kind.BANK: SWAP_COUNT,
    Kind.OFFER: len(OFFER_GIVES),
    Kind.GIVE: RESOURCES,
    Kind.ASK: RESOURCES,
    Kind.TRADE: SEATS - 1,
}
ID_COUNT = np.array([_RUN_LENGTHS.get(kind, 1) for kind in Kind])
FIRST_ID = np.cumsum(ID_COUNT) - ID_COUNT
ACTIONS = int(ID_COUNT.sum())
KIND_OF = np.repeat(np.arange(len(Kind)), ID_COUNT)
ARGUMENT_OF = np.arange(ACTIONS) - FIRST_ID[KIND_OF]
MASK_WORDS = -(-ACTIONS // 64)
NO_ACTION = -1


def compose(gives: Array, asks: Array) -> list[int]:
    """The action ids that draft these cards, and last the one that proposes them."""
    kinds = np.arange(RESOURCES)
    given = np.repeat(FIRST_ID[Kind.GIVE] + kinds, gives)
    asked = np.repeat(FIRST_ID[Kind.ASK] + kinds, asks)
    return [*given.tolist(), *asked.tolist(), int(FIRST_ID[Kind.PROPOSE])]
