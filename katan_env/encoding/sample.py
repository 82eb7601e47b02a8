"""Whole games that fit an observation: the cards that the seat cannot see are dealt at random."""

import numpy as np

from ..engine.chance import below, pick_card, seed_streams
from ..engine.components import BANK_SUPPLY, CARD_KINDS, RESOURCES, SEATS, Card
from ..engine.hands import tighten
from ..engine.legal import legal_count
from ..engine.rules.awards import points, public_points
from ..engine.start import measure_roads, stock_bank_and_deck
from ..engine.state import STATE, State, Stream, total
from ..engine.turn import list_legal
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import overwrite, zeros
from ..support import Array, InvalidPosition
from .decode import has_possible_cards, is_possible_game, rebuild
from .encode import write_observation
from .schema import OBSERVATION, OBSERVATION_SIZE, Player, Turn, View

_MOST_TRIES = 2000


@kernel
def sample_first(views: Array, houses: Array, states: Array, seed: int) -> bool:
    """A full game that would give seat 0 the first view; false if none is found."""
    return rebuild(views[0], houses[0], states[0]) and deal_unseen(views[0], states[0], seed)


def sample_worlds(views: Array, houses: Array, seeds: Array, counts: Array) -> Array:
    """A state for each seed: the first `counts[0]` fit the first view, and so on."""
    states, again = np.zeros(len(seeds), STATE), np.zeros(1, OBSERVATION)
    as_bytes = (each.view(np.int8).reshape(-1, OBSERVATION_SIZE) for each in (views, again))
    if (row := _sample_all(views, houses, seeds, counts, states, again, *as_bytes)) >= 0:
        raise InvalidPosition(f"no game in progress gives the observation in row {row}")
    return states


@kernel
def _sample_all(
    views: Array,
    houses: Array,
    seeds: Array,
    counts: Array,
    states: Array,
    again: Array,
    given: Array,
    got: Array,
) -> int:
    """`given` and `got` are the bytes of `views` and `again`. Returns a failed row, or -1."""
    known, done = zeros(1, STATE)[0], 0
    for row in range(len(views)):
        view = views[row]
        if not (rebuild(view, houses[row], known) and is_possible_game(known)):
            return row
        measure_roads(known)
        for world in range(done, done + counts[row]):
            overwrite(states[world], known)
            if not deal_unseen(view, states[world], seeds[world]):
                return row
            if world == done and not is_as_seen(states[world], again[0], given[row], got[0]):
                return row
        done += counts[row]
    return -1


@compiled
def is_as_seen(state: State, view: View, given: Array, got: Array) -> bool:
    stock_bank_and_deck(state)
    write_observation(state, 0, view)
    differences = 0
    for index in range(OBSERVATION_SIZE):
        differences |= given[index] ^ got[index]
    return differences == 0 and legal_count(state) > 0 and has_possible_cards(state)


@compiled
def deal_unseen(view: View, state: State, seed: int) -> bool:
    """Complete a state that `rebuild` has made."""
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
            state.deck[card] = state.whole_deck[card] - state.cards[0, card]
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
