"""The policy of any `Network`. A step is one copy each way, to its device and back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env import GameBatch
from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from ..nn import Network, Output, Scorer
from ..nn.network import has_hook
from ..scorer.weights import Worth
from . import rows as packed
from .architecture import Tensors
from .choices import NO_CHOICE, draw, rate_choices
from .contract import as_output, bytes_saved_per_row, gives_win_chances
from .devices import Passes
from .modules import load_tensors
from .policy import Assessment, Computing, Policy
from .torch_seats import TorchActor

_EMPTY_SEAT = -1e4  # as a logit
# For one pass in learning: the bytes, and the rows.
_ROOM_ON_A_CORE, _ROOM_ON_A_DEVICE = (2**27, 2304), (2**31, 2**14 + 2**11)


class Choice(NamedTuple):
    actions: Tensor
    opinions: Tensor  # in columns: the action's log chance, the value, and any chances of winning
    memory: Any


class TorchPolicy(Policy):
    """The network plays and learns in evaluation mode, so that both give the same answers."""

    plays_on_device = True

    def __init__(self, network: Network, computing: Computing, worth: Worth | None = None) -> None:
        # Once it has freed a large block, glibc keeps a pass's memory for the next one.
        np.empty(31 * 2**20, np.uint8)
        self.device, self.has_win_chances = (
            torch.device(computing.device),
            gives_win_chances(network),
        )
        self._network = network.to(self.device).eval()
        self._passes = Passes(network, computing)
        self.keep_share, self.has_memory = network.keep_share, network.memory_size > 0
        self._has_critic, self._has_losses = (
            has_hook(network, "critic"),
            has_hook(network, "losses"),
        )
        self.needs_truth = self._has_critic or self._has_losses
        self.worth = None
        if worth and isinstance(network, Scorer):
            self.worth = network.worth = worth
        self.settle()
        stored = network.state_dict().keys()
        owners = {name.rpartition(".")[0] for name, _ in network.named_buffers() if name in stored}
        self._with_statistics = [network.get_submodule(name) for name in owners]
        self.has_statistics = bool(owners)

    @property
    def network(self) -> Network:
        return self._network

    def settle(self) -> None:
        for layer in self._network.modules():
            # cuDNN gives a recurrent layer no gradient in evaluation mode.
            layer.training = isinstance(layer, nn.RNNBase)
            if isinstance(layer, nn.RNNBase):
                layer.dropout = 0.0

    def rows_at_once(self) -> int:
        """As many as leave a modest load for the backward pass. Each call has a fixed cost."""
        room, most = _ROOM_ON_A_CORE if self.device.type == "cpu" else _ROOM_ON_A_DEVICE
        return int(np.clip(room // max(bytes_saved_per_row(self._network), 1), 64, most))

    def load(self, tensors: Tensors) -> None:
        load_tensors(self._network, tensors)

    def actor(self, batch: GameBatch, steps: int, seed: int) -> TorchActor:
        return TorchActor(self, batch, steps, seed)

    def output(self, rows: Tensor, memory: Tensor | None) -> Output:
        more = {} if memory is None else {"memory": memory.clone()}
        if self._network.reads:
            more["house"] = packed.houses_in(rows)
        output = as_output(
            self._passes(packed.observations_in(rows), packed.masks_in(rows), **more)
        )
        if not self._passes.bfloat16:
            return output
        is_low = [isinstance(each, Tensor) and each.dtype == torch.bfloat16 for each in output]
        return Output(*(a.float() if low else a for a, low in zip(output, is_low, strict=True)))

    def _values(self, output: Output, rows: Tensor, in_training: bool = True) -> Tensor:
        asks_critic = self._has_critic and in_training
        values = (
            self._network.critic(output, packed.truth_in(rows)) if asks_critic else output.values
        )
        return values.float().reshape(len(rows))  # `squeeze()` leaves a single row no axis

    @torch.no_grad()
    def decide(
        self, rows: Tensor, memory: Tensor | None, temperature: float, in_training: bool
    ) -> Choice:
        output = self.output(rows, memory)
        actions, log_chances = draw(output.logits, rows, temperature)
        values = self._values(output, rows, in_training)
        opinions = [log_chances[:, None], values[:, None]]
        if output.win_logits is not None:
            opinions.append(log_wins(output, rows).exp())
        if memory is not None:
            memory = next_memory(output, rows, memory)
        return Choice(actions, torch.cat(opinions, dim=1), memory)

    def assess(self, decisions: Mapping[str, Tensor], steps: int) -> Assessment:
        runs = len(decisions["actions"]) // steps
        memory, parts = decisions["memory"][:runs] if self.has_memory else None, []
        for rows, actions in zip(
            *(decisions[k].split(runs) for k in ("rows", "actions")), strict=True
        ):
            output = self.output(rows, memory)
            memory = output.memory
            parts.append(
                Assessment(
                    *rate_choices(output.logits, rows, actions),
                    values=self._values(output, rows),
                    log_wins=None if output.win_logits is None else log_wins(output, rows),
                    bonuses=None,
                    losses=self._network.losses(output, packed.truth_in(rows))
                    if self._has_losses
                    else {},
                )
            )
        return parts[0] if steps == 1 else Assessment(*map(_joined, zip(*parts, strict=True)))

    @torch.no_grad()
    def update_statistics(self, decisions: Mapping[str, Tensor]) -> None:
        for layer in self._with_statistics:
            layer.training = True
        try:
            self.output(decisions["rows"], decisions.get("memory"))
        finally:
            for layer in self._with_statistics:
                layer.training = False

    def actions_of(self, choice: Choice) -> Array:
        """This is the one wait for the device in a step."""
        actions = choice.actions.cpu().numpy()
        if actions.min() == NO_CHOICE:
            name = type(self._network).__name__
            raise KatanError(f"the logits of {name}.forward must be finite numbers")
        return actions


def log_wins(output: Output, rows: Tensor) -> Tensor:
    seated = torch.where(packed.is_seated_in(rows), output.win_logits.float(), _EMPTY_SEAT)
    return seated.log_softmax(dim=1)


def next_memory(output: Output, rows: Tensor, memory: Tensor) -> Tensor:
    return torch.where(packed.is_forced_in(rows), memory, output.memory.float())


def _joined(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], Mapping):
        return {name: torch.cat([each[name] for each in parts]) for name in parts[0]}
    return None if parts[0] is None else torch.cat(parts)
