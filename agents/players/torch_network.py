"""An agent that plays a `Network` through torch."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.errors import KatanError
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import Seated, arrays_of
from katan_env.support.arrays import Array

from ..agent import checked_batch
from ..networks import rows as packed
from ..networks.architecture import Tensors
from ..networks.choices import draw, log_policy
from ..networks.policy import Computing
from ..networks.torch_policy import TorchPolicy, TorchSeats, log_wins
from ..nn import Network
from .network import Analysis, NetworkAgent

_MOST_ROWS = 4096  # in one forward pass, so that memory does not grow with the batch


class TorchAgent(NetworkAgent):
    is_compiled = False

    def __init__(
        self,
        network: Network,
        seed: int | None = None,
        temperature: float = 0.0,
        computing: Computing | None = None,
    ) -> None:
        super().__init__(seed, temperature)
        self._policy = TorchPolicy(network, computing or Computing())
        self._memory: Tensor | None = None
        self.__name__ = type(network).__name__

    @property
    def network(self) -> Network:
        return self._policy.network

    def load_weights(self, tensors: Tensors) -> None:
        self._policy.load(tensors)

    @property
    def new_game(self) -> Callable[[], Self]:
        """Only a network with a memory has this. It makes the player for one seat of one game."""
        if not self._policy.has_memory:
            raise AttributeError("new_game")
        return self._with_empty_memory

    def _with_empty_memory(self) -> Self:
        player = copy.copy(self)
        self._stream += 1  # or every seat would draw alike
        player.reseed(int(np.random.default_rng(self._stream).integers(2**63)))
        player._memory = torch.zeros((1, self.network.memory_size), device=self._policy.device)
        return player

    def seated(self, batch: GameBatch) -> Seated:
        _compile_kernels()
        return _Seats(self, self._policy, batch, self._stream)

    def _rows(self, views: Array, masks: Array, games: Array, stream: Array) -> Iterator[Any]:
        """Some of the games at a time, with their rows."""
        for start in range(0, len(games), _MOST_ROWS):
            some = games[start : start + _MOST_ROWS]
            rows = torch.zeros((len(some), packed.ROW.itemsize), dtype=torch.int8)
            packed.pack(views, masks, some, stream, packed.as_records(rows))
            yield some, rows.to(self._policy.device)

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        if self._policy.has_memory and (self._memory is None or len(rows) != 1):
            raise KatanError(
                f"{type(self.network).__name__} has a memory, so each seat of each game needs a "
                "player of its own: make one with agent.new_game(), and give it one observation"
            )
        for games, seen in self._rows(views, masks, rows, self._stream):
            choice = self._policy.decide(seen, self._memory, self._temperature, in_training=False)
            actions[games], self._memory = self._policy.actions_of(choice), choice.memory
        return -1

    @torch.no_grad()
    def analyse_batch(self, observations: Array, action_masks: Array) -> Analysis:
        """A player from `new_game` uses its memory, and leaves it as it is."""
        views, masks = checked_batch(observations, action_masks)
        probabilities, chances = np.zeros(masks.shape), np.zeros((len(views), SEATS), np.float32)
        for games, rows in self._rows(views, masks, np.arange(len(views)), self._stream.copy()):
            memory = None if self._memory is None else self._memory.expand(len(games), -1)
            output = self._policy.output(rows, memory)
            probabilities[games] = log_policy(output.logits, rows).cpu().double().exp().numpy()
            if output.win_logits is not None:
                chances[games] = log_wins(output, rows).exp().cpu().numpy()
        return Analysis(probabilities, chances if self._policy.has_win_chances else None)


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
    packed.pack(arrays.views, arrays.masks, games, stream, packed.as_records(rows))
    draw(torch.zeros((1, ACTIONS)), rows, 0.0)
