"""A whole game as one structured record, so that a copy is a memcpy and a batch is an array."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from ..jit.compiler import compiled
from ..support import Array, Column
from .action_ids import MASK_WORDS
from .components import CARD_KINDS, RESOURCES, SEATS, Item
from .house import HOUSE_SIZE
from .topology import CORNERS, EDGES, HEXES

State: TypeAlias = Any  # one record of STATE

UNLIMITED_OFFERS = 127
UNKNOWN_ROLL = 1  # in place of the dice, for a position that starts after the roll


class Phase(IntEnum):
    SETUP = 0
    SETUP_ROAD = 1
    ROLL = 2
    DISCARD = 3
    ROBBER = 4
    STEAL = 5
    MAIN = 6
    FREE_ROADS = 7
    ANSWER = 8
    CHOOSE = 9
    OVER = 10


class Stance(IntEnum):
    """A seat's part in the open offer."""

    NONE = 0
    OFFERED = 1
    ACCEPTED = 2
    DECLINED = 3
    COUNTERED = 4


class Stream(IntEnum):
    """Separate random streams keep a seed's dice the same, whatever is bought or stolen."""

    BOARD = 0
    DICE = 1
    DECK = 2
    THEFT = 3


class Option(Column):
    """The columns of an observation's `options` (9,). `OFFERS_PER_TURN` is 127 for no limit."""

    PLAYERS = 1, SEATS
    POINTS_TO_WIN = 1, 22
    HAND_LIMIT = 1, 95
    OFFERS_PER_TURN = 1, UNLIMITED_OFFERS
    SETUP_BY_ROLL = 1, 1
    BOTH_SETTLEMENTS_PAY = 1, 1
    PROGRESS_BEFORE_ROLL = 1, 1
    ROBBER_ON_DESERT = 1, 1
    WIN_OUT_OF_TURN = 1, 1


OPTIONS = np.dtype([(option.name.lower(), "i1") for option in Option])
BOARD = np.dtype(
    [
        ("is_given", "i1"),  # a given board is kept for the next game; others are shuffled
        ("is_small", "i1"),
        ("terrain", "i1", HEXES),
        ("numbers", "i1", HEXES),
        ("harbours", "i1", CORNERS),  # the kind of harbour at each corner
    ]
)
STATE = np.dtype(
    [
        ("legal", "i8", MASK_WORDS),  # a bit per action id
        ("turns", "i4"),
        ("moves", "i4"),
        ("phase", "i1"),
        ("active", "i1"),  # whose turn it is
        ("actor", "i1"),  # who decides now
        ("winner", "i1"),
        ("dice", "i1"),  # 0 until this turn's roll
        ("robber", "i1"),
        ("card_played", "i1"),
        ("free_roads", "i1"),
        # Corner bitboards.
        ("settlements", "i8", SEATS),
        ("cities", "i8", SEATS),
        ("road_corners", "i8", SEATS),
        ("occupied_corners", "i8"),
        ("crowded_corners", "i8"),  # occupied, next to a building, or out at sea
        ("land_corners", "i8"),
        ("land_edges", "i8", 2),  # the first half of the edges, and the later half
        ("streams", "u8", len(Stream)),
        ("seed", "i8"),
        ("hexes_by_number", "i4", 13),  # the deserts are at 0, and the sea nowhere
        ("land_hexes", "i4"),
        ("house", "i1", HOUSE_SIZE),
        ("has_house", "i1"),
        ("costs", "i1", (len(Item), RESOURCES)),
        ("whole_deck", "i1", CARD_KINDS),
        ("options", OPTIONS),
        ("offers_made", "i1"),
        ("is_drafting", "i1"),
        ("longest_road", "i1"),
        ("largest_army", "i1"),
        ("placements", "i1"),
        ("bank", "i1", RESOURCES),
        ("deck", "i1", CARD_KINDS),
        ("hands", "i1", (SEATS, RESOURCES)),
        ("rates", "i1", (SEATS, RESOURCES)),
        ("cards", "i1", (SEATS, CARD_KINDS)),  # unplayed, new ones included
        ("new_cards", "i1", CARD_KINDS),  # bought by the active player in this turn
        ("played", "i1", (SEATS, CARD_KINDS)),
        ("road_counts", "i1", SEATS),
        ("road_lengths", "i1", SEATS),
        ("discards", "i1", SEATS),
        ("order", "i1", SEATS),
        ("road_owners", "i1", EDGES),
        ("board", BOARD),
        # The open offer: what each seat would give and what it asks in return.
        ("stances", "i1", SEATS),
        ("gives", "i1", (SEATS, RESOURCES)),
        ("asks", "i1", (SEATS, RESOURCES)),
        ("draft_gives", "i1", RESOURCES),
        ("draft_asks", "i1", RESOURCES),
        ("offered", "i1", (RESOURCES, RESOURCES)),  # this turn's offers, by [given, asked]
        # Card counting, by [observer, seat, resource]: see hands.py.
        ("slack_below", "i1", (SEATS, SEATS, RESOURCES)),
        ("slack_above", "i1", (SEATS, SEATS, RESOURCES)),
        ("doubters", "i1"),  # a bit for each observer that is unsure of some hand
    ],
    align=True,
)
# NumPy copies records field by field. As plain bytes it is many times faster.
STATE_BYTES = np.dtype((np.void, STATE.itemsize))


def copy_states(states: Array | bytes) -> Array:
    return np.frombuffer(bytearray(states if isinstance(states, bytes) else states.data), STATE)


@compiled
def seat_after(state: State, seat: int, steps: int) -> int:
    """The seat that is `steps` places clockwise, up to once round the table."""
    ahead = seat + steps
    return ahead - state.options.players if ahead >= state.options.players else ahead


@compiled
def steps_between(state: State, seat: int, other: int) -> int:
    steps = other - seat
    return steps + state.options.players if steps < 0 else steps


@compiled
def buildings(state: State, seat: int) -> int:
    return state.settlements[seat] | state.cities[seat]


@compiled
def rival_buildings(state: State, seat: int) -> int:
    return state.occupied_corners & ~buildings(state, seat)


@compiled
def total(counts: Any) -> int:
    """The size of a hand, a bundle or the deck."""
    return counts[0] + counts[1] + counts[2] + counts[3] + counts[4]


@compiled
def covers(hand: Any, bundle: Any) -> bool:
    enough = True
    for resource in range(RESOURCES):
        enough &= hand[resource] >= bundle[resource]
    return enough


@compiled
def kinds_in(counts: Any) -> int:
    """A bit for each resource that the hand or bundle contains."""
    kinds = 0
    for resource in range(RESOURCES):
        kinds |= (counts[resource] > 0) << resource
    return kinds


@compiled
def resume_turn(state: State) -> None:
    """Hand back to the active player, who may still have to roll."""
    state.actor = state.active
    state.phase = Phase.MAIN if state.dice else Phase.ROLL
