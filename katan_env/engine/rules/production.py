"""What a roll pays."""

import numpy as np

from ...jit.compiler import compiled
from ...jit.intrinsics import bit_count, zeros
from ..bits import Bitboard, bit, pop
from ..components import RESOURCES, SEATS
from ..hands import take_from_bank
from ..state import State
from ..topology import HEX_CORNER_BITS

_CLAIMS = RESOURCES * SEATS


@compiled
def hex_yield(state: State, seat: int, hex_: int) -> int:
    """One card for each settlement on the hex, and two for each city."""
    corners = HEX_CORNER_BITS[hex_]
    return bit_count(state.settlements[seat] & corners) + 2 * bit_count(
        state.cities[seat] & corners
    )


@compiled
def produce(state: State, number: int) -> None:
    hexes: Bitboard = state.hexes_by_number[number] & ~bit(state.robber)
    claims = zeros(_CLAIMS, np.int8)  # by resource, then seat
    claimed = 0
    while hexes:
        hex_, hexes = pop(hexes)
        resource = state.board.terrain[hex_]
        claimed |= bit(resource)
        for seat in range(SEATS):
            claims[resource * SEATS + seat] += hex_yield(state, seat, hex_)
    while claimed:
        kind, claimed = pop(claimed)
        demand = claimants = 0
        for seat in range(SEATS):
            demand += claims[kind * SEATS + seat]
            claimants += claims[kind * SEATS + seat] > 0
        supply = state.bank[kind]
        if demand <= supply or claimants == 1:
            for seat in range(SEATS):
                take_from_bank(state, seat, kind, min(claims[kind * SEATS + seat], supply))
