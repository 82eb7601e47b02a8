"""Trade with the bank and between players."""

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, clear_field
from ...support import Array
from ..action_ids import FIRST_ID, OFFER_ASKS, OFFER_GIVES, OFFER_RATIOS, SWAP_COUNT, SWAPS, Kind
from ..bits import bit
from ..components import BANK_SUPPLY, RESOURCES
from ..hands import pay_alike, show_cards, take_from_bank
from ..legal import allow, allow_each, allow_from, allow_one
from ..state import Option, Phase, Stance, State, covers, kinds_in, resume_turn, seat_after, total

_EVERY_RESOURCE = (1 << RESOURCES) - 1
_MOST_COUNTED = Option.OFFERS_PER_TURN.high - 1  # counts of offers stop here, so as to fit a byte


@compiled
def swaps(give: int, gets: int) -> int:
    """The rows of SWAPS, as bits, that give one resource for any other in the set `gets`."""
    earlier = bit(give) - 1
    return ((gets & earlier) | (gets >> 1 & ~earlier)) << (RESOURCES - 1) * give


@compiled
def allow_bank_trades(state: State) -> None:
    in_stock = kinds_in(state.bank)
    trades = 0
    for give in range(RESOURCES):
        has_enough = state.hands[state.active, give] >= state.rates[state.active, give]
        trades |= swaps(give, in_stock) * has_enough
    allow_each(state, Kind.BANK, trades)


@compiled
def trade_with_bank(state: State, swap: int) -> None:
    give, get = SWAPS[swap, 0], SWAPS[swap, 1]
    pay_alike(state, state.active, give, state.rates[state.active, give])
    take_from_bank(state, state.active, get, 1)


@compiled
def allow_proposals(state: State) -> None:
    """The actor's ways to begin an offer or a counter."""
    hand = state.hands[state.actor]
    for ratio in range(len(OFFER_RATIOS)):
        offers = 0
        for give in range(RESOURCES):
            offers |= swaps(give, _EVERY_RESOURCE) * (hand[give] >= OFFER_RATIOS[ratio, 0])
        allow_from(state, FIRST_ID[Kind.OFFER] + ratio * SWAP_COUNT, offers)
    allow_each(state, Kind.GIVE, kinds_in(hand))


@compiled
def allow_drafting(state: State) -> None:
    """A draft only grows: first what is given, leaving some resource to ask for, then the rest."""
    gives, asks = state.draft_gives, state.draft_asks
    is_asking = total(asks) > 0
    for resource in range(RESOURCES):
        can_give = state.hands[state.actor, resource] > gives[resource] and not is_asking
        leaves_one = bit_count(kinds_in(gives) | bit(resource)) < RESOURCES
        allow_one(state, Kind.GIVE, resource, can_give and leaves_one)
        allow_one(state, Kind.ASK, resource, gives[resource] == 0 and asks[resource] < BANK_SUPPLY)
    allow(state, Kind.PROPOSE, is_asking)


@compiled
def add_to_draft(state: State, side: Array, resource: int) -> None:
    side[resource] += 1
    state.is_drafting = True


@compiled
def propose_common(state: State, offer: int) -> None:
    for resource in range(RESOURCES):
        state.draft_gives[resource] = OFFER_GIVES[offer, resource]
        state.draft_asks[resource] = OFFER_ASKS[offer, resource]
    propose(state)


@compiled
def propose(state: State) -> None:
    """Announce the draft: as an offer in one's own turn, otherwise as a counter."""
    seat = state.actor
    for resource in range(RESOURCES):
        state.gives[seat, resource] = state.draft_gives[resource]
        state.asks[seat, resource] = state.draft_asks[resource]
        state.draft_gives[resource] = state.draft_asks[resource] = 0
    state.is_drafting = False
    if seat == state.active:
        remember_offer(state)
    take_stance(state, Stance.OFFERED if seat == state.active else Stance.COUNTERED)


@compiled
def remember_offer(state: State) -> None:
    state.offers_made = min(state.offers_made + 1, _MOST_COUNTED)
    for give in range(RESOURCES):
        for ask in range(RESOURCES):
            if state.gives[state.active, give] and state.asks[state.active, ask]:
                state.offered[give, ask] = min(state.offered[give, ask] + 1, _MOST_COUNTED)


@compiled
def allow_answers(state: State) -> None:
    allow(state, Kind.ACCEPT, covers(state.hands[state.actor], state.asks[state.active]))
    allow(state, Kind.DECLINE, True)
    allow_proposals(state)


@compiled
def accept(state: State) -> None:
    for resource in range(RESOURCES):
        state.gives[state.actor, resource] = state.asks[state.active, resource]
        state.asks[state.actor, resource] = state.gives[state.active, resource]
    take_stance(state, Stance.ACCEPTED)


@compiled
def take_stance(state: State, stance: Stance) -> None:
    """Record the actor's word, which shows that they hold what they would give, and move on."""
    state.stances[state.actor] = stance
    show_cards(state, state.actor, state.gives[state.actor])
    state.actor = seat_after(state, state.actor, 1)
    if state.actor != state.active:
        state.phase = Phase.ANSWER
        return
    state.phase = Phase.CHOOSE
    for steps in range(1, state.options.players):
        if is_willing(state, seat_after(state, state.active, steps)):
            return
    close_offer(state)


@compiled
def is_willing(state: State, seat: int) -> bool:
    return state.stances[seat] == Stance.ACCEPTED or state.stances[seat] == Stance.COUNTERED


@compiled
def allow_partners(state: State) -> None:
    for steps in range(1, state.options.players):
        seat = seat_after(state, state.active, steps)
        can_pay = covers(state.hands[state.active], state.asks[seat])
        allow_one(state, Kind.TRADE, steps - 1, is_willing(state, seat) and can_pay)
    allow(state, Kind.WITHDRAW, True)


@compiled
def trade_with(state: State, partner: int) -> None:
    show_cards(state, state.active, state.asks[partner])
    for resource in range(RESOURCES):
        gained = state.gives[partner, resource] - state.asks[partner, resource]
        state.hands[state.active, resource] += gained
        state.hands[partner, resource] -= gained
    close_offer(state)


@compiled
def close_offer(state: State) -> None:
    clear_field(state.stances)
    clear_field(state.gives)
    clear_field(state.asks)
    resume_turn(state)
