"""Who is likely to get each open site, given the seats' hands, and how a new piece changes that."""

from typing import Any

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, compiled, has, pop, zeros
from katan_env.internal.engine import ALL_CORNERS, CORNERS, RESOURCES, SEATS, Item
from katan_env.support.arrays import Array

from .futures import Workspace
from .plans import shortfall_from
from .races import harbour_gain
from .survey import HORIZON, spread

SITES_COUNTED = 3
_RING_COUNT, _SPOILING = SEATS * HORIZON, np.float32(0.6)
_PATIENCE = np.float32(1 / 30**2)  # as a rival's speed, so that a site 30 rolls away counts half
TERRITORY = np.dtype(
    [
        ("sites", "i8"),  # open, and not likely to go to a starting placement
        ("rings", "i8", (SEATS, HORIZON)),
        ("speeds", "f4", (SEATS, HORIZON + 1)),  # at building so many roads, and a settlement
        ("worths", "f4", (SEATS, CORNERS)),
        ("shares", "f4", (SEATS, SITES_COUNTED)),  # claim times worth, of its best sites
        ("best", "i1", (SEATS, SITES_COUNTED)),
        ("totals", "f4", SEATS),  # of the shares, as the board stands
    ],
    align=True,
)


@compiled
def set_speeds(workspace: Workspace, seat: int, hand: Array) -> None:
    state, cost = workspace.state, zeros(RESOURCES, np.int8)
    for roads in range(HORIZON):
        for resource in range(RESOURCES):
            price = state.costs[Item.SETTLEMENT, resource]
            cost[resource] = price + roads * state.costs[Item.ROAD, resource]
        wait = shortfall_from(state, workspace.survey, seat, hand, cost)[2]
        has_roads = state.road_counts[seat] + roads <= engine.ROAD_SUPPLY
        rolls = workspace.futures.rolls[seat] + 0.7 * wait + 1
        workspace.territory.speeds[seat, roads] = has_roads / rolls**2


@compiled
def value_sites(workspace: Workspace) -> None:
    state, survey, worths = workspace.state, workspace.survey, workspace.territory.worths
    for seat in range(state.options.players):
        appetite, corners = zeros(RESOURCES, np.float32), ALL_CORNERS & ~state.crowded_corners
        for resource in range(RESOURCES):
            appetite[resource] = 0.7 + 3 / (4 + survey.production[seat, resource])
        while corners:
            corner, corners = pop(corners)
            worth = np.float32(4 + 2 * harbour_gain(state, survey, seat, corner))
            for resource in range(RESOURCES):
                worth += np.float32(survey.corner_pips[corner, resource]) * appetite[resource]
            worths[seat, corner] = worth


@compiled
def divide_sites(workspace: Workspace, builder: int, ends: Bitboard, sites: Bitboard) -> None:
    """After the builder's road between two `ends`, or its settlement on one, or nothing on none."""
    state, survey, territory = workspace.state, workspace.survey, workspace.territory
    near, rest = pop(ends) if ends else (0, 0)
    far = pop(rest)[0] if rest else near
    kept = survey.open_neighbours[near], survey.open_neighbours[far]
    survey.open_neighbours[near] &= ~rest
    survey.open_neighbours[far] &= ~bit(near)
    for seat in range(state.options.players):
        closed = engine.rival_buildings(state, seat) | ends * (seat != builder and not rest)
        ring = (survey.reach[seat, 0] | ends * (seat == builder)) & ~closed
        for roads in range(HORIZON):
            territory.rings[seat, roads] = ring
            closed |= ring
            ring = spread(survey, ring) & ~closed if roads + 1 < HORIZON else 0
    survey.open_neighbours[near], survey.open_neighbours[far] = kept
    claim_sites(workspace, sites)


@compiled
def claim_sites(workspace: Workspace, sites: Bitboard) -> None:
    """A rival spoils a site by building on it, or next to it."""
    territory, players = workspace.territory, workspace.state.options.players + 0
    spoils = zeros(_RING_COUNT, np.int64)  # within so many roads
    for seat in range(SEATS):
        near = 0
        for roads in range(HORIZON):
            corners = territory.rings[seat, roads] & sites
            near |= corners
            while corners:
                corner, corners = pop(corners)
                near |= engine.CORNER_NEIGHBOUR_BITS[corner]
            spoils[HORIZON * seat + roads] = near
    shares = zeros(CORNERS, np.float32)
    for seat in range(players):
        within_reach = 0
        for roads in range(HORIZON):
            corners = territory.rings[seat, roads] & sites
            within_reach |= corners
            while corners:
                corner, corners = pop(corners)
                speed = territory.speeds[seat, roads]
                field = speed + _PATIENCE
                for rival in range(SEATS):
                    needed = HORIZON
                    for ring in range(HORIZON):
                        needed -= has(spoils[HORIZON * rival + ring], corner)
                    field += _SPOILING * (rival != seat) * territory.speeds[rival, needed]
                shares[corner] = territory.worths[seat, corner] * speed / field
        for rank in range(SITES_COUNTED):
            best, most, corners = 0, np.float32(0), within_reach
            while corners:
                corner, corners = pop(corners)
                best, most = corner if shares[corner] > most else best, max(most, shares[corner])
            territory.best[seat, rank], territory.shares[seat, rank] = best, most
            within_reach &= ~(bit(best) | engine.CORNER_NEIGHBOUR_BITS[best])


@compiled
def total_share(territory: Any, seat: int) -> float:
    shares = territory.shares[seat]
    return float(shares[0] + 0.8 * shares[1] + 0.5 * shares[2])
