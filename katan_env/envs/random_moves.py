"""Random moves that depend on their own game alone, whatever else is in the batch."""

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..engine.chance import below
from ..engine.legal import legal_count, nth_legal
from ..jit.compiler import kernel
from ..support.arrays import Array


class RandomMoves:
    """It can be seated like an agent."""

    def __init__(self, batch: GameBatch) -> None:
        self._batch, self.streams = batch, np.zeros(len(batch), np.uint64)

    def sit_down(self, games: Array, seats: Array) -> None:
        pass

    def choose(self, games: Array, actions: Array) -> None:
        _pick_each(arrays_of(self._batch).states, self.streams, games, actions)


@kernel
def _pick_each(states: Array, streams: Array, games: Array, actions: Array) -> None:
    for game in games:
        actions[game] = nth_legal(states[game], below(streams, game, legal_count(states[game])))
