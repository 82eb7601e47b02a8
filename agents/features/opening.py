"""Features of a starting placement: what the placements still to come are likely to leave."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, compiled, has, zeros
from katan_env.internal.engine import CORNERS, RESOURCES, Phase, Player, State, View
from katan_env.support import Array

from .schema import Act, put
from .seats import write_engines
from .survey import Survey, best_site, harbour_gain, roads_beyond, spread

_MOST_PIPS = 15
_PARTNERS = 6  # of the richest sites left, so many are weighed as the second settlement


@compiled
def rank_sites(state: State, survey: Survey, ranked: Array) -> None:
    """The corners by their pips, richest first."""
    count = 0
    for pips in range(_MOST_PIPS, -1, -1):
        for corner in range(CORNERS):
            if min(survey.corner_totals[corner], _MOST_PIPS) == pips:
                ranked[count] = corner
                count += 1


@compiled
def after_placements(sites: Bitboard, ranked: Array, placements: int) -> Bitboard:
    """The sites that are left when each placement has taken the richest."""
    for rank in range(CORNERS):
        if placements <= 0:
            break
        corner = ranked[rank] + 0
        if has(sites, corner):
            sites &= ~(bit(corner) | engine.CORNER_NEIGHBOUR_BITS[corner])
            placements -= 1
    return sites


@compiled
def write_placement(
    view: View, state: State, survey: Survey, ranked: Array, place: int, row: Array
) -> None:
    sites, players = engine.ALL_CORNERS & ~state.crowded_corners, state.options.players
    to_come = 2 * players - 1 - state.placements
    if state.phase == Phase.SETUP_ROAD:
        left, rings = after_placements(sites, ranked, to_come), roads_beyond(state, survey, place)
        for roads in range(1, len(rings)):
            worth = best_site(state, survey, rings[roads] & left)[1]
            put(row, Act.OPENING_SITES + roads, worth / 8)
        return
    sites &= ~(bit(place) | engine.CORNER_NEIGHBOUR_BITS[place])
    left = after_placements(sites, ranked, to_come)
    two_away = spread(survey, survey.open_neighbours[place])
    three_away = spread(survey, two_away & ~state.occupied_corners) & ~two_away
    put(row, Act.OPENING_SITES + 1, best_site(state, survey, two_away & left)[1] / 8)
    put(row, Act.OPENING_SITES + 2, best_site(state, survey, three_away & left)[1] / 8)
    harbours = 0.0
    for corner in range(CORNERS):
        if has(two_away & left, corner) and 0 <= state.board.harbours[corner] < RESOURCES:
            pips = survey.corner_pips[place, state.board.harbours[corner]]
            harbours = max(harbours, harbour_gain(state, survey, 0, corner) + pips / 4)
    put(row, Act.OPENING_SITES + 0, harbours / 2)
    if state.placements < players:
        between = 2 * (players - 1 - view.players[0, Player.SETUP_RANK])
        write_partner(state, survey, after_placements(sites, ranked, between), ranked, place, row)


@compiled
def write_partner(
    state: State, survey: Survey, sites: Bitboard, ranked: Array, first: int, row: Array
) -> None:
    """The production of a first settlement together with the second that suits it best."""
    partner, most, weighed = first, 0.0, 0
    for rank in range(CORNERS):
        corner = ranked[rank] + 0
        if has(sites, corner) and weighed < _PARTNERS:
            weighed, worth = weighed + 1, 0.0
            for resource in range(RESOURCES):
                pips = survey.corner_pips[first, resource] + survey.corner_pips[corner, resource]
                worth += np.sqrt(pips + 1.0)
            partner, most = (corner, worth) if worth > most else (partner, most)
    both = zeros(RESOURCES, np.int16)
    for resource in range(RESOURCES):
        both[resource] = survey.corner_pips[first, resource] + survey.corner_pips[partner, resource]
        put(row, Act.PARTNER_PIPS + resource, both[resource] / 4)
    write_engines(state, both, row, Act.PARTNER_ENGINES)
    put(row, Act.PARTNER_WORTH + 0, most - 10)
