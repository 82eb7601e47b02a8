"""What the look-ahead asks of a network."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from ..features.candidates import MOST_STEPS

NO_ACTION = -1


class Favourites(NamedTuple):
    """A network's likeliest moves, with a row for each decision."""

    plans: Array  # by move, its action ids: several, for an offer that is composed card by card
    logits: Array  # by move, less the likeliest's; -inf where there are no more moves
    win_chances: Array  # clockwise from the seat that decides
    memories: Array  # what that seat then remembers

    @classmethod
    def blank(cls, memories: Array, count: int) -> Self:
        rows = len(memories)
        return cls(
            np.full((rows, count, MOST_STEPS), NO_ACTION),
            np.full((rows, count), -np.inf, np.float32),
            np.zeros((rows, SEATS), np.float32),
            memories.copy(),
        )


class Evaluator(Protocol):
    memory_size: int
    rows_at_once: int

    def favourites(
        self, views: Array, masks: Array, houses: Array, rows: Array, memories: Array, count: int
    ) -> Favourites:
        """The `count` likeliest moves in these rows. `memories` has a row for each of them.

        With a `count` of 1, only the plans and the memories need be filled in.
        """
