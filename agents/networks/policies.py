"""The quickest way to train each network."""

from typing import Any

import torch

from .agent import Computing
from .architecture import Trained
from .devices import has_bfloat16
from .modules import has_compiled_twin, module_of
from .network import has_hook
from .policy import Policy
from .scorer.module import Scorer
from .scorer.policy import ScorerPolicy
from .scorer.weights import Worth
from .torch_policy import TorchPolicy


def worth_of(config: Any) -> Worth:
    """A reward function's win is taken to be the environments', which pay 1 and -1."""
    if config.reward or config.gamma < 1:
        return Worth(bonus=1.0, loss=-1.0 if config.reward else 0.0)
    # The champions forecast their final points, as a share of those that win.
    return Worth(config.point_reward * max(config.points_to_win), point=config.point_reward)


def make_policy(config: Any, trained: Trained, seed: int, device: str) -> Policy:
    network, bfloat16 = module_of(trained), config.bfloat16
    if bfloat16 is None:
        bfloat16 = network.mixed_precision and has_bfloat16(torch.device(device))
    if isinstance(network, Scorer):
        network.worth = worth_of(config)
    if has_compiled_twin(network) and not has_hook(network, "critic"):
        return ScorerPolicy(trained, network, seed, Computing(device, bfloat16, config.compile))
    return TorchPolicy(network, seed, Computing(device, bfloat16, config.compile))
