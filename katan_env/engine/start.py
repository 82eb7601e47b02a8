"""Starting a game: from an empty board, or from pieces and cards that are already in place."""

from ..jit.compiler import compiled
from ..jit.intrinsics import clear, lowest_bit, overwrite
from .bits import pop
from .board import shuffle_board
from .chance import seed_streams
from .components import BANK_RATE, BANK_SUPPLY, CARD_KINDS, NOBODY, RESOURCES, SEATS
from .island import index_island
from .rules.awards import measure_road
from .rules.building import lay_road, occupy
from .rules.dice import fill_dice_deck
from .rules.opening import call_next_placement, roll_for_order
from .rules.terms import index_house
from .state import State, buildings
from .topology import EDGES
from .turn import list_legal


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
            state.rates[seat, resource] = BANK_RATE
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
        state.bank[resource] = BANK_SUPPLY
        for seat in range(SEATS):
            state.bank[resource] -= state.hands[seat, resource]
    for card in range(CARD_KINDS):
        state.deck[card] = state.whole_deck[card]
        for seat in range(SEATS):
            state.deck[card] -= state.cards[seat, card] + state.played[seat, card]
