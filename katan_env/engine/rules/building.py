"""Roads, settlements and cities: where they may stand, and what placing one does."""

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, negative_bytes
from .. import components as box
from .. import topology
from ..action_ids import FIRST_ID, Kind
from ..bits import Bitboard, bit, pop
from ..components import ANY_HARBOUR, BANK_RATE, RESOURCES, Item
from ..hands import can_afford
from ..legal import allow_each, allow_from
from ..state import State, buildings, rival_buildings
from ..topology import CORNER_NEIGHBOUR_BITS, EDGE_CORNER_BITS, EDGES, HALF_THE_EDGES
from .awards import claim_longest_road, cut_roads, length_with_road

_FIRST_EDGES_AT, _LATER_EDGES_AT = topology.edge_bitboards(topology.CORNER_EDGES)


@compiled
def road_starts(state: State, seat: int) -> Bitboard:
    """A road grows from one's own road or building, but not through a rival's building."""
    return (state.road_corners[seat] | buildings(state, seat)) & ~rival_buildings(state, seat)


@compiled
def free_edges_at(state: State, corners: Bitboard) -> tuple[Bitboard, Bitboard]:
    """The edges without a road that touch these corners: the first ones, and the later ones."""
    first = later = 0
    while corners:
        corner, corners = pop(corners)
        first |= _FIRST_EDGES_AT[corner]
        later |= _LATER_EDGES_AT[corner]
    # NOBODY is the only owner below zero.
    first &= negative_bytes(state.road_owners, 0)
    later &= negative_bytes(state.road_owners, EDGES - 64) >> 64 - HALF_THE_EDGES
    return first & state.land_edges[0], later & state.land_edges[1]


@compiled
def can_place_road(state: State, seat: int) -> bool:
    first, later = free_edges_at(state, road_starts(state, seat))
    return state.road_counts[seat] < box.ROAD_SUPPLY and first | later != 0


@compiled
def allow_roads(state: State, starts: Bitboard) -> None:
    first, later = free_edges_at(state, starts)
    allow_from(state, FIRST_ID[Kind.ROAD], first)
    allow_from(state, FIRST_ID[Kind.ROAD] + HALF_THE_EDGES, later)


@compiled
def allow_building(state: State) -> None:
    seat = state.active
    if can_afford(state, seat, Item.ROAD) & (state.road_counts[seat] < box.ROAD_SUPPLY):
        allow_roads(state, road_starts(state, seat))
    settlements, cities = state.settlements[seat], state.cities[seat]
    has_piece = bit_count(settlements) < box.SETTLEMENT_SUPPLY
    can_settle = can_afford(state, seat, Item.SETTLEMENT) & has_piece
    sites = state.road_corners[seat] & ~state.crowded_corners  # by the distance rule
    allow_each(state, Kind.SETTLEMENT, sites * can_settle)
    can_upgrade = can_afford(state, seat, Item.CITY) & (bit_count(cities) < box.CITY_SUPPLY)
    allow_each(state, Kind.CITY, settlements * can_upgrade)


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
