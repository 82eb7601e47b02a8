"""What is noted of each game, and the compiled bookkeeping between two steps."""

import numpy as np

from katan_env.internal.compiler import kernel
from katan_env.internal.engine import ARGUMENT_OF, KIND_OF, NOBODY, SEATS, STANDING, Kind, Phase
from katan_env.support.arrays import Array

NO_CHOICE = -1  # in place of an action: the game is over, or its player has not been asked yet

ACTIVITY = ("offers", "player_trades", "bank_trades", "decisions", "fallbacks")
# What a language model used
USAGE = (
    "replies",
    "replies_cut_off",
    "replies_refused",
    "replies_failed",
    "prompt_tokens",
    "completion_tokens",
)
RESULT = np.dtype(
    [
        ("winner", "i8"),  # a seat, or -1 if the game was truncated
        ("first", "i8"),  # the seat that took the first turn
        ("turns", "i8"),
        ("standing", STANDING),
        *((name, "i8", SEATS) for name in (*ACTIVITY, *USAGE)),
    ]
)


@kernel
def count_activity(states: Array, actions: Array, results: Array) -> None:
    """Note the actions that are about to be played."""
    for game in range(len(states)):
        state, result, action = states[game], results[game], actions[game]
        if state.actor == NOBODY or action == NO_CHOICE:
            continue
        seat, kind = state.actor, KIND_OF[action]
        result.decisions[seat] += 1
        if kind == Kind.BANK:
            result.bank_trades[seat] += 1
        elif kind == Kind.TRADE:
            result.player_trades[seat] += 1
            result.player_trades[(seat + ARGUMENT_OF[action] + 1) % state.options.players] += 1
        elif (kind == Kind.OFFER or kind == Kind.PROPOSE) and state.phase == Phase.MAIN:
            result.offers[seat] += 1
