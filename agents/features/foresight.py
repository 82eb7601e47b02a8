"""The features that version 2 adds: races, plans of several builds, and who is likely to win."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit, compiled, has, pop, zeros
from katan_env.internal.engine import PIPS, RESOURCES, SEATS, Item, Kind, Phase, Player, State, View
from katan_env.support import Array

from .candidates import PROPOSAL_ASKS, Move, might_pay
from .opening import rank_sites, write_placement
from .plans import PLANS, list_plans, points_now, write_goals
from .races import RACES, Races, claim_on, extend_trail, survey_races
from .schema import Act, Seat, Table, put
from .survey import HORIZON, Survey, Workspace, best_site, harbour_gain, roads_beyond

FORESIGHT = [("races", RACES), ("ranked_sites", "i1", engine.CORNERS), ("plans", PLANS, SEATS)]


@compiled
def look_ahead(workspace: Workspace) -> None:
    state, survey = workspace.state, workspace.survey
    survey_races(state, survey, workspace.races)
    for seat in range(state.options.players):
        list_plans(state, survey, workspace.races, seat, workspace.plans[seat])
    if state.phase == Phase.SETUP or state.phase == Phase.SETUP_ROAD:
        rank_sites(state, survey, workspace.ranked_sites)


@compiled
def add_to_table(state: State, row: Array) -> None:
    options = state.options
    put(row, Table.SWITCHES + 0, 1.0 * options.progress_before_roll)
    put(row, Table.SWITCHES + 1, 1.0 * options.robber_on_desert)
    put(row, Table.SWITCHES + 2, 1.0 * options.win_out_of_turn)
    put(row, Table.HAND_LIMIT + 0, (options.hand_limit - 7) / 4)
    put(row, Table.POINTS_TO_WIN + 0, (options.points_to_win - 10) / 4)
    put(row, Table.ROLLS_TO_WAIT + 0, engine.steps_between(state, state.active, 0) / 2)


@compiled
def add_to_seat(
    state: State, survey: Survey, races: Races, plans: Array, seat: int, row: Array
) -> None:
    write_goals(state, survey, seat, plans[seat], survey.hands[seat], 0, row[Seat.GOALS + 0 :])
    if state.board.terrain[state.robber] != engine.DESERT:
        put(row, Seat.ROBBED + state.board.terrain[state.robber], survey.blocked[seat] / 5)
    to_beat = engine.road_to_beat(state, seat)
    for roads in range(HORIZON):
        lead = max(races.potentials[seat, roads] - to_beat + 3, 0)
        put(row, Seat.ROAD_POTENTIAL + roads, lead / 3)
    sites = pips = np.float32(0)
    for corner in range(engine.CORNERS):
        sites += races.claims[seat, corner]
        pips += races.claims[seat, corner] * np.float32(survey.corner_totals[corner])
    put(row, Seat.TERRITORY + 0, float(sites) / 2)
    put(row, Seat.TERRITORY + 1, float(pips) / 10)
    goal = races.goals[seat] + 0
    if goal >= 0:
        for resource in range(RESOURCES):
            put(row, Seat.SITE_PIPS + resource, survey.corner_pips[goal, resource] / 4)
        put(row, Seat.SITE_ROADS + 0, (HORIZON - races.goal_roads[seat]) / 2)
        put(row, Seat.SITE_CLAIM + 0, 1.0 * races.claims[seat, goal])
        put(row, Seat.SITE_HARBOUR + 0, harbour_gain(state, survey, seat, goal) / 2)
    city, settlements = -1, state.settlements[seat]
    while settlements:
        corner, settlements = pop(settlements)
        if city < 0 or survey.corner_totals[corner] > survey.corner_totals[city]:
            city = corner
    for resource in range(RESOURCES if city >= 0 else 0):
        put(row, Seat.CITY_PIPS + resource, survey.corner_pips[city, resource] / 5)


@compiled
def add_to_action(
    view: View, workspace: Workspace, win_chances: Array, move: Move, row: Array
) -> None:
    state, survey, plans = workspace.state, workspace.survey, workspace.plans
    (kind, argument, rival, change), hand = move, zeros(RESOURCES, np.float32)
    items, free_roads = 0, 2 if kind == Kind.ROAD_BUILDING else state.free_roads + 0
    if kind <= Kind.ROAD:  # a build is a step of a plan, so its cost stays in the hand
        items = bit(Item.ROAD + 0 if kind == Kind.ROAD else Item.SETTLEMENT + kind)
    for resource in range(RESOURCES):
        free = free_roads * state.costs[Item.ROAD, resource]
        hand[resource] = survey.hands[0, resource] + change[resource] * (not items) + free
    if state.phase == Phase.SETUP or state.phase == Phase.SETUP_ROAD:
        if kind == (Kind.SETTLEMENT if state.phase == Phase.SETUP else Kind.ROAD):
            write_placement(view, state, survey, workspace.ranked_sites, argument, row)
    elif kind != Kind.ROBBER:
        write_goals(state, survey, 0, plans[0], hand, items, row[Act.GOALS + 0 :])
    if kind == Kind.ROAD:
        write_road_race(workspace, win_chances, argument, row)
    elif kind == Kind.SETTLEMENT:
        spoilt = bit(argument) | engine.CORNER_NEIGHBOUR_BITS[argument]
        write_ground_taken(workspace, win_chances, spoilt, bit(argument), row)
        write_blocks(state, workspace.races, win_chances, argument, argument, row)
    elif kind == Kind.ROBBER:
        write_harm(view, state, win_chances, argument, row)
    elif kind == Kind.OFFER and state.active == 0:
        write_takers(view, workspace, win_chances, argument, change, row)
    if rival and kind != Kind.DECLINE:
        for resource in range(RESOURCES):
            hand[resource] = max(survey.hands[rival, resource] - change[resource], np.float32(0))
        after = points_now(state, survey, rival, plans[rival], hand, 0)
        before = points_now(state, survey, rival, plans[rival], survey.hands[rival], 0)
        put(row, Act.RIVAL_CHANCE + 0, 3.0 * win_chances[rival])
        put(row, Act.RIVAL_POINTS_NOW + 0, 1.0 * (after - before))
        put(row, Act.RIVAL_POINTS_NOW + 1, 2.0 * (after >= plans[rival].to_go > before))


@compiled
def write_road_race(workspace: Workspace, win_chances: Array, edge: int, row: Array) -> None:
    state, survey, races = workspace.state, workspace.survey, workspace.races
    near, tip = engine.EDGE_CORNERS[edge, 0], engine.EDGE_CORNERS[edge, 1]
    if races.trails[0, tip] > races.trails[0, near] or not has(survey.reach[0, 0], near):
        near, tip = tip, near
    lengths, pieces = zeros(HORIZON, np.int8), engine.ROAD_SUPPLY - state.road_counts[0] - 1
    extend_trail(state, survey, races, 0, near, tip, races.trails[0, near] + 1, pieces, lengths)
    to_beat = engine.road_to_beat(state, 0)
    for roads in range(2):
        put(row, Act.ROAD_POTENTIAL + roads, max(lengths[roads] - to_beat + 3, 0) / 3)
        put(row, Act.ROAD_FORGONE + roads, (races.potentials[0, roads + 1] - lengths[roads]) / 3)
    rings, best = roads_beyond(state, survey, edge), 0.0
    for roads in range(len(rings)):
        corner, worth = best_site(state, survey, rings[roads])
        if corner >= 0:
            best = max(best, claim_on(state, survey, 0, corner, roads) * (worth + 4))
    put(row, Act.CLAIM + 0, best / 6)
    ends = bit(near) | bit(tip)
    write_ground_taken(workspace, win_chances, ends, ends, row)
    write_blocks(state, races, win_chances, near, tip, row)


@compiled
def write_ground_taken(
    workspace: Workspace, win_chances: Array, corners: int, gained: int, row: Array
) -> None:
    """The claims of all seats on these corners, but for the observer's on those that it gains."""
    state, survey, races = workspace.state, workspace.survey, workspace.races
    lost = taken = from_favourites = 0.0
    while corners:
        corner, corners = pop(corners)
        worth = survey.corner_totals[corner] + 4
        lost += worth * races.claims[0, corner] * (not has(gained, corner))
        for seat in range(1, state.options.players):
            taken += worth * races.claims[seat, corner]
            from_favourites += worth * races.claims[seat, corner] * win_chances[seat]
    put(row, Act.TERRITORY_LOST + 0, lost / 8)
    put(row, Act.TERRITORY_TAKEN + 0, taken / 6)
    put(row, Act.TERRITORY_TAKEN + 1, from_favourites / 2)


@compiled
def write_blocks(
    state: State, races: Races, win_chances: Array, near: int, far: int, row: Array
) -> None:
    """Whether a rival's longest trail ends at either corner, and would have gone on from there."""
    longest = of_favourites = 0.0
    for seat in range(1, state.options.players):
        trail = max(races.trails[seat, near], races.trails[seat, far])
        if trail and trail >= state.road_lengths[seat] - 1:
            stake = max(trail - engine.road_to_beat(state, seat) + 4, 0) / 3
            longest, of_favourites = max(longest, stake), of_favourites + stake * win_chances[seat]
    put(row, Act.ROAD_BLOCKS + 0, longest)
    put(row, Act.ROAD_BLOCKS + 1, 3 * of_favourites)


@compiled
def write_harm(view: View, state: State, win_chances: Array, hex_: int, row: Array) -> None:
    harm = victim = rivals = 0.0
    for seat in range(1, state.options.players):
        cards = engine.hex_yield(state, seat, hex_)
        harm += PIPS[state.board.numbers[hex_]] * cards * win_chances[seat]
        rivals += win_chances[seat]
        if cards and view.players[seat, Player.HAND_SIZE]:
            victim = max(victim, win_chances[seat] + 0.0)
    put(row, Act.HARM_TO_FAVOURITES + 0, harm / (3 * rivals + 0.01))
    put(row, Act.HARM_TO_FAVOURITES + 1, 2 * victim / (rivals + 0.01))


@compiled
def write_takers(
    view: View, workspace: Workspace, win_chances: Array, offer: int, change: Array, row: Array
) -> None:
    """Who could take an offer, and how much it would tempt them."""
    state, survey = workspace.state, workspace.survey
    sure = 0
    keenest = appeal = favourite = 0.0
    for seat in range(1, SEATS):
        if seat >= state.options.players or not might_pay(view, seat, offer):
            continue
        is_sure, gain = True, 0.0
        for resource in range(RESOURCES):
            least = view.players[seat, Player.AT_LEAST + resource]
            is_sure &= least >= PROPOSAL_ASKS[offer, resource]
            left = survey.hands[seat, resource] - max(change[resource], np.float32(0))
            kept = max(left, np.float32(0))
            delay = min(survey.delays[seat, resource], np.float32(12))
            gain -= change[resource] * delay / (1 + kept)
        sure += is_sure
        keenest, appeal = max(keenest, gain + 6), appeal + max(gain, 0.0)
        favourite = max(favourite, win_chances[seat] + 0.0)
    put(row, Act.SURE_PAYERS + 0, sure / 2)
    put(row, Act.APPEAL + 0, keenest / 6)
    put(row, Act.APPEAL + 1, appeal / 8)
    put(row, Act.RIVAL_CHANCE + 0, 3 * favourite)
