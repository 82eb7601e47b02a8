"""Card counting: each observer's bounds on every hand.

Bounds are stored as their distance from the truth: a seat holds between `hand - slack_below` and
`hand + slack_above` of a resource, for all the observer can tell. Cards that arrive in public move
the hand and its bounds together, so most moves cost nothing here.
"""

from ..jit.compiler import compiled
from ..support.arrays import Array
from .bits import bit, pop
from .components import RESOURCES, SEATS
from .state import State, total


@compiled
def tighten(state: State, observer: int) -> None:
    """Narrow the bounds by what is public: the size of each hand, and the bank.

    One count can exceed the truth only by as much as the others in its hand, and the others of
    its resource, can fall short; and the reverse.
    """
    below, above = state.slack_below[observer], state.slack_above[observer]
    changed = True
    doubt = 0
    while changed:
        changed = False
        doubt = 0
        for seat in range(SEATS):
            hand_below, hand_above = total(below[seat]), total(above[seat])
            if hand_below + hand_above == 0:
                continue
            for kind in range(RESOURCES):
                down, up = below[seat, kind], above[seat, kind]
                kind_below = below[0, kind] + below[1, kind] + below[2, kind] + below[3, kind]
                kind_above = above[0, kind] + above[1, kind] + above[2, kind] + above[3, kind]
                new_down = min(down, min(hand_above, kind_above) - up)
                new_up = min(up, min(hand_below, kind_below) - down)
                below[seat, kind], above[seat, kind] = new_down, new_up
                changed |= new_down + new_up != down + up
                doubt |= new_down | new_up
    state.doubters = state.doubters & ~bit(observer) | (doubt != 0) << observer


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
