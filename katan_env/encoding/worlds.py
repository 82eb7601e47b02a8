"""Many sampled games for many observations, which may have been made up.

Compiled code checks no bounds, so only a game that could arise may be played on.
"""

import numpy as np

from ..engine.bits import bit, has, pop
from ..engine.components import CITY_SUPPLY, DESERT, NOBODY, SETTLEMENT_SUPPLY
from ..engine.house import House
from ..engine.island import has_edge, is_large_enough
from ..engine.legal import legal_count
from ..engine.rules.awards import points
from ..engine.rules.building import can_place_road
from ..engine.start import measure_roads, stock_bank_and_deck
from ..engine.state import (
    STATE,
    Phase,
    Stance,
    State,
    buildings,
    covers,
    kinds_in,
    steps_between,
    total,
)
from ..engine.topology import CORNER_NEIGHBOUR_BITS, EDGES, HEXES
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import bit_count, overwrite, zeros
from ..support import Array, InvalidPosition
from .decode import rebuild
from .encode import write_observation
from .sample import deal_unseen
from .schema import OBSERVATION, OBSERVATION_SIZE, View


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
        if not (rebuild(view, houses[row], known) and has_possible_island(known)):
            return row
        if not (has_possible_pieces(known) and has_possible_turn(known) and obeys_house(known)):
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
def has_possible_island(state: State) -> bool:
    """There is room to play, and nothing lies at sea."""
    is_possible = is_large_enough(state) and has(state.land_hexes + 0, state.robber)
    for hex_ in range(HEXES):
        is_possible &= has(state.land_hexes + 0, hex_) or state.board.terrain[hex_] == DESERT
    for edge in range(EDGES):
        is_possible &= has_edge(state, edge) or state.road_owners[edge] == NOBODY
    return is_possible and not state.occupied_corners & ~state.land_corners


@compiled
def obeys_house(state: State) -> bool:
    house, is_robbing = state.house, Phase.DISCARD <= state.phase <= Phase.STEAL
    if house[House.NO_ROBBER] and (is_robbing or state.board.terrain[state.robber] != DESERT):
        return False
    if house[House.NO_LONGEST_ROAD] and state.longest_road != NOBODY:
        return False
    return not (house[House.NO_LARGEST_ARMY] and state.largest_army != NOBODY)


@compiled
def has_possible_pieces(state: State) -> bool:
    is_possible, count = True, 0
    for seat in range(state.options.players):
        settlements, cities = bit_count(state.settlements[seat]), bit_count(state.cities[seat])
        is_possible &= settlements <= SETTLEMENT_SUPPLY and cities <= CITY_SUPPLY
        count += settlements + cities
        corners = buildings(state, seat)
        while corners:
            corner, corners = pop(corners)
            is_possible &= not state.occupied_corners & CORNER_NEIGHBOUR_BITS[corner]
    return is_possible and count == bit_count(state.occupied_corners)


@compiled
def has_possible_turn(state: State) -> bool:
    players, phase, ranked, first_owing = state.options.players, state.phase, 0, NOBODY
    for steps in range(players):
        ranked |= bit(state.order[steps])
        seat = (state.active + steps) % players
        first_owing = seat if first_owing == NOBODY and state.discards[seat] else first_owing
    if ranked != bit(players) - 1 or phase == Phase.OVER:
        return False
    if (first_owing != NOBODY) != (phase == Phase.DISCARD):
        return False
    if phase != Phase.ANSWER and state.actor != (first_owing if first_owing >= 0 else state.active):
        return False
    if (state.free_roads > 0) != (phase == Phase.FREE_ROADS):
        return False
    if phase <= Phase.ROLL if state.dice else (phase == Phase.DISCARD or phase == Phase.MAIN):
        return False
    if phase <= Phase.SETUP_ROAD:
        return has_possible_setup(state)
    if phase == Phase.FREE_ROADS and not can_place_road(state, state.active):
        return False
    return state.placements == 2 * players and (phase < Phase.ANSWER or has_possible_offer(state))


@compiled
def has_possible_setup(state: State) -> bool:
    players, placed = state.options.players, state.placements
    is_possible = placed < 2 * players
    for rank in range(players if is_possible else 0):
        seat, is_next = state.order[rank], placed == rank or placed == 2 * players - 1 - rank
        roads = (placed > rank) + (placed > 2 * players - 1 - rank)
        settlements = roads + (is_next and state.phase == Phase.SETUP_ROAD)
        is_possible &= is_next == (seat == state.active) and not state.cities[seat]
        is_possible &= state.road_counts[seat] == roads
        is_possible &= bit_count(state.settlements[seat]) == settlements
        is_possible &= bit_count(state.settlements[seat] & state.road_corners[seat]) == roads
    return is_possible


@compiled
def has_possible_offer(state: State) -> bool:
    """The rivals answer in turn, so those before the actor have a stance."""
    is_choosing = state.phase == Phase.CHOOSE
    is_possible = state.dice > 0 and is_choosing == (state.actor == state.active)
    for seat in range(state.options.players):
        steps, stance = steps_between(state, state.active, seat), state.stances[seat]
        has_spoken = is_choosing or steps < steps_between(state, state.active, state.actor)
        is_possible &= (stance != Stance.NONE) == has_spoken
        is_possible &= (stance == Stance.OFFERED) == (steps == 0)
        is_possible &= not kinds_in(state.gives[seat]) & kinds_in(state.asks[seat])
    return is_possible


@compiled
def has_possible_cards(state: State) -> bool:
    is_possible = covers(state.hands[0], state.draft_gives)
    is_possible &= covers(state.cards[state.active], state.new_cards)
    for seat in range(state.options.players):
        is_possible &= covers(state.hands[seat], state.gives[seat])
        is_possible &= state.discards[seat] <= total(state.hands[seat])
    may_win = state.options.win_out_of_turn or state.active == 0
    return is_possible and not (may_win and points(state, 0) >= state.options.points_to_win)
