"""What the trainer asks of a network, and the house as an input."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from katan_env import Event, Truth
from katan_env.internal.engine import FORMER_HOUSE_SIZE, HOUSE_SIZE
from katan_env.observation import has_house
from katan_env.support import KatanError, WrongType, checks

from .features import Features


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
    """Anything that `critic`, `losses` or an algorithm needs."""


class Network(torch.nn.Module):
    """A policy and a value, which `train.py --network module:Class` trains by self-play.

    The constructor takes keyword arguments that JSON can hold. Only `forward` must be written.
    It plays and learns in evaluation mode; a batch norm's statistics follow after each update. A
    run refuses one that draws random numbers then, keeps state on itself, or mixes a batch's rows.
    On CUDA it runs as a graph, unless it waits for the device, as `nonzero` and `item` do.
    """

    memory_size: int = 0
    """Above 0, `forward` also takes `memory`: (B, memory_size), and zero in a new game. Each seat
    has its own, which forced moves leave alone. Its gradient never flows across rollouts."""
    reads: tuple[str, ...] = ()
    """Further keyword arguments of `forward`: "events", "features" (see `FEATURES`), and "house",
    which is int8 (B, 64). A call that leaves them out gets the features, and zeros."""
    events_length: int = 32
    """If it reads `events`, they are int8 (B, events_length, 16)."""
    keep_share: float = 1.0
    """The share of its decisions that it learns from, unless the setting of that name is given."""
    judges_waiting: bool = False
    """Whether its value also learns where its seat has no choice, so that `analyse` can ask at any
    moment. Training then skips no forced move. In every 32nd step nobody moves, and each game is
    shown to a random seat, with `end` as the only legal action. Both count as decisions."""
    mixed_precision: bool = False
    """Whether it trains in bfloat16 where that is native, unless `bfloat16` is given."""

    _takes_house = True

    def __init_subclass__(cls, **settings: Any) -> None:
        """A `forward` that cannot take the house which it `reads` is refused where there is one."""
        super().__init_subclass__(**settings)
        try:
            inspect.signature(cls.forward).bind_partial(house=None)
            cls._takes_house = True
        except TypeError:
            cls._takes_house = False

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        network = super().__new__(cls)
        vars(network)["_made_with"] = arguments, keywords  # for its checkpoints
        return network

    def forward(self, *inputs: Any, **named: Any) -> Any:
        """From int8 observations (B, 1227) and bool masks (B, 374) to an `Output`, or a pair."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    if TYPE_CHECKING:  # so that the names stay free for layers, as in `self.critic = Linear(...)`

        def critic(self, output: Output, truth: Truth) -> Tensor:
            """Optional, and in training only: values (B,) that may rest on the hidden cards.

            `truth.hands` and `truth.cards` are floats (B, 4, 5), clockwise from the decider.
            """

        def losses(self, output: Output, truth: Truth) -> Mapping[str, Tensor]:
            """Optional: further losses, each (B,). Training adds them, and logs train/NAME."""

    def __call__(self, observations: Tensor, action_masks: Tensor, *more: Any, **named: Any) -> Any:
        """Supplies what the caller leaves out: an empty memory, no events or house, and features.

        Any network may be called with `house`, which goes only where it is read.
        """
        house = named.pop("house", None)
        if "house" in self.reads and (house is not None or not more):
            house = given_house(observations, house)
            if self._takes_house:
                named["house"] = house
            elif house.any():
                raise KatanError(
                    f"{type(self).__name__}.forward needs a parameter `house` to know of house "
                    "rules or sea: take it, and pass it on, as in super().forward(..., house=house)"
                )
        if not more:
            if self.memory_size and "memory" not in named:
                shape: tuple[int, ...] = (len(observations), self.memory_size)
                named["memory"] = torch.zeros(shape, device=observations.device)
            if (length := events_read(self)) and "events" not in named:
                shape = (len(observations), length, Event.SIZE)
                named["events"] = observations.new_zeros(shape, dtype=torch.int8)
            if "features" in self.reads and "features" not in named:
                named["features"] = Features(observations, action_masks, house)
        return super().__call__(observations, action_masks, *more, **named)


def events_read(network: Network) -> int:
    return network.events_length if "events" in network.reads else 0


def has_hook(network: Network, name: str) -> bool:
    """Whether it has the method `critic` or `losses`. A layer of that name is not one."""
    if isinstance(method := getattr(network, name, None), torch.nn.Module) or not callable(method):
        return False
    if not checks.accepts(method, "output", "truth"):
        raise WrongType(
            f"training calls {type(network).__name__}.{name}, so it must be "
            f"{name}(self, output, truth); rename it if it is for something else"
        )
    return True


class HouseInput(nn.Linear):
    """From `house` to (B, outputs), to be added to any layer. Without house rules it gives zeros.

    It starts at zero, and stays so when weights that lack it are loaded. So adding one to a network
    changes neither its answers nor its checkpoints, until it has trained with house rules.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(HOUSE_SIZE, outputs, bias=False)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, house: Tensor | None, observations: Tensor | None = None) -> Tensor:
        """Where `house` may be None, pass `observations` too: they must then be of plain games."""
        values = given_house(observations, house).to(self.weight.dtype)
        # The root brings a deck of 36 near a flag of 1.
        return super().forward(values.sign() * values.abs().sqrt() / 2)


def given_house(observations: Any, house: Tensor | None) -> Tensor:
    if house is not None:
        is_stored = house.shape[-1] == FORMER_HOUSE_SIZE
        return nn.functional.pad(house, (0, HOUSE_SIZE - FORMER_HOUSE_SIZE)) if is_stored else house
    if not torch.compiler.is_compiling() and has_house(observations).any():
        raise KatanError(
            "these observations are of games with house rules or sea, and came without their "
            "house: give the network `house`, and pass that on to any `forward` that it calls"
        )
    return observations.new_zeros((observations.shape[0], HOUSE_SIZE), dtype=torch.int8)
