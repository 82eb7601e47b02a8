"""From an observation back to a state: what the seat knows, and samples of what it does not."""

import numpy as np

from .engine.awards import points, public_points
from .engine.bits import bit
from .engine.chance import below, pick_card, seed_streams
from .engine.compiler import compiled, kernel
from .engine.components import (
    BANK_SUPPLY,
    CARD_KINDS,
    DECK,
    DESERT,
    NO_HARBOUR,
    NOBODY,
    RESOURCES,
    ROAD_SUPPLY,
    SEATS,
    Card,
)
from .engine.counting import tighten
from .engine.intrinsics import clear, zeros
from .engine.start import index_pieces
from .engine.state import Phase, State, Stream, total
from .engine.topology import CORNERS, EDGES, HEXES, Array
from .engine.turn import list_legal
from .layout import Corner, Hex, Offer, Option, Own, Player, Turn, View

_PHASES = len(Phase)
_MOST_TRIES = 2000


@compiled
def rebuild(view: View, state: State) -> bool:
    """The game as far as the view shows it, with the observer in seat 0.

    Rivals hold only the cards that they surely have, and no development cards. The view's values
    must be within their bounds; the result is false if they are unsafe to compute with even so.
    """
    clear(state)
    read_options(view.options, state)
    read_board(view, state)
    read_turn(view, state)
    state.winner = state.longest_road = state.largest_army = NOBODY
    for seat in range(state.options.players):
        read_player(view, seat, state)
    for card in range(CARD_KINDS):
        state.cards[0, card] = view.own[Own.CARDS + card]
        state.new_cards[card] = view.own[Own.NEW_CARDS + card]
    index_pieces(state)
    is_safe = state.options.players >= 2
    for seat in range(SEATS):
        is_safe &= state.road_counts[seat] <= ROAD_SUPPLY
    return is_safe


@compiled
def read_options(row: Array, state: State) -> None:
    options = state.options
    options.players = row[Option.PLAYERS]
    options.points_to_win = row[Option.POINTS_TO_WIN]
    options.hand_limit = row[Option.HAND_LIMIT]
    options.offers_per_turn = row[Option.OFFERS_PER_TURN]
    options.setup_by_roll = row[Option.SETUP_BY_ROLL]
    options.both_settlements_pay = row[Option.BOTH_SETTLEMENTS_PAY]
    options.progress_before_roll = row[Option.PROGRESS_BEFORE_ROLL]
    options.robber_on_desert = row[Option.ROBBER_ON_DESERT]
    options.win_out_of_turn = row[Option.WIN_OUT_OF_TURN]


@compiled
def read_board(view: View, state: State) -> None:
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


@compiled
def sample(view: View, state: State, seed: int) -> bool:
    """A full game that would give seat 0 this view; false if none is found."""
    if not rebuild(view, state):
        return False
    seed_streams(state, seed)
    if not (deal_hands(view, state) and deal_cards(view, state)):
        return False
    # What the rivals know is not in the view: take it to be what the observer knows.
    for observer in range(state.options.players):
        for seat in range(1, state.options.players):
            for resource in range(RESOURCES if seat != observer else 0):
                held, row = state.hands[seat, resource], view.players[seat]
                state.slack_below[observer, seat, resource] = held - row[Player.AT_LEAST + resource]
                state.slack_above[observer, seat, resource] = row[Player.AT_MOST + resource] - held
        tighten(state, observer)
    list_legal(state)
    return True


@compiled
def deal_hands(view: View, state: State) -> bool:
    """Deal the cards whose place is unknown, then swap them until every hand fits its bounds."""
    loose = zeros(RESOURCES, np.int8)
    for resource in range(RESOURCES):
        left = BANK_SUPPLY - state.bank[resource]
        for seat in range(SEATS):
            left -= state.hands[seat, resource]
        if left < 0:
            return False
        loose[resource] = left
    for seat in range(1, state.options.players):
        for _ in range(view.players[seat, Player.HAND_SIZE] - total(state.hands[seat])):
            if total(loose) == 0:
                return False
            resource = pick_card(state.streams, Stream.BOARD, loose)
            loose[resource] -= 1
            state.hands[seat, resource] += 1
    for _ in range(_MOST_TRIES):
        fits = True
        for seat in range(1, state.options.players):
            for resource in range(RESOURCES):
                if state.hands[seat, resource] > view.players[seat, Player.AT_MOST + resource]:
                    fits = False
                    try_swap(view, state, seat, resource)
        if fits:
            return True
    return False


@compiled
def try_swap(view: View, state: State, seat: int, excess: int) -> None:
    other = 1 + below(state.streams, Stream.BOARD, state.options.players - 1)
    wanted = below(state.streams, Stream.BOARD, RESOURCES)
    has_room = state.hands[seat, wanted] < view.players[seat, Player.AT_MOST + wanted]
    if has_room and state.hands[other, wanted] > view.players[other, Player.AT_LEAST + wanted]:
        state.hands[seat, excess] -= 1
        state.hands[other, excess] += 1
        state.hands[other, wanted] -= 1
        state.hands[seat, wanted] += 1


@compiled
def deal_cards(view: View, state: State) -> bool:
    """Deal the unseen development cards, so that nobody has won already."""
    for attempt in range(_MOST_TRIES):
        for card in range(CARD_KINDS):
            state.deck[card] = DECK[card] - state.cards[0, card]
            for seat in range(SEATS):
                state.deck[card] -= state.played[seat, card]
            if state.deck[card] < 0:
                return False
        is_open = True
        for seat in range(1, state.options.players):
            if not deal_cards_to(state, seat, view.players[seat, Player.CARDS], attempt):
                return False
            would_have_won = state.options.win_out_of_turn or seat == state.active
            is_open &= points(state, seat) < state.options.points_to_win or not would_have_won
        if is_open:
            return mark_new_cards(state, view.turn[Turn.CARDS_BOUGHT])
    return False


@compiled
def deal_cards_to(state: State, seat: int, count: int, attempt: int) -> bool:
    for card in range(CARD_KINDS):
        state.cards[seat, card] = 0
    # After many plain deals have failed, a seat is kept from the card that would make it win.
    spare_points = state.options.points_to_win - 1 - public_points(state, seat)
    for _ in range(count):
        if total(state.deck) == 0:
            return False
        victory_cards = state.deck[Card.VICTORY_POINT]
        is_full = attempt > 50 and state.cards[seat, Card.VICTORY_POINT] >= spare_points
        withheld = victory_cards if is_full and total(state.deck) > victory_cards else 0
        state.deck[Card.VICTORY_POINT] -= withheld
        card = pick_card(state.streams, Stream.BOARD, state.deck)
        state.deck[Card.VICTORY_POINT] += withheld
        state.deck[card] -= 1
        state.cards[seat, card] += 1
    return True


@compiled
def mark_new_cards(state: State, bought: int) -> bool:
    older = zeros(CARD_KINDS, np.int8)
    for card in range(CARD_KINDS):
        older[card] = state.cards[state.active, card]
    for _ in range(bought if state.active != 0 else 0):
        if total(older) == 0:
            return False
        card = pick_card(state.streams, Stream.BOARD, older)
        older[card] -= 1
        state.new_cards[card] += 1
    return True


@kernel
def sample_first(views: Array, states: Array, seed: int) -> bool:
    return sample(views[0], states[0], seed)
