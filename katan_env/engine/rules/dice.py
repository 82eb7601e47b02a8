"""A roll: where it comes from, which is two dice or a deck of their outcomes, and what it pays."""

import numpy as np

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, load_word, store_word, zeros
from ...support import Array
from ..bits import Bitboard, Counts, at_least, bit, count_of, pop
from ..chance import below, two_dice
from ..components import PIPS, RESOURCES, SEATS
from ..house import House
from ..state import State
from ..topology import HEX_CORNER_BITS

OUTCOMES = 36
_CARDS_OF = House.DICE_LEFT - 2  # plus a total, the column of its cards


@compiled
def ways_to_roll(house: Array, total: int) -> int:
    return house[_CARDS_OF + total] if house[House.DICE_DECK] else PIPS[total]


@compiled
def ways_in_all(house: Array) -> int:
    ways = 0
    for total in range(2, 13):
        ways += ways_to_roll(house, total)
    return ways


@compiled
def roll_chance(house: Array, total: int) -> float:
    """That the next roll is this total, from 2 to 12."""
    return ways_to_roll(house, total) / ways_in_all(house)


@compiled
def draw_roll(house: Array, streams: Array, stream: int) -> int:
    if not house[House.DICE_DECK]:
        return two_dice(streams, stream)
    rank = below(streams, stream, ways_in_all(house))
    for total in range(2, 12):
        rank -= house[_CARDS_OF + total]
        if rank < 0:
            return total
    return 12


@compiled
def spend_roll(house: Array, total: int) -> None:
    """The deck is made whole at once, so that it always shows the odds of the next roll."""
    if house[House.DICE_DECK]:
        house[_CARDS_OF + total] -= 1
        if OUTCOMES - ways_in_all(house) >= house[House.DICE_DECK]:
            fill_dice_deck(house)


@compiled
def fill_dice_deck(house: Array) -> None:
    for total in range(2, 13):
        house[_CARDS_OF + total] = PIPS[total] * (house[House.DICE_DECK] > 0)


@compiled
def has_possible_dice_deck(house: Array) -> bool:
    is_on, is_possible = house[House.DICE_DECK] > 0, True
    for total in range(2, 13):
        is_possible &= house[_CARDS_OF + total] <= PIPS[total] * is_on
    return is_possible and (not is_on or OUTCOMES - ways_in_all(house) < house[House.DICE_DECK])


@compiled
def hex_yield(state: State, seat: int, hex_: int) -> int:
    """One card for each settlement on the hex, and two for each city."""
    settlements = bit_count(state.settlements[seat] & HEX_CORNER_BITS[hex_])
    return settlements + 2 * bit_count(state.cities[seat] & HEX_CORNER_BITS[hex_])


@compiled
def produce(state: State, number: int) -> None:
    hexes: Bitboard = state.hexes_by_number[number] & ~bit(state.robber)
    claims = zeros(SEATS, np.int64)  # the Counts of each seat
    while hexes:
        hex_, hexes = pop(hexes)
        for seat in range(SEATS):
            claims[seat] += hex_yield(state, seat, hex_) << 8 * state.board.terrain[hex_]
    demand = claims[0] + claims[1] + claims[2] + claims[3]
    if not at_least(load_word(state.bank), demand):
        demand = ration(state, claims)
    # The words of the hands overlap, so all are read before the first is written.
    for seat in range(SEATS):
        claims[seat] += load_word(state.hands[seat])
    store_word(state.bank, 0, load_word(state.bank) - demand)
    for seat in range(SEATS):
        store_word(state.hands[seat], 0, claims[seat])


@compiled
def ration(state: State, claims: Array) -> Counts:
    """What the bank cannot pay in full goes to nobody, unless one seat alone claims it.

    Cuts the claims, and returns what is left of them in all.
    """
    for kind in range(RESOURCES):
        demand = claimants = 0
        for seat in range(SEATS):
            demand += count_of(claims[seat], kind)
            claimants += count_of(claims[seat], kind) > 0
        supply = state.bank[kind] if demand <= state.bank[kind] or claimants == 1 else 0
        for seat in range(SEATS):
            claims[seat] -= max(count_of(claims[seat], kind) - supply, 0) << 8 * kind
    return claims[0] + claims[1] + claims[2] + claims[3]
