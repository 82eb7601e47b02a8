"""Who is likely to get each open site, for the features of version 3."""

from typing import Any

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, compiled, has, pop, zeros
from katan_env.internal.engine import ALL_CORNERS, CORNERS, RESOURCES, SEATS, Item, Phase
from katan_env.support import Array

from .placements import finish_setup, write_outcome, write_setup
from .plans import shortfall_from
from .schema import Act, Seat, Table, put
from .survey import HORIZON, Workspace, harbour_gain, spread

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
def add_territory(workspace: Workspace, seats: Array, table: Array) -> None:
    state, survey, territory = workspace.state, workspace.survey, workspace.territory
    players = state.options.players + 0
    territory.sites = finish_setup(workspace, -1)
    value_sites(workspace)
    for seat in range(players):
        set_speeds(workspace, seat, survey.hands[seat])
        for roads in range(HORIZON):
            territory.rings[seat, roads] = survey.reach[seat, roads]
    claim_sites(workspace, territory.sites)
    for seat in range(players):
        territory.totals[seat] = total_share(territory, seat)
        write_territory(workspace, seat, seats[seat])
        if state.phase <= Phase.SETUP_ROAD:
            write_outcome(workspace, seat, territory.sites, seats[seat], Seat.SETUP + 0)
    threat = stake = 0.0
    corners = survey.reach[0, 0]
    while corners:
        corner, corners = pop(corners)
        for side in range(engine.CORNER_DEGREES[corner]):
            if has(survey.open_neighbours[corner], engine.CORNER_NEIGHBOURS[corner, side]):
                loss, chance = loss_of_edge(workspace, engine.CORNER_EDGES[corner, side])
                threat, stake = max(threat, loss * chance), max(stake, loss)
    put(table, Table.ROAD_THREAT + 0, threat / 1.5)
    put(table, Table.ROAD_THREAT + 1, stake / 2)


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


@compiled
def loss_of_edge(workspace: Workspace, edge: int) -> tuple[float, float]:
    """What a rival's road there would cost the observer's territory, and its chance to pay."""
    territory, ends = workspace.territory, engine.EDGE_CORNER_BITS[edge]
    rival = 0
    for seat in range(1, workspace.state.options.players):
        is_readier = not rival or workspace.road_chances[seat] > workspace.road_chances[rival]
        rival = seat if ends & workspace.survey.reach[seat, 0] and is_readier else rival
    if not rival:
        return 0.0, 0.0
    divide_sites(workspace, rival, ends, territory.sites)
    return territory.totals[0] - total_share(territory, 0), float(workspace.road_chances[rival])


@compiled
def write_territory(workspace: Workspace, seat: int, row: Array) -> None:
    survey, territory = workspace.survey, workspace.territory
    pips, harbours = zeros(RESOURCES, np.float32), 0.0
    for rank in range(SITES_COUNTED):
        put(row, Seat.SHARES + rank, territory.shares[seat, rank] / 4)
        corner = territory.best[seat, rank] + 0
        if territory.shares[seat, rank] > 0:
            claim = territory.shares[seat, rank] / territory.worths[seat, corner]
            harbours += claim * harbour_gain(workspace.state, survey, seat, corner)
            for resource in range(RESOURCES):
                pips[resource] += claim * survey.corner_pips[corner, resource]
    for resource in range(RESOURCES):
        put(row, Seat.CLAIMED_PIPS + resource, pips[resource] / 2)
    put(row, Seat.CLAIMED_HARBOURS + 0, harbours / 2)


@compiled
def write_new_territory(
    workspace: Workspace, win_chances: Array, is_road: bool, place: int, hand: Array, row: Array
) -> None:
    territory = workspace.territory
    if is_road:
        loss, chance = loss_of_edge(workspace, place)
        put(row, Act.ROAD_THREAT + 0, loss * chance / 1.5)
        put(row, Act.ROAD_THREAT + 1, loss / 2)
    set_speeds(workspace, 0, hand)
    if is_road:
        divide_sites(workspace, 0, engine.EDGE_CORNER_BITS[place], territory.sites)
    else:
        sites = finish_setup(workspace, place)
        if workspace.state.phase == Phase.SETUP:
            write_setup(workspace, sites, row)
        divide_sites(workspace, 0, bit(place), sites)
    set_speeds(workspace, 0, workspace.survey.hands[0])
    for rank in range(SITES_COUNTED):
        put(row, Act.SHARES + rank, territory.shares[0, rank] / 4)
    taken = from_favourites = 0.0
    for seat in range(1, workspace.state.options.players):
        loss = territory.totals[seat] - total_share(territory, seat)
        taken, from_favourites = taken + loss, from_favourites + loss * win_chances[seat]
    put(row, Act.SHARES_GAINED + 0, (total_share(territory, 0) - territory.totals[0]) / 2)
    put(row, Act.SHARES_GAINED + 1, taken / 3)
    put(row, Act.SHARES_GAINED + 2, from_favourites)
