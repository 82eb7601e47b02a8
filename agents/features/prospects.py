"""The features that version 3 adds: what the next round is likely to bring each seat."""

from typing import Any

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import compiled, pop, zeros
from katan_env.internal.engine import PIPS, RESOURCES, SEATS, Card, Item, Kind, Phase, State, View
from katan_env.support import Array

from .candidates import Move, hand_size, might_pay, write_change
from .placements import SETUP
from .plans import NO_PLAN
from .schema import OUTLOOK_FEATURES, UNIT, Act, Outlook, Seat, put
from .survey import Workspace
from .territory import TERRITORY, add_territory, write_new_territory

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
PROSPECTS = [
    ("futures", FUTURES),
    ("territory", TERRITORY),
    ("setup", SETUP),
    ("next_points", "f4", SEATS),  # that the seat can expect to build in its next turn
    ("last_kind", "i1"),  # 1 more than that of the candidate whose outlook is kept
    ("outlook", "i1", OUTLOOK_FEATURES),
    ("road_chances", "f4", SEATS),
    ("thefts", "f4", (SEATS, 3)),  # in points: the thief's now and next turn, and the victim's
]


@compiled
def add_prospects(workspace: Workspace, seats: Array, table: Array) -> None:
    state, survey = workspace.state, workspace.survey
    roll_ahead(state, workspace.futures)
    for seat in range(state.options.players):
        hand, outlook = survey.hands[seat], seats[seat, Seat.OUTLOOK + 0 :]
        workspace.next_points[seat] = write_outlook(workspace, seat, hand, outlook)
        workspace.road_chances[seat] = outlook[Outlook.ITEMS + Item.ROAD] / (3 * UNIT)
        write_hexes(workspace, seat, seats[seat])
    add_territory(workspace, seats, table)
    if state.phase == Phase.ROBBER or state.phase == Phase.STEAL or state.cards[0, Card.KNIGHT]:
        weigh_thefts(workspace)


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
    view: View, workspace: Workspace, win_chances: Array, move: Move, row: Array
) -> None:
    state, survey = workspace.state, workspace.survey
    (kind, argument, rival, change), hand = move, zeros(RESOURCES, np.float32)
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
    partner = engine.partner_of(state, 0)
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
