"""Wins that the active player can force in this turn, needing no luck and nobody's consent.

No hidden card matters to them: even a monopoly's yield can be read from the bank.
"""

from typing import NamedTuple, Self

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit_count, compiled, kernel, overwrite
from katan_env.internal.engine import ACTIONS, NOBODY, RESOURCES, Card, Item, Kind, Phase, State
from katan_env.support import Array

_MOST_POSITIONS = 8192  # a search gives up beyond these
_SLOTS = 4 * _MOST_POSITIONS
_SURE_KINDS = (
    *(Kind.SETTLEMENT, Kind.CITY, Kind.ROAD, Kind.BANK),
    *(Kind.KNIGHT, Kind.ROAD_BUILDING, Kind.PLENTY, Kind.MONOPOLY),
)
_SURE_ACTIONS = np.arange(ACTIONS)[np.isin(engine.KIND_OF, _SURE_KINDS)]


class WinSearch(NamedTuple):
    """Room for a breadth-first search, since compiled code does not allocate."""

    queue: Array
    first_actions: Array
    depths: Array
    visited: Array  # fingerprints, by their low bits
    searches: Array  # how many have begun; it salts the fingerprints, in place of clearing them

    @classmethod
    def allocate(cls, is_wanted: bool) -> Self:
        """Without room, it finds nothing."""
        sizes = np.array([_MOST_POSITIONS, _MOST_POSITIONS, _SLOTS, 1]) * is_wanted
        return cls(np.empty(sizes[0], engine.STATE), *(np.zeros(n, np.int64) for n in sizes))


@compiled
def shortest_win(state: State, search: WinSearch) -> tuple[int, int]:
    """The number of moves in the shortest sure win, and the first of them; or (0, -1).

    An offer only puts a win off, since the seat can withdraw it whatever the answers are.
    """
    if not len(search.queue) or state.winner != NOBODY:
        return 0, -1
    queue, seat = search.queue, state.active
    overwrite(queue[0], state)
    is_offering = drop_offer(queue[0])
    if not is_within_reach(queue[0]):
        return 0, -1
    search.searches[0] += 1
    search.depths[0], search.first_actions[0] = is_offering, engine.FIRST_ID[Kind.WITHDRAW]
    done, found = 0, 1
    while done < found < len(queue) - 1:
        for action in _SURE_ACTIONS:
            if not engine.is_legal(queue[done], action):
                continue
            after = queue[found]
            overwrite(after, queue[done])
            engine.play(after, action, engine.DRAW)
            search.depths[found] = search.depths[done] + 1
            first = search.first_actions[done] if search.depths[done] else action
            search.first_actions[found] = first
            is_ours = engine.are_allies(after, seat, after.winner)
            if after.winner == seat or (is_ours and has_partner_won(after, 0)):
                return search.depths[found], search.first_actions[found]
            if found < len(queue) - 1 and is_within_reach(after) and is_new(after, search):
                found += 1
        done += 1
    return 0, -1


@kernel
def find_winning_actions(states: Array, search: WinSearch, actions: Array) -> None:
    for row in range(len(states)):
        actions[row] = shortest_win(states[row], search)[1]


@compiled
def has_partner_won(state: State, more: int) -> bool:
    """By what all can see, with `more` points. Cutting a rival's road may hand it the award."""
    partner = engine.partner_of(state, state.active)
    if partner == NOBODY or not state.options.win_out_of_turn:
        return False
    return engine.public_points(state, partner) + more >= state.options.points_to_win


@compiled
def drop_offer(state: State) -> bool:
    """Resume the turn without the offer that is open or being composed. False if there is none."""
    if not (state.is_drafting or state.phase == Phase.ANSWER or state.phase == Phase.CHOOSE):
        return False
    state.is_drafting = 0
    for resource in range(RESOURCES):
        state.draft_gives[resource] = state.draft_asks[resource] = 0
    engine.play(state, engine.FIRST_ID[Kind.WITHDRAW], engine.DRAW)
    return True


@compiled
def is_within_reach(state: State) -> bool:
    """False only where no sure moves can win: no pieces that would do it are left and affordable.

    Late in a long game, a looser count would have most positions searched to the limit.
    """
    seat, phase = state.active, state.phase
    if phase != Phase.MAIN and phase != Phase.ROLL and phase != Phase.FREE_ROADS:
        return False
    missing = state.options.points_to_win - engine.points(state, seat)
    missing = min(missing, 1) if has_partner_won(state, 2) else missing
    free_roads, free_cards = state.free_roads + 0, 0
    if not state.card_played:
        playable = state.cards[seat]
        if playable[Card.KNIGHT] and state.largest_army != seat:
            missing -= 2 * (state.played[seat, Card.KNIGHT] >= engine.army_to_beat(state, seat))
        free_roads += 2 * (playable[Card.ROAD_BUILDING] > 0)
        free_cards = 2 * (playable[Card.PLENTY] > 0)
        for resource in range(RESOURCES if playable[Card.MONOPOLY] else 0):
            held = engine.BANK_SUPPLY - state.bank[resource] - state.hands[seat, resource]
            free_cards = max(free_cards, held)
    standing = bit_count(state.settlements[seat])
    sites = bit_count(state.road_corners[seat] & ~state.crowded_corners)
    settlements_left = engine.SETTLEMENT_SUPPLY - standing
    cities_left, laid = engine.CITY_SUPPLY - bit_count(state.cities[seat]), state.road_counts[seat]
    for takes_road in range(1 + (state.longest_road != seat)):
        for settlements in range(settlements_left + cities_left + 1):
            cities = max(missing - 2 * takes_road - settlements, settlements - settlements_left, 0)
            roads = max(settlements - sites, 0)  # a road opens at most one site
            if takes_road and settlements:  # which may cut the leader's road
                roads = max(roads, engine.SHORTEST_LONGEST_ROAD - laid)
            elif takes_road:
                roads = max(engine.road_to_beat(state, seat) + 1 - laid, 1)
            has_pieces = cities <= cities_left and laid + roads <= engine.ROAD_SUPPLY
            can_place = has_pieces and cities <= standing + settlements
            bought = max(roads - free_roads, 0)
            if can_place and cards_short(state, bought, settlements, cities) <= free_cards:
                return True
    return False


@compiled
def cards_short(state: State, roads: int, settlements: int, cities: int) -> int:
    """The fewest that the active seat lacks for these pieces, once it has traded with the bank."""
    seat, short = state.active, 0
    for resource in range(RESOURCES):
        spare = state.hands[seat, resource] - roads * state.costs[Item.ROAD, resource]
        spare -= settlements * state.costs[Item.SETTLEMENT, resource]
        spare -= cities * state.costs[Item.CITY, resource]
        # A new settlement may stand on the best harbour.
        harbour = resource if settlements else engine.NO_HARBOUR
        rate = engine.rate_with_harbour(state, seat, harbour, resource)
        short -= spare if spare < 0 else spare // rate
    return short


@compiled
def is_new(state: State, search: WinSearch) -> bool:
    """The same moves in another order lead to a position that need not be searched again."""
    seat = state.active
    key = engine.derive_seed(search.searches[0], 2 * state.free_roads + state.card_played)
    key = engine.derive_seed(engine.derive_seed(key, state.settlements[seat]), state.cities[seat])
    for resource in range(RESOURCES):
        key = engine.derive_seed(key, state.hands[seat, resource])
    for edge in range(engine.EDGES):
        if state.road_owners[edge] == seat:
            key = engine.derive_seed(key, edge)
    slot = key & (_SLOTS - 1)
    was_visited = search.visited[slot] == key
    search.visited[slot] = key
    return not was_visited
