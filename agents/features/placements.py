"""The rest of the set-up, played out by a rule of thumb. Version 3 reads what each seat gets."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, bit_count, compiled, has, pop, zeros
from katan_env.internal.engine import CORNER_NEIGHBOUR_BITS, RESOURCES, SEATS, Phase
from katan_env.support import Array

from .schema import UNIT, Act, put
from .seats import pace_of, write_engines
from .survey import ITEMS, Workspace, spread

SETUP = np.dtype([("corners", "i8", SEATS), ("pips", "i2", (SEATS, RESOURCES))], align=True)
_WEIGHED = 14  # of the richest sites left
# A row for each round: a logit model, fitted to 16,000 placements, that foretells two in three.
_PIPS = np.array([[1.71, 1.65, 1.75, 2.15, 1.98], [0.98, 0.97, 0.98, 1.28, 1.09]])
_PACES = np.array([[0.35, 0.0, 0.75, 0.33], [0.79, 0.94, 2.19, 0.8]])
_VARIETY, _SCARCITY, _ANY_HARBOUR, _HARBOUR = (1.96, 1.26), (9.4, 2.8), (2.57, 2.13), (0.88, 0.49)


@compiled
def appeal(workspace: Workspace, pips: Array, corner: int, round_: int) -> float:
    """Of this production in all, with the corner's harbour."""
    harbour = workspace.state.board.harbours[corner]
    worth = _ANY_HARBOUR[round_] * (harbour == engine.ANY_HARBOUR)
    for resource in range(RESOURCES):
        each = _SCARCITY[round_] / max(workspace.survey.board_pips[resource], 4)
        each += _PIPS[round_, resource] + _HARBOUR[round_] * (harbour == resource)
        worth += pips[resource] * each + _VARIETY[round_] * np.sqrt(pips[resource] + 1.0)
    for item in range(ITEMS):
        worth += _PACES[round_, item] * min(pace_of(workspace.state, pips, item), 15)
    return float(worth)


@compiled
def favourite_site(workspace: Workspace, seat: int, sites: Bitboard, round_: int) -> int:
    best, most, left, pips = -1, 0.0, _WEIGHED, zeros(RESOURCES, np.int16)
    for rank in range(engine.CORNERS):
        corner = workspace.ranked_sites[rank] + 0
        if left and has(sites, corner):
            for resource in range(RESOURCES):
                added = workspace.survey.corner_pips[corner, resource]
                pips[resource] = workspace.setup.pips[seat, resource] + added
            worth, left = appeal(workspace, pips, corner, round_), left - 1
            best, most = corner if worth > most else best, max(worth, most)
    return best


@compiled
def finish_setup(workspace: Workspace, first: int) -> Bitboard:
    """The sites that are left, if the next settlement goes on `first`, which may be -1 for any."""
    state, survey, setup = workspace.state, workspace.survey, workspace.setup
    sites, players = engine.ALL_CORNERS & ~state.crowded_corners, state.options.players + 0
    if state.phase > Phase.SETUP_ROAD:
        return sites & ~(bit(first) | CORNER_NEIGHBOUR_BITS[first]) if first >= 0 else sites
    for seat in range(players):
        setup.corners[seat] = state.settlements[seat]
        for resource in range(RESOURCES):
            setup.pips[seat, resource] = survey.production[seat, resource]
    for turn in range(bit_count(state.occupied_corners), 2 * players):
        seat = state.order[min(turn, 2 * players - 1 - turn)] + 0
        place = first if first >= 0 else favourite_site(workspace, seat, sites, turn // players)
        if place >= 0:
            sites, first = sites & ~(bit(place) | CORNER_NEIGHBOUR_BITS[place]), -1
            setup.corners[seat] |= bit(place)
            for resource in range(RESOURCES):
                setup.pips[seat, resource] += survey.corner_pips[place, resource]
    return sites


@compiled
def write_outcome(workspace: Workspace, seat: int, sites: Bitboard, row: Array, slot: int) -> None:
    """Adds the worth of the seat's settlements, and the count of sites two roads from them."""
    corners, survey, worth = workspace.setup.corners[seat], workspace.survey, 0.0
    near = bit_count(spread(survey, spread(survey, corners)) & sites)
    while corners:
        corner, corners = pop(corners)
        worth = max(worth, appeal(workspace, workspace.setup.pips[seat], corner, 1))
    put(row, slot, row[slot] / UNIT + (worth - 46) / 5)
    put(row, slot + 1, row[slot + 1] / UNIT + (near - 5) / 2)


@compiled
def write_setup(workspace: Workspace, sites: Bitboard, row: Array) -> None:
    state, pips = workspace.state, workspace.setup.pips[0]
    for seat in range(state.options.players):
        is_rival = not engine.are_allies(state, seat, 0)
        write_outcome(workspace, seat, sites, row, Act.SETUP + 2 * is_rival)
    for resource in range(RESOURCES):
        put(row, Act.SETUP_PIPS + resource, pips[resource] / 4)
    write_engines(state, pips, row, Act.SETUP_ENGINES + 0)
