"""Resource cards changing hands, and card counting: each observer's bounds on every hand.

Bounds are stored as their distance from the truth: a seat holds between `hand - slack_below` and
`hand + slack_above` of a resource, for all the observer can tell. Cards that arrive in public move
the hand and its bounds together, so most moves cost nothing here. An observer also learns from
the thefts that it sees, from payments, offers and monopolies, and from hand and bank sizes.
"""

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import least_bytes, load_word, zeros
from ..support import Array
from .bits import ONE_OF_EACH, ONLY_COUNTS, Counts, at_least, bit, pop, sum_of
from .components import RESOURCES, SEATS, Item
from .state import State


@compiled
def tighten(state: State, observer: int) -> None:
    """Narrow the bounds by what is public: the size of each hand, and the bank.

    One count can exceed the truth only by as much as the others in its hand, and the others of
    its resource, can fall short; and the reverse.
    """
    below, above = zeros(SEATS, np.int64), zeros(SEATS, np.int64)
    for seat in range(SEATS):
        below[seat] = load_word(state.slack_below[observer, seat]) & ONLY_COUNTS
        above[seat] = load_word(state.slack_above[observer, seat]) & ONLY_COUNTS
    changed = doubt = 1
    while changed:
        changed = doubt = 0
        kinds_below = below[0] + below[1] + below[2] + below[3]
        kinds_above = above[0] + above[1] + above[2] + above[3]
        for seat in range(SEATS):
            down, up = below[seat], above[seat]
            below[seat] = narrowed(down, up, kinds_above)
            above[seat] = narrowed(up, down, kinds_below)
            changed |= below[seat] ^ down | above[seat] ^ up
            doubt |= below[seat] | above[seat]
    for seat in range(SEATS):
        for kind in range(RESOURCES):
            state.slack_below[observer, seat, kind] = below[seat] >> 8 * kind
            state.slack_above[observer, seat, kind] = above[seat] >> 8 * kind
    state.doubters = state.doubters & ~bit(observer) | (doubt != 0) << observer


@compiled
def narrowed(slack: Counts, opposite: Counts, opposite_in_all_hands: Counts) -> Counts:
    """A hand's slack one way, held to what the other counts allow the opposite way."""
    allowed = least_bytes(sum_of(opposite) * ONE_OF_EACH, opposite_in_all_hands) - opposite
    return least_bytes(slack, allowed)


@compiled
def show_cards(state: State, seat: int, bundle: Array) -> None:
    """Everyone learns that the seat holds at least this bundle."""
    doubters = state.doubters + 0
    while doubters:
        observer, doubters = pop(doubters)
        is_news = False
        for resource in range(RESOURCES):
            spare = state.hands[seat, resource] - bundle[resource]
            slack = state.slack_below[observer, seat, resource]
            is_news |= slack > spare
            state.slack_below[observer, seat, resource] = min(slack, spare)
        if is_news:
            tighten(state, observer)


@compiled
def show_resource(state: State, resource: int) -> None:
    """Everyone learns how much of a resource each seat holds."""
    for observer in range(state.options.players):
        for seat in range(SEATS):
            state.slack_below[observer, seat, resource] = 0
            state.slack_above[observer, seat, resource] = 0
        tighten(state, observer)


@compiled
def count_theft(state: State, thief: int, victim: int, stolen: int) -> None:
    """Update the bounds for a card that has just changed hands face down."""
    for observer in range(state.options.players):
        below, above = state.slack_below[observer], state.slack_above[observer]
        if observer == thief or observer == victim:
            if below[victim, stolen] <= state.hands[victim, stolen]:
                continue
            below[victim, stolen] = state.hands[victim, stolen]
        else:
            for resource in range(RESOURCES):
                held = state.hands[victim, resource]
                if resource == stolen:
                    below[victim, resource] = min(below[victim, resource], held)
                    above[victim, resource] += 1
                    below[thief, resource] += 1
                elif held + above[victim, resource] > 0:
                    below[victim, resource] = min(below[victim, resource] + 1, held)
                    above[thief, resource] += 1
        tighten(state, observer)


@compiled
def can_afford(state: State, seat: int, item: Item) -> bool:
    return at_least(load_word(state.hands[seat]), load_word(state.costs[item + 0]))


@compiled
def take_from_bank(state: State, seat: int, resource: int, count: int) -> None:
    state.hands[seat, resource] += count
    state.bank[resource] -= count


@compiled
def pay(state: State, seat: int, bundle: Array) -> None:
    show_cards(state, seat, bundle)
    for resource in range(RESOURCES):
        take_from_bank(state, seat, resource, -bundle[resource])


@compiled
def pay_alike(state: State, seat: int, resource: int, count: int) -> None:
    bundle = zeros(RESOURCES, np.int8)
    bundle[resource] = count
    pay(state, seat, bundle)


@compiled
def pay_for(state: State, seat: int, item: Item) -> None:
    pay(state, seat, state.costs[item + 0])
