"""Proximal policy optimisation (Schulman and others, 2017, arXiv:1707.06347).

Advantages are GAE's (Schulman and others, 2016, arXiv:1506.02438), along each seat's decisions.
With a `teacher`, it is kickstarted (Schmitt and others, 2018, arXiv:1803.03835).
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..networks.policy import Evaluation
from .algorithm import Algorithm, Batch, Rollout
from .teacher import Teacher, teacher_loss

_LEAST_VARIANCE = 0.05


class PPO(Algorithm):
    """PPO with GAE, set by `TrainConfig`. Its targets are normalised `advantages` and `returns`."""

    defaults: ClassVar[Mapping[str, Any]] = {}

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.load(self.config.teacher))

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        config, values, known = self.config, rollout.values, ~rollout.truncated
        rewards = rollout.rewards - rollout.luck
        returns = rollout.lambda_returns(rewards, values, config.value_lambda, config.gamma)
        advantages = rollout.lambda_returns(rewards, values, config.gae_lambda, config.gamma)
        advantages -= values
        advantages = (advantages - advantages[known].mean()) / (advantages[known].std() + 1e-8)
        unexplained = (returns - values)[known].var() / (returns[known].var() + 1e-12)
        rollout.log("explained_variance", 1 - unexplained)
        targets = {"advantages": advantages, "returns": returns}
        if config.teacher and rollout.progress < config.teacher_fade:
            return targets | {"teacher": self._teacher.opinions(rollout)}
        return targets

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        config, log_ratio = self.config, output.log_prob - batch.old_log_prob
        ratio = log_ratio.clamp(max=10).exp()
        clipped = ratio.clamp(1 - config.clip_range, 1 + config.clip_range)
        entropy_weight = config.entropy + batch.progress * (config.final_entropy - config.entropy)
        batch.log("entropy", output.entropy)
        batch.log("approx_kl", ratio.detach() - 1 - log_ratio.detach())
        batch.log("clip_fraction", ratio != clipped)
        losses = {
            "policy_loss": -torch.min(ratio * batch.advantages, clipped * batch.advantages),
            "value_loss": config.value_weight * value_loss(output, batch),
            "entropy_loss": -entropy_weight * output.entropy,
        }
        if config.teacher:
            losses["teacher_loss"] = torch.zeros_like(ratio)
        if config.teacher and hasattr(batch, "teacher"):
            weight = config.teacher_weight * (1 - batch.progress / config.teacher_fade).clamp(min=0)
            taught = teacher_loss(output, batch, config.teacher_temperature)
            losses["teacher_loss"] = weight * taught
        return losses

    def should_stop(self, metrics: Mapping[str, Tensor]) -> bool:
        limit = self.config.target_kl
        return bool(limit and metrics["approx_kl"] > limit)


def value_loss(output: Evaluation, batch: Batch) -> Tensor:
    """The values' squared error, and the cross-entropy of any win chances."""
    # Against the returns' own variance, so that large rewards do not drown the policy's gradient.
    variance = batch.returns.var(correction=0).clamp(min=_LEAST_VARIANCE)
    loss = (output.values - batch.returns).square() / (4 * variance)
    if output.win_logits is None:
        return loss
    return loss - (batch.wins * output.win_logits.log_softmax(dim=1)).sum(dim=1)
