"""What a roll pays."""

import numpy as np

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, zeros
from ...jit.words import load_word, store_word
from ...support.arrays import Array
from ..bits import Bitboard, bit, pop
from ..components import RESOURCES, SEATS
from ..counts import Counts, at_least, count_of
from ..state import State
from ..topology import HEX_CORNER_BITS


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
