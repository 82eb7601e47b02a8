"""Magnetic mirror descent (Sokota and others, 2023, arXiv:2206.05825).

Self-play can cycle where cards are hidden. A pull towards a reference policy, the magnet, damps
that. As in the paper's deep experiments, PPO's clipping keeps each step near the last policy.
"""

import copy
from typing import Any

import torch
from torch import Tensor

from katan_env.internal.engine import ACTIONS
from katan_env.support import checks

from ..networks.policy import Evaluation
from .algorithm import Batch, Rollout
from .ppo import PPO
from .teacher import Teacher

_LEAST_PROBABILITY = 1e-4  # or a move that the reference never makes would cost without limit


class MMD(PPO):
    """PPO, and `weight` times the KL from the learner to the reference.

    Args:
        reference: "uniform", any agent's name, or "moving" for a copy that trails the learner.
        weight: Of the KL.
        rate: The share of the way to the learner that a moving copy goes before each rollout.
    """

    def __init__(self, reference: str = "moving", weight: float = 0.05, rate: float = 0.05) -> None:
        super().__init__()
        self.weight = checks.number("weight", weight, 0)
        self.rate = checks.number("rate", rate, 0, 1)
        self.moving = copy.deepcopy(self.network) if reference == "moving" else None
        """The copy that trails the learner, or None."""
        self._named = None if reference in ("uniform", "moving") else Teacher(self.load(reference))

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        targets = super().targets(rollout)
        if self._named is not None:
            targets["reference"] = self._named.opinions(rollout)
        elif (moving := self.moving) is not None:
            learner = self.network.state_dict()
            for name, own in moving.state_dict().items():
                is_blended = own.is_floating_point() and own.isfinite().all()
                own.lerp_(learner[name], self.rate) if is_blended else own.copy_(learner[name])
            targets["reference"] = lambda rows: rollout.evaluate(moving, rows).log_probs.exp()
        return targets

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        if self._named is None and self.moving is None:
            kl = batch.action_masks.sum(dim=1).log() - output.entropy
        else:
            reference = batch.reference[:, :ACTIONS].clamp(min=_LEAST_PROBABILITY).log()
            kl = torch.sum(output.log_probs.exp() * (output.log_probs - reference), dim=1)
        batch.log("reference_kl", kl)
        return super().loss(output, batch) | {"reference_loss": self.weight * kl}
