"""Sets of places, and counts of cards, each as one integer.

Each count is a byte. The three bytes above them hold whatever came next in the state, and do no
harm: sums and differences only ever carry upwards.
"""

from typing import TypeAlias

from ..jit.compiler import compiled
from ..jit.intrinsics import lowest_bit

Bitboard: TypeAlias = int
Counts: TypeAlias = int

ONE_OF_EACH = 0x01_0101_0101
ONLY_COUNTS = 0xFF * ONE_OF_EACH
_SIGNS = 0x80 * ONE_OF_EACH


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


@compiled
def count_of(counts: Counts, kind: int) -> int:
    return counts >> 8 * kind & 0xFF


@compiled
def sum_of(counts: Counts) -> int:
    """Multiplying adds all five bytes up in the fifth."""
    return counts * ONE_OF_EACH >> 32 & 0xFF


@compiled
def at_least(held: Counts, needed: Counts) -> bool:
    """A count that falls short borrows its own sign bit."""
    return (held | _SIGNS) - needed & _SIGNS == _SIGNS
