"""The settings whose defaults depend on the network, the device or the weights to start from."""

from dataclasses import replace
from typing import Any

from ..networks.policy import Policy
from .config import TrainConfig
from .memory import cores_for

_COMPILED = {"games": 256, "rollout_steps": 128, "minibatch": 4096}
_ON_A_DEVICE = {"games": 4096, "rollout_steps": 64, "minibatch": 16384}
_FRESH = {"learning_rate": 5e-3, "entropy": 0.04}
_FINE_TUNING_RATE = 5e-4


def with_defaults(config: TrainConfig, policy: Policy) -> TrainConfig:
    if not policy.plays_on_device:
        sizes = _COMPILED
    elif config.device != "cpu" and not config.workers:
        sizes = _ON_A_DEVICE
    else:
        sizes = {"games": _games_in_torch(config), "rollout_steps": 64, "minibatch": 4096}
    # Large steps, or a push towards chance, would undo what trained weights know.
    fine_tuning = {"learning_rate": _FINE_TUNING_RATE, "entropy": config.final_entropy}
    defaults: dict[str, Any] = {**sizes, **(fine_tuning if config.init else _FRESH)}
    defaults["keep_share"] = policy.keep_share
    return replace(config, **{k: v for k, v in defaults.items() if getattr(config, k) is None})


def _games_in_torch(config: TrainConfig) -> int:
    """A call to torch has a fixed cost, so each core gets many. But a short run must end games."""
    most = max(config.steps // 2048, 256) if config.steps else 2048
    return min(512 * (config.workers or cores_for(config)), 2048, most)
