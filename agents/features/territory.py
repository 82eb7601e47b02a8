"""What the next round may bring: what each hand can pay for, and who gets each open site."""

from typing import Any, TypeAlias

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import Bitboard, bit, compiled, has, pop, zeros
from katan_env.internal.engine import ALL_CORNERS, CORNERS, RESOURCES, SEATS, Item, State
from katan_env.support import Array

from .candidates import hand_size
from .plans import NO_PLAN, shortfall_from
from .races import harbour_gain
from .schema import Outlook, put
from .survey import HORIZON, spread

Workspace: TypeAlias = Any  # one record of WORKSPACE in extractor.py

# The futures are the points of a lattice, with an axis for each roll of a round, and one to round.
_FUTURES = 32
_POINTS = np.outer([1, 7, 13, 21, 27], range(_FUTURES)) % _FUTURES
_LATTICE = ((_POINTS + np.array([[3], [7], [1], [5], [4]]) / 8) / _FUTURES).astype(np.float32)
_THROWS = np.sort(np.add.outer(range(1, 7), range(1, 7)), axis=None)
_ROLLS, _ROUNDING = _THROWS[(_LATTICE[:SEATS] * len(_THROWS)).astype(int)], _LATTICE[SEATS].copy()
# By the count of rolls, number and future: how often that number comes.
_TIMES = np.cumsum(_ROLLS[:, None] == np.arange(13)[:, None], axis=0, dtype=np.float32)
FUTURES = np.dtype(
    [
        ("incomes", "f4", (SEATS, RESOURCES, _FUTURES)),
        ("cards", "f4", (RESOURCES, _FUTURES)),  # of the hand in question
        ("rolls", "i1", SEATS),  # until the seat can next build, after this turn's builds
    ],
    align=True,
)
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
def roll_ahead(state: State, futures: Any) -> None:
    for seat in range(state.options.players):
        rolls = engine.steps_between(state, state.active, seat) + (state.dice == 0)
        futures.rolls[seat] = rolls = rolls or state.options.players + 0
        for hex_ in range(engine.HEXES):
            resource, cards = state.board.terrain[hex_], engine.hex_yield(state, seat, hex_)
            if cards and resource != engine.DESERT and hex_ != state.robber:
                income = futures.incomes[seat, resource]
                times = _TIMES[rolls - 1, state.board.numbers[hex_]]
                for future in range(_FUTURES):
                    income[future] += np.float32(cards) * times[future]


@compiled
def deal(futures: Any, seat: int, hand: Array, waits: bool) -> None:
    """An expected hand becomes whole cards, which differ from future to future."""
    before = np.float32(0)
    for resource in range(RESOURCES):
        cards, income = futures.cards[resource], futures.incomes[seat, resource]
        after = before + hand[resource]
        for future in range(_FUTURES):
            held = np.floor(after + _ROUNDING[future]) - np.floor(before + _ROUNDING[future])
            cards[future] = held + np.float32(waits) * income[future]
        before = after


@compiled
def chance_to_pay(workspace: Workspace, seat: int, cost: Array, gain: int, gains: Array) -> float:
    """With the bank's help. In each future where it can, `gains` rises to `gain`."""
    left, paid = zeros(_FUTURES, np.float32), np.float32(0)
    for resource in range(RESOURCES):
        price, cards = np.float32(cost[resource]), workspace.futures.cards[resource]
        per_card = np.float32(1.001) / np.float32(workspace.state.rates[seat, resource])
        for future in range(_FUTURES):
            spare = cards[future] - price
            traded = np.floor(spare * per_card)
            left[future] += spare if spare < traded else traded
    for future in range(_FUTURES):
        pays = np.float32(1) if left[future] >= 0 else np.float32(0)
        gained = pays * np.float32(gain)
        gains[future] = gained if gained > gains[future] else gains[future]
        paid += pays
    return float(paid) / _FUTURES


@compiled
def write_points(workspace: Workspace, seat: int, hand: Array, waits: bool, row: Array) -> float:
    """The part of an outlook that scores, from `row`'s start. Returns the points to be expected."""
    plans, gains = workspace.plans[seat], zeros(_FUTURES, np.float32)
    deal(workspace.futures, seat, hand, waits)
    cost, gain = workspace.state.costs[Item.CITY], workspace.survey.has_use[seat, Item.CITY] + 0
    put(row, Outlook.ITEMS + Item.CITY, 3 * chance_to_pay(workspace, seat, cost, gain, gains))
    for goal in range(3):
        plan = (plans.site, plans.award, plans.win)[goal]
        if plan != NO_PLAN:
            cost, gain = plans.costs[plan], plans.points[plan] + 0
            put(row, Outlook.GOALS + goal, 3 * chance_to_pay(workspace, seat, cost, gain, gains))
    points = np.float32(0)
    for future in range(_FUTURES):
        points += gains[future]
    put(row, Outlook.POINTS + 0, 2 * float(points) / _FUTURES)
    return float(points) / _FUTURES


@compiled
def write_outlook(workspace: Workspace, seat: int, hand: Array, row: Array) -> float:
    """All of it, and the same as `write_points` otherwise."""
    state, futures, gains = workspace.state, workspace.futures, zeros(_FUTURES, np.float32)
    points = write_points(workspace, seat, hand, True, row)
    for item in (Item.ROAD + 0, Item.SETTLEMENT + 0, Item.CARD + 0):
        chance = chance_to_pay(workspace, seat, state.costs[item], 0, gains)
        put(row, Outlook.ITEMS + item, 3 * chance)
    # A seven finds the hand about halfway from what it is to what it will be.
    size, sevens, lost = hand_size(hand), _TIMES[futures.rolls[seat] - 1, 7], np.float32(0)
    room = np.float32(2 * state.options.hand_limit + 1 - size)
    for future in range(_FUTURES):
        later = np.float32(0)
        for resource in range(RESOURCES):
            later += futures.cards[resource, future]
        lost += np.float32((sevens[future] > 0) & (later > room))
    put(row, Outlook.DISCARDS + 0, (size + 2) * float(lost) / _FUTURES / 2)
    return points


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
