"""A `TorchPolicy` at the tables of a batch. Its rollout stays on its device."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import arrays_of, cards_held
from katan_env.support.arrays import Array

from . import rows as packed
from .devices import Replayed
from .modules import attribute_values
from .policy import Decisions, Played

if TYPE_CHECKING:
    from .torch_policy import Choice, TorchPolicy


class TorchSeats:
    """A network at the tables of a batch, with a memory for each seat of each game."""

    def __init__(
        self,
        policy: "TorchPolicy",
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
        self._replayed = Replayed(self._decide, device, partial(attribute_values, network))

    def sit_down(self, games: Array, seats: Array) -> None:
        self._is_new[games, seats] = True

    def choose(self, games: Array, actions: Array) -> None:
        actions[games] = self._policy.actions_of(self._step(games, self._staging[: len(games)])[1])

    def _step(self, games: Array, on_host: Tensor) -> tuple[Tensor, "Choice", Any]:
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

    def _decide(self, inputs: Mapping[str, Tensor]) -> tuple["Choice", Any]:
        rows, memory = inputs["rows"], None
        if self._policy.has_memory:
            memory = torch.where(packed.is_new_in(rows), 0, self._memory[packed.places_in(rows)])
        return self._policy.decide(rows, memory, self._temperature, self._in_training), memory


class TorchActor(TorchSeats):
    def __init__(self, policy: "TorchPolicy", batch: GameBatch, steps: int, seed: int) -> None:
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
