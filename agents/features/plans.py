"""Plans of several builds that score points, and how near a hand is to them."""

from typing import Any, TypeAlias

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import bit_count, compiled, zeros
from katan_env.internal.engine import RESOURCES, Card, Item, State
from katan_env.support import Array

from .candidates import hand_size
from .races import Races
from .schema import Goal, put
from .survey import HORIZON, Survey, shortfall

Plans: TypeAlias = Any  # one record of PLANS

_MOST_PLANS = 18  # up to two settlements and two cities, with and without the longest road
NO_PLAN = -1
PLANS = np.dtype(
    [
        ("costs", "i1", (_MOST_PLANS, RESOURCES)),
        ("cards", "i1", _MOST_PLANS),
        ("points", "i1", _MOST_PLANS),
        ("items", "i1", _MOST_PLANS),  # a bit for each Item that the plan builds
        ("count", "i1"),
        ("to_go", "i1"),  # points that builds must bring for a win
        ("site", "i1"),  # the plans that `Goal` describes
        ("award", "i1"),
        ("win", "i1"),
    ]
)


@compiled
def shortfall_from(
    state: State, survey: Survey, seat: int, hand: Array, cost: Array
) -> tuple[float, float, float]:
    """`shortfall` for any cost: that of a road, for the hand that has paid the difference."""
    rest = zeros(RESOURCES, np.float32)
    for resource in range(RESOURCES):
        more = cost[resource] - state.costs[Item.ROAD, resource]
        rest[resource] = hand[resource] - np.float32(more)
    return shortfall(state, survey, seat, rest, Item.ROAD + 0)


@compiled
def roads_for_sites(state: State, survey: Survey, seat: int, wanted: int) -> int:
    """The roads to this many of the nearest open sites, or -1 if there are too few in reach."""
    roads = 0
    for ring in range(HORIZON):
        sites = min(bit_count(survey.reach[seat, ring] & ~state.crowded_corners), wanted)
        roads, wanted = roads + ring * sites, wanted - sites
    return -1 if wanted else roads


@compiled
def list_plans(state: State, survey: Survey, races: Races, seat: int, plans: Plans) -> None:
    award_roads, to_beat = 0, engine.road_to_beat(state, seat)
    for ring in range(HORIZON - 1 if state.longest_road != seat else -1, -1, -1):
        award_roads = ring + 1 if races.potentials[seat, ring] > to_beat else award_roads
    has_knight = state.cards[seat, Card.KNIGHT] > state.new_cards[Card.KNIGHT]
    is_ahead = state.played[seat, Card.KNIGHT] >= engine.army_to_beat(state, seat)
    takes_army = has_knight and is_ahead and state.largest_army != seat and not state.card_played
    plans.to_go = state.options.points_to_win - engine.points(state, seat) - 2 * takes_army
    plans.count, plans.site, plans.award, plans.win = 0, NO_PLAN, NO_PLAN, NO_PLAN
    standing, built = bit_count(state.settlements[seat]), bit_count(state.cities[seat])
    hand, least = survey.hands[seat], np.inf
    for settlements in range(3):
        site_roads = roads_for_sites(state, survey, seat, settlements)
        for cities in range(min(2, engine.CITY_SUPPLY - built, standing + settlements) + 1):
            if site_roads < 0 or standing + settlements - cities > engine.SETTLEMENT_SUPPLY:
                continue
            for award in range(2 if award_roads else 1):
                gained, plan = settlements + cities + 2 * award, plans.count + 0
                roads = max(site_roads, award * award_roads)
                add_plan(state.costs, plans, roads, settlements, cities, gained)
                plans.site = plan if settlements and plans.site == NO_PLAN else plans.site
                plans.award = plan if award and plans.award == NO_PLAN else plans.award
                if gained >= plans.to_go:
                    wait = shortfall_from(state, survey, seat, hand, plans.costs[plan])[2]
                    if wait < least:
                        plans.win, least = plan, wait + 0.0


@compiled
def add_plan(
    costs: Array, plans: Plans, roads: int, settlements: int, cities: int, gained: int
) -> None:
    plan, cards = plans.count, 0
    for resource in range(RESOURCES):
        cost = roads * costs[Item.ROAD, resource] + cities * costs[Item.CITY, resource]
        plans.costs[plan, resource] = cost + settlements * costs[Item.SETTLEMENT, resource]
        cards += plans.costs[plan, resource]
    plans.cards[plan], plans.points[plan] = cards, gained
    plans.items[plan] = (roads > 0) + 2 * (settlements > 0) + 4 * (cities > 0)
    plans.count += 1


@compiled
def points_now(
    state: State, survey: Survey, seat: int, plans: Plans, hand: Array, items: int
) -> int:
    """The most points that the hand pays for at once, by a plan that builds these items too."""
    most, cards = 0, hand_size(hand) + 0.3
    for plan in range(plans.count):
        fits = plans.cards[plan] <= cards and plans.items[plan] & items == items
        if fits and plans.points[plan] > most:
            is_paid = shortfall_from(state, survey, seat, hand, plans.costs[plan])[1] < 0.3
            most = plans.points[plan] + 0 if is_paid else most
    return most


@compiled
def write_goals(
    state: State, survey: Survey, seat: int, plans: Plans, hand: Array, items: int, row: Array
) -> None:
    """`row` starts at the goals' first column. All are zero for a goal that is out of reach."""
    for goal in range(3):
        plan = (plans.site, plans.award, plans.win)[goal]
        if plan != NO_PLAN:
            _, left, wait = shortfall_from(state, survey, seat, hand, plans.costs[plan])
            put(row, Goal.SITE + 2 * goal, 4 / (2 + left))
            put(row, Goal.SITE + 2 * goal + 1, 16 / (8 + wait))
    put(row, Goal.WIN + 2, 1.0 * (plans.win != NO_PLAN))
    gained = points_now(state, survey, seat, plans, hand, items)
    put(row, Goal.POINTS_NOW + 0, 1.0 * gained)
    put(row, Goal.WINS_NOW + 0, 2.0 * (gained >= plans.to_go))
