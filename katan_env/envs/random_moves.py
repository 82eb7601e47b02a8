"""Random moves that depend on their own game alone, whatever else is in the batch."""

from ..engine.chance import below
from ..engine.legal import legal_count, nth_legal
from ..jit.compiler import kernel
from ..support.arrays import Array


@kernel
def pick_each(states: Array, streams: Array, games: Array, actions: Array) -> None:
    """A legal action for each of these games, drawn from the stream of the same index."""
    for row in range(len(games)):
        state = states[games[row]]
        actions[row] = nth_legal(state, below(streams, games[row], legal_count(state)))
