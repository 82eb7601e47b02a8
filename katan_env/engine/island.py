"""Which places exist. A corner or an edge does if it touches land.

A hex of sea has the terrain of a desert, so that nothing which pays or counts need know of it.
"""

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import bit_count
from .bits import bit, has
from .house import House
from .state import State
from .topology import ALL_CORNERS, HALF_THE_EDGES, HEX_CORNER_BITS, HEX_EDGES, HEXES, edge_bitboards

FEWEST_PRODUCING_HEXES = 2  # so that the robber always has somewhere to go
_FIRST_EDGES_OF, _LATER_EDGES_OF = edge_bitboards(HEX_EDGES)
# By the number of players. A settlement closes four corners, and the last one needs an open corner.
FEWEST_CORNERS = 4 * (2 * np.arange(5) - 1) + 1


@compiled
def index_island(state: State) -> None:
    hexes = corners = first = later = 0
    for hex_ in range(HEXES):
        if not state.house[House.SEA + hex_]:
            hexes |= bit(hex_)
            corners |= HEX_CORNER_BITS[hex_]
            first |= _FIRST_EDGES_OF[hex_]
            later |= _LATER_EDGES_OF[hex_]
            state.hexes_by_number[state.board.numbers[hex_]] |= bit(hex_)
    state.land_hexes, state.land_corners = hexes, corners
    state.land_edges[0], state.land_edges[1] = first, later
    state.crowded_corners |= ALL_CORNERS & ~corners


@compiled
def has_edge(state: State, edge: int) -> bool:
    is_later = edge >= HALF_THE_EDGES
    return has(state.land_edges[1 * is_later], edge - HALF_THE_EDGES * is_later)


@compiled
def is_large_enough(state: State) -> bool:
    producing = bit_count(state.land_hexes & ~state.hexes_by_number[0])
    corners = bit_count(state.land_corners)
    return producing >= FEWEST_PRODUCING_HEXES and corners >= FEWEST_CORNERS[state.options.players]
