"""The races on the board: for the open sites, and for the longest road."""

from typing import Any, TypeAlias

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, clear, compiled, has, pop
from katan_env.internal.engine import CORNERS, SEATS, State
from katan_env.support import Array

from .survey import HORIZON, Survey, harbour_gain, spread

Races: TypeAlias = Any  # one record of RACES

RACES = np.dtype(
    [
        ("networks", "i8", SEATS),  # one of the seat's two road networks, or both if they join
        ("claims", "f4", (SEATS, CORNERS)),  # roughly, the chance that the seat gets an open site
        ("goals", "i1", SEATS),  # the site that the seat does best to make for, or -1
        ("goal_roads", "i1", SEATS),
        ("trails", "i1", (SEATS, CORNERS)),  # the longest that ends where a road could be added
        ("potentials", "i1", (SEATS, HORIZON)),  # the longest road after 1, 2 and 3 more
    ],
    align=True,
)
# By the roads that the seat needs to reach a site, then those that the nearest rival needs.
_CLAIMS = np.array(
    [[0.55, 0.8, 0.95, 1.0], [0.2, 0.45, 0.7, 0.8], [0.05, 0.15, 0.35, 0.55]], np.float32
)


@compiled
def survey_races(state: State, survey: Survey, races: Races) -> None:
    clear(races)
    for seat in range(state.options.players):
        survey_sites(state, survey, races, seat)
        survey_road(state, survey, races, seat)


@compiled
def claim_on(state: State, survey: Survey, seat: int, corner: int, roads: int) -> float:
    """A rival spoils the site by building on it, or next to it."""
    spoilers = (bit(corner) | engine.CORNER_NEIGHBOUR_BITS[corner]) & ~state.crowded_corners
    nearest = HORIZON
    for rival in range(state.options.players):
        for needed in range(HORIZON if rival != seat else 0):
            if survey.reach[rival, needed] & spoilers:
                nearest = min(nearest, needed)
    return _CLAIMS[roads, nearest]


@compiled
def survey_sites(state: State, survey: Survey, races: Races, seat: int) -> None:
    races.goals[seat], most = -1, 0.0
    for roads in range(HORIZON):
        sites = survey.reach[seat, roads] & ~state.crowded_corners
        while sites:
            corner, sites = pop(sites)
            claim = races.claims[seat, corner] = claim_on(state, survey, seat, corner, roads)
            pips = survey.corner_totals[corner] + harbour_gain(state, survey, seat, corner)
            if claim * (pips + 4) > most:
                races.goals[seat], races.goal_roads[seat] = corner, roads
                most = claim * (pips + 4)


@compiled
def first_network(state: State, seat: int) -> Bitboard:
    """The corners that the seat's roads join to the lowest of them."""
    found = waiting = state.road_corners[seat] & -state.road_corners[seat]
    while waiting:
        corner, waiting = pop(waiting)
        for side in range(engine.CORNER_DEGREES[corner]):
            if state.road_owners[engine.CORNER_EDGES[corner, side]] == seat:
                waiting |= bit(engine.CORNER_NEIGHBOURS[corner, side]) & ~found
        found |= waiting
    return found


@compiled
def survey_road(state: State, survey: Survey, races: Races, seat: int) -> None:
    races.networks[seat] = first_network(state, seat)
    starts = state.road_corners[seat] & survey.reach[seat, 0]
    open_starts = 0
    while starts:
        corner, starts = pop(starts)
        if survey.open_neighbours[corner]:
            races.trails[seat, corner] = engine.longest_trail_from(state, seat, corner)
            open_starts |= bit(corner)
    lengths, pieces = races.potentials[seat], engine.ROAD_SUPPLY - state.road_counts[seat]
    for roads in range(HORIZON):
        lengths[roads] = state.road_lengths[seat]
    while open_starts:
        corner, open_starts = pop(open_starts)
        length = races.trails[seat, corner] + 0
        extend_trail(state, survey, races, seat, corner, corner, length, pieces, lengths)


@compiled
def extend_trail(
    state: State,
    survey: Survey,
    races: Races,
    seat: int,
    origin: int,
    tip: int,
    length: int,
    pieces: int,
    lengths: Array,
) -> None:
    """Raise `lengths` to what 1, 2 and 3 roads make of a trail through `origin` to `tip`."""
    own, blocked = state.road_corners[seat], engine.rival_buildings(state, seat)
    first = races.networks[seat]
    other_network = own & ~first if has(first, origin) else first
    ring, seen, longest = bit(tip), bit(tip) | bit(origin), length
    for roads in range(HORIZON):
        ring = spread(survey, ring & ~blocked) & ~seen if roads < pieces else 0
        longest = max(longest, length + roads + 1) if ring else longest
        joints = ring & other_network
        while joints:
            corner, joints = pop(joints)
            longest = max(longest, length + roads + 1 + races.trails[seat, corner])
        lengths[roads] = max(lengths[roads], longest)
        seen |= ring
        ring &= ~own
