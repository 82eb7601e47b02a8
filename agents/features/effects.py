"""What an action would do to the observer's hand, and with whom it deals."""

from katan_env.internal import engine
from katan_env.internal.compiler import compiled
from katan_env.internal.engine import RESOURCES, Item, Kind, Phase, State
from katan_env.support.arrays import Array

from .candidates import PROPOSAL_ASKS, PROPOSAL_GIVES
from .survey import Survey


@compiled
def rival_in(state: State, kind: int, argument: int) -> int:
    """The seat that an action deals with, or 0 if there is none."""
    if kind == Kind.STEAL or kind == Kind.TRADE:
        return argument + 1
    return state.active if state.phase == Phase.ANSWER else 0


@compiled
def write_change(state: State, survey: Survey, kind: int, argument: int, change: Array) -> None:
    """The expected change to the observer's hand, were an offer to be taken."""
    rival = rival_in(state, kind, argument)
    is_free = state.phase != Phase.MAIN
    for resource in range(RESOURCES):
        cards = 0.0
        if kind == Kind.OFFER:
            cards = PROPOSAL_ASKS[argument, resource] - PROPOSAL_GIVES[argument, resource]
        elif kind == Kind.ROAD and not is_free:
            cards = -state.costs[Item.ROAD, resource]
        elif kind == Kind.SETTLEMENT and not is_free:
            cards = -state.costs[Item.SETTLEMENT, resource]
        elif kind == Kind.SETTLEMENT:
            pips = survey.corner_pips[argument, resource]
            cards = 1.0 if engine.placement_pays(state) and pips else 0.0
        elif kind == Kind.CITY:
            cards = -state.costs[Item.CITY, resource]
        elif kind == Kind.BUY:
            cards = -state.costs[Item.CARD, resource]
        elif kind == Kind.BANK:
            cards = engine.SWAPS[argument, 1] == resource
            cards -= state.rates[0, resource] * (engine.SWAPS[argument, 0] == resource)
        elif kind == Kind.ACCEPT or kind == Kind.TRADE:
            cards = state.gives[rival, resource] - state.asks[rival, resource]
        elif kind == Kind.DISCARD:
            cards = -1.0 * (argument == resource)
        elif kind == Kind.PLENTY:
            cards = engine.PLENTY_CARDS[argument, resource]
        elif kind == Kind.MONOPOLY and argument == resource:
            for seat in range(1, state.options.players):
                cards += survey.hands[seat, resource]
        elif kind == Kind.STEAL:
            cards = survey.hands[rival, resource] / max(hand_size(survey.hands[rival]), 1.0)
        change[resource] = cards


@compiled
def hand_size(hand: Array) -> float:
    return float(hand[0] + hand[1] + hand[2] + hand[3] + hand[4])
