"""Starting a game: on a shuffled board, or from pieces and cards that are already in place."""

import numpy as np

from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import clear, lowest_bit, overwrite, zeros
from ..support import Array
from . import components as box
from .bits import bit, pop
from .chance import next_seed, seed_streams, shuffle
from .components import CARD_KINDS, DESERT, NO_HARBOUR, NOBODY, RESOURCES, SEATS
from .hands import tighten
from .house import House
from .island import index_island
from .rules.awards import measure_road
from .rules.building import can_place_road, lay_road, occupy
from .rules.dice import fill_dice_deck
from .rules.opening import call_next_placement, roll_for_order
from .rules.terms import index_house
from .state import Phase, State, Stream, buildings
from .topology import CORNERS, EDGES, HARBOUR_CORNERS, HARBOURS, HEX_NEIGHBOUR_BITS, HEXES
from .turn import declare_winner, list_legal


@compiled
def shuffle_board(state: State) -> None:
    board, pile = state.board, zeros(HEXES, np.int8)
    for corner in range(CORNERS):
        board.harbours[corner] = NO_HARBOUR
    if not board.is_small:
        shuffle_into(state, box.HARBOUR_SUPPLY, pile)
        for place in range(HARBOURS):
            for end in range(2):
                board.harbours[HARBOUR_CORNERS[place, end]] = pile[place]
    shuffle_into(state, box.SMALL_HEX_SUPPLY if board.is_small else box.HEX_SUPPLY, pile)
    dealt = 0
    for hex_ in range(HEXES):
        is_sea = state.house[House.SEA + hex_]
        board.terrain[hex_] = DESERT if is_sea else pile[dealt]
        dealt += not is_sea
    while True:
        shuffle_into(state, box.SMALL_NUMBER_SUPPLY if board.is_small else box.NUMBER_SUPPLY, pile)
        if try_numbers(state, pile):
            return


@compiled
def shuffle_into(state: State, supply: Array, pile: Array) -> None:
    for index in range(len(supply)):
        pile[index] = supply[index]
    shuffle(state.streams, Stream.BOARD, pile[: len(supply)])


@compiled
def try_numbers(state: State, numbers: Array) -> bool:
    """Lay the numbers out in order; false if a 6 or 8 lands beside another."""
    dealt = red_hexes = 0
    for hex_ in range(HEXES):
        number = 0
        if state.board.terrain[hex_] != DESERT:
            number = numbers[dealt]
            dealt += 1
        state.board.numbers[hex_] = number
        if number == 6 or number == 8:
            if red_hexes & HEX_NEIGHBOUR_BITS[hex_]:
                return False
            red_hexes |= bit(hex_)
    return True


@compiled
def deal(state: State, template: State, seed: int) -> None:
    """A new game with the options of another record, and its board if that was given."""
    clear(state)
    overwrite(state.options, template.options)
    overwrite(state.house, template.house)
    fill_dice_deck(state.house)
    seed_streams(state, seed)
    if template.board.is_given:
        overwrite(state.board, template.board)
    else:
        state.board.is_small = template.board.is_small
        shuffle_board(state)
    for edge in range(EDGES):
        state.road_owners[edge] = NOBODY
    state.winner = state.longest_road = state.largest_army = NOBODY
    index_pieces(state)
    stock_bank_and_deck(state)
    state.robber = lowest_bit(state.hexes_by_number[0])
    roll_for_order(state)
    call_next_placement(state)
    list_legal(state)


@compiled
def index_pieces(state: State) -> None:
    """Fill in, from zero, all that follows from house, board and pieces but for road lengths."""
    index_house(state)
    index_island(state)
    for edge in range(EDGES):
        if state.road_owners[edge] != NOBODY:
            lay_road(state, state.road_owners[edge], edge)
    for seat in range(SEATS):
        for resource in range(RESOURCES):
            state.rates[seat, resource] = box.BANK_RATE
        corners = buildings(state, seat)
        while corners:
            corner, corners = pop(corners)
            occupy(state, seat, corner)


@compiled
def measure_roads(state: State) -> None:
    for seat in range(SEATS):
        state.road_lengths[seat] = measure_road(state, seat)


@compiled
def stock_bank_and_deck(state: State) -> None:
    """The bank and the deck hold whatever the players do not."""
    for resource in range(RESOURCES):
        state.bank[resource] = box.BANK_SUPPLY
        for seat in range(SEATS):
            state.bank[resource] -= state.hands[seat, resource]
    for card in range(CARD_KINDS):
        state.deck[card] = state.whole_deck[card]
        for seat in range(SEATS):
            state.deck[card] -= state.cards[seat, card] + state.played[seat, card]


@kernel
def deal_all(states: Array, template: Array, seeds: Array) -> None:
    for game in range(len(states)):
        deal(states[game], template[0], seeds[game])


@kernel
def reseed_all(states: Array, seeds: Array) -> None:
    """From here on, each game's seed decides its dice, its cards, its thefts and its successor."""
    for game in range(len(states)):
        seed_streams(states[game], seeds[game])


@kernel
def complete_position(states: Array) -> None:
    """Derive the rest of the first state, whose pieces, cards and turn were written by hand."""
    state = states[0]
    index_pieces(state)
    measure_roads(state)
    stock_bank_and_deck(state)
    for observer in range(state.options.players):
        tighten(state, observer)
    declare_winner(state)
    if state.phase != Phase.FREE_ROADS or can_place_road(state, state.active):
        list_legal(state)


@kernel
def seed_after(seed: int) -> int:
    return next_seed(seed)
