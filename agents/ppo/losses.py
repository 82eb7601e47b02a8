"""PPO's loss (Schulman and others, 2017), for a scorer and for a network over the observation."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.support.arrays import Array

from ..networks.modules import log_policy
from ..networks.scorer.model import Inputs, Model
from .buffer import Decisions
from .optimizers import fast_dtype

METRICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
# Squared errors are measured against the variance of their targets, if that is above a floor, so
# that a user's large rewards do not drown the policy's gradient.
_BONUS_WEIGHT, _BONUS_FLOOR = 0.2, 0.1
_RETURN_WEIGHT, _RETURN_FLOOR = 0.25, 0.05


class _Assessment(NamedTuple):
    """By decision."""

    log_chances: Tensor  # of the choice made
    entropies: Tensor
    value_losses: Tensor


def _tensor(array: Array, device: torch.device) -> Tensor:
    # What comes from Ray is read-only, which torch does not support.
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def _assess_scorer(model: Model, decisions: Decisions, device: torch.device) -> _Assessment:
    counts = decisions.counts
    owners, chosen = (
        np.repeat(np.arange(len(counts)), counts),
        np.cumsum(counts) - counts + decisions.choices,
    )
    inputs = Inputs(
        *(_tensor(each, device) for each in (*decisions.inputs, decisions.candidates, owners))
    )
    log_chances, log_wins, forecast_bonuses = model(inputs, fast_dtype(device))
    wins, bonuses = _tensor(decisions.targets, device).unbind(dim=1)
    weight = _BONUS_WEIGHT / max(float(decisions.targets[:, 1, 0].var()), _BONUS_FLOOR)
    return _Assessment(
        log_chances.index_select(0, _tensor(chosen, device)),
        log_wins.new_zeros(len(counts)).index_add(
            0, inputs.owners, -log_chances.exp() * log_chances
        ),
        (weight * (forecast_bonuses - bonuses).square() - wins * log_wins).sum(dim=1),
    )


def _assess_network(module: nn.Module, decisions: Decisions, device: torch.device) -> _Assessment:
    observations, masks = (torch.tensor(each, device=device) for each in decisions.inputs)
    log_chances, values = log_policy(module, observations, masks)
    weight = _RETURN_WEIGHT / max(float(decisions.targets.var()), _RETURN_FLOOR)
    return _Assessment(
        log_chances.gather(1, _tensor(decisions.choices[:, None], device))[:, 0],
        -(log_chances.exp() * log_chances).sum(dim=1),
        weight * (values - _tensor(decisions.targets.ravel(), device)).square(),
    )


def _assess(module: nn.Module, decisions: Decisions, device: torch.device) -> _Assessment:
    if isinstance(module, Model):
        return _assess_scorer(module, decisions, device)
    return _assess_network(module, decisions, device)


def caught_up(module: nn.Module, decisions: Decisions, device: torch.device) -> Decisions:
    """Decisions that an older policy made, weighted as if this one had.

    PPO then clips around the present policy, and not the old one, to which it would pull back
    (Hilton, Cobbe and Schulman, 2021).
    """
    with torch.no_grad():
        log_chances = _assess(module, decisions, device).log_chances.cpu().numpy()
    ratios = np.exp(np.minimum(log_chances - decisions.log_chances, np.float32(1)))
    return decisions._replace(log_chances=log_chances, weights=decisions.weights * ratios)


def summed_metrics(
    module: nn.Module, decisions: Decisions, clip_range: float, device: torch.device
) -> Tensor:
    """The METRICS, summed over the decisions by their weights. The first three make the loss."""
    found = _assess(module, decisions, device)
    advantages = _tensor(decisions.advantages, device)
    log_ratio = found.log_chances - _tensor(decisions.log_chances, device)
    ratio = log_ratio.clamp(max=10).exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    policy_losses = -torch.min(ratio * advantages, clipped * advantages)
    drift, clips = (ratio - 1 - log_ratio).detach(), (ratio != clipped).float()
    metrics = torch.stack([policy_losses, found.value_losses, found.entropies, drift, clips])
    return (metrics * _tensor(decisions.weights, device)).sum(dim=1)
