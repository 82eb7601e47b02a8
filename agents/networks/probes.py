"""A few fixed decisions on which to try a network.

Checkpoints record their network's answers to these, so they must never change.
"""

import functools

import numpy as np

from katan_env import Game
from katan_env.internal.engine import KIND_OF
from katan_env.internal.games import cards_held, history_of, states_of
from katan_env.support import Array

# The table size, the move from which to look, and the phase to look for.
_WANTED = (
    *((2, 0, "setup"), (3, 5, "setup-road"), (4, 60, "main"), (4, 120, "robber")),
    *((4, 150, "answer"), (4, 330, "main"), (3, 150, "main"), (2, 200, "main")),
)


@functools.cache
def probe_decisions(events: int = 0) -> tuple[Array, ...]:
    """Observations, masks, hidden cards, and so many events."""
    found = []
    for seed, (players, first, phase) in enumerate(_WANTED):
        game, move = Game(players, seed=seed, offers_per_turn=1), 0
        while True:
            seen = game.observe(game.actor or 0)
            legal = np.flatnonzero(seen["action_mask"])
            if move >= first and game.phase == phase and len(legal) > 1:
                break
            kinds = np.unique(KIND_OF[legal])
            alike = legal[KIND_OF[legal] == kinds[move * move // 7 % len(kinds)]]
            game.step(alike[move * 31 % len(alike)])
            move += 1
        held = cards_held(states_of(game), np.zeros(1, np.int64))[0]
        window = history_of(game).seen_by(game.actor or 0, events)
        found.append((seen["observation"], seen["action_mask"] != 0, held, window))
    return tuple(map(np.stack, zip(*found, strict=True)))
