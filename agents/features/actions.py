"""Features of one action: what it would do."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit, bit_count, compiled, has, zeros
from katan_env.internal.engine import PIPS, RESOURCES, Card, Item, Kind, Player, State, View
from katan_env.support import Array

from .candidates import Move, hand_size, offer_terms, write_change
from .schema import Act, put
from .seats import rival_reach, write_engines, write_hand
from .survey import Survey, best_site, roads_beyond, shortfall, spread


@compiled
def write_action(view: View, state: State, survey: Survey, move: Move, row: Array) -> None:
    kind, argument, rival, change = move
    put(row, Act.KIND + (kind - 3 if kind > Kind.PROPOSE else min(kind, Kind.OFFER + 0)), 1)
    write_new_hand(state, survey, change, row)
    gained = 0
    if kind == Kind.SETTLEMENT or kind == Kind.CITY:
        gained = 1
        write_site(state, survey, argument, kind == Kind.SETTLEMENT, row)
        if kind == Kind.SETTLEMENT:
            write_neighbourhood(state, survey, argument, row)
    elif kind == Kind.ROAD:
        gained = 2 * write_road(state, survey, argument, row)
    elif kind == Kind.ROBBER:
        write_robbery(view, state, survey, argument, row)
    elif kind == Kind.KNIGHT:
        is_ahead = state.played[0, Card.KNIGHT] >= engine.army_to_beat(state, 0)
        gained = 2 * (state.largest_army != 0 and is_ahead)
        put(row, Act.ROBBED, survey.blocked[0] / 5)
    elif kind == Kind.OFFER:
        write_offer(view, state, survey, argument, change, row)
    if rival and kind != Kind.DECLINE:
        write_rival(view, state, survey, rival, row)
        write_rival_gain(state, survey, rival, change, row)
    put(row, Act.POINTS, gained)
    missing = state.options.points_to_win - engine.points(state, 0)
    put(row, Act.WINS, gained > 0 and gained >= missing)


@compiled
def write_new_hand(state: State, survey: Survey, change: Array, row: Array) -> None:
    hand = zeros(RESOURCES, np.float32)
    delay = 0.0
    for resource in range(RESOURCES):
        hand[resource] = survey.hands[0, resource] + change[resource]
        delay += change[resource] * min(survey.delays[0, resource], 12.0)
        put(row, Act.CHANGE + resource, change[resource] / 2)
    put(row, Act.NET_CARDS, hand_size(change) / 2)
    put(row, Act.NET_DELAY, delay / 8)
    write_hand(state, survey, 0, hand, row)


@compiled
def write_site(state: State, survey: Survey, corner: int, is_new: bool, row: Array) -> None:
    """What the observer's production would gain from a building on the corner."""
    after = zeros(RESOURCES, np.int16)
    harbour = state.board.harbours[corner] if is_new else -1
    new_resources = 0
    rarity = balance = income = 0.0
    for resource in range(RESOURCES):
        pips, before = survey.corner_pips[corner, resource], survey.production[0, resource]
        after[resource] = before + pips
        put(row, Act.PIPS + resource, pips / 3)
        new_resources += pips > 0 and before == 0
        rarity += pips / max(survey.board_pips[resource], 1)
        balance += np.sqrt(before + pips + 1.0) - np.sqrt(before + 1.0)
        income += after[resource] / engine.rate_with_harbour(state, 0, harbour, resource)
        if harbour == resource:
            put(row, Act.HARBOUR, 0.25 + after[resource] / 6)
    put(row, Act.HARBOUR + 1, harbour == engine.ANY_HARBOUR and engine.total(state.rates[0]) > 15)
    put(row, Act.TOTAL_PIPS, survey.corner_totals[corner] / 4)
    put(row, Act.NEW_RESOURCES, new_resources / 2)
    put(row, Act.RARITY, 2 * rarity)
    put(row, Act.BALANCE, balance / 1.5)
    put(row, Act.INCOME, (income - survey.income[0]) / 2)
    write_engines(state, after, row, Act.ENGINES)
    numbers, new_numbers, shared, with_rivals = survey.numbers[0], 0, 0, 0
    for side in range(3):
        hex_ = engine.CORNER_HEXES[corner, side]
        if hex_ == engine.NOWHERE:
            break
        number = state.board.numbers[hex_]
        pips = PIPS[number]
        new_numbers += pips * (not has(numbers, number))
        numbers |= bit(number)
        corners = engine.HEX_CORNER_BITS[hex_]
        shared += pips * bit_count(corners & engine.buildings(state, 0) & ~bit(corner))
        with_rivals += pips * bit_count(corners & engine.rival_buildings(state, 0))
        if hex_ == state.robber:
            put(row, Act.ROBBED, pips / 3)
    put(row, Act.NEW_NUMBERS, new_numbers / 6)
    put(row, Act.SHARED_HEXES, shared / 6)
    put(row, Act.SHARED_HEXES + 1, with_rivals / 10)
    if is_new:
        around = bit(corner) | engine.CORNER_NEIGHBOUR_BITS[corner] & ~state.crowded_corners
        for roads in range(2):
            put(row, Act.CONTESTED + roads, around & rival_reach(state, survey, 0, roads) != 0)


@compiled
def write_neighbourhood(state: State, survey: Survey, corner: int, row: Array) -> None:
    """The sites that a settlement spoils and opens, and the road that it cuts."""
    spoilt = engine.CORNER_NEIGHBOUR_BITS[corner]
    own_sites = (survey.reach[0, 0] | survey.reach[0, 1]) & ~state.crowded_corners
    put(row, Act.SITES_LOST, bit_count(own_sites & spoilt) / 2)
    closed = engine.rival_buildings(state, 0) | bit(corner)
    near = survey.open_neighbours[corner] & ~closed
    two_away = spread(survey, near) & ~(closed | spoilt)
    three_away = spread(survey, two_away) & ~(closed | spoilt | two_away)
    safe = two_away & ~(rival_reach(state, survey, 0, 0) | rival_reach(state, survey, 0, 1))
    put(row, Act.SITES_AHEAD, best_site(state, survey, safe)[1] / 8)
    put(row, Act.SITES_AHEAD + 1, best_site(state, survey, two_away)[1] / 8)
    put(row, Act.SITES_AHEAD + 2, best_site(state, survey, three_away)[1] / 8)
    put(row, Act.SITES_GAINED, bit_count(two_away & ~state.crowded_corners) / 3)
    for seat in range(1, state.options.players):
        if has(state.road_corners[seat], corner) and engine.roads_at(state, seat, corner) > 1:
            put(row, Act.HINDERS, state.road_lengths[seat] / 5 + (state.longest_road == seat))


@compiled
def write_road(state: State, survey: Survey, edge: int, row: Array) -> bool:
    """Returns whether the road takes the award."""
    goal, most, sites = -1, 0.0, 0
    rings = roads_beyond(state, survey, edge)
    for roads in range(len(rings)):
        corner, worth = best_site(state, survey, rings[roads])
        put(row, Act.SITES_AHEAD + roads, worth / 8)
        sites += bit_count(rings[roads] & ~state.crowded_corners) * (2 - roads)
        if worth / (1 + roads) > most:
            goal, most = corner, worth / (1 + roads)
    if goal >= 0:
        write_site(state, survey, goal, True, row)
    put(row, Act.SITES_GAINED, sites / 3)
    length, to_beat = engine.length_with_road(state, 0, edge), engine.road_to_beat(state, 0)
    put(row, Act.ROAD_GAIN, length - state.road_lengths[0])
    put(row, Act.ROAD_LEAD, max(length - to_beat + 4, 0) / 3)
    # Room to go on matters to a long road, and joining one's own two networks most of all.
    closed = engine.rival_buildings(state, 0)
    onward = spread(survey, rings[0]) & ~engine.EDGE_CORNER_BITS[edge]
    further = spread(survey, onward & ~closed & ~survey.reach[0, 0]) & ~rings[0]
    put(row, Act.ROAD_ROOM, (bit_count(onward) + bit_count(further)) / 4)
    network = survey.reach[0, 0]
    put(row, Act.JOINS, (onward & network != 0) + 0.5 * (further & network != 0))
    put(row, Act.HINDERS, engine.EDGE_CORNER_BITS[edge] & rival_reach(state, survey, 0, 0) != 0)
    return length > to_beat and state.longest_road != 0


@compiled
def write_robbery(view: View, state: State, survey: Survey, hex_: int, row: Array) -> None:
    pips, resource = PIPS[state.board.numbers[hex_]], state.board.terrain[hex_]
    victim, most = 0, -1.0
    harm = to_leaders = scarcity = guarded = loot = 0.0
    change = zeros(RESOURCES, np.float32)
    own = 0
    for seat in range(state.options.players):
        cards = engine.hex_yield(state, seat, hex_)
        if engine.are_allies(state, seat, 0):  # harm to a partner is harm to oneself
            own += cards
            put(row, Act.HARM + 0, pips * own / 5 + (own > 0) / 4)
            continue
        put(row, Act.HARM + seat, pips * cards / 5 + (cards > 0) / 4)
        if not cards:
            continue
        held, income = view.players[seat, Player.CARDS], engine.total(survey.production[seat])
        threat = engine.points(state, seat) + 0.3 * held + income / 15
        harm += pips * cards
        to_leaders += pips * cards * (threat / state.options.points_to_win) ** 2
        guarded += pips * cards * (held > 0)
        if resource != engine.DESERT:
            scarcity += pips * cards / max(survey.production[seat, resource], 1)
        if view.players[seat, Player.HAND_SIZE]:
            write_change(state, survey, Kind.STEAL + 0, seat - 1, change)
            loot = max(loot, usefulness(survey, change))
            if threat > most:
                victim, most = seat, threat
    if resource != engine.DESERT:
        put(row, Act.PIPS + resource, harm / 8)
    put(row, Act.TOTAL_PIPS, harm / 6)
    put(row, Act.HARM_TO_LEADERS, to_leaders / 5)
    put(row, Act.RARITY, scarcity)
    put(row, Act.CONTESTED, guarded / 8)
    put(row, Act.LOOT, 2 * loot)
    if victim:
        write_rival(view, state, survey, victim, row)
        write_change(state, survey, Kind.STEAL + 0, victim - 1, change)
        write_new_hand(state, survey, change, row)


@compiled
def usefulness(survey: Survey, change: Array) -> float:
    """The expected worth of a stolen card: more if it is slow to come by, or not yet held."""
    worth = 0.0
    for resource in range(RESOURCES):
        need = min(survey.delays[0, resource], 8.0) / 8 / (1 + 0.5 * survey.hands[0, resource])
        worth += change[resource] * need
    return worth


@compiled
def write_rival(view: View, state: State, survey: Survey, rival: int, row: Array) -> None:
    rival_points, best_other = engine.points(state, rival), 0
    for seat in range(1, state.options.players):
        best_other = max(best_other, engine.points(state, seat) * (seat != rival))
    put(row, Act.RIVAL_POINTS, 3 * (rival_points / state.options.points_to_win) ** 2)
    put(row, Act.RIVAL_POINTS + 1, (rival_points - best_other) / 2)
    put(row, Act.RIVAL_HAND, 0.5 + view.players[rival, Player.HAND_SIZE] / 6)
    held = view.players[rival, Player.CARDS]
    put(row, Act.RIVAL_CARDS, held / 2 + state.played[rival, Card.KNIGHT] / 4)
    put(row, Act.RIVAL_PRODUCTION, engine.total(survey.production[rival]) / 16)


@compiled
def progress(state: State, survey: Survey, seat: int, hand: Array) -> float:
    """How near a hand is to the builds that score."""
    nearness = 0.0
    for item in range(Item.SETTLEMENT + 0, Item.CARD + 1):
        if survey.has_use[seat, item]:
            wait = shortfall(state, survey, seat, hand, item)[2]
            nearness += (0.5 if item == Item.CARD else 1.0) * 3 / (3 + wait)
    return nearness


@compiled
def write_rival_gain(state: State, survey: Survey, rival: int, change: Array, row: Array) -> None:
    """What the other side of the observer's change in hand does for a rival."""
    hand, delay = zeros(RESOURCES, np.float32), 0.0
    for resource in range(RESOURCES):
        hand[resource] = max(survey.hands[rival, resource] - change[resource], 0.0)
        delay -= change[resource] * min(survey.delays[rival, resource], 12.0)
    if not survey.progress[rival]:
        survey.progress[rival] = progress(state, survey, rival, survey.hands[rival])
    put(row, Act.RIVAL_GAIN, 3 * (progress(state, survey, rival, hand) - survey.progress[rival]))
    put(row, Act.RIVAL_GAIN + 1, delay / 5)


@compiled
def write_offer(
    view: View, state: State, survey: Survey, offer: int, change: Array, row: Array
) -> None:
    _, give, asked, ask = offer_terms(offer)
    payers, keenest, most = 0.0, 0, -np.inf
    for seat in range(1, state.options.players):
        if view.players[seat, Player.AT_MOST + ask] >= asked:
            payers += min(survey.hands[seat, ask] / asked, 1.0)
            keenness = survey.hands[seat, ask] / survey.delays[seat, ask]
            keenness -= survey.hands[seat, give] / survey.delays[seat, give]
            if keenness > most:
                keenest, most = seat, keenness
    put(row, Act.PAYERS, payers / 2)
    put(row, Act.TRIED, state.offered[give, ask])
    if keenest and state.active == 0:
        write_rival_gain(state, survey, keenest, change, row)
