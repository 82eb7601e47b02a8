"""Returns, chained by game and seat.

Successive steps of one game belong to different seats, so a decision's future is what its seat is
paid until its next decision in the same game, and then that decision's return.
"""

from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.compiler import kernel
from katan_env.internal.engine import SEATS
from katan_env.support import Array, KatanError, checks

NO_DECISION = -1


class Steps(NamedTuple):
    """What happened in a rollout, by step and game."""

    decisions: Array  # the index of the decision made, or NO_DECISION if no learner had a choice
    actors: Array
    terminated: Array
    truncated: Array
    players: Array  # by game alone


class Chains(NamedTuple):
    """By decision, but for the first."""

    latest: Array  # by step, game and seat: the seat's last decision in this game so far, if any
    next: Array  # the same seat's next decision in the same game, if any
    terminated: Array  # whether the game was won before that
    episodes: Array  # a number for each seat of each game

    @property
    def truncated(self) -> Array:
        """Such a decision has no known future. Its value stands in for the rest."""
        return np.asarray((self.next == NO_DECISION) & ~self.terminated)


def chain(steps: Steps, count: int, games_before: Array | None = None) -> Chains:
    """Of `count` decisions. `games_before` says how many games each table had finished."""
    latest = np.empty((*steps.actors.shape, SEATS), np.int32)
    following, terminated = np.full(count, NO_DECISION), np.zeros(count, bool)
    finished = np.zeros_like(steps.players) if games_before is None else games_before.copy()
    _link(steps, finished, chains := Chains(latest, following, terminated, np.empty(count, int)))
    return chains


@kernel
def _link(steps: Steps, finished: Array, chains: Chains) -> None:
    games = len(steps.players)
    for time in range(len(steps.actors)):
        for game in range(games):
            latest, decision = chains.latest[time, game], steps.decisions[time, game]
            fresh = time == 0 or steps.terminated[time - 1, game] or steps.truncated[time - 1, game]
            finished[game] += fresh and time > 0
            for seat in range(SEATS):
                latest[seat] = NO_DECISION if fresh else chains.latest[time - 1, game, seat]
            if decision != NO_DECISION:
                seat = steps.actors[time, game]
                if latest[seat] != NO_DECISION:
                    chains.next[latest[seat]] = decision
                latest[seat] = decision
                chains.episodes[decision] = (finished[game] * games + game) * SEATS + seat
            for seat in range(SEATS if steps.terminated[time, game] else 0):
                if latest[seat] != NO_DECISION:
                    chains.terminated[latest[seat]] = True


def until_next(steps: Steps, chains: Chains, amounts: Array, seats: int = 1) -> Array:
    """Amounts by step, game and seat, added up from each decision until its seat's next.

    A row has those of so many seats, clockwise from the decider.
    """
    sums = np.zeros((len(chains.next), seats), np.float32)
    _add_up(chains.latest, steps.players, np.ascontiguousarray(amounts, np.float32), sums)
    return sums


@kernel
def _add_up(latest: Array, players: Array, amounts: Array, sums: Array) -> None:
    for time in range(len(amounts)):
        for game in range(len(players)):
            size = players[game]
            for seat in range(size):
                decision = latest[time, game, seat]
                for step in range(min(sums.shape[1], size) if decision != NO_DECISION else 0):
                    other = seat + step - size * (seat + step >= size)
                    sums[decision, step] += amounts[time, game, other]


def lambda_returns(
    next_rows: Array, terminated: Array, rewards: Array, values: Array, decay: Any, gamma: float
) -> Array:
    """By decision, in the shape of `values` and `rewards`. A truncated one gets its own value."""
    count, returns = len(values), np.array(values, np.float32, order="C")
    if len(next_rows) != count or len(terminated) != count or (next_rows >= count).any():
        raise KatanError("`next` and `terminated` must have a row for each decision")
    paid, guesses, decays = (
        np.ascontiguousarray(each, np.float32).reshape(count, -1 if count else 1)
        for each in (rewards, values, np.broadcast_to(decay, count))
    )
    links = np.asarray(next_rows, np.int64), np.asarray(terminated, bool)
    _look_back(*links, paid, guesses, decays, float(gamma), returns.reshape(guesses.shape))
    return returns


@kernel
def _look_back(
    next_rows: Array,
    terminated: Array,
    rewards: Array,
    values: Array,
    decays: Array,
    gamma: float,
    returns: Array,
) -> None:
    for row in range(len(returns) - 1, -1, -1):
        later = next_rows[row]
        for column in range(returns.shape[1]):
            if later >= 0:
                guess = values[later, column]
                future = guess + decays[later, 0] * (returns[later, column] - guess)
                returns[row, column] = rewards[row, column] + gamma * future
            elif terminated[row]:
                returns[row, column] = rewards[row, column]


class Advantages(NamedTuple):
    advantages: Array
    returns: Array
    is_known: Array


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
    """GAE for T steps of a `GameBatch` of N games, along each seat's own decisions.

    `actors` and `values` (T, N) are from before each step; `rewards` (T, N, seats), `terminated`
    and `truncated` (T, N) from after it. `gamma` discounts from one decision of a seat to its next.

    Returns:
        `advantages`, `returns` and `is_known`, each (T, N). The last is false for a seat's last
            decision before a truncation or the last step: leave those out of your loss.
    """
    gamma = checks.number("gamma", gamma, 0, 1)
    decay = checks.number("gae_lambda", gae_lambda, 0, 1)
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

    deciders = by_step_and_game("actors", actors, "iu", np.int64)
    guesses = by_step_and_game("values", values, "iuf", np.float32)
    if ((deciders < -1) | (deciders >= seats)).any():
        raise KatanError(f"actors must be seats from 0 to {seats - 1}, or -1 in a finished game")
    terminated = by_step_and_game("terminated", terminated, "biuf", bool)
    truncated = by_step_and_game("truncated", truncated, "biuf", bool)
    has_actor = deciders >= 0
    decisions = np.where(has_actor, has_actor.cumsum().reshape(shape) - 1, NO_DECISION)
    steps = Steps(decisions, deciders, terminated, truncated, np.full(shape[1], seats))
    chains, own = chain(steps, int(has_actor.sum())), guesses[has_actor]
    paid = until_next(steps, chains, paid)[:, 0]
    returns, is_known = guesses.copy(), has_actor.copy()
    returns[has_actor] = lambda_returns(chains.next, chains.terminated, paid, own, decay, gamma)
    is_known[has_actor] = ~chains.truncated
    return Advantages(returns - guesses, returns, is_known)
