"""The longest road, the largest army, and points."""

import numpy as np

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, zeros
from ..bits import bit, has, pop
from ..components import NOBODY, ROAD_SUPPLY, SEATS, Card
from ..house import House
from ..state import State, rival_buildings
from ..topology import CORNER_DEGREES, CORNER_EDGES, CORNER_NEIGHBOURS, EDGE_CORNERS, EDGES

SHORTEST_LONGEST_ROAD = 5
SMALLEST_LARGEST_ARMY = 3
_DEEPEST_TRAIL = ROAD_SUPPLY + 2


@compiled
def roads_at(state: State, seat: int, corner: int) -> int:
    count = 0
    for side in range(CORNER_DEGREES[corner]):
        count += state.road_owners[CORNER_EDGES[corner, side]] == seat
    return count


@compiled
def longest_trail_from(state: State, seat: int, start: int) -> int:
    """Depth-first search with its own stack: Numba cannot cache a recursive function."""
    blocked = rival_buildings(state, seat)
    is_used = zeros(EDGES, np.bool_)
    corners = zeros(_DEEPEST_TRAIL, np.int8)
    sides_tried = zeros(_DEEPEST_TRAIL, np.int8)
    corners[0] = start
    depth = longest = 0
    while True:
        corner, side = corners[depth], sides_tried[depth]
        if side < CORNER_DEGREES[corner] and not (depth and has(blocked, corner)):
            sides_tried[depth] += 1
            edge = CORNER_EDGES[corner, side]
            if state.road_owners[edge] == seat and not is_used[edge]:
                is_used[edge] = True
                depth += 1
                corners[depth], sides_tried[depth] = CORNER_NEIGHBOURS[corner, side], 0
                longest = max(longest, depth)
        elif depth:
            depth -= 1
            is_used[CORNER_EDGES[corners[depth], sides_tried[depth] - 1]] = False
        else:
            return longest


@compiled
def measure_road(state: State, seat: int) -> int:
    longest = 0
    starts = state.road_corners[seat]
    while starts:
        start, starts = pop(starts)
        longest = max(longest, longest_trail_from(state, seat, start))
    return longest


@compiled
def length_with_road(state: State, seat: int, edge: int) -> int:
    """The seat's longest road if it also owned this free edge."""
    reached = state.road_corners[seat]
    state.road_owners[edge] = seat
    near, far = EDGE_CORNERS[edge, 0], EDGE_CORNERS[edge, 1]
    if has(reached, near) and has(reached, far):
        longest = measure_road(state, seat)
    else:  # a trail that uses a dead end starts there
        longest = longest_trail_from(state, seat, far if has(reached, near) else near)
    state.road_owners[edge] = NOBODY
    return max(longest, state.road_lengths[seat])


@compiled
def road_to_beat(state: State, seat: int) -> int:
    """The length that a seat's road must exceed to take the award, which none can if it is off."""
    longest = ROAD_SUPPLY if state.house[House.NO_LONGEST_ROAD] else SHORTEST_LONGEST_ROAD - 1
    for other in range(SEATS):
        longest = max(longest, state.road_lengths[other] * (other != seat))
    return longest


@compiled
def army_to_beat(state: State, seat: int) -> int:
    """The knights that a seat must exceed to take the award, which recedes if it is off."""
    if state.house[House.NO_LARGEST_ARMY]:
        return state.played[seat, Card.KNIGHT] + SMALLEST_LARGEST_ARMY
    largest = SMALLEST_LARGEST_ARMY - 1
    for other in range(SEATS):
        largest = max(largest, state.played[other, Card.KNIGHT] * (other != seat))
    return largest


@compiled
def sole_road_leader(state: State) -> int:
    leader, longest = NOBODY, SHORTEST_LONGEST_ROAD - 1
    for seat in range(SEATS):
        if state.road_lengths[seat] >= longest:
            leader = seat if state.road_lengths[seat] > longest else NOBODY
            longest = state.road_lengths[seat]
    return NOBODY if state.house[House.NO_LONGEST_ROAD] else leader


@compiled
def claim_longest_road(state: State, seat: int) -> None:
    holder, length = state.longest_road, state.road_lengths[seat]
    if holder == NOBODY:
        if sole_road_leader(state) == seat:
            state.longest_road = seat
    elif length >= SHORTEST_LONGEST_ROAD and length > state.road_lengths[holder]:
        state.longest_road = seat


@compiled
def cut_roads(state: State, builder: int, corner: int) -> None:
    """Shorten the rival's road, if any, that a new settlement splits."""
    for seat in range(state.options.players):
        if seat == builder or not state.road_corners[seat] & bit(corner):
            continue
        if roads_at(state, seat, corner) > 1:
            state.road_lengths[seat] = measure_road(state, seat)
            if not holder_still_leads(state):
                state.longest_road = sole_road_leader(state)


@compiled
def holder_still_leads(state: State) -> bool:
    longest = SHORTEST_LONGEST_ROAD
    for seat in range(SEATS):
        longest = max(longest, state.road_lengths[seat])
    return state.longest_road != NOBODY and state.road_lengths[state.longest_road] == longest


@compiled
def claim_largest_army(state: State, seat: int) -> None:
    holder, army = state.largest_army, state.played[seat, Card.KNIGHT]
    to_beat = 0 if holder == NOBODY else state.played[holder, Card.KNIGHT]
    if army >= SMALLEST_LARGEST_ARMY and army > to_beat and not state.house[House.NO_LARGEST_ARMY]:
        state.largest_army = seat


@compiled
def public_points(state: State, seat: int) -> int:
    awards = (state.longest_road == seat) + (state.largest_army == seat)
    return bit_count(state.settlements[seat]) + 2 * (bit_count(state.cities[seat]) + awards)


@compiled
def points(state: State, seat: int) -> int:
    return public_points(state, seat) + state.cards[seat, Card.VICTORY_POINT]
