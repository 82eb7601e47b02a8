"""The settings whose defaults depend on the network, the device or the weights to start from."""

from dataclasses import replace
from typing import Any

from ..networks.policy import Policy
from .config import TrainConfig

_ON_CORES = {"games": 256, "rollout_steps": 128, "minibatch": 4096}
# Each call to torch has a fixed cost, and on a GPU that is nearly all of the cost.
_IN_TORCH = {"games": 512, "rollout_steps": 64, "minibatch": 4096}
_ON_A_DEVICE = {"games": 4096, "rollout_steps": 64, "minibatch": 16384}
_FRESH = {"learning_rate": 5e-3, "entropy": 0.04}
_FINE_TUNING_RATE = 5e-4


def with_defaults(config: TrainConfig, policy: Policy) -> TrainConfig:
    is_on_device = config.device != "cpu" and not config.workers
    sizes = (_ON_A_DEVICE if is_on_device else _IN_TORCH) if policy.plays_on_device else _ON_CORES
    # Large steps, or a push towards chance, would undo what trained weights know.
    fine_tuning = {"learning_rate": _FINE_TUNING_RATE, "entropy": config.final_entropy}
    defaults: dict[str, Any] = {
        **sizes,
        **(fine_tuning if config.init else _FRESH),
        "keep_share": policy.keep_share,
    }
    return replace(config, **{k: v for k, v in defaults.items() if getattr(config, k) is None})
