"""Which places exist, and the coast on whose edges harbours stand.

A hex of sea has the terrain of a desert, so that nothing which pays or counts need know of it.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import bit_count
from . import topology
from .bits import bit, has
from .components import NO_HARBOUR
from .house import House
from .state import State
from .topology import ALL_CORNERS, HALF_THE_EDGES, HEX_CORNER_BITS, HEX_EDGES, HEX_NEIGHBOURS, HEXES

FEWEST_PRODUCING_HEXES = 2  # so that the robber always has somewhere to go
_FIRST_EDGES_OF, _LATER_EDGES_OF = topology.edge_bitboards(HEX_EDGES)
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


class Island(NamedTuple):
    hexes: frozenset[int]
    corners: frozenset[int]
    edges: frozenset[int]
    coast: frozenset[int]  # the edges with land on one side only

    @property
    def is_in_one_piece(self) -> bool:
        reached = sorted(self.hexes)[:1]
        for hex_ in reached:
            reached += self.hexes.intersection(HEX_NEIGHBOURS[hex_].tolist()).difference(reached)
        return len(reached) == len(self.hexes)


def island_without(is_sea: Sequence[int]) -> Island:
    return _island(tuple(hex_ for hex_, flag in enumerate(is_sea) if not flag))


def island_of(state: State) -> Island:
    return island_without(state["house"][House.SEA.span].tolist())


@functools.lru_cache(256)
def _island(land: tuple[int, ...]) -> Island:
    sides = Counter(HEX_EDGES[list(land)].ravel().tolist())
    coast = (edge for edge, hexes in sides.items() if hexes == 1)
    corners = topology.HEX_CORNERS[list(land)].ravel().tolist()
    return Island(frozenset(land), frozenset(corners), frozenset(sides), frozenset(coast))


_ENDS = topology.EDGE_CORNERS.tolist()


def harbour_edges(harbours: Sequence[int], island: Island) -> dict[int, int]:
    """The kind of harbour on each edge that has one, from the kind at each corner.

    No two harbours share a corner, so a corner with one possible edge left must have it. Only a
    whole shore of harbours alike has no such corner, and there either choice plays the same.
    """
    possible, found = [], []
    for edge in sorted(island.coast):
        near, far = _ENDS[edge]
        if harbours[near] == harbours[far] != NO_HARBOUR:
            possible.append(edge)
    while possible:
        uses = Counter(corner for edge in possible for corner in _ENDS[edge])
        sure = [edge for edge in possible if 1 in map(uses.get, _ENDS[edge])]
        taken: set[int] = set()
        for edge in sure or possible[:1]:
            if taken.isdisjoint(_ENDS[edge]):
                found.append(edge)
                taken.update(_ENDS[edge])
        possible = [edge for edge in possible if taken.isdisjoint(_ENDS[edge])]
    return {edge: harbours[_ENDS[edge][0]] for edge in sorted(found)}
