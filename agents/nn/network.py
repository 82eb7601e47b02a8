"""What the trainer asks of a network. docs/networks.md explains each part."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from katan_env import Truth

from .features import Features
from .house import no_house


class Output(NamedTuple):
    """What `forward` returns for B decisions. A plain pair of logits and values will do."""

    logits: Tensor
    """(B, 374). Those of illegal actions are ignored."""
    values: Tensor
    """(B,): the reward that the seat which decides can expect."""
    win_logits: Any = None
    """(B, 4): who will win, clockwise from the decider. Those of empty seats are ignored."""
    memory: Any = None
    """(B, memory_size): what the seat's next decision in this game will be given."""
    hidden: Any = None
    """Anything that `critic` and `losses` need."""


class Network(torch.nn.Module):
    """A policy and a value, which `train.py --network module:Class` trains by self-play.

    The constructor takes keyword arguments that JSON can hold. Only `forward` must be written.
    """

    memory_size: int = 0
    """Above 0, `forward` also takes `memory`: (B, memory_size), and zero in a new game."""
    reads: tuple[str, ...] = ()
    """Further keyword arguments of `forward`: "features" and "house"."""
    keep_share: float = 1.0
    """The share of its decisions that it learns from, unless the setting of that name is given."""

    def __init_subclass__(cls, **settings: Any) -> None:
        """A `forward` of one's own need not take the house, just because its base class does."""
        super().__init_subclass__(**settings)
        if "reads" not in vars(cls) and "house" in cls.reads:
            try:
                inspect.signature(cls.forward).bind_partial(house=None)
            except TypeError:
                cls.reads = tuple(each for each in cls.reads if each != "house")

    def forward(self, *inputs: Any, **named: Any) -> Any:
        """From int8 (B, 1227) and bool (B, 374) to an `Output`, or to logits and values."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    if (
        TYPE_CHECKING
    ):  # so that the names stay free for layers, as in `self.critic = nn.Linear(...)`

        def critic(self, output: Output, truth: Truth) -> Tensor:
            """Optional, and in training only: values (B,) that may rest on the hidden cards."""

        def losses(self, output: Output, truth: Truth) -> Mapping[str, Tensor]:
            """Optional: further losses, each (B,). They are added to PPO's, and logged by name."""

    def __call__(self, observations: Tensor, action_masks: Tensor, *more: Any, **named: Any) -> Any:
        """Supplies what the caller leaves out: an empty memory, no house rules, and the features.

        Any network may be called with `house`, which goes only where it is read.
        """
        house = named.pop("house", None)
        if "house" in self.reads and (house is not None or not more):
            named["house"] = no_house(observations) if house is None else house
        if not more:
            if self.memory_size and "memory" not in named:
                shape = (len(observations), self.memory_size)
                named["memory"] = torch.zeros(shape, device=observations.device)
            if "features" in self.reads and "features" not in named:
                named["features"] = Features(observations, action_masks, house)
        return super().__call__(observations, action_masks, *more, **named)


def has_hook(network: Network, name: str) -> bool:
    """Whether it has `critic` or `losses`, and not a helper of its own that has the same name."""
    if not inspect.isfunction(method := getattr(type(network), name, None)):
        return False
    parameters = list(inspect.signature(method).parameters)[1:]
    return len(parameters) == 2 or bool({"output", "truth"} & set(parameters))
