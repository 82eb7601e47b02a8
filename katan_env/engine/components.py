"""What comes in the box. A game has its own `costs` and `whole_deck`, which may differ."""

from enum import IntEnum

import numpy as np


class Resource(IntEnum):
    BRICK = 0
    LUMBER = 1
    WOOL = 2
    GRAIN = 3
    ORE = 4


class Card(IntEnum):
    KNIGHT = 0
    VICTORY_POINT = 1
    ROAD_BUILDING = 2
    PLENTY = 3
    MONOPOLY = 4


class Item(IntEnum):
    ROAD = 0
    SETTLEMENT = 1
    CITY = 2
    CARD = 3


SEATS = 4
RESOURCES = len(Resource)
CARD_KINDS = len(Card)
NOBODY = -1
DESERT = ANY_HARBOUR = RESOURCES  # the sixth kind of hex, and of harbour
NO_HARBOUR = -1

BANK_SUPPLY = 19
BANK_RATE = 4  # cards alike for one, without a harbour
ROAD_SUPPLY, SETTLEMENT_SUPPLY, CITY_SUPPLY = 15, 5, 4
DECK = np.array([14, 5, 2, 2, 2], np.int8)
HEX_SUPPLY = np.repeat(np.arange(6, dtype=np.int8), [3, 4, 4, 4, 3, 1])
HARBOUR_SUPPLY = np.repeat(np.arange(6, dtype=np.int8), [1, 1, 1, 1, 1, 4])
NUMBER_SUPPLY = np.array([2, 3, 3, 4, 4, 5, 5, 6, 6, 8, 8, 9, 9, 10, 10, 11, 11, 12], np.int8)
SMALL_ISLAND = (4, 5, 8, 9, 10, 13, 14)  # the middle seven hexes
SMALL_HEX_SUPPLY = np.repeat(np.arange(6, dtype=np.int8), [1, 1, 1, 2, 1, 1])
SMALL_NUMBER_SUPPLY = np.array([4, 5, 6, 8, 9, 10], np.int8)
# Of the 36 rolls, how many give each total.
PIPS = np.array([0, 0, 1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1], np.int8)
# A row per Item, a column per Resource.
COSTS = np.array([[1, 1, 0, 0, 0], [1, 1, 1, 1, 0], [0, 0, 0, 2, 3], [0, 0, 1, 1, 1]], np.int8)
