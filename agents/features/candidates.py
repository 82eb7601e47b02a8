"""Which legal actions our agents consider, and what each would do to their hand."""

from katan_env.internal.engine import (
    ACTIONS,
    ARGUMENT_OF,
    COSTS,
    KIND_OF,
    OFFER_ASKS,
    OFFER_GIVES,
    OFFER_RATIOS,
    PLENTY_CARDS,
    RESOURCES,
    SWAP_COUNT,
    SWAPS,
    Item,
    Kind,
    Offer,
    Phase,
    Player,
    State,
    Turn,
    View,
    compiled,
    placement_pays,
)
from katan_env.support.arrays import Array

from .survey import Survey

MOST_OFFERS = 3  # in a turn, even where the rules set no limit


@compiled
def offer_terms(offer: int) -> tuple[int, int, int, int]:
    """A common offer's count and resource given, then count and resource asked."""
    ratio, swap = offer // SWAP_COUNT, offer % SWAP_COUNT
    return OFFER_RATIOS[ratio, 0], SWAPS[swap, 0], OFFER_RATIOS[ratio, 1], SWAPS[swap, 1]


@compiled
def is_worth_proposing(view: View, offer: int) -> bool:
    """Small offers that some rival might pay; small counters that keep what the offer asked for."""
    given, give, asked, ask = offer_terms(offer)
    if given > 2 or asked > 2:
        return False
    is_counter = view.turn[Turn.PHASE + Phase.ANSWER]
    if not is_counter and view.turn[Turn.OFFERS_MADE] >= MOST_OFFERS:
        return False
    for seat in range(1, len(view.players)):
        if view.players[seat, Player.AT_MOST + ask] < asked:
            continue
        if not is_counter:
            return True
        if view.players[seat, Player.ACTIVE] and view.offer[seat, Offer.ASKS + give]:
            return given == asked == 1 and not view.offer[seat, Offer.GIVES + ask]
    return False


@compiled
def list_candidates(view: View, mask: Array, candidates: Array) -> int:
    """Returns how many there are: at least one, unless the mask is empty."""
    count, last_legal = 0, -1
    for action in range(ACTIONS):
        if not mask[action]:
            continue
        kind, last_legal = KIND_OF[action], action
        if kind == Kind.GIVE or kind == Kind.ASK:
            continue
        if kind != Kind.OFFER or is_worth_proposing(view, ARGUMENT_OF[action]):
            candidates[count] = action
            count += 1
    if count == 0 and last_legal >= 0:  # inside a draft that someone else began
        candidates[0] = last_legal
        return 1
    return count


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
            cards = OFFER_ASKS[argument, resource] - OFFER_GIVES[argument, resource]
        elif kind == Kind.ROAD and not is_free:
            cards = -COSTS[Item.ROAD, resource]
        elif kind == Kind.SETTLEMENT and not is_free:
            cards = -COSTS[Item.SETTLEMENT, resource]
        elif kind == Kind.SETTLEMENT:
            cards = 1.0 if placement_pays(state) and survey.corner_pips[argument, resource] else 0.0
        elif kind == Kind.CITY:
            cards = -COSTS[Item.CITY, resource]
        elif kind == Kind.BUY:
            cards = -COSTS[Item.CARD, resource]
        elif kind == Kind.BANK:
            cards = SWAPS[argument, 1] == resource
            cards -= state.rates[0, resource] * (SWAPS[argument, 0] == resource)
        elif kind == Kind.ACCEPT or kind == Kind.TRADE:
            cards = state.gives[rival, resource] - state.asks[rival, resource]
        elif kind == Kind.DISCARD:
            cards = -1.0 * (argument == resource)
        elif kind == Kind.PLENTY:
            cards = PLENTY_CARDS[argument, resource]
        elif kind == Kind.MONOPOLY and argument == resource:
            for seat in range(1, state.options.players):
                cards += survey.hands[seat, resource]
        elif kind == Kind.STEAL:
            cards = survey.hands[rival, resource] / max(hand_size(survey.hands[rival]), 1.0)
        change[resource] = cards


@compiled
def hand_size(hand: Array) -> float:
    return float(hand[0] + hand[1] + hand[2] + hand[3] + hand[4])
