"""PPO's loss (Schulman and others, 2017), with those of the forecasts and the network's own."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ..networks.contract import METRICS
from ..networks.policy import Assessment


def measure(found: Assessment, lessons: Mapping[str, Tensor], clip_range: float) -> Tensor:
    """The METRICS and then the network's own losses, each summed over the decisions by weight."""
    log_ratio = found.log_chances - lessons["log_chances"]
    ratio = log_ratio.clamp(max=10).exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    policy_losses = -torch.min(ratio * lessons["advantages"], clipped * lessons["advantages"])

    value_losses = torch.zeros_like(policy_losses)
    if found.values is not None:
        errors = (found.values - lessons["returns"]).square()
        value_losses = value_losses + lessons["returns_weight"] * errors
    if found.log_wins is not None:
        value_losses = value_losses - (lessons["wins"] * found.log_wins).sum(dim=1)
    if found.bonuses is not None:
        errors = (found.bonuses - lessons["bonuses"]).square().sum(dim=1)
        value_losses = value_losses + lessons["bonuses_weight"] * errors

    drift, clips = (ratio - 1 - log_ratio).detach(), (ratio != clipped).float()
    own = [each.float() for each in found.losses.values()]
    figures = torch.stack([policy_losses, value_losses, found.entropies, drift, clips, *own])
    return (figures * lessons["weights"]).sum(dim=1)


def total_loss(figures: Tensor, value_weight: float, entropy_weight: Tensor) -> Tensor:
    own = figures[len(METRICS) :].sum()
    return figures[0] + value_weight * figures[1] - entropy_weight * figures[2] + own
