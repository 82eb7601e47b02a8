"""Resource cards changing hands in public."""

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import zeros
from ..jit.words import load_word
from ..support.arrays import Array
from .card_counting import show_cards
from .components import RESOURCES, Item
from .counts import at_least
from .state import State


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
