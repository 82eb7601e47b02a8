"""From what happened in a rollout to advantages, and to a target for each forecast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from ..networks.policy import Played
from .luck import worth_of_luck
from .returns import Steps, lambda_returns
from .task import Task

WIN_OVER_LOSS = 2  # in the environments, which pay 1 and -1


class Outcomes(NamedTuple):
    """By step and game."""

    rewards: Array  # and seat: what the batch paid
    winners: Array
    final_points: Array  # and seat: zero unless the step ended the game, and they are paid then
    luck: Array | None


class Targets(NamedTuple):
    """By decision. Those of seats go clockwise from the decider."""

    is_known: Array
    advantages: Array
    returns: Array
    wins: Array | None
    bonuses: Array | None


def find_targets(
    task: Task, steps: Steps, outcomes: Outcomes, played: Sequence[Played], pays_at_end: bool
) -> list[Targets]:
    """For each learner. Their decisions are numbered end to end in `steps`."""
    settings, worth = task.settings, task.worth
    values, win_chances, bonuses = (
        None if parts[0] is None else np.concatenate(parts)
        for parts in zip(*((p.values, p.win_chances, p.bonuses) for p in played), strict=True)
    )
    assert values is not None

    def returns_of(paid: Array, guesses: Array, decay: float, gamma: float = 1.0) -> Array:
        return lambda_returns(steps, paid, guesses, decay, gamma)[0]

    rewards, point_shares = outcomes.rewards, outcomes.final_points / task.full_points
    if not task.reward:  # a win pays 1, and a loss nothing
        is_over = steps.terminated[:, :, None] & (np.arange(SEATS) < steps.players[:, None])
        rewards = (rewards + is_over) / WIN_OVER_LOSS
        rewards += worth.bonus * point_shares * pays_at_end

    win_targets = bonus_targets = None
    if win_chances is not None:
        wins = (outcomes.winners[:, :, None] == np.arange(SEATS)).astype(np.float32)
        if outcomes.luck is not None:
            luck = worth_of_luck(steps, outcomes.luck, wins, win_chances)
            wins, rewards = wins - luck, rewards - (worth.win - worth.loss) * luck
        win_targets = returns_of(wins, win_chances, settings.value_lambda)
    if bonuses is not None and pays_at_end:
        bonus_targets = returns_of(point_shares, bonuses, settings.value_lambda)
    elif (
        bonuses is not None and win_chances is not None
    ):  # whatever the win leaves of each seat's return
        expected = worth.of(win_chances, bonuses) * (win_chances > 0)  # empty seats get nothing
        totals = returns_of(rewards, expected, settings.value_lambda, settings.gamma)
        bonus_targets = totals - worth.of(win_targets, 0) * (win_chances > 0)

    own = values[:, None]
    futures, is_known = lambda_returns(steps, rewards, own, settings.gae_lambda, settings.gamma)
    returns = returns_of(rewards, own, settings.value_lambda, settings.gamma)
    found = (is_known, futures[:, 0] - values, returns[:, 0], win_targets, bonus_targets)
    stops = np.cumsum([len(each.games) for each in played])
    return [
        Targets(*(None if each is None else each[start:stop] for each in found))  # type: ignore[arg-type]
        for start, stop in zip([0, *stops], stops, strict=False)
    ]
