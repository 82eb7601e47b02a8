"""Refusing a run that cannot fit the machine's memory, before it starts."""

import psutil
import torch

from katan_env.errors import KatanError

from ..networks.architecture import Trained
from ..networks.modules import sample_inputs
from .config import TrainConfig

# Bytes, on the low side, so that no run that fits is refused.
_GAME, _DECISION, _SCORER_UNIT = 5000, 2500, 40


def check_memory(config: TrainConfig, network: Trained) -> None:
    rollout = config.games * config.rollout_steps
    on_this_machine = config.device == "cpu"
    needs = {
        f"games = {config.games} with rollout_steps = {config.rollout_steps}": config.games * _GAME
        + rollout * _DECISION,
        f"minibatch = {config.minibatch}": min(config.minibatch, rollout)
        * _activations(network)
        * on_this_machine,
    }
    needed, there = sum(needs.values()), psutil.virtual_memory().total
    if needed > there:
        raise KatanError(
            f"this run needs at least {needed / 2**30:,.0f} GiB of memory, and the machine has "
            f"{there / 2**30:.0f}; most goes to {max(needs, key=needs.__getitem__)}"
        )


def _activations(network: Trained) -> float:
    """The bytes that one decision leaves for the backward pass."""
    if shape := network.architecture.scorer:
        return _SCORER_UNIT * shape.width
    module, (observations, masks) = network.module(), sample_inputs()

    def saved_for(rows: int) -> int:
        sizes: list[int] = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda saved: sizes.append(saved.numel()), lambda _: observations
        ):
            module(observations[:rows].clone(), masks[:rows].clone())
        return 2 * sum(sizes)  # at 4 bytes each, but many are saved twice

    return saved_for(3) - saved_for(2)
