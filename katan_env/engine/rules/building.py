"""Roads, settlements and cities: where they may stand, and what placing one does."""

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count
from ..action_ids import Kind
from ..bits import Bitboard, bit, pop
from ..components import (
    ANY_HARBOUR,
    BANK_RATE,
    CITY_SUPPLY,
    NOBODY,
    RESOURCES,
    ROAD_SUPPLY,
    SETTLEMENT_SUPPLY,
    Item,
)
from ..hands import can_afford
from ..legal import allow_each, allow_one
from ..state import State, buildings, rival_buildings
from ..topology import CORNER_DEGREES, CORNER_EDGES, CORNER_NEIGHBOUR_BITS, EDGE_CORNER_BITS
from .awards import claim_longest_road, cut_roads, length_with_road


@compiled
def settlement_sites(state: State, seat: int) -> Bitboard:
    """Corners on the seat's roads that the distance rule leaves open."""
    return state.road_corners[seat] & ~state.crowded_corners


@compiled
def road_starts(state: State, seat: int) -> Bitboard:
    """A road grows from one's own road or building, but not through a rival's building."""
    return (state.road_corners[seat] | buildings(state, seat)) & ~rival_buildings(state, seat)


@compiled
def can_place_road(state: State, seat: int) -> bool:
    starts = road_starts(state, seat) if state.road_counts[seat] < ROAD_SUPPLY else 0
    while starts:
        corner, starts = pop(starts)
        for side in range(CORNER_DEGREES[corner]):
            if state.road_owners[CORNER_EDGES[corner, side]] == NOBODY:
                return True
    return False


@compiled
def allow_roads(state: State, starts: Bitboard) -> None:
    while starts:
        corner, starts = pop(starts)
        for side in range(CORNER_DEGREES[corner]):
            edge = CORNER_EDGES[corner, side]
            allow_one(state, Kind.ROAD, edge, state.road_owners[edge] == NOBODY)


@compiled
def allow_building(state: State) -> None:
    seat = state.active
    if can_afford(state, seat, Item.ROAD) and state.road_counts[seat] < ROAD_SUPPLY:
        allow_roads(state, road_starts(state, seat))
    settlements = state.settlements[seat]
    if can_afford(state, seat, Item.SETTLEMENT) and bit_count(settlements) < SETTLEMENT_SUPPLY:
        allow_each(state, Kind.SETTLEMENT, settlement_sites(state, seat))
    if can_afford(state, seat, Item.CITY) and bit_count(state.cities[seat]) < CITY_SUPPLY:
        allow_each(state, Kind.CITY, settlements)


@compiled
def lay_road(state: State, seat: int, edge: int) -> None:
    state.road_owners[edge] = seat
    state.road_corners[seat] |= EDGE_CORNER_BITS[edge]
    state.road_counts[seat] += 1


@compiled
def place_road(state: State, seat: int, edge: int) -> None:
    state.road_lengths[seat] = length_with_road(state, seat, edge)
    lay_road(state, seat, edge)
    claim_longest_road(state, seat)


@compiled
def rate_with_harbour(state: State, seat: int, harbour: int, resource: int) -> int:
    """Cards that the bank would take for one, if the seat also had this harbour (or none)."""
    rate = 2 if harbour == resource else 3 if harbour == ANY_HARBOUR else BANK_RATE
    return min(rate, state.rates[seat, resource])


@compiled
def occupy(state: State, seat: int, corner: int) -> None:
    """What any building does to its corner: it crowds the neighbours and opens the harbour."""
    state.occupied_corners |= bit(corner)
    state.crowded_corners |= bit(corner) | CORNER_NEIGHBOUR_BITS[corner]
    harbour = state.board.harbours[corner]
    for resource in range(RESOURCES):
        state.rates[seat, resource] = rate_with_harbour(state, seat, harbour, resource)


@compiled
def place_settlement(state: State, seat: int, corner: int) -> None:
    state.settlements[seat] |= bit(corner)
    occupy(state, seat, corner)
    cut_roads(state, seat, corner)


@compiled
def place_city(state: State, seat: int, corner: int) -> None:
    state.settlements[seat] &= ~bit(corner)
    state.cities[seat] |= bit(corner)
