"""The cards that the seats hide from each other, for a critic or a loss."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.components import RESOURCES, SEATS
from ..engine.state import seat_after
from ..jit.compiler import kernel
from ..support import Array

TRUTH_SHAPE = (2, SEATS, RESOURCES)  # there are as many kinds of development card


class Truth(NamedTuple):
    """All hidden cards. Each is int8, (games, 4, 5), by seat clockwise from the one to decide."""

    hands: Any
    """Brick, lumber, wool, grain and ore."""
    cards: Any
    """Unplayed development cards, in the order of the observation's `Own.CARDS`."""


def cards_held(states: Array, games: Array) -> Array:
    """The fields of `Truth` side by side: int8, (games, *TRUTH_SHAPE)."""
    held = np.zeros((len(games), *TRUTH_SHAPE), np.int8)
    _write_cards(states, games, held)
    return held


@kernel
def _write_cards(states: Array, games: Array, held: Array) -> None:
    for row in range(len(games)):
        state = states[games[row]]
        for step in range(state.options.players):
            seat = seat_after(state, max(state.actor, 0), step)
            for kind in range(RESOURCES):
                held[row, 0, step, kind] = state.hands[seat, kind]
                held[row, 1, step, kind] = state.cards[seat, kind]
