"""Set-up: the opening roll, and two placements for each player."""

import numpy as np

from ...jit.compiler import compiled
from ...jit.intrinsics import zeros
from ..bits import Bitboard
from ..chance import two_dice
from ..components import DESERT, SEATS
from ..hands import take_from_bank
from ..state import Phase, State, Stream, seat_after
from ..topology import CORNER_HEXES, NOWHERE
from .building import place_road, place_settlement


@compiled
def roll_for_order(state: State) -> None:
    players = state.options.players
    ranks = zeros(SEATS, np.int64)
    scores = zeros(SEATS, np.int64)
    is_tied = True
    while is_tied:
        # A new roll weighs less than a rank, so it reorders only those who are tied.
        for seat in range(players):
            scores[seat] = two_dice(state.streams, Stream.BOARD) - 13 * ranks[seat]
        is_tied = False
        for seat in range(players):
            ranks[seat] = 0
            for other in range(players):
                ranks[seat] += scores[other] > scores[seat]
                is_tied |= other != seat and scores[other] == scores[seat]
    for seat in range(players):
        state.order[ranks[seat]] = seat
    if not state.options.setup_by_roll:
        for steps in range(players):
            state.order[steps] = seat_after(state, state.order[0], steps)


@compiled
def call_next_placement(state: State) -> None:
    players, placed = state.options.players, state.placements
    if placed < 2 * players:
        state.phase = Phase.SETUP
        state.active = state.order[min(placed, 2 * players - 1 - placed)]
    else:
        state.phase = Phase.ROLL
        state.active = state.order[0]
    state.actor = state.active


@compiled
def placement_pays(state: State) -> bool:
    """Whether the starting settlement that is placed next brings cards."""
    return state.options.both_settlements_pay != 0 or state.placements >= state.options.players


@compiled
def place_starting_settlement(state: State, corner: int) -> None:
    place_settlement(state, state.active, corner)
    if placement_pays(state):
        for side in range(3):
            hex_ = CORNER_HEXES[corner, side]
            if hex_ != NOWHERE and state.board.terrain[hex_] != DESERT:
                resource = state.board.terrain[hex_]
                take_from_bank(state, state.active, resource, min(state.bank[resource], 1))
    state.phase = Phase.SETUP_ROAD


@compiled
def newest_settlement(state: State) -> Bitboard:
    """During set-up, only the settlement just placed has no road."""
    return state.settlements[state.active] & ~state.road_corners[state.active]


@compiled
def place_starting_road(state: State, edge: int) -> None:
    place_road(state, state.active, edge)
    state.placements += 1
    call_next_placement(state)
