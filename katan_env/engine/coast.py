"""An island's shape for Python: its places, and the coast on whose edges harbours stand."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .components import NO_HARBOUR
from .house import House
from .state import State
from .topology import EDGE_CORNERS, HEX_CORNERS, HEX_EDGES, HEX_NEIGHBOURS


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
    corners = HEX_CORNERS[list(land)].ravel().tolist()
    return Island(frozenset(land), frozenset(corners), frozenset(sides), frozenset(coast))


_ENDS = EDGE_CORNERS.tolist()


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
