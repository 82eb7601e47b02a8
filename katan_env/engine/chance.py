"""Random numbers (SplitMix64) that live inside the game they belong to."""

import numpy as np

from ..jit.compiler import compiled
from ..support import Array
from .components import RESOURCES
from .state import State, Stream, total

DRAW = -1  # in place of an outcome: let chance decide

_STEP = np.uint64(0x9E3779B97F4A7C15)
_STREAMS = len(Stream)


@compiled
def scramble(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def derive_seed(seed: int, branch: int) -> int:
    """A seed unrelated to `seed` and to its other branches."""
    mixed = scramble(scramble(np.uint64(seed) + _STEP) + np.uint64(branch) * _STEP)
    return np.int64(mixed >> np.uint64(1))  # type: ignore[return-value]


@compiled
def next_seed(seed: int) -> int:
    """The seed of the game that follows this one at the same table."""
    return derive_seed(seed, _STREAMS)


@compiled
def seed_streams(state: State, seed: int) -> None:
    state.seed = seed
    for stream in range(_STREAMS):
        state.streams[stream] = derive_seed(seed, stream)


@compiled
def below(streams: Array, stream: int, bound: int) -> int:
    streams[stream] += _STEP
    return (np.int64(scramble(streams[stream]) >> np.uint64(24)) * bound) >> 40  # type: ignore[return-value]


@compiled
def fraction(streams: Array, stream: int) -> float:
    return below(streams, stream, 1 << 22) / (1 << 22)


@compiled
def two_dice(streams: Array, stream: int) -> int:
    return 2 + below(streams, stream, 6) + below(streams, stream, 6)


@compiled
def pick_card(streams: Array, stream: int, counts: Array) -> int:
    """The kind of a card drawn blind from a hand or the deck."""
    rank = below(streams, stream, total(counts))
    for kind in range(RESOURCES - 1):
        rank -= counts[kind]
        if rank < 0:
            return kind
    return RESOURCES - 1


@compiled
def shuffle(streams: Array, stream: int, items: Array) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = below(streams, stream, last + 1)
        items[last], items[other] = items[other], items[last]
