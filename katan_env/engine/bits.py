"""Sets of corners or hexes as the bits of one integer."""

from typing import TypeAlias

from ..jit.compiler import compiled
from ..jit.intrinsics import lowest_bit

Bitboard: TypeAlias = int


@compiled
def bit(member: int) -> Bitboard:
    return 1 << member


@compiled
def has(bits: Bitboard, member: int) -> bool:
    return (bits >> member) & 1 != 0


@compiled
def pop(bits: Bitboard) -> tuple[int, Bitboard]:
    """The lowest member, and the set without it."""
    return lowest_bit(bits), bits & (bits - 1)


def members(bits: Bitboard) -> list[int]:
    bits = int(bits)
    return [member for member in range(bits.bit_length()) if bits >> member & 1]
