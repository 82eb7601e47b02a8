"""Buying and playing development cards."""

from ...jit.compiler import compiled
from ..action_ids import PLENTY_CARDS, PLENTY_PAIRS, Kind
from ..bits import bit
from ..chance import DRAW, pick_card
from ..components import RESOURCES, Card, Item
from ..hands import can_afford, pay_for, show_resource, take_from_bank
from ..house import House
from ..legal import allow, allow_each, allow_one
from ..state import Phase, State, Stream, covers, kinds_in, resume_turn, total
from .awards import claim_largest_army
from .building import can_place_road, place_road


@compiled
def allow_buying(state: State) -> None:
    allow(state, Kind.BUY, can_afford(state, state.active, Item.CARD) & (total(state.deck) > 0))


@compiled
def buy(state: State, card: int) -> int:
    pay_for(state, state.active, Item.CARD)
    if card == DRAW:
        card = pick_card(state.streams, Stream.DECK, state.deck)
    state.deck[card] -= 1
    state.cards[state.active, card] += 1
    state.new_cards[card] += 1
    return card


@compiled
def is_ready(state: State, card: Card) -> bool:
    """The active player holds this card from an earlier turn."""
    return state.cards[state.active, card] > state.new_cards[card]


@compiled
def allow_cards(state: State) -> None:
    if state.card_played:
        return
    allow(state, Kind.KNIGHT, is_ready(state, Card.KNIGHT))
    if not (state.dice or state.options.progress_before_roll):
        return
    if is_ready(state, Card.ROAD_BUILDING):
        allow(state, Kind.ROAD_BUILDING, can_place_road(state, state.active))
    if is_ready(state, Card.MONOPOLY):
        allow_each(state, Kind.MONOPOLY, bit(RESOURCES) - 1)
    if is_ready(state, Card.PLENTY):
        for pair in range(PLENTY_PAIRS):
            allow_one(state, Kind.PLENTY, pair, covers(state.bank, PLENTY_CARDS[pair]))
        if total(state.bank) == 1:
            allow_each(state, Kind.PLENTY, kinds_in(state.bank) << PLENTY_PAIRS)


@compiled
def spend_card(state: State, card: Card) -> None:
    state.cards[state.active, card] -= 1
    state.played[state.active, card] += 1
    state.card_played = True


@compiled
def play_knight(state: State) -> None:
    spend_card(state, Card.KNIGHT)
    claim_largest_army(state, state.active)
    if not state.house[House.NO_ROBBER]:
        state.phase = Phase.ROBBER


@compiled
def play_road_building(state: State) -> None:
    spend_card(state, Card.ROAD_BUILDING)
    state.free_roads = 2
    state.phase = Phase.FREE_ROADS


@compiled
def place_free_road(state: State, edge: int) -> None:
    place_road(state, state.active, edge)
    state.free_roads -= 1
    if state.free_roads == 0 or not can_place_road(state, state.active):
        state.free_roads = 0
        resume_turn(state)


@compiled
def play_plenty(state: State, choice: int) -> None:
    spend_card(state, Card.PLENTY)
    for resource in range(RESOURCES):
        take_from_bank(state, state.active, resource, PLENTY_CARDS[choice, resource])


@compiled
def play_monopoly(state: State, resource: int) -> None:
    spend_card(state, Card.MONOPOLY)
    show_resource(state, resource)
    for seat in range(state.options.players):
        if seat != state.active:
            state.hands[state.active, resource] += state.hands[seat, resource]
            state.hands[seat, resource] = 0
