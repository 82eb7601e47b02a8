"""Returns, chained by game and seat.

Successive steps of one game belong to different seats, so a decision's future is the same seat's
next decision in the same game, and in the end that game's result as the seat sees it.
"""

import numpy as np

from katan_env.internal.engine import SEATS, kernel, zeros
from katan_env.support.arrays import Array

NOT_KEPT = -1
STEP = np.dtype(
    [
        ("decision", "i4"),  # its place in the log, or NOT_KEPT
        ("actor", "i1"),
        ("players", "i1"),
        ("winner", "i1"),  # -1 unless the step won the game
        ("has_ended", "?"),
        ("points", "f4", SEATS),  # at the end, as a share of those needed to win
    ]
)
_VALUES = 2 * SEATS
_ALL_VALUES = SEATS * _VALUES


@kernel
def chain_returns(
    steps: Array, forecasts: Array, decay: float, returns: Array, is_known: Array
) -> None:
    """Fill in each decision's λ-return, which has the shape of a forecast.

    A seat's last decision before a truncation, or before the rollout stops, has no known future.
    It is left out of training, and its forecast stands in for the rest of the game.
    """
    for game in range(steps.shape[1]):
        futures, has_future = zeros(_ALL_VALUES, np.float32), zeros(SEATS, np.bool_)
        for time in range(len(steps) - 1, -1, -1):
            step = steps[time, game]
            for seat in range(step.players if step.has_ended else 0):
                has_future[seat] = step.winner >= 0
                for row in range(SEATS):
                    other, is_seated = (seat + row) % step.players, row < step.players
                    futures[seat * _VALUES + row] = is_seated and other == step.winner
                    futures[seat * _VALUES + SEATS + row] = is_seated * step.points[other]
            if step.decision == NOT_KEPT:
                continue
            future = futures[step.actor * _VALUES :]
            is_known[step.decision] = has_future[step.actor]
            for value in range(_VALUES):
                guess = forecasts[step.decision, value // SEATS, value % SEATS]
                target = future[value] if has_future[step.actor] else guess
                returns[step.decision, value // SEATS, value % SEATS] = target
                future[value] = decay * target + (1 - decay) * guess
            has_future[step.actor] = True
