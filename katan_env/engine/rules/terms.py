"""What the house makes of the box: prices, the deck, and who wins with whom."""

from ...jit.compiler import compiled
from ...jit.intrinsics import load_word
from ...support import Array
from ..components import CARD_KINDS, COSTS, DECK, NOBODY, RESOURCES, Item
from ..house import DEAREST_PRICE, HOUSE_SIZE, LARGEST_DECK, House
from ..state import State, total

_ITEMS = len(Item)


@compiled
def price_of(house: Array, item: int, resource: int) -> int:
    return COSTS[item, resource] + house[House.COSTS + RESOURCES * item + resource]


@compiled
def index_house(state: State) -> None:
    """Work out once what every move would otherwise read from the house."""
    for item in range(_ITEMS):
        for resource in range(RESOURCES):
            state.costs[item, resource] = price_of(state.house, item, resource)
    for card in range(CARD_KINDS):
        state.whole_deck[card] = DECK[card] + state.house[House.CARD_DECK + card]
    columns = 0
    for start in range(0, HOUSE_SIZE, 8):
        columns |= load_word(state.house[start:])
    state.has_house = columns != 0


@compiled
def has_possible_terms(state: State) -> bool:
    is_possible = total(state.whole_deck) <= LARGEST_DECK
    for item in range(_ITEMS):
        is_possible &= 1 <= total(state.costs[item]) <= DEAREST_PRICE
    return is_possible and (state.options.players == 4 or not state.house[House.PARTNERS])


@compiled
def partner_of(state: State, seat: int) -> int:
    """The seat opposite, however the seats are turned; or NOBODY."""
    return seat ^ 2 if state.house[House.PARTNERS] and seat != NOBODY else NOBODY


@compiled
def are_allies(state: State, seat: int, other: int) -> bool:
    """The same seat, or partners. `other` may be NOBODY."""
    return seat == other or seat == partner_of(state, other)
