"""Which moves our agents consider, and what each would do to the hand.

A candidate is an action id or, from ACTIONS on, a mixed offer: two different cards for one, or one
for two different cards. Those take four actions, as the offer is composed card by card.
"""

from itertools import combinations

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import compiled, zeros
from katan_env.internal.engine import RESOURCES, SEATS, Item, Kind, Own, Player, State, Turn, View
from katan_env.support import Array

from .survey import ITEMS, Survey

OFFERS_TRIED = 3  # by our agents in a turn, even where the rules set no limit
Move = tuple[int, int, int, Array]  # a candidate's kind, argument, rival, and change to the hand

_ONE = np.eye(RESOURCES, dtype=np.int8)
_PAIR_AND_ONE = [
    (_ONE[first] + _ONE[second], _ONE[other])
    for first, second in combinations(range(RESOURCES), 2)
    for other in range(RESOURCES)
    if other not in (first, second)
]
_MIXED = [*_PAIR_AND_ONE, *(terms[::-1] for terms in _PAIR_AND_ONE)]
_MIXED_STEPS = np.array([engine.compose(gives, asks) for gives, asks in _MIXED])
MOST_STEPS = _MIXED_STEPS.shape[1]

# The common offers, then the mixed ones.
PROPOSAL_GIVES = np.array([*engine.OFFER_GIVES, *(gives for gives, _ in _MIXED)], np.int8)
PROPOSAL_ASKS = np.array([*engine.OFFER_ASKS, *(asks for _, asks in _MIXED)], np.int8)
_TERMS = np.stack(
    [f(side, axis=1) for side in (PROPOSAL_GIVES, PROPOSAL_ASKS) for f in (np.max, np.argmax)],
    axis=1,
)
CANDIDATES = engine.ACTIONS + len(_MIXED)
CANDIDATE_KIND = np.append(engine.KIND_OF, np.full(len(_MIXED), Kind.OFFER))
CANDIDATE_ARGUMENT = np.append(engine.ARGUMENT_OF, len(engine.OFFER_GIVES) + np.arange(len(_MIXED)))

# Each proposal's sides as `card_bits`, and a bit for each pair of a resource given and one asked.
_PROPOSALS, _FIRST_CARDS = len(PROPOSAL_GIVES), (1 << RESOURCES) - 1
_SIDES = np.zeros(_PROPOSALS, [(name, "i8") for name in ("gives", "asks", "pairs", "cards")])
for _name, _flags in {
    "gives": np.hstack([PROPOSAL_GIVES > 0, PROPOSAL_GIVES > 1]),
    "asks": np.hstack([PROPOSAL_ASKS > 0, PROPOSAL_ASKS > 1]),
    "pairs": (PROPOSAL_GIVES[:, :, None] * PROPOSAL_ASKS[:, None] > 0).reshape(_PROPOSALS, -1),
}.items():
    _SIDES[_name] = _flags @ (1 << np.arange(_flags.shape[1]))
_SIDES["cards"] = (PROPOSAL_GIVES + PROPOSAL_ASKS).sum(axis=1)


@compiled
def offer_terms(offer: int) -> tuple[int, int, int, int]:
    """The count and resource given, then those asked. Of a mixed side, its first card."""
    return _TERMS[offer, 0], _TERMS[offer, 1], _TERMS[offer, 2], _TERMS[offer, 3]


@compiled
def has_offered_enough(view: View, mask: Array) -> bool:
    """Whether to make no more offers. The seat can then end its turn, so it has a move."""
    return view.turn[Turn.OFFERS_MADE] >= OFFERS_TRIED and mask[engine.FIRST_ID[Kind.END]] != 0


@compiled
def stop_endless_offers(view: View, mask: Array) -> None:
    """Where the rules set no limit, a network could repeat a declined offer for ever."""
    is_unlimited = view.options[engine.Option.OFFERS_PER_TURN] == engine.UNLIMITED_OFFERS
    if is_unlimited and has_offered_enough(view, mask):
        for action in range(engine.ACTIONS):
            mask[action] *= engine.KIND_OF[action] < Kind.OFFER


@compiled
def is_worth_proposing(view: View, offer: int) -> bool:
    """Small offers that some rival might pay; small counters that keep what the offer asked for."""
    given, give, asked, ask = offer_terms(offer)
    if given > 2 or asked > 2:
        return False
    is_counter = view.turn[Turn.PHASE + engine.Phase.ANSWER]
    if not is_counter and view.turn[Turn.OFFERS_MADE] >= OFFERS_TRIED:
        return False
    for seat in range(1, len(view.players)):
        if view.players[seat, Player.AT_MOST + ask] < asked:
            continue
        if not is_counter:
            return True
        if view.players[seat, Player.ACTIVE] and view.offer[seat, engine.Offer.ASKS + give]:
            return given == asked == 1 and not view.offer[seat, engine.Offer.GIVES + ask]
    return False


@compiled
def list_candidates(view: View, mask: Array, candidates: Array) -> int:
    """Returns how many there are: at least one, unless the mask is empty."""
    count, last_legal = 0, -1
    for action in range(engine.ACTIONS):
        if not mask[action]:
            continue
        kind, last_legal = engine.KIND_OF[action], action
        if kind == Kind.GIVE or kind == Kind.ASK:
            continue
        if kind != Kind.OFFER or is_worth_proposing(view, engine.ARGUMENT_OF[action]):
            candidates[count] = action
            count += 1
    if count == 0 and last_legal >= 0:  # inside a draft that someone else began
        candidates[0] = last_legal
        return 1
    return count


@compiled
def cards_drafted(view: View) -> int:
    gives, asks = view.own[Own.DRAFT_GIVES + 0 :], view.own[Own.DRAFT_ASKS + 0 :]
    return engine.total(gives) + engine.total(asks)


@compiled
def next_action(view: View, candidate: int) -> int:
    """The action id that plays a candidate, or the next card of it."""
    if candidate < engine.ACTIONS:
        return candidate + 0
    return _MIXED_STEPS[candidate - engine.ACTIONS, min(cards_drafted(view), 3)]


@compiled
def write_steps(view: View, candidate: int, actions: Array) -> None:
    """All the action ids that are still needed to play a candidate."""
    actions[0], drafted = next_action(view, candidate), cards_drafted(view)
    for step in range(drafted + 1, MOST_STEPS if candidate >= engine.ACTIONS else 0):
        actions[step - drafted] = _MIXED_STEPS[candidate - engine.ACTIONS, step]


@compiled
def card_bits(counts: Array, first: int) -> int:
    """A bit for each resource of which there is a card, and above those, a second card."""
    bits = 0
    for resource in range(RESOURCES):
        count = counts[first + resource]
        bits |= (count > 0) << resource | (count > 1) << RESOURCES + resource
    return bits


@compiled
def might_pay(view: View, seat: int, offer: int) -> bool:
    """For an offer that asks for at most two of a resource."""
    return not _SIDES[offer].asks & ~card_bits(view.players[seat], Player.AT_MOST + 0)


@compiled
def find_proposals(view: View, house: Array, is_fit: Array) -> None:
    """Small offers that a rival might pay, and that were not tried in this turn; small counters.

    Unless one card goes for one, it must ask for cards that it is short of.
    """
    asker = wanted = untried = 0
    payable = zeros(SEATS, np.int64)
    for seat in range(1, SEATS):
        asker = seat if view.players[seat, Player.ACTIVE] else asker
        payable[seat] = card_bits(view.players[seat], Player.AT_MOST + 0)
    if not asker and view.turn[Turn.OFFERS_MADE] >= OFFERS_TRIED:
        return
    for resource in range(RESOURCES):
        for item in range(ITEMS):
            price = engine.price_of(house, item, resource)
            wanted |= (view.own[Own.HAND + resource] < price) << resource
    for pair in range(RESOURCES * RESOURCES):
        untried |= (view.turn[Turn.OFFERED + pair] == 0) << pair
    held = card_bits(view.own, Own.HAND + 0)
    asked_for = card_bits(view.offer[asker], engine.Offer.ASKS + 0)
    for offer in range(len(_SIDES)):
        terms = _SIDES[offer]
        if terms.cards > 3 or terms.gives & ~held:
            continue
        if asker:
            is_open = terms.gives & asked_for != 0 and not terms.asks & ~payable[asker]
        else:
            is_open = False
            for seat in range(1, SEATS):
                is_open |= terms.pairs & untried != 0 and not terms.asks & ~payable[seat]
        is_fit[offer] = is_open and (terms.cards == 2 or not terms.asks & _FIRST_CARDS & ~wanted)


@compiled
def continues_draft(view: View, mask: Array, mixed: int, drafted: int) -> bool:
    if drafted > 3 or not mask[_MIXED_STEPS[mixed, drafted]]:
        return False
    for step in range(drafted):
        action = _MIXED_STEPS[mixed, step]
        side = Own.DRAFT_GIVES + 0 if engine.KIND_OF[action] == Kind.GIVE else Own.DRAFT_ASKS + 0
        if not view.own[side + engine.ARGUMENT_OF[action]]:
            return False
    return True


@compiled
def list_wider_candidates(view: View, mask: Array, house: Array, candidates: Array) -> int:
    """Those of features version 2: more offers and counters, and no going back on an offer."""
    must_trade, drafted, count = False, cards_drafted(view), 0
    for seat in range(1, SEATS):
        has_accepted = view.offer[seat, engine.Offer.STANCE + engine.Stance.ACCEPTED - 1] > 0
        must_trade |= has_accepted and mask[engine.FIRST_ID[Kind.TRADE] + seat - 1] > 0
    may_propose, is_fit = drafted > 0, zeros(_PROPOSALS, np.bool_)
    for resource in range(RESOURCES):
        may_propose |= mask[engine.FIRST_ID[Kind.GIVE] + resource] > 0
    if may_propose:
        find_proposals(view, house, is_fit)
    for action in range(0 if drafted else engine.ACTIONS):
        if not mask[action]:
            continue
        kind = engine.KIND_OF[action]
        if kind == Kind.GIVE or kind == Kind.ASK or (kind == Kind.WITHDRAW and must_trade):
            continue
        if kind != Kind.OFFER or is_fit[engine.ARGUMENT_OF[action]]:
            candidates[count] = action
            count += 1
    for mixed in range(CANDIDATES - engine.ACTIONS if may_propose else 0):
        offer = CANDIDATE_ARGUMENT[engine.ACTIONS + mixed]
        if is_fit[offer] and continues_draft(view, mask, mixed, drafted):
            candidates[count] = engine.ACTIONS + mixed
            count += 1
    return count if count else list_candidates(view, mask, candidates)


@compiled
def rival_in(state: State, kind: int, argument: int) -> int:
    """The seat that an action deals with, or 0 if there is none."""
    if kind == Kind.STEAL or kind == Kind.TRADE:
        return argument + 1
    return state.active if state.phase == engine.Phase.ANSWER else 0


@compiled
def write_change(state: State, survey: Survey, kind: int, argument: int, change: Array) -> None:
    """The expected change to the observer's hand, were an offer to be taken."""
    rival = rival_in(state, kind, argument)
    is_free = state.phase != engine.Phase.MAIN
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
