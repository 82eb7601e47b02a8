"""The policy of any `Network`. Its rollout stays on its device: a step is one copy each way."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env import GameBatch
from katan_env.errors import KatanError
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import arrays_of, cards_held
from katan_env.support.arrays import Array

from ..nn import Network, Output, Scorer
from ..nn.network import has_hook
from ..scorer.weights import Worth
from . import rows as packed
from .architecture import Tensors
from .choices import NO_CHOICE, draw, rate_choices
from .contract import as_output, bytes_saved_per_row, gives_win_chances
from .devices import Passes, Replayed
from .modules import load_tensors, plain_attributes
from .policy import Assessment, Computing, Decisions, Played, Policy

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

    def actor(self, batch: GameBatch, steps: int, seed: int) -> "TorchActor":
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


class TorchSeats:
    """A network at the tables of a batch, with a memory for each seat of each game."""

    def __init__(
        self,
        policy: TorchPolicy,
        batch: GameBatch,
        stream: Array,
        temperature: float,
        in_training: bool = False,
    ) -> None:
        self._policy, self._arrays, self._stream = policy, arrays_of(batch), stream
        self._temperature, self._in_training = temperature, in_training
        network, device = policy.network, policy.device
        self._staging = torch.zeros(
            (len(batch), packed.ROW.itemsize), dtype=torch.int8, pin_memory=device.type == "cuda"
        )
        self._memory = torch.zeros((len(batch) * SEATS, network.memory_size), device=device)
        self._is_new = np.zeros((len(batch), SEATS), bool)
        self._replayed = Replayed(
            self._decide, device, lambda: tuple(plain_attributes(network).items())
        )

    def sit_down(self, games: Array, seats: Array) -> None:
        self._is_new[games, seats] = True

    def choose(self, games: Array, actions: Array) -> None:
        actions[games] = self._policy.actions_of(self._step(games, self._staging[: len(games)])[1])

    def _step(self, games: Array, on_host: Tensor) -> tuple[Tensor, Choice, Any]:
        """The rows, what the network chose, and the memory that it chose with."""
        policy, arrays, records = self._policy, self._arrays, packed.as_records(on_host)
        packed.pack(arrays.views, arrays.masks, arrays.houses, games, self._stream, records)
        if policy.needs_truth and self._in_training:
            records["truth"] = cards_held(arrays.states, games)
        if policy.has_memory:
            seats = arrays.actors[games]
            records["place"] = games * SEATS + seats
            records["is_new"], self._is_new[games, seats] = self._is_new[games, seats], False
        rows = on_host.to(policy.device, non_blocking=True)
        # Only a whole batch comes in the same shape each time.
        decide = self._replayed if len(games) == len(self._staging) else self._decide
        choice, memory = decide({"rows": rows})
        if policy.has_memory:
            self._memory.index_copy_(0, packed.places_in(rows), choice.memory)
        return rows, choice, memory

    def _decide(self, inputs: Mapping[str, Tensor]) -> tuple[Choice, Any]:
        rows, memory = inputs["rows"], None
        if self._policy.has_memory:
            memory = torch.where(packed.is_new_in(rows), 0, self._memory[packed.places_in(rows)])
        return self._policy.decide(rows, memory, self._temperature, self._in_training), memory


class TorchActor(TorchSeats):
    def __init__(self, policy: TorchPolicy, batch: GameBatch, steps: int, seed: int) -> None:
        super().__init__(policy, batch, np.array([seed], np.uint64), 1.0, in_training=True)
        network, size = policy.network, len(batch) * steps
        columns = {
            "rows": ((size, packed.ROW.itemsize), "int8"),
            "actions": ((size,), "int64"),
            "opinions": ((size, 2 + SEATS * policy.has_win_chances), "float32"),
        } | ({"memory": ((size, network.memory_size), "float32")} if policy.has_memory else {})
        # NumPy asks for large pages, which makes it quicker to gather rows at random.
        self._kept = {
            name: torch.from_numpy(np.zeros(shape, dtype)).to(policy.device)
            for name, (shape, dtype) in columns.items()
        }
        self._games, self.count = np.empty(size, np.int64), 0

    def begin(self) -> None:
        self.count = 0

    def choose(self, games: Array, actions: Array) -> None:
        kept, new = self._kept, slice(self.count, self.count + len(games))
        place = kept["rows"][new]
        rows, choice, memory = self._step(
            games, place if place.is_cpu else self._staging[: len(games)]
        )
        if rows is not place:
            place.copy_(rows)
        kept["actions"][new], kept["opinions"][new] = choice.actions, choice.opinions
        if memory is not None:
            kept["memory"][new] = memory
        self._games[new], self.count = games, new.stop
        actions[games] = self._policy.actions_of(choice)

    def played(self) -> Played:
        kept = {name: tensor[: self.count] for name, tensor in self._kept.items()}
        opinions = kept.pop("opinions").cpu().numpy()
        every = max(self.count // 1024, 1)  # it is only for the log, so a sample will do
        choices = kept["rows"][::every, :ACTIONS].sum(dim=1).float().mean() * self.count
        columns = {name: each.numpy() if each.is_cpu else each for name, each in kept.items()}
        return Played(
            Decisions(columns, {}),
            games=self._games[: self.count],
            log_chances=opinions[:, 0].copy(),
            values=opinions[:, 1].copy(),
            win_chances=opinions[:, 2:].copy() if self._policy.has_win_chances else None,
            bonuses=None,
            choices=int(choices.nan_to_num()),
        )
