"""An agent that plays a `Network` through torch."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.errors import KatanError
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import Seated, arrays_of
from katan_env.support.arrays import Array

from ..agent import checked_batch
from ..lookahead.evaluator import NO_ACTION, Favourites
from ..networks import rows as packed
from ..networks.architecture import Tensors
from ..networks.choices import draw, log_policy
from ..networks.policy import Computing
from ..networks.torch_policy import TorchPolicy, log_wins, next_memory
from ..networks.torch_seats import TorchSeats
from ..nn import Network
from .network import Analysis, NetworkAgent

_ROWS_IN_A_PASS = 1024  # so that memory does not grow with the batch


class TorchAgent(NetworkAgent):
    is_compiled = False
    rows_at_once = 8192  # each call to torch has a fixed cost

    def __init__(
        self,
        network: Network,
        seed: int | None = None,
        temperature: float = 0.0,
        computing: Computing | None = None,
    ) -> None:
        super().__init__(seed, temperature)
        self._policy = TorchPolicy(network, computing or Computing())
        self.memory_size, self.has_win_chances = network.memory_size, self._policy.has_win_chances
        self.__name__ = type(network).__name__

    @property
    def network(self) -> Network:
        return self._policy.network

    def load_weights(self, tensors: Tensors) -> None:
        self._policy.load(tensors)

    def seated(self, batch: GameBatch) -> Seated:
        _compile_kernels()
        return _Seats(self, self._policy, batch, self._stream)

    def _passes(
        self,
        views: Array,
        masks: Array,
        houses: Array,
        games: Array,
        memories: Array,
        stream: Array,
    ) -> Iterator[tuple[slice, Tensor, Tensor | None]]:
        """Some of the games at a time: their places among `games`, their rows, their memories."""
        device = self._policy.device
        for start in range(0, len(games), _ROWS_IN_A_PASS):
            some = slice(start, start + _ROWS_IN_A_PASS)
            rows = torch.zeros((len(games[some]), packed.ROW.itemsize), dtype=torch.int8)
            packed.pack(views, masks, houses, games[some], stream, packed.as_records(rows))
            memory = torch.from_numpy(memories[some]).to(device) if self.memory_size else None
            yield some, rows.to(device), memory

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        self._check_one_seat(len(rows))
        memories = self.memories(len(rows))
        for some, seen, memory in self._passes(views, masks, houses, rows, memories, self._stream):
            choice = self._policy.decide(seen, memory, self._temperature, in_training=False)
            actions[rows[some]] = self._policy.actions_of(choice)
            self._memory = None if memory is None else choice.memory.cpu().numpy()
        return -1

    @torch.no_grad()
    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None
    ) -> Analysis:
        """A player from `new_game` uses its memory, and leaves it as it is."""
        views, masks, houses = checked_batch(observations, action_masks, house)
        probabilities, chances = np.zeros(masks.shape), np.zeros((len(views), SEATS), np.float32)
        games, memories = np.arange(len(views)), self.memories(len(views))
        for some, rows, memory in self._passes(
            views, masks, houses, games, memories, self._stream.copy()
        ):
            output = self._policy.output(rows, memory)
            probabilities[some] = log_policy(output.logits, rows).cpu().double().exp().numpy()
            if self.has_win_chances:
                chances[some] = log_wins(output, rows).exp().cpu().numpy()
        return Analysis(probabilities, chances if self.has_win_chances else None)

    @torch.no_grad()
    def favourites(
        self, views: Array, masks: Array, houses: Array, rows: Array, memories: Array, count: int
    ) -> Favourites:
        found = Favourites.blank(memories, count)
        for some, seen, memory in self._passes(
            views, masks, houses, rows, memories, self._stream.copy()
        ):
            output = self._policy.output(seen, memory)
            legal = torch.where(packed.masks_in(seen), output.logits.float(), -torch.inf)
            logits, actions = (each.cpu().numpy() for each in legal.topk(count))
            found.win_chances[some] = log_wins(output, seen).exp().cpu().numpy()
            if not (np.isfinite(logits[:, :1]).all() and np.isfinite(found.win_chances).all()):
                raise KatanError(f"the logits of {self.__name__}.forward must be finite numbers")
            found.plans[some, :, 0] = np.where(logits > -np.inf, actions, NO_ACTION)
            found.logits[some] = logits - logits[:, :1]
            if memory is not None:
                found.memories[some] = next_memory(output, seen, memory).cpu().numpy()
        return found


class _Seats(TorchSeats):
    """They follow the agent's temperature, and can be copied with their environment."""

    def __init__(
        self, agent: TorchAgent, policy: TorchPolicy, batch: GameBatch, stream: Array
    ) -> None:
        super().__init__(policy, batch, stream, agent.temperature)
        self._agent, self._batch = agent, batch

    def choose(self, games: Array, actions: Array) -> None:
        self._temperature = self._agent.temperature
        super().choose(games, actions)

    def __reduce__(self) -> tuple[Any, ...]:
        memories = {"_memory": self._memory, "_is_new": self._is_new}
        return TorchAgent.seated, (self._agent, self._batch), memories


@functools.cache
def _compile_kernels() -> None:
    """Before the first move, or that time would count against the network's move timeout."""
    arrays = arrays_of(GameBatch(1, seed=0))
    rows = torch.zeros((1, packed.ROW.itemsize), dtype=torch.int8)
    games, stream = np.zeros(1, np.int64), np.zeros(1, np.uint64)
    packed.pack(arrays.views, arrays.masks, arrays.houses, games, stream, packed.as_records(rows))
    draw(torch.zeros((1, ACTIONS)), rows, 0.0)
