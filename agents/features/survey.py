"""What any agent works out first from an observation: production, reach and likely hands.

The state here is rebuilt from the observation: the observer is seat 0, and it holds no secrets.
"""

from typing import Any, TypeAlias

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, bit_count, clear, compiled, pop
from katan_env.internal.engine import NOBODY, RESOURCES, SEATS, Item, Player, State, Turn, View
from katan_env.support import Array

Survey: TypeAlias = Any  # one record of SURVEY
Workspace: TypeAlias = Any  # one of WORKSPACE in extractor.py, with a survey among its fields

ITEMS = len(Item)
HORIZON = 3  # reach is known for 0, 1 and 2 more roads
SURVEY = np.dtype(
    [
        ("open_neighbours", "i8", engine.CORNERS),  # corners one free edge away
        ("reach", "i8", (SEATS, HORIZON)),  # corners first reached after so many roads
        ("numbers", "i8", SEATS),  # a bit for each number that pays the seat
        ("hands", "f4", (SEATS, RESOURCES)),  # expected
        ("delays", "f4", (SEATS, RESOURCES)),  # rolls for one more card, by dice or by the bank
        ("income", "f4", SEATS),  # pips, each divided by its bank rate
        ("progress", "f8", SEATS),  # of the hand as it is: worked out when first needed
        ("appetite", "f4", RESOURCES),  # what a pip of each resource is worth to the observer
        ("production", "i2", (SEATS, RESOURCES)),  # pips, as if there were no robber
        ("blocked", "i2", SEATS),
        ("board_pips", "i2", RESOURCES),
        ("corner_pips", "i2", (engine.CORNERS, RESOURCES)),
        ("corner_totals", "i2", engine.CORNERS),
        ("has_use", "i1", (SEATS, ITEMS)),  # there is a piece and a place for the item
    ],
    align=True,
)


@compiled
def take_survey(view: View, state: State, survey: Survey) -> None:
    clear(survey)
    survey_hexes(state, survey)
    for edge in range(engine.EDGES):
        near, far = engine.EDGE_CORNERS[edge, 0], engine.EDGE_CORNERS[edge, 1]
        is_free = (state.road_owners[edge] == NOBODY) & engine.has_edge(state, edge)
        survey.open_neighbours[near] |= bit(far) * is_free
        survey.open_neighbours[far] |= bit(near) * is_free
    for seat in range(state.options.players):
        survey_seat(view, state, survey, seat)
        guess_hand(view.players[seat], survey.hands[seat])
    for resource in range(RESOURCES):
        survey.appetite[resource] = 0.7 + 3 / (4 + survey.production[0, resource])


@compiled
def survey_hexes(state: State, survey: Survey) -> None:
    for hex_ in range(engine.HEXES):
        resource, number = state.board.terrain[hex_], state.board.numbers[hex_]
        if resource == engine.DESERT:
            continue
        pips = engine.PIPS[number]
        survey.board_pips[resource] += pips
        for side in range(6):
            survey.corner_pips[engine.HEX_CORNERS[hex_, side], resource] += pips
            survey.corner_totals[engine.HEX_CORNERS[hex_, side]] += pips
        for seat in range(SEATS):
            cards = engine.hex_yield(state, seat, hex_)
            survey.production[seat, resource] += pips * cards
            survey.blocked[seat] += pips * cards * (hex_ == state.robber)
            survey.numbers[seat] |= bit(number) * (cards > 0)


@compiled
def spread(survey: Survey, corners: Bitboard) -> Bitboard:
    """The corners one free edge away from any of these."""
    reached = 0
    while corners:
        corner, corners = pop(corners)
        reached |= survey.open_neighbours[corner]
    return reached


@compiled
def survey_seat(view: View, state: State, survey: Survey, seat: int) -> None:
    frontier = engine.road_starts(state, seat)
    closed = engine.rival_buildings(state, seat)
    for roads in range(HORIZON):
        survey.reach[seat, roads] = frontier
        closed |= frontier
        if roads + 1 < HORIZON:
            has_piece = state.road_counts[seat] + roads < engine.ROAD_SUPPLY
            frontier = spread(survey, frontier) & ~closed if has_piece else 0
    income = 0.0
    for resource in range(RESOURCES):
        income += survey.production[seat, resource] / state.rates[seat, resource]
    survey.income[seat] = income
    for resource in range(RESOURCES):
        pips, rate = survey.production[seat, resource], state.rates[seat, resource]
        survey.delays[seat, resource] = 36 / (pips + income - pips / rate + 1)
    settlements, cities = bit_count(state.settlements[seat]), bit_count(state.cities[seat])
    has_site = survey.reach[seat, 0] & ~state.crowded_corners != 0
    survey.has_use[seat, Item.ROAD] = state.road_counts[seat] < engine.ROAD_SUPPLY
    survey.has_use[seat, Item.SETTLEMENT] = has_site and settlements < engine.SETTLEMENT_SUPPLY
    survey.has_use[seat, Item.CITY] = settlements > 0 and cities < engine.CITY_SUPPLY
    survey.has_use[seat, Item.CARD] = view.turn[Turn.DECK] > 0


@compiled
def guess_hand(row: Array, hand: Array) -> None:
    """Spread the cards of unknown kind over the room that the bounds leave."""
    unknown, room = row[Player.HAND_SIZE] + 0, 0
    for resource in range(RESOURCES):
        unknown -= row[Player.AT_LEAST + resource]
        room += row[Player.AT_MOST + resource] - row[Player.AT_LEAST + resource]
    share = unknown / max(room, 1)
    for resource in range(RESOURCES):
        low = row[Player.AT_LEAST + resource]
        hand[resource] = low + share * (row[Player.AT_MOST + resource] - low)


@compiled
def harbour_gain(state: State, survey: Survey, seat: int, corner: int) -> float:
    """The pips that the corner's harbour would save the seat at the bank."""
    harbour, saved = state.board.harbours[corner], 0.0
    for resource in range(RESOURCES if harbour != engine.NO_HARBOUR else 0):
        pips = survey.production[seat, resource] + survey.corner_pips[corner, resource]
        rate = engine.rate_with_harbour(state, seat, harbour, resource)
        saved += pips * (1 / rate - 1 / state.rates[seat, resource])
    return saved


@compiled
def site_worth(state: State, survey: Survey, corner: int) -> float:
    """A rough value of a settlement to the observer, in pips."""
    worth = 0.0
    for resource in range(RESOURCES):
        worth += survey.corner_pips[corner, resource] * survey.appetite[resource]
    return worth + harbour_gain(state, survey, 0, corner)


@compiled
def best_site(state: State, survey: Survey, corners: Bitboard) -> tuple[int, float]:
    """The open corner among these that is worth most to the observer, or -1, and its worth."""
    best, most = -1, 0.0
    corners &= ~state.crowded_corners
    while corners:
        corner, corners = pop(corners)
        worth = site_worth(state, survey, corner)
        if worth > most:
            best, most = corner, worth
    return best, most


@compiled
def most_pips(survey: Survey, corners: Bitboard) -> int:
    most = 0
    while corners:
        corner, corners = pop(corners)
        most = max(most, survey.corner_totals[corner])
    return most


@compiled
def shortfall(
    state: State, survey: Survey, seat: int, hand: Array, item: int
) -> tuple[float, float, float]:
    """Cards that a hand lacks for an item, those still lacking after bank trades, and the wait."""
    short = trades = wait = np.float32(0)
    for resource in range(RESOURCES):
        spare = hand[resource] - np.float32(state.costs[item, resource])
        lacking = max(-spare, np.float32(0))
        short += lacking
        wait += lacking * survey.delays[seat, resource]
        trades += np.floor((spare + lacking) / np.float32(state.rates[seat, resource]))
    left = max(short - trades, np.float32(0))
    return short, left, wait * left / max(short, np.float32(0.01))  # type: ignore[return-value]


@compiled
def roads_beyond(state: State, survey: Survey, edge: int) -> tuple[Bitboard, Bitboard, Bitboard]:
    """Corners that a road on this edge brings nearer: to within 0, 1 and 2 more roads."""
    closed = engine.rival_buildings(state, 0) | survey.reach[0, 0]
    tip = (bit(engine.EDGE_CORNERS[edge, 0]) | bit(engine.EDGE_CORNERS[edge, 1])) & ~closed
    closed |= tip | survey.reach[0, 1]
    next_ = spread(survey, tip) & ~closed
    return tip, next_, spread(survey, next_) & ~(closed | next_ | survey.reach[0, 2])
