"""Random moves that depend on their own game alone, whatever else is in the batch."""

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..engine.chance import below
from ..engine.components import NOBODY
from ..engine.legal import legal_count, nth_legal
from ..engine.state import State
from ..jit.compiler import compiled, kernel
from ..seating.seats import Seated
from ..support.arrays import Array


class RandomMoves(Seated):
    def __init__(self, batch: GameBatch) -> None:
        self._batch, self.streams = batch, np.zeros(len(batch), np.uint64)

    def choose(self, games: Array, actions: Array) -> None:
        _pick_each(arrays_of(self._batch).states, self.streams, games, actions)

    def choose_for_rivals(self, learner: int, is_due: Array, actions: Array) -> bool:
        """Wherever another seat is to act, which it notes in `is_due`. Returns whether any is."""
        states = arrays_of(self._batch).states
        return _pick_for_rivals(states, self.streams, learner, is_due, actions)


@compiled
def _pick(state: State, streams: Array, game: int) -> int:
    return nth_legal(state, below(streams, game, legal_count(state)))


@kernel
def _pick_each(states: Array, streams: Array, games: Array, actions: Array) -> None:
    for game in games:
        actions[game] = _pick(states[game], streams, game)


@kernel
def _pick_for_rivals(
    states: Array, streams: Array, learner: int, is_due: Array, actions: Array
) -> bool:
    is_any_due = False
    for game in range(len(states)):
        is_due[game] = states[game].actor != learner and states[game].actor != NOBODY
        if is_due[game]:
            actions[game], is_any_due = _pick(states[game], streams, game), True
    return is_any_due
