"""Writing what one seat may know of a game."""

import numpy as np

from ..engine.bits import has, pop
from ..engine.components import CARD_KINDS, DESERT, PIPS, RESOURCES, SEATS
from ..engine.rules.awards import points, public_points
from ..engine.state import Phase, Stance, State, buildings, seat_after, steps_between, total
from ..engine.topology import EDGES, HARBOUR_CORNERS, HARBOURS, HEXES
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import clear, zeros
from ..support.arrays import Array
from .schema import OBSERVATION, Corner, Hex, Offer, Option, Own, Player, Turn, View

_OWNERS = SEATS + 1


@compiled
def write_observation(state: State, observer: int, view: View) -> None:
    clear(view)
    write_board(state, view)
    write_pieces(state, observer, view)
    for row in range(state.options.players):
        write_player(state, observer, seat_after(state, observer, row), view.players[row])
        view.players[steps_between(state, observer, state.order[row]), Player.SETUP_RANK] = row
    if state.phase == Phase.ANSWER or state.phase == Phase.CHOOSE:
        write_offer(state, observer, view)
    write_own(state, observer, view.own)
    write_turn(state, view.turn)
    write_options(state, view.options)


@compiled
def write_board(state: State, view: View) -> None:
    for hex_ in range(HEXES):
        terrain, number = state.board.terrain[hex_], state.board.numbers[hex_]
        # The desert's kind falls on the number's column, which the next line overwrites.
        view.hexes[hex_, np.uint8(Hex.RESOURCE + min(terrain, DESERT))] = 1
        view.hexes[hex_, Hex.NUMBER] = number
        view.hexes[hex_, Hex.PIPS] = PIPS[np.uint8(number)]
    view.hexes[state.robber, Hex.ROBBER] = 1
    for place in range(HARBOURS):
        near, far = HARBOUR_CORNERS[place, 0], HARBOUR_CORNERS[place, 1]
        column = np.uint8(Corner.HARBOUR + state.board.harbours[near])
        view.corners[near, column] = view.corners[far, column] = 1


@compiled
def write_pieces(state: State, observer: int, view: View) -> None:
    seats = zeros(_OWNERS, np.int8)
    for row in range(SEATS):
        seats[row] = seat_after(state, observer, row) if row < state.options.players else SEATS
    for edge in range(EDGES):
        for row in range(SEATS):
            view.edges[edge, row] = state.road_owners[edge] == seats[row]
    for row in range(state.options.players):
        corners = buildings(state, seats[row])
        while corners:
            corner, corners = pop(corners)
            view.corners[corner, Corner.BUILDING + row] = 1 + has(state.cities[seats[row]], corner)


@compiled
def write_player(state: State, observer: int, seat: int, row: Array) -> None:
    row[Player.PRESENT] = 1
    row[Player.ACTIVE] = state.active == seat
    row[Player.ACTOR] = state.actor == seat
    row[Player.WINNER] = state.winner == seat
    row[Player.PUBLIC_POINTS] = public_points(state, seat)
    row[Player.HAND_SIZE] = total(state.hands[seat])
    hand = state.hands[seat]
    below, above = state.slack_below[observer, seat], state.slack_above[observer, seat]
    for resource in range(RESOURCES):
        held = hand[resource]
        row[Player.AT_LEAST + resource] = held - below[resource]
        row[Player.AT_MOST + resource] = held + above[resource]
    row[Player.CARDS] = total(state.cards[seat])
    for card in range(CARD_KINDS):
        row[Player.PLAYED + card] = state.played[seat, card]
    row[Player.ROAD_LENGTH] = state.road_lengths[seat]
    row[Player.LONGEST_ROAD] = state.longest_road == seat
    row[Player.LARGEST_ARMY] = state.largest_army == seat
    row[Player.DISCARDS] = state.discards[seat]


@compiled
def write_offer(state: State, observer: int, view: View) -> None:
    for row in range(state.options.players):
        seat = seat_after(state, observer, row)
        if state.stances[seat] != Stance.NONE:
            view.offer[row, Offer.STANCE + state.stances[seat] - 1] = 1
        for resource in range(RESOURCES):
            view.offer[row, Offer.GIVES + resource] = state.gives[seat, resource]
            view.offer[row, Offer.ASKS + resource] = state.asks[seat, resource]


@compiled
def write_own(state: State, seat: int, own: Array) -> None:
    own[Own.POINTS] = points(state, seat)
    for resource in range(RESOURCES):
        own[Own.HAND + resource] = state.hands[seat, resource]
    for card in range(CARD_KINDS):
        own[Own.CARDS + card] = state.cards[seat, card]
        own[Own.NEW_CARDS + card] = state.new_cards[card] * (state.active == seat)
    if state.is_drafting and state.actor == seat:
        for resource in range(RESOURCES):
            own[Own.DRAFT_GIVES + resource] = state.draft_gives[resource]
            own[Own.DRAFT_ASKS + resource] = state.draft_asks[resource]


@compiled
def write_turn(state: State, turn: Array) -> None:
    turn[Turn.PHASE + state.phase] = 1
    turn[Turn.DICE] = state.dice
    turn[Turn.CARD_PLAYED] = state.card_played
    turn[Turn.CARDS_BOUGHT] = total(state.new_cards)
    turn[Turn.FREE_ROADS] = state.free_roads
    turn[Turn.PLACEMENTS] = state.placements
    turn[Turn.OFFERS_MADE] = state.offers_made
    turn[Turn.DECK] = total(state.deck)
    for resource in range(RESOURCES):
        turn[Turn.BANK + resource] = state.bank[resource]
    if state.offers_made:
        for give in range(RESOURCES):
            for ask in range(RESOURCES):
                turn[Turn.OFFERED + RESOURCES * give + ask] = state.offered[give, ask]


@compiled
def write_options(state: State, row: Array) -> None:
    options = state.options
    row[Option.PLAYERS] = options.players
    row[Option.POINTS_TO_WIN] = options.points_to_win
    row[Option.HAND_LIMIT] = options.hand_limit
    row[Option.OFFERS_PER_TURN] = options.offers_per_turn
    row[Option.SETUP_BY_ROLL] = options.setup_by_roll
    row[Option.BOTH_SETTLEMENTS_PAY] = options.both_settlements_pay
    row[Option.PROGRESS_BEFORE_ROLL] = options.progress_before_roll
    row[Option.ROBBER_ON_DESERT] = options.robber_on_desert
    row[Option.WIN_OUT_OF_TURN] = options.win_out_of_turn


@kernel
def _write_all(states: Array, games: Array, seats: Array, views: Array) -> None:
    for row in range(len(games)):
        write_observation(states[games[row]], seats[row], views[row])


def observe(states: Array, games: Array, seats: Array) -> Array:
    """A new array with a row for each pair of a game and a seat. Neither is checked."""
    rows = np.empty((len(games), OBSERVATION.itemsize), np.int8)
    _write_all(states, games, seats, np.frombuffer(rows, OBSERVATION))
    return rows
