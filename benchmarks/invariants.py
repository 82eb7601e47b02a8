"""What must hold in every state, and a random player that reaches every rule quickly."""

import numpy as np

from katan_env.engine.action_ids import ACTIONS, KIND_OF, MASK_WORDS, Kind
from katan_env.engine.bits import pop
from katan_env.engine.chance import below
from katan_env.engine.components import BANK_SUPPLY, DECK, NOBODY, PIPS, RESOURCES, SEATS, Card
from katan_env.engine.house import House
from katan_env.engine.legal import legal_count
from katan_env.engine.rules.awards import measure_road, points
from katan_env.engine.state import Phase, State, buildings, total
from katan_env.engine.topology import (
    CORNER_NEIGHBOUR_BITS,
    EDGE_CORNER_BITS,
    EDGES,
    HEX_CORNER_BITS,
    HEXES,
)
from katan_env.jit.compiler import compiled, kernel
from katan_env.jit.intrinsics import bit_count, zeros
from katan_env.support.arrays import Array

FAULTS = (
    "none",
    "no move is legal",
    "resource cards are not conserved",
    "development cards are not conserved",
    "a card count excludes the true hand",
    "pieces overlap, crowd each other or exceed the supply",
    "a road's length is wrong",
    "an award is with the wrong player",
    "a player has the points but has not won",
    "a piece or the robber is at sea",
    "the dice deck does not fit the rolls so far",
    "there is a robber in a game without one",
)

# How likely each legal id is to be picked, by its kind: building often, and haggling seldom.
_WEIGHTS = np.full(len(Kind), 200)
_WEIGHTS[[Kind.SETTLEMENT, Kind.CITY, Kind.PROPOSE, Kind.DECLINE, Kind.ACCEPT]] = 4000
_WEIGHTS[[Kind.END, Kind.ROLL, Kind.BUY, Kind.TRADE]] = 800
_WEIGHTS[[Kind.OFFER, Kind.GIVE]] = 2, 10
_WEIGHT_OF = _WEIGHTS[KIND_OF]


@kernel
def pick_eagerly(states: Array, stream: Array, actions: Array) -> None:
    ids, masses = zeros(ACTIONS, np.int64), zeros(ACTIONS, np.int64)
    for game in range(len(states)):
        count = mass = 0
        for word in range(MASK_WORDS):
            legal = states[game].legal[word]
            while legal:
                place, legal = pop(legal)
                mass += _WEIGHT_OF[64 * word + place]
                ids[count], masses[count] = 64 * word + place, mass
                count += 1
        drawn, chosen = below(stream, 0, mass), 0
        while chosen < count - 1 and masses[chosen] <= drawn:
            chosen += 1
        actions[game] = ids[chosen]


@compiled
def card_fault(state: State) -> int:
    for kind in range(RESOURCES):
        resources, cards = state.bank[kind] + 0, state.deck[kind] + 0
        least = min(resources, cards)
        for seat in range(SEATS):
            resources += state.hands[seat, kind]
            cards += state.cards[seat, kind] + state.played[seat, kind]
            least = min(least, min(state.hands[seat, kind], state.cards[seat, kind]))
        if resources != BANK_SUPPLY or least < 0:
            return 2
        if cards != DECK[kind] + state.house[House.CARD_DECK + kind]:
            return 3
    signs = 0
    for observer in range(SEATS):
        for seat in range(SEATS):
            for kind in range(RESOURCES):
                slack = state.slack_below[observer, seat, kind]
                signs |= (
                    slack
                    | state.slack_above[observer, seat, kind]
                    | state.hands[seat, kind] - slack
                )
        signs |= -total(state.slack_above[observer, observer])
    return 4 if signs < 0 else 0


@compiled
def board_fault(state: State) -> int:
    occupied = 0
    for seat in range(state.options.players):
        roads = 0
        for edge in range(EDGES):
            roads += state.road_owners[edge] == seat
        corners = buildings(state, seat)
        if roads != state.road_counts[seat] or roads > 15 or corners & occupied:
            return 5
        if bit_count(state.settlements[seat]) > 5 or bit_count(state.cities[seat]) > 4:
            return 5
        occupied |= corners
        while corners:
            corner, corners = pop(corners)
            if CORNER_NEIGHBOUR_BITS[corner] & occupied:
                return 5
        if measure_road(state, seat) != state.road_lengths[seat]:
            return 6
    return 0


@compiled
def is_wrongly_held(scores: Array, holder: int, least: int, is_off: int) -> bool:
    if is_off:
        return holder != NOBODY
    best = max(max(scores[0], scores[1]), max(scores[2], scores[3]))
    leaders = (scores[0] == best) + (scores[1] == best) + (scores[2] == best) + (scores[3] == best)
    if holder == NOBODY:
        return best >= least and leaders == 1
    return best < least or scores[holder] != best


@compiled
def score_fault(state: State) -> int:
    house, knights = state.house, state.played[:, Card.KNIGHT + 0]
    if is_wrongly_held(state.road_lengths, state.longest_road, 5, house[House.NO_LONGEST_ROAD]):
        return 7
    if is_wrongly_held(knights, state.largest_army, 3, house[House.NO_LARGEST_ARMY]):
        return 7
    for seat in range(state.options.players):
        may_win = state.options.win_out_of_turn or seat == state.active
        if may_win and points(state, seat) >= state.options.points_to_win:
            return 8
    return 0


@compiled
def touches_land(state: State, corners: int) -> bool:
    """Whether one hex of land has all these corners."""
    found = False
    for hex_ in range(HEXES):
        found |= not state.house[House.SEA + hex_] and HEX_CORNER_BITS[hex_] & corners == corners
    return found


@compiled
def island_fault(state: State) -> int:
    is_dry, corners = not state.house[House.SEA + state.robber], state.occupied_corners
    while corners:
        corner, corners = pop(corners)
        is_dry &= touches_land(state, 1 << corner)
    for edge in range(EDGES):
        is_dry &= state.road_owners[edge] == NOBODY or touches_land(state, EDGE_CORNER_BITS[edge])
    return 0 if is_dry else 9


@compiled
def dice_fault(state: State) -> int:
    """For a game that began with a whole deck."""
    draws, missing = state.house[House.DICE_DECK], 0
    for roll in range(2, 13):
        left, whole = state.house[House.DICE_LEFT + roll - 2], PIPS[roll] * (draws > 0)
        if not 0 <= left <= whole:
            return 10
        missing += whole - left
    return 10 if draws and missing != (state.turns + (state.dice > 0)) % draws else 0


@compiled
def robber_fault(state: State) -> int:
    is_at_work = Phase.DISCARD <= state.phase <= Phase.STEAL or state.board.numbers[state.robber]
    return 11 if state.house[House.NO_ROBBER] and is_at_work else 0


@kernel
def first_fault(states: Array, last_actions: Array) -> tuple[int, int]:
    """A game in progress that breaks an invariant, and which of FAULTS; (0, 0) if none does."""
    for game in range(len(states)):
        state = states[game]
        fault = 1 if legal_count(state) == 0 else card_fault(state)
        if not fault and KIND_OF[last_actions[game]] <= Kind.ROAD:
            fault = board_fault(state)
        if not fault and (
            KIND_OF[last_actions[game]] <= Kind.ROAD or KIND_OF[last_actions[game]] == Kind.ROBBER
        ):
            fault = island_fault(state)
        if not fault:
            fault = score_fault(state)
        if not fault:
            fault = dice_fault(state) or robber_fault(state)
        if fault:
            return game, fault
    return 0, 0
