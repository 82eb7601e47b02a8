"""The features that version 3 adds: what the next round is likely to bring each seat."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit, bit_count, compiled, has, pop, zeros
from katan_env.internal.engine import PIPS, RESOURCES, SEATS, Card, Item, Kind, Phase, View
from katan_env.support import Array

from .candidates import (
    CANDIDATE_ARGUMENT,
    CANDIDATE_KIND,
    hand_size,
    might_pay,
    rival_in,
    write_change,
)
from .opening import after_placements
from .races import harbour_gain
from .schema import OUTLOOK_FEATURES, UNIT, Act, Outlook, Seat, Table, put
from .survey import HORIZON
from .territory import (
    FUTURES,
    SITES_COUNTED,
    TERRITORY,
    Workspace,
    claim_sites,
    divide_sites,
    roll_ahead,
    set_speeds,
    total_share,
    value_sites,
    write_outlook,
    write_points,
)

PROSPECTS = [
    ("futures", FUTURES),
    ("territory", TERRITORY),
    ("next_points", "f4", SEATS),  # that the seat can expect to build in its next turn
    ("last_kind", "i1"),  # 1 more than that of the candidate whose outlook is kept
    ("outlook", "i1", OUTLOOK_FEATURES),
    ("road_chances", "f4", SEATS),
    ("thefts", "f4", (SEATS, 3)),  # in points: the thief's now and next turn, and the victim's
]


@compiled
def add_prospects(workspace: Workspace, seats: Array, table: Array) -> None:
    state, survey, territory = workspace.state, workspace.survey, workspace.territory
    players = state.options.players + 0
    roll_ahead(state, workspace.futures)
    for seat in range(players):
        hand, outlook = survey.hands[seat], seats[seat, Seat.OUTLOOK + 0 :]
        workspace.next_points[seat] = write_outlook(workspace, seat, hand, outlook)
        workspace.road_chances[seat] = outlook[Outlook.ITEMS + Item.ROAD] / (3 * UNIT)
        set_speeds(workspace, seat, hand)
    territory.sites = sites_left(workspace, 0, 0)
    value_sites(workspace)
    for seat in range(players):
        for roads in range(HORIZON):
            territory.rings[seat, roads] = survey.reach[seat, roads]
    claim_sites(workspace, territory.sites)
    for seat in range(players):
        territory.totals[seat] = total_share(territory, seat)
        write_territory(workspace, seat, seats[seat])
        write_hexes(workspace, seat, seats[seat])
    if state.phase == Phase.ROBBER or state.phase == Phase.STEAL or state.cards[0, Card.KNIGHT]:
        weigh_thefts(workspace)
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
def sites_left(workspace: Workspace, spoilt: int, placed: int) -> int:
    state = workspace.state
    sites = engine.ALL_CORNERS & ~(state.crowded_corners | spoilt)
    to_come = 2 * state.options.players - bit_count(state.occupied_corners) - placed
    is_opening = state.phase <= Phase.SETUP_ROAD
    return after_placements(sites, workspace.ranked_sites, to_come * is_opening)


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
def write_hexes(workspace: Workspace, seat: int, row: Array) -> None:
    """How the seat's production is spread, which decides what the robber can do to it."""
    state, survey = workspace.state, workspace.survey
    largest, alone, shared, with_rivals = zeros(RESOURCES, np.int64), 0, 0, 0
    for hex_ in range(engine.HEXES):
        pips, resource = PIPS[state.board.numbers[hex_]], state.board.terrain[hex_]
        own = pips * engine.hex_yield(state, seat, hex_)
        if own:
            others = -own
            for other in range(SEATS):
                others += pips * engine.hex_yield(state, other, hex_)
            largest[resource], alone = max(largest[resource], own), max(alone, own * (not others))
            shared, with_rivals = shared + own * (others > 0), with_rivals + own * others
    for resource in range(RESOURCES):
        everyone = 1
        for other in range(SEATS):
            everyone += survey.production[other, resource]
        put(row, Seat.LARGEST_HEX + resource, largest[resource] / 6)
        put(row, Seat.MARKET_SHARE + resource, 3 * survey.production[seat, resource] / everyone)
    put(row, Seat.SHARING + 0, alone / 8)
    put(row, Seat.SHARING + 1, shared / 20)
    put(row, Seat.SHARING + 2, with_rivals / 150)
    settlements, pips = state.settlements[seat], 0
    while settlements:
        corner, settlements = pop(settlements)
        pips += survey.corner_totals[corner]
    put(row, Seat.SETTLEMENT_PIPS + 0, pips / 12)


@compiled
def points_after(workspace: Workspace, seat: int, change: Array, sign: int, waits: bool) -> float:
    hand, scratch = zeros(RESOURCES, np.float32), zeros(OUTLOOK_FEATURES, np.int8)
    for resource in range(RESOURCES):
        hand[resource] = max(workspace.survey.hands[seat, resource] + sign * change[resource], 0)
    return write_points(workspace, seat, hand, waits, scratch)


@compiled
def weigh_thefts(workspace: Workspace) -> None:
    state, change = workspace.state, zeros(RESOURCES, np.float32)
    now = points_after(workspace, 0, change, 1, False)
    for seat in range(1, state.options.players):
        write_change(state, workspace.survey, Kind.STEAL + 0, seat - 1, change)
        if hand_size(change):
            theft, expected = workspace.thefts[seat], workspace.next_points
            theft[0] = points_after(workspace, 0, change, 1, False) - now
            theft[1] = points_after(workspace, 0, change, 1, True) - expected[0]
            theft[2] = expected[seat] - points_after(workspace, seat, change, -1, True)


@compiled
def add_prospects_of(
    view: View, workspace: Workspace, win_chances: Array, candidate: int, row: Array
) -> None:
    state, survey = workspace.state, workspace.survey
    kind, argument = CANDIDATE_KIND[candidate], CANDIDATE_ARGUMENT[candidate]
    change, hand = zeros(RESOURCES, np.float32), zeros(RESOURCES, np.float32)
    write_change(state, survey, kind, argument, change)
    for resource in range(RESOURCES):
        hand[resource] = survey.hands[0, resource] + change[resource]
    if kind == Kind.ROAD or kind == Kind.SETTLEMENT:
        write_new_territory(workspace, win_chances, kind == Kind.ROAD, argument, hand, row)
    if kind != Kind.ROBBER and state.phase > Phase.SETUP_ROAD:
        if kind > Kind.ROAD or kind != workspace.last_kind - 1:  # all places cost the same
            for slot in range(OUTLOOK_FEATURES):
                workspace.outlook[slot] = 0
            write_outlook(workspace, 0, hand, workspace.outlook)
        workspace.last_kind = kind + 1
        for slot in range(OUTLOOK_FEATURES):
            row[Act.OUTLOOK + slot] = workspace.outlook[slot]
    rival, partner = rival_in(state, kind, argument), engine.partner_of(state, 0)
    if kind == Kind.OFFER and not rival and partner > 0 and might_pay(view, partner, argument):
        rival = partner
    put(row, Act.WITH_PARTNER + 0, 1.0 * (rival == partner > 0))
    if kind == Kind.STEAL or kind == Kind.ROBBER or kind == Kind.KNIGHT:
        for seat in range(1, state.options.players):
            is_there = kind == Kind.ROBBER and engine.hex_yield(state, seat, argument) > 0
            if seat != partner and (is_there or seat == rival or kind == Kind.KNIGHT):
                for index in range(3):
                    gain = 6 * workspace.thefts[seat, index]
                    gain *= 3 * win_chances[seat] if index == 2 else 1
                    put(row, Act.THEFT + index, max(gain, row[Act.THEFT + index] / UNIT))
    elif rival and kind != Kind.DECLINE:
        gain = points_after(workspace, rival, change, -1, True) - workspace.next_points[rival]
        put(row, Act.RIVAL_NEXT_POINTS + 0, 4 * gain)
        put(row, Act.RIVAL_NEXT_POINTS + 1, 12 * gain * win_chances[rival])
        put(row, Act.WITH_PARTNER + 1, 4 * gain * (rival == partner))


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
        sites = sites_left(workspace, bit(place) | engine.CORNER_NEIGHBOUR_BITS[place], 1)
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
