"""From an observation back to a state, as far as the seat knows it."""

from ..engine.bits import bit
from ..engine.components import (
    CARD_KINDS,
    DESERT,
    NO_HARBOUR,
    NOBODY,
    RESOURCES,
    ROAD_SUPPLY,
    SEATS,
)
from ..engine.house import HOUSE_SIZE
from ..engine.rules.dice import has_possible_dice_deck
from ..engine.rules.terms import has_possible_terms
from ..engine.start import index_pieces
from ..engine.state import Phase, State, total
from ..engine.topology import CORNERS, EDGES, HEXES
from ..jit.compiler import compiled
from ..jit.intrinsics import clear, overwrite
from ..support import Array
from .schema import Corner, Hex, Offer, Own, Player, Turn, View

_PHASES = len(Phase)


@compiled
def rebuild(view: View, house: Array, state: State) -> bool:
    """The game as far as the view and the house show it, with the observer in seat 0.

    Rivals hold only the cards that they surely have, and no development cards. All values
    must be within their bounds; the result is false if they are unsafe to compute with even so.
    """
    clear(state)
    overwrite(state.options, view.options)
    for column in range(HOUSE_SIZE):
        state.house[column] = house[column]
    read_board(view, state)
    read_turn(view, state)
    state.winner = state.longest_road = state.largest_army = NOBODY
    for seat in range(state.options.players):
        read_player(view, seat, state)
    for card in range(CARD_KINDS):
        state.cards[0, card] = view.own[Own.CARDS + card]
        state.new_cards[card] = view.own[Own.NEW_CARDS + card]
    index_pieces(state)
    is_safe = state.options.players >= 2 and has_possible_dice_deck(state.house)
    is_safe &= has_possible_terms(state)
    for seat in range(SEATS):
        is_safe &= state.road_counts[seat] <= ROAD_SUPPLY
    return is_safe


@compiled
def read_board(view: View, state: State) -> None:
    state.board.is_given = True
    for hex_ in range(HEXES):
        terrain = DESERT
        for resource in range(RESOURCES):
            terrain = resource if view.hexes[hex_, Hex.RESOURCE + resource] else terrain
        state.board.terrain[hex_] = terrain
        state.board.numbers[hex_] = view.hexes[hex_, Hex.NUMBER] * (terrain != DESERT)
        state.robber = hex_ if view.hexes[hex_, Hex.ROBBER] else state.robber
    for corner in range(CORNERS):
        harbour = NO_HARBOUR
        for kind in range(RESOURCES + 1):
            harbour = kind if view.corners[corner, Corner.HARBOUR + kind] else harbour
        state.board.harbours[corner] = harbour
        for seat in range(SEATS):
            level = view.corners[corner, Corner.BUILDING + seat]
            state.settlements[seat] |= bit(corner) * (level == 1)
            state.cities[seat] |= bit(corner) * (level == 2)
    for edge in range(EDGES):
        owner = NOBODY
        for seat in range(SEATS):
            owner = seat if view.edges[edge, seat] else owner
        state.road_owners[edge] = owner


@compiled
def read_turn(view: View, state: State) -> None:
    turn = view.turn
    for phase in range(_PHASES):
        state.phase = phase if turn[Turn.PHASE + phase] else state.phase
    state.dice = turn[Turn.DICE]
    state.card_played = turn[Turn.CARD_PLAYED]
    state.free_roads = turn[Turn.FREE_ROADS]
    state.placements = turn[Turn.PLACEMENTS]
    state.offers_made = turn[Turn.OFFERS_MADE]
    for resource in range(RESOURCES):
        state.bank[resource] = turn[Turn.BANK + resource]
        state.draft_gives[resource] = view.own[Own.DRAFT_GIVES + resource]
        state.draft_asks[resource] = view.own[Own.DRAFT_ASKS + resource]
        for ask in range(RESOURCES):
            state.offered[resource, ask] = turn[Turn.OFFERED + RESOURCES * resource + ask]
    state.offered[0, 0] = 0  # the view has the house's mark there
    state.is_drafting = total(state.draft_gives) > 0


@compiled
def read_player(view: View, seat: int, state: State) -> None:
    row = view.players[seat]
    state.active = seat if row[Player.ACTIVE] else state.active
    state.actor = seat if row[Player.ACTOR] else state.actor
    state.longest_road = seat if row[Player.LONGEST_ROAD] else state.longest_road
    state.largest_army = seat if row[Player.LARGEST_ARMY] else state.largest_army
    state.order[row[Player.SETUP_RANK]] = seat
    state.road_lengths[seat] = row[Player.ROAD_LENGTH]
    state.discards[seat] = row[Player.DISCARDS]
    for card in range(CARD_KINDS):
        state.played[seat, card] = row[Player.PLAYED + card]
    for resource in range(RESOURCES):
        state.hands[seat, resource] = row[Player.AT_LEAST + resource]
        state.gives[seat, resource] = view.offer[seat, Offer.GIVES + resource]
        state.asks[seat, resource] = view.offer[seat, Offer.ASKS + resource]
    for stance in range(4):
        if view.offer[seat, Offer.STANCE + stance]:
            state.stances[seat] = stance + 1
