"""The set of legal action ids, which each topic of the rules adds to."""

from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import bit_count, lowest_bit, spread_bits
from ..support import Array
from .action_ids import ACTIONS, FIRST_ID, MASK_WORDS, NO_ACTION, Kind
from .bits import Bitboard, has
from .chance import below
from .state import State

_LAST_WORD_BITS = ACTIONS - 64 * (MASK_WORDS - 1)


@compiled
def allow_one(state: State, kind: Kind, argument: int, condition: bool) -> None:
    action = FIRST_ID[kind] + argument
    state.legal[action >> 6] |= condition << (action & 63)


@compiled
def allow(state: State, kind: Kind, condition: bool) -> None:
    allow_one(state, kind, 0, condition)


@compiled
def allow_from(state: State, first: int, arguments: Bitboard) -> None:
    word, shift = first >> 6, first & 63
    state.legal[word] |= arguments << shift
    if shift and word + 1 < MASK_WORDS:
        state.legal[word + 1] |= arguments >> (64 - shift)


@compiled
def allow_each(state: State, kind: Kind, arguments: Bitboard) -> None:
    allow_from(state, FIRST_ID[kind], arguments)


@compiled
def forbid_all(state: State) -> None:
    for word in range(MASK_WORDS):
        state.legal[word] = 0


@compiled
def is_legal(state: State, action: int) -> bool:
    return 0 <= action < ACTIONS and has(state.legal[action >> 6], action & 63)


@compiled
def legal_count(state: State) -> int:
    count = 0
    for word in range(MASK_WORDS):
        count += bit_count(state.legal[word])
    return count


@compiled
def nth_legal(state: State, rank: int) -> int:
    for word in range(MASK_WORDS):
        bits = state.legal[word]
        if rank < bit_count(bits):
            for _ in range(rank):
                bits &= bits - 1
            return 64 * word + lowest_bit(bits)
        rank -= bit_count(bits)
    return NO_ACTION


@compiled
def random_legal(state: State, streams: Array, stream: int) -> int:
    return nth_legal(state, below(streams, stream, legal_count(state)))


@compiled
def write_mask(state: State, mask: Array) -> None:
    # The partial last word goes first, flush with the end; whole words then overwrite its padding.
    spread_bits(state.legal[MASK_WORDS - 1] << (64 - _LAST_WORD_BITS), mask, ACTIONS - 64)
    for word in range(MASK_WORDS - 1):
        spread_bits(state.legal[word], mask, 64 * word)


@kernel
def fill_mask(states: Array, mask: Array) -> None:
    """Of the first game."""
    write_mask(states[0], mask)
