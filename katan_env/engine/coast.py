"""The coast, on whose edges harbours stand."""

from collections.abc import Sequence

from .components import NO_HARBOUR
from .topology import EDGE_CORNER_BITS, EDGE_CORNERS, EDGES, HEX_CORNER_BITS

COAST_EDGES = [
    edge
    for edge in range(EDGES)
    if ((HEX_CORNER_BITS & EDGE_CORNER_BITS[edge]) == EDGE_CORNER_BITS[edge]).sum() == 1
]
_EDGE_BETWEEN = {frozenset(EDGE_CORNERS[edge].tolist()): edge for edge in COAST_EDGES}


def _walk_round() -> list[int]:
    corners = [0, 4]
    while len(corners) < len(COAST_EDGES):
        onward = (ends - {*corners[-2:]} for ends in _EDGE_BETWEEN if corners[-1] in ends)
        corners += frozenset().union(*onward)
    return corners


_CLOCKWISE = _walk_round()


def harbour_edges(harbours: Sequence[int]) -> dict[int, int]:
    """The kind of harbour on each edge that has one, from the kind at each corner.

    No two harbours share a corner, so from a gap in them onwards their corners come in pairs.
    """
    gap = next((at for at, corner in enumerate(_CLOCKWISE) if harbours[corner] == NO_HARBOUR), 0)
    ends = [c for c in _CLOCKWISE[gap:] + _CLOCKWISE[:gap] if harbours[c] != NO_HARBOUR]
    pairs = map(frozenset, zip(ends[::2], ends[1::2], strict=False))
    edges = sorted(_EDGE_BETWEEN[pair] for pair in pairs if pair in _EDGE_BETWEEN)
    return {edge: harbours[EDGE_CORNERS[edge, 0]] for edge in edges}
