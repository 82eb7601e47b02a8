"""The engine's doors for Python. Each takes an array of states, and works on its first game."""

import numpy as np

from ..jit.compiler import kernel
from ..jit.intrinsics import bit_count
from ..support.arrays import Array
from . import turn
from .card_counting import tighten
from .chance import next_seed
from .components import SEATS, Card
from .legal import is_legal, write_mask
from .rules.awards import points, public_points
from .rules.building import can_place_road
from .start import deal, index_pieces, measure_roads, stock_bank_and_deck
from .state import Phase, total

REFUSED = -2
STANDING = np.dtype(
    [
        (name, "i8", SEATS)
        for name in (
            "points",
            "public_points",
            "settlements",
            "cities",
            "roads",
            "road_length",
            "longest_road",
            "largest_army",
            "knights",
            "victory_point_cards",
            "development_cards",
            "hand_size",
        )
    ]
)


@kernel
def deal_all(states: Array, template: Array, seeds: Array) -> None:
    for game in range(len(states)):
        deal(states[game], template[0], seeds[game])


@kernel
def try_play(states: Array, action: int, outcome: int) -> int:
    """The move's chance outcome, or REFUSED if it is not legal."""
    return turn.play(states[0], action, outcome) if is_legal(states[0], action) else REFUSED


@kernel
def fill_mask(states: Array, mask: Array) -> None:
    write_mask(states[0], mask)


@kernel
def complete_position(states: Array) -> None:
    """Derive the rest of a state whose pieces, cards and turn were written by hand."""
    state = states[0]
    index_pieces(state)
    measure_roads(state)
    stock_bank_and_deck(state)
    for observer in range(state.options.players):
        tighten(state, observer)
    turn.declare_winner(state)
    if state.phase != Phase.FREE_ROADS or can_place_road(state, state.active):
        turn.list_legal(state)


@kernel
def seed_after(seed: int) -> int:
    return next_seed(seed)


@kernel
def fill_standings(states: Array, standings: Array) -> None:
    for game in range(len(states)):
        state, row = states[game], standings[game]
        for seat in range(SEATS):
            row.points[seat] = points(state, seat)
            row.public_points[seat] = public_points(state, seat)
            row.settlements[seat] = bit_count(state.settlements[seat])
            row.cities[seat] = bit_count(state.cities[seat])
            row.roads[seat] = state.road_counts[seat]
            row.road_length[seat] = state.road_lengths[seat]
            row.longest_road[seat] = state.longest_road == seat
            row.largest_army[seat] = state.largest_army == seat
            row.knights[seat] = state.played[seat, Card.KNIGHT]
            row.victory_point_cards[seat] = state.cards[seat, Card.VICTORY_POINT]
            row.development_cards[seat] = total(state.cards[seat])
            row.hand_size[seat] = total(state.hands[seat])
