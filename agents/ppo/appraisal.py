"""From what happened in a rollout to advantages and value targets."""

from typing import NamedTuple

import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from .luck import worth_of_luck
from .returns import Steps, lambda_returns
from .settings import PPOSettings

_WIN_OVER_LOSS = 2  # in the environments, which pay 1 and -1


class Outcomes(NamedTuple):
    """By step and game."""

    rewards: Array  # and seat: what the batch paid
    winners: Array
    final_points: Array  # and seat: zero unless the step ended the game
    luck: Array | None


def batch_shaping(settings: PPOSettings, is_scorer: bool) -> float:
    """A scorer forecasts final points. Other networks learn faster if points pay as they come."""
    return 0.0 if is_scorer or settings.reward else _WIN_OVER_LOSS * settings.point_reward


def appraise(
    settings: PPOSettings, steps: Steps, outcomes: Outcomes, values: Array
) -> tuple[Array, Array, Array]:
    """Each decision's advantage, the target of its values, and whether they are known."""
    is_seated = np.arange(SEATS) < steps.players[:, None]
    is_over = (steps.terminated[:, :, None] & is_seated).astype(np.float32)
    if values.shape[1] == 1:
        paid = (
            outcomes.rewards if settings.reward else (outcomes.rewards + is_over) / _WIN_OVER_LOSS
        )
        rewards, worth = paid[:, :, None], [1.0]
    else:
        wins = (outcomes.winners[:, :, None] == np.arange(SEATS)).astype(np.float32)
        if settings.reward:
            bonuses, worth = (
                outcomes.rewards - (_WIN_OVER_LOSS * wins - is_over),
                [_WIN_OVER_LOSS, 1.0],
            )
        else:
            bonuses = outcomes.final_points / np.float32(settings.points_to_win)
            worth = [1.0, settings.point_reward * settings.points_to_win]
        if outcomes.luck is not None:
            wins -= worth_of_luck(steps, outcomes.luck, wins, values[:, 0])
        rewards = np.stack([wins, bonuses], axis=2)
    own, rewards = np.ascontiguousarray(values[:, :, :1]), np.ascontiguousarray(rewards)
    returns, is_known = lambda_returns(steps, rewards, own, settings.gae_lambda)
    targets, _ = lambda_returns(steps, rewards, values, settings.value_lambda)
    return ((returns - own)[:, :, 0] * np.array(worth, np.float32)).sum(axis=1), targets, is_known
