r"""The shape of the island: which hexes, corners and edges touch.

Hexes (in brackets) and corners are numbered in reading order. Edges are sorted by their corners.

            0       1       2
          /   \   /   \   /   \
        3       4       5       6
        |  [0]  |  [1]  |  [2]  |
        7       8       9      10
      /   \   /   \   /   \   /   \
    11     12      13      14      15
    |  [3]  |  [4]  |  [5]  |  [6]  |      and so on, in rows of 5, 4 and 3
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..support import Array

HEXES, CORNERS, EDGES, HARBOURS = 19, 54, 72, 9
HALF_THE_EDGES = EDGES // 2  # they are too many for one bitboard
NOWHERE = -1  # pads the rows of coastal corners

# Points are (x, y) on a grid where a hex is 2 wide and 4 high, with y growing downwards.
_CLOCKWISE_FROM_TOP = ((0, -2), (1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1))
_centres = [
    (2 * column - width + 1, 3 * row - 6)
    for row, width in enumerate((3, 4, 5, 4, 3))
    for column in range(width)
]
_outlines = [[(x + dx, y + dy) for dx, dy in _CLOCKWISE_FROM_TOP] for x, y in _centres]
_points = sorted({point for outline in _outlines for point in outline}, key=lambda p: p[::-1])
_rings = [[_points.index(point) for point in outline] for outline in _outlines]
_edges = sorted({tuple(sorted((ring[i - 1], ring[i]))) for ring in _rings for i in range(6)})


def _padded(rows: Iterable[Sequence[int]], width: int) -> Array:
    padded = np.array([[*row, *[NOWHERE] * (width - len(row))] for row in rows], np.int64)
    padded.flags.writeable = False
    return padded


def _bitboards(padded: Array) -> Array:
    return np.array([sum(1 << int(item) for item in row if item != NOWHERE) for row in padded])


def edge_bitboards(padded: Array) -> tuple[Array, Array]:
    """For each row of edges, a bitboard of those in the first half, and one of the later ones."""
    first = np.where(padded < HALF_THE_EDGES, padded, NOWHERE)
    later = np.where(padded >= HALF_THE_EDGES, padded - HALF_THE_EDGES, NOWHERE)
    return _bitboards(first), _bitboards(later)


HEX_POINTS = _padded(_centres, 2)
CORNER_POINTS = _padded(_points, 2)
HEX_CORNERS = _padded(_rings, 6)
"""The corners of each hex, clockwise from the top: (19, 6)."""
EDGE_CORNERS = _padded(_edges, 2)
"""The two ends of each edge: (72, 2)."""
HEX_EDGES = _padded(([e for e in range(EDGES) if {*_edges[e]} <= {*ring}] for ring in _rings), 6)
CORNER_HEXES = _padded(([h for h in range(HEXES) if c in _rings[h]] for c in range(CORNERS)), 3)
"""The hexes at each corner: (54, 3), padded with -1."""
CORNER_EDGES = _padded(([e for e in range(EDGES) if c in _edges[e]] for c in range(CORNERS)), 3)
"""The edges at each corner: (54, 3), padded with -1."""
CORNER_NEIGHBOURS = _padded(([sum(e) - c for e in _edges if c in e] for c in range(CORNERS)), 3)
"""The corner at the far end of each of `CORNER_EDGES`: (54, 3), padded with -1."""
HEX_NEIGHBOURS = _padded(
    ([h for h in range(HEXES) if len({*ring} & {*_rings[h]}) == 2] for ring in _rings), 6
)
"""The hexes around each hex: (19, 6), padded with -1."""
HARBOUR_CORNERS = _padded(
    [(0, 3), (1, 5), (10, 15), (26, 32), (42, 46), (49, 52), (47, 51), (33, 38), (11, 16)], 2
)

CORNER_DEGREES = (CORNER_EDGES != NOWHERE).sum(axis=1)
ALL_CORNERS = (1 << CORNERS) - 1
HEX_CORNER_BITS = _bitboards(HEX_CORNERS)
HEX_NEIGHBOUR_BITS = _bitboards(HEX_NEIGHBOURS)
EDGE_CORNER_BITS = _bitboards(EDGE_CORNERS)
CORNER_NEIGHBOUR_BITS = _bitboards(CORNER_NEIGHBOURS)
