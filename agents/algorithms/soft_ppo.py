"""PPO that explores widely, yet judges a move as if its likeliest ones followed, as champion-3 did.

At the optimum of an entropy bonus, a move's logit is its advantage over that bonus's weight. So the
logits say what each exploring move cost, and earlier advantages get that back, as in Q*(λ)
(Harutyunyan and others, 2016, arXiv:1602.04951). Otherwise a soft policy shuns plans of several
moves. The values get nothing back: its errors would add up, until it paid never to end a game.
"""

from typing import Any

import numpy as np
from torch import Tensor

from katan_env.internal.engine import ACTIONS
from katan_env.observation import Option, Player, tensors
from katan_env.support import Array

from ..networks.policy import Evaluation
from .algorithm import Batch, Rollout
from .ppo import PPO

_STAGES, _LEAST_DOUBT = 6, 0.015
_HASTE = 0.03  # more for a reward in hand than for its forecast, or a sure winner would never end


class SoftPPO(PPO):
    """PPO for a large entropy bonus, whose advantages get back what exploring cost, as in Q*(λ).

    Each advantage is divided by its expected spread, since endgames swing most. Where a game is
    decided, the bonus would make play random, so it fades. A `teacher` gives moves only there.
    Under a `reward` function the values do not say who wins, so both act in every position.
    """

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        config, values, known = self.config, rollout.values, ~rollout.truncated
        rewards, decay = rollout.rewards - rollout.luck, (config.gae_lambda, config.gamma)
        chances = np.full_like(values, 0.5) if config.reward else values
        doubts = (chances * (1 - chances)).clip(0) + _LEAST_DOUBT
        errors = rollout.lambda_returns(rewards, values, *decay) - values
        spreads = _spreads(rollout, doubts, errors)
        weight = config.entropy + rollout.progress * (config.final_entropy - config.entropy)
        regrets = weight * spreads * (rollout.best_log_prob - rollout.log_prob)
        rewards += regrets + _HASTE * rollout.rewards
        advantages = (rollout.lambda_returns(rewards, values, *decay) - values - regrets) / spreads
        advantages -= advantages[known].mean()
        decided = (_LEAST_DOUBT / doubts) ** 2
        return super().targets(rollout) | {"advantages": advantages, "decided": decided}

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        if hasattr(batch, "teacher"):
            batch.teacher[:, ACTIONS:] = 0  # its win chances
        shares = {"entropy_loss": 1 - batch.decided, "teacher_loss": batch.decided}
        shares = {} if self.config.reward else shares
        return {name: it * shares.get(name, 1) for name, it in super().loss(output, batch).items()}


def _spreads(rollout: Rollout, doubts: Array, advantages: Array) -> Array:
    """Fitted to the doubt about the win, times a factor for each number of points still to go."""
    seen, known = tensors(rollout.observations), ~rollout.truncated
    lead = seen.players[:, :, Player.PUBLIC_POINTS].max(axis=1)
    stages = (seen.options[:, Option.POINTS_TO_WIN] - lead).clip(1, _STAGES) - 1
    sums = np.bincount(stages[known], (advantages**2 / doubts)[known], _STAGES) + 0.1
    factors = sums / (np.bincount(stages[known], minlength=_STAGES) + 1)
    return np.asarray(np.sqrt(doubts * factors[stages]), np.float32)
