"""Returns, chained by game and seat.

Successive steps of one game belong to different seats, so a decision's future is what its seat is
paid until its next decision in the same game, and then that decision's return.
"""

from typing import Any, NamedTuple

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import SEATS, kernel
from katan_env.support import checks
from katan_env.support.arrays import Array

NO_DECISION = -1


class Steps(NamedTuple):
    """What happened in a rollout, by step and game."""

    decisions: Array  # the index of the decision made, or NO_DECISION if no learner had a choice
    actors: Array
    terminated: Array
    truncated: Array
    players: Array  # by game alone


def lambda_returns(
    steps: Steps, rewards: Array, values: Array, decay: float, gamma: float = 1.0
) -> tuple[Array, Array]:
    """Each decision's λ-return, and whether it is known.

    `rewards` is by step, game and seat. `values` is by decision and seat, clockwise from the
    decider, and may stop after the decider's own. A seat's last decision before a truncation or
    the rollout's end has no known future: its value stands in for the rest.
    """
    rewards, values = (np.ascontiguousarray(each, np.float32) for each in (rewards, values))
    returns, is_known = np.empty_like(values), np.empty(len(values), bool)
    futures = np.zeros((len(steps.players), SEATS, values.shape[1]), np.float32)
    has_future = np.zeros((len(steps.players), SEATS), bool)
    _chain(steps, rewards, values, decay, gamma, futures, has_future, returns, is_known)
    return returns, is_known


@kernel
def _chain(
    steps: Steps,
    rewards: Array,
    values: Array,
    decay: float,
    gamma: float,
    futures: Array,
    has_future: Array,
    returns: Array,
    is_known: Array,
) -> None:
    rows = values.shape[1]
    for time in range(len(rewards) - 1, -1, -1):
        for game in range(len(steps.players)):
            future, players = futures[game], steps.players[game]
            has_ended = steps.terminated[time, game] or steps.truncated[time, game]
            for seat in range(players):
                if has_ended:
                    has_future[game, seat] = steps.terminated[time, game]
                for row in range(min(rows, players)):
                    paid = rewards[time, game, seat + row - players * (seat + row >= players)]
                    future[seat, row] = paid if has_ended else paid + future[seat, row]
            decision, seat = steps.decisions[time, game], steps.actors[time, game]
            if decision == NO_DECISION:
                continue
            is_known[decision] = has_future[game, seat]
            for row in range(rows):
                guess = values[decision, row]
                target = future[seat, row] if has_future[game, seat] else guess
                returns[decision, row] = target
                future[seat, row] = gamma * (decay * target + (1 - decay) * guess)
            has_future[game, seat] = True


class Advantages(NamedTuple):
    """By step and game."""

    advantages: Array
    returns: Array
    is_known: Array
    """False for a seat's last decision before a truncation or the last step: leave those out."""


def chain_advantages(
    actors: Any,
    values: Any,
    rewards: Any,
    terminated: Any,
    truncated: Any,
    *,
    gamma: float = 1.0,
    gae_lambda: float = 0.95,
) -> Advantages:
    """Generalised advantages for a rollout of a `GameBatch`, in which the seats take turns.

    Every argument has a row for each step and a column for each game, and `rewards` has a last axis
    of seats too. `actors` and `values` are from before the step, and the others from after it.
    `gamma` discounts from one decision of a seat to its next.
    """
    gamma, decay = (
        checks.number("gamma", gamma, 0, 1),
        checks.number("gae_lambda", gae_lambda, 0, 1),
    )
    paid = checks.as_array("rewards", rewards)
    if paid.ndim != 3 or not 2 <= paid.shape[2] <= SEATS or paid.dtype.kind not in "biuf":
        raise KatanError(
            f"rewards must be numbers by step, game and seat, not {paid.dtype} {paid.shape}"
        )
    shape, seats = paid.shape[:2], paid.shape[2]

    def by_step_and_game(name: str, given: Any, kinds: str, dtype: type) -> Array:
        array = checks.as_array(name, given)
        if array.shape != shape or array.dtype.kind not in kinds:
            raise KatanError(
                f"{name} must be {dtype.__name__} of shape {shape}, not {array.dtype} {array.shape}"
            )
        return np.array(array, dtype, order="C")

    deciders, guesses = (
        by_step_and_game("actors", actors, "iu", np.int64),
        by_step_and_game("values", values, "iuf", np.float32),
    )
    if ((deciders < -1) | (deciders >= seats)).any():
        raise KatanError(f"actors must be seats from 0 to {seats - 1}, or -1 in a finished game")
    ends = [
        by_step_and_game(*each, "biuf", bool)
        for each in (("terminated", terminated), ("truncated", truncated))
    ]
    has_actor = deciders >= 0
    decisions = np.where(has_actor, has_actor.cumsum().reshape(shape) - 1, NO_DECISION)
    steps = Steps(decisions, deciders, ends[0], ends[1], np.full(shape[1], seats))
    found, known = lambda_returns(steps, paid, guesses[has_actor][:, None], decay, gamma)
    returns, is_known = guesses.copy(), has_actor.copy()
    returns[has_actor], is_known[has_actor] = found.ravel(), known
    return Advantages(returns - guesses, returns, is_known)
