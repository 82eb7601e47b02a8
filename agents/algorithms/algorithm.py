"""What the trainer asks of an algorithm."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from katan_env.support import KatanError, WrongType, checks

from ..agent import Agent
from ..networks.modules import note_attributes
from ..networks.network import Network
from ..networks.policy import Evaluation
from ..networks.torch_agent import settle
from .rollout import Batch, Rollout

_METHODS = {"targets": ["rollout"], "loss": ["output", "batch"], "should_stop": ["metrics"]}


class Algorithm(torch.nn.Module):
    """How a network learns from its games: `train.py --algorithm module:Class`.

    The constructor takes keyword arguments that JSON can hold, and can already use the three
    attributes below. Each process has a copy. A run saves the first one's modules, buffers and
    plain values. A `Network` that it holds is frozen, and its other parameters are trained.
    """

    network: Network
    """The one that learns."""
    config: Any
    """The run's `TrainConfig`, with every default filled in."""
    load: Callable[[str], Agent]
    """As `katan_agents.load`, but seeded, and the run keeps the agent's weights."""

    defaults: ClassVar[Mapping[str, Any]] = {"keep_share": 1.0}
    """Its own for any of games, rollout_steps, minibatch, keep_share, learning_rate and entropy."""

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        """Once for each rollout: arrays with a row for each decision, which `batch` then has.

        A costly one may be a function instead, from the indices of the rows that are learned from
        to their values. With a target "advantages", `keep_share` prefers the large ones.
        """
        return {}

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        """Tensors of shape (B,), which are summed, and logged as train/NAME."""
        return {}

    def should_stop(self, metrics: Mapping[str, Tensor]) -> bool:
        """After each gradient step, given its means: whether to skip the rest of this rollout's."""
        return False


def make_algorithm(
    kind: type[Algorithm], network: Network, config: Any, load: Callable[[str], Agent], device: str
) -> Algorithm:
    name, algorithm = kind.__name__, kind.__new__(kind)
    # Past torch's `__setattr__`, which would make the network one of the algorithm's own.
    vars(algorithm).update(network=network, config=config, load=load)
    try:
        kind.__init__(algorithm, **config.algorithm_args)
        algorithm.to(device)
    except (TypeError, ValueError, AttributeError) as error:
        raise KatanError(f"cannot make {name} with {config.algorithm_args}: {error}") from error
    for method, parameters in _METHODS.items():
        if not checks.accepts(getattr(algorithm, method), *parameters):
            raise WrongType(f"{name} must have {method}(self, {', '.join(parameters)})")
    for held in algorithm.modules():
        if isinstance(held, Network) and held is not network:
            held.requires_grad_(False)
    settle(algorithm)
    note_attributes(algorithm)
    return algorithm
