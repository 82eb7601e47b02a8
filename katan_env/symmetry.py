"""The board's 12 symmetries, as permutations of observations and action ids.

Symmetry `k` turns the board `k % 6` sixths clockwise, after a mirror image if `k >= 6`:

    turned_observation = observation[..., OBSERVATIONS[k]]
    turned_mask = action_mask[..., MASKS[k]]
    turned_house = house[..., HOUSES[k]]
    turned_action = ACTIONS[k, action]

Harbours turn with the board, so every turned observation is that of a game.

Attributes:
    OBSERVATIONS: For each value of the turned observation, where it comes from: (12, 1227).
    MASKS: The same for an action mask: (12, 374).
    HOUSES: The same for a house: (12, 64).
    ACTIONS: For each action id, the id that it turns into: (12, 374).
"""

import numpy as np

from . import actions, observation
from .engine.action_ids import Kind
from .engine.topology import CORNER_POINTS, EDGE_CORNERS, HEX_POINTS
from .support import Array

__all__ = ["ACTIONS", "HOUSES", "MASKS", "OBSERVATIONS"]


def _sources(points: Array, symmetry: int) -> Array:
    """For each point, the one that the symmetry moves onto it."""
    places = points[:, 0] * np.sqrt(3) + 1j * points[:, 1]
    moved = (-places.conj() if symmetry >= 6 else places) * np.exp(1j * np.pi * symmetry / 3)
    return np.asarray(np.abs(places[:, None] - moved).argmin(axis=1))


def _permutations(symmetry: int) -> tuple[Array, Array, Array]:
    hexes = _sources(HEX_POINTS, symmetry)
    corners = _sources(CORNER_POINTS, symmetry)
    edges = _sources(CORNER_POINTS[EDGE_CORNERS].mean(axis=1), symmetry)
    values, ids = np.arange(observation.SIZE), np.arange(actions.SIZE)
    for block, sources in zip(observation.tensors(values), (hexes, corners, edges), strict=False):
        block[:] = block[sources]
    places = {Kind.SETTLEMENT: corners, Kind.CITY: corners, Kind.ROAD: edges, Kind.ROBBER: hexes}
    for kind, sources in places.items():
        ids[actions.ids(kind)] = actions.ids(kind).start + sources
    house, sea = np.arange(observation.HOUSE_SIZE), observation.House.SEA
    house[sea.span] = sea + hexes
    return values, ids, house


OBSERVATIONS, MASKS, HOUSES = map(np.stack, zip(*map(_permutations, range(12)), strict=True))
ACTIONS = np.argsort(MASKS, axis=1)
for _permutation in (OBSERVATIONS, MASKS, HOUSES, ACTIONS):
    _permutation.flags.writeable = False
