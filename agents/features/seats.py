"""Features of the situation: a row for each seat, and one for the table."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit_count, compiled, has
from katan_env.internal.engine import RESOURCES, SEATS, Card, House, Item, Player, State, Turn, View
from katan_env.support import Array

from .candidates import OFFERS_TRIED, hand_size
from .schema import Hand, Seat, Table, put
from .survey import HORIZON, ITEMS, Survey, most_pips, shortfall

_PER_CARD = 1 / np.arange(engine.DEAREST_PRICE + 1, dtype=np.float32).clip(1)
_ENGINE_SCALES = 1 / np.array([4, 3, 2, 4])


@compiled
def write_hand(state: State, survey: Survey, seat: int, hand: Array, row: Array) -> None:
    for resource in range(RESOURCES):
        put(row, Hand.CARDS + resource, 3 * hand[resource] / (3 + abs(hand[resource])))
    size = hand_size(hand)
    put(row, Hand.SIZE, size / 4)
    is_over = size > state.options.hand_limit + 0.5
    put(row, Hand.OVER_LIMIT, is_over and not state.house[House.NO_ROBBER])
    for item in range(ITEMS):
        short, left, wait = shortfall(state, survey, seat, hand, item)
        put(row, Hand.SHORT + item, short / 2)
        put(row, Hand.SHORT_AFTER_BANK + item, left / 2)
        put(row, Hand.WAIT + item, 2 * wait / (wait + 8))
        put(row, Hand.CAN_BUILD + item, survey.has_use[seat, item] & (left < 0.3))


@compiled
def pace_of(state: State, pips: Array, item: int) -> np.float32:
    """How fast this production pays for an item by itself."""
    pace = np.float32(1000)
    for resource in range(RESOURCES):
        cost = state.costs[item, resource]
        pace = min(pace, np.float32(pips[resource]) * _PER_CARD[cost]) if cost else pace
    return pace


@compiled
def write_engines(state: State, pips: Array, row: Array, first: int) -> None:
    for item in range(ITEMS):
        put(row, first + item, pace_of(state, pips, item) * _ENGINE_SCALES[item])


@compiled
def unseen_share(state: State, card: int) -> float:
    """Of the development cards that the observer has not seen, the share of one kind."""
    unseen = of_kind = 0
    for kind in range(engine.CARD_KINDS):
        left = state.whole_deck[kind] - state.cards[0, kind]
        for seat in range(SEATS):
            left -= state.played[seat, kind]
        unseen += left
        of_kind += left * (kind == card)
    return of_kind / max(unseen, 1)


@compiled
def rival_reach(state: State, survey: Survey, seat: int, roads: int) -> int:
    reach = 0
    for other in range(state.options.players):
        reach |= survey.reach[other, roads] * (other != seat)
    return reach


@compiled
def write_seat(view: View, state: State, survey: Survey, seat: int, row: Array) -> None:
    write_hand(state, survey, seat, survey.hands[seat], row)
    put(row, Seat.PRESENT, 1)
    put(row, Seat.IS_OBSERVER, seat == 0)
    put(row, Seat.IS_ACTIVE, seat == state.active)
    due = max(2 - bit_count(engine.buildings(state, seat)), 0)
    starter = state.order[0] if state.placements < 2 * state.options.players else state.active
    put(row, Seat.TURNS_AWAY, engine.steps_between(state, starter, seat) / 2)
    put(row, Seat.PLACEMENTS_DUE, due)
    put(row, Seat.PLACEMENTS_DUE + 1, due * view.players[seat, Player.SETUP_RANK] / 2)
    put(row, Seat.DISCARDS, state.discards[seat] / 3)
    write_race(view, state, seat, row)
    write_economy(state, survey, seat, row)
    write_prospects(state, survey, seat, row)


@compiled
def write_race(view: View, state: State, seat: int, row: Array) -> None:
    own_points, rival_points = engine.points(state, seat), 0
    for other in range(state.options.players):
        rival_points = max(rival_points, engine.points(state, other) * (other != seat))
    to_go = state.options.points_to_win - own_points
    put(row, Seat.POINTS_TO_GO, (to_go - 5) / 2.5)
    for step in range(4):
        put(row, Seat.NEAR_WIN + step, to_go <= step + 1)
    put(row, Seat.LEAD, (own_points - rival_points) / 3)
    held = view.players[seat, Player.CARDS]
    knights = state.played[seat, Card.KNIGHT]
    for card in range(engine.CARD_KINDS):
        expected = held * unseen_share(state, card) if seat else state.cards[0, card]
        put(row, Seat.CARDS + card, expected)
        if card == Card.KNIGHT:
            lead = knights + expected - engine.army_to_beat(state, seat)
            put(row, Seat.ARMY_LEAD + 1, lead / 2)
    put(row, Seat.KNIGHTS, knights / 2)
    put(row, Seat.ARMY_LEAD, (knights - engine.army_to_beat(state, seat)) / 2)
    put(row, Seat.LARGEST_ARMY, state.largest_army == seat)
    put(row, Seat.ROAD_LENGTH, state.road_lengths[seat] / 4)
    road_lead = state.road_lengths[seat] - engine.road_to_beat(state, seat)
    put(row, Seat.ROAD_LEAD, max(road_lead, -5) / 2)
    put(row, Seat.LONGEST_ROAD, state.longest_road == seat)


@compiled
def write_economy(state: State, survey: Survey, seat: int, row: Array) -> None:
    production = survey.production[seat]
    for resource in range(RESOURCES):
        put(row, Seat.PRODUCTION + resource, production[resource] / 6)
        put(row, Seat.LACKS + resource, production[resource] == 0)
        put(row, Seat.RATES + resource, (4 - state.rates[seat, resource]) / 2)
    put(row, Seat.TOTAL_PRODUCTION, (engine.total(production) - 25) / 8)
    write_engines(state, production, row, Seat.ENGINES)
    put(row, Seat.INCOME, (survey.income[seat] - 7) / 3)
    put(row, Seat.BLOCKED, survey.blocked[seat] / 5)
    coverage = exposure = 0
    for number in range(2, 13):
        coverage += engine.PIPS[number] * has(survey.numbers[seat], number)
    for hex_ in range(engine.HEXES):
        pips = engine.PIPS[state.board.numbers[hex_]]
        exposure = max(exposure, pips * engine.hex_yield(state, seat, hex_))
    put(row, Seat.COVERAGE, (coverage - 18) / 6)
    put(row, Seat.EXPOSURE, exposure / 8)


@compiled
def write_prospects(state: State, survey: Survey, seat: int, row: Array) -> None:
    put(row, Seat.PIECES, state.road_counts[seat] / 6)
    put(row, Seat.PIECES + 1, bit_count(state.settlements[seat]) / 2)
    put(row, Seat.PIECES + 2, bit_count(state.cities[seat]) / 2)
    put(row, Seat.HAS_USE, survey.has_use[seat, Item.SETTLEMENT])
    put(row, Seat.HAS_USE + 1, survey.has_use[seat, Item.CITY])
    for roads in range(HORIZON):
        sites = survey.reach[seat, roads] & ~state.crowded_corners
        put(row, Seat.SITES + roads, bit_count(sites) / 2)
        put(row, Seat.BEST_SITE + roads, most_pips(survey, sites) / 6)
    near = (survey.reach[seat, 0] | survey.reach[seat, 1]) & ~state.crowded_corners
    contested = rival_reach(state, survey, seat, 0) | rival_reach(state, survey, seat, 1)
    put(row, Seat.SAFE_SITES, bit_count(near & ~contested) / 2)
    put(row, Seat.BEST_CITY, most_pips(survey, state.settlements[seat]) / 8)
    room = bit_count(survey.reach[seat, 2])
    put(row, Seat.ROAD_ROOM, min(room, engine.ROAD_SUPPLY - state.road_counts[seat]) / 5)


@compiled
def write_table(view: View, state: State, survey: Survey, row: Array) -> None:
    options = state.options
    put(row, Table.PHASE + state.phase, 1)
    put(row, Table.PLAYERS, options.players == 2)
    put(row, Table.PLAYERS + 1, options.players == 3)
    put(row, Table.IS_KATAN, options.both_settlements_pay)
    limit = min(options.offers_per_turn, OFFERS_TRIED)
    put(row, Table.OFFERS_LEFT, max(limit - state.offers_made, 0) / 2)
    put(row, Table.TRADE_IS_ON, limit > 0)
    put(row, Table.HAS_ROLLED, state.dice > 0)
    put(row, Table.CARD_PLAYED, state.card_played)
    put(row, Table.NEW_CARDS, state.new_cards[Card.KNIGHT])
    put(row, Table.NEW_CARDS + 1, view.turn[Turn.CARDS_BOUGHT])
    put(row, Table.DECK, view.turn[Turn.DECK] / 12)
    put(row, Table.DECK_ODDS, 4 * unseen_share(state, Card.VICTORY_POINT) - 0.8)
    put(row, Table.DECK_ODDS + 1, 4 * unseen_share(state, Card.KNIGHT) - 2.2)
    for resource in range(RESOURCES):
        put(row, Table.BOARD_PIPS + resource, (survey.board_pips[resource] - 11.5) / 4)
    put(row, Table.FREE_ROADS, state.free_roads / 2)
    put(row, Table.OPEN_SITES, bit_count(engine.ALL_CORNERS & ~state.crowded_corners) / 20)
