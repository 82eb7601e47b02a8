"""Wins that the active player can force in this turn, needing no luck and nobody's consent.

No hidden card matters to them: even a monopoly's yield can be read from the bank.
"""

from typing import NamedTuple, Self

import numpy as np

from katan_env.internal.engine import (
    ACTIONS,
    COSTS,
    DRAW,
    EDGES,
    KIND_OF,
    RESOURCES,
    SHORTEST_LONGEST_ROAD,
    STATE,
    Card,
    Item,
    Kind,
    Phase,
    State,
    compiled,
    is_legal,
    overwrite,
    play,
    points,
    total,
)
from katan_env.support.arrays import Array

_MOST_POSITIONS = 8192  # a search gives up beyond these
_SLOTS = 4 * _MOST_POSITIONS
_SURE_KINDS = (
    *(Kind.SETTLEMENT, Kind.CITY, Kind.ROAD, Kind.BANK),
    *(Kind.KNIGHT, Kind.ROAD_BUILDING, Kind.PLENTY, Kind.MONOPOLY),
)
_SURE_ACTIONS = np.arange(ACTIONS)[np.isin(KIND_OF, _SURE_KINDS)]
_CARDS_FOR_A_POINT = int(min(COSTS[Item.SETTLEMENT].sum(), COSTS[Item.CITY].sum()))
_CARDS_FOR_A_ROAD = int(COSTS[Item.ROAD].sum())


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
        return cls(np.zeros(sizes[0], STATE), *(np.zeros(n, np.int64) for n in sizes))


@compiled
def shortest_win(state: State, search: WinSearch) -> tuple[int, int]:
    """The number of moves in the shortest sure win, and the first of them; or (0, -1)."""
    if not len(search.queue) or state.actor != state.active or not is_within_reach(state):
        return 0, -1
    queue, seat = search.queue, state.active
    overwrite(queue[0], state)
    search.searches[0] += 1
    search.depths[0], done, found = 0, 0, 1
    while done < found < len(queue) - 1:
        for action in _SURE_ACTIONS:
            if not is_legal(queue[done], action):
                continue
            after = queue[found]
            overwrite(after, queue[done])
            play(after, action, DRAW)
            search.depths[found] = search.depths[done] + 1
            search.first_actions[found] = search.first_actions[done] if done else action
            if after.winner == seat:
                return search.depths[found], search.first_actions[found]
            if found < len(queue) - 1 and is_within_reach(after) and is_new(after, search):
                found += 1
        done += 1
    return 0, -1


@compiled
def is_within_reach(state: State) -> bool:
    """False only where no sure moves can win: a generous count of the points to be had."""
    seat, phase = state.active, state.phase
    if phase != Phase.MAIN and phase != Phase.ROLL and phase != Phase.FREE_ROADS:
        return False
    cards, free_roads, reachable = total(state.hands[seat]), state.free_roads, points(state, seat)
    if not state.card_played:
        playable = state.cards[seat]
        reachable += 2 * (playable[Card.KNIGHT] > 0 and state.largest_army != seat)
        free_roads += 2 * (playable[Card.ROAD_BUILDING] > 0)
        cards += 2 * (playable[Card.PLENTY] > 0)
        for rival in range(state.options.players if playable[Card.MONOPOLY] else 0):
            cards += total(state.hands[rival]) * (rival != seat)
    roads = state.road_counts[seat] + free_roads + cards // _CARDS_FOR_A_ROAD
    reachable += 2 * (state.longest_road != seat and roads >= SHORTEST_LONGEST_ROAD)
    return reachable + cards // _CARDS_FOR_A_POINT >= state.options.points_to_win


@compiled
def is_new(state: State, search: WinSearch) -> bool:
    """The same moves in another order lead to a position that need not be searched again."""
    seat = state.active
    key = stir(stir(stir(0, search.searches[0]), state.settlements[seat]), state.cities[seat])
    key = stir(stir(key, state.free_roads), state.card_played)
    for resource in range(RESOURCES):
        key = stir(key, state.hands[seat, resource])
    for edge in range(EDGES):
        if state.road_owners[edge] == seat:
            key = stir(key, edge)
    slot = key & (_SLOTS - 1)
    was_visited = search.visited[slot] == key
    search.visited[slot] = key
    return not was_visited


@compiled
def stir(key: int, value: int) -> int:
    key = (key + value + 1) * 0x2545F4914F6CDD1D
    return key ^ (key >> 29)
