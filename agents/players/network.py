"""Agents that play a trained network."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import Option
from katan_env.observation import tensors
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.extras import require

from ..agent import BatchAgent, as_batch, checked_batch
from ..lookahead.evaluator import Favourites
from ..networks.architecture import Tensors, Trained
from ..scorer.deciding import decide, make_notes
from ..scorer.favourites import find_favourites
from ..scorer.forward import SCORING
from ..scorer.weights import Weights, arrange, shape_of


class _Pair(NamedTuple):
    probabilities: Array
    """For each action id, whatever the temperature."""
    win_chances: Any
    """For each seat, counted clockwise from the observer; None if the network has none."""


class Analysis(_Pair):
    """It unpacks as the probabilities and the win chances."""

    action_values: Any
    """A search's chance of winning after each action id, NaN where untried; otherwise None."""

    def __new__(cls, probabilities: Array, win_chances: Any, action_values: Any = None) -> Self:
        made = super().__new__(cls, probabilities, win_chances)
        made.action_values = action_values
        return made


class NetworkAgent(BatchAgent):
    memory_size = 0
    has_win_chances = True
    rows_at_once = 192
    """Internal: the games that the look-ahead plays side by side."""

    def __init__(self, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed)
        self.temperature = temperature
        self._memory: Array | None = None  # one row, in a player from `new_game`

    @property
    def new_game(self) -> Callable[[], Self]:
        """Only a network with a memory has this. It makes the player for one seat of one game."""
        if not self.memory_size:
            raise AttributeError("new_game")
        return self._with_empty_memory

    def _with_empty_memory(self) -> Self:
        player = copy.copy(self)
        self._stream += 1  # or every seat would draw alike
        player.reseed(int(np.random.default_rng(self._stream).integers(2**63)))
        player._memory = np.zeros((1, self.memory_size), np.float32)
        return player

    def memories(self, rows: int) -> Array:
        """Internal: what it remembers, once for each row."""
        return np.zeros((rows, self.memory_size), np.float32) + (
            0 if self._memory is None else self._memory
        )

    def _check_one_seat(self, rows: int) -> None:
        if self.memory_size and (self._memory is None or rows != 1):
            raise KatanError(
                f"{type(self.network).__name__} has a memory, so each seat of each game needs a "
                "player of its own: make one with agent.new_game(), and give it one observation"
            )

    @property
    def temperature(self) -> float:
        """0 takes the likeliest action, 1 draws as in training, and more draws more evenly."""
        return self._temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        self._temperature = checks.number("temperature", value, 0, 1e6)

    @property
    def is_deterministic(self) -> bool:
        """Internal: whether its moves rest on no random numbers."""
        return not self.temperature

    def analyse(self, observation: Mapping[str, Array]) -> Analysis:
        """What the network makes of the observation of a seat that is to act."""
        seen, mask, house = as_batch(observation)
        found = self.analyse_batch(seen, mask, house)
        players = int(tensors(seen[0]).options[Option.PLAYERS])
        return Analysis(
            found.probabilities[0],
            None if found.win_chances is None else found.win_chances[0, :players],
            None if found.action_values is None else found.action_values[0],
        )

    @abstractmethod
    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None
    ) -> Analysis:
        """As `analyse`, with a row for each observation. Seats that are empty have no chance."""

    @abstractmethod
    def favourites(
        self, views: Array, masks: Array, houses: Array, rows: Array, memories: Array, count: int
    ) -> Favourites:
        """Internal: see `Evaluator`."""

    @property
    @abstractmethod
    def network(self) -> Any:
        """Its torch module. The agent plays with whatever weights that has."""

    @abstractmethod
    def load_weights(self, tensors: Tensors) -> None:
        """Internal: go on with other weights of the same architecture."""


class ScorerAgent(NetworkAgent):
    """Plays our own architecture, without torch."""

    def __init__(self, trained: Trained, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed, temperature)
        self._trained, self._no_notes = trained, make_notes()
        self.load_weights(trained.tensors)
        self.features_version = shape_of(trained.tensors).features_version

    def load_weights(self, tensors: Tensors) -> None:
        self._trained, self._arranged = self._trained._replace(tensors=tensors), arrange(tensors)
        self._network: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_arranged", "_no_notes")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # Unpickled arrays may lie anywhere or be read-only.
        fresh = {"_arranged": arrange(saved["_trained"].tensors), "_no_notes": make_notes()}
        super().__setstate__(saved | fresh)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        BatchAgent.__setstate__(twin, vars(self))
        return twin

    @property
    def network(self) -> Any:
        if self._network is None:
            require("torch", "train")
            from ..networks.modules import module_of

            self._network = module_of(self._trained)
        return self._network

    @property
    def _weights(self) -> Weights:
        if self._network is None:
            return self._arranged
        from ..networks.modules import tensors_of

        return arrange(tensors_of(self._network))  # whoever took it may have changed it

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        scorings = np.empty(1, SCORING)
        return decide(
            *(views, masks, houses, rows, self._weights, self._temperature),
            *(self._stream, scorings, self._no_notes, actions),
        )

    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None
    ) -> Analysis:
        views, masks, houses = checked_batch(observations, action_masks, house)
        rows, notes, scorings = (
            np.arange(len(views)),
            make_notes(opinions=len(views)),
            np.empty(1, SCORING),
        )
        failed = decide(
            views,
            masks,
            houses,
            rows,
            self._weights,
            0.0,
            self._stream,
            scorings,
            notes,
            rows.copy(),
        )
        if failed >= 0:
            raise KatanError(f"no game gives the observation in row {failed}")
        return Analysis(notes.opinions["probabilities"], notes.opinions["win_chances"])

    def favourites(
        self, views: Array, masks: Array, houses: Array, rows: Array, memories: Array, count: int
    ) -> Favourites:
        found, scorings = Favourites.blank(memories, count), np.empty(1, SCORING)
        failed = find_favourites(views, masks, houses, rows, self._weights, scorings, *found[:3])
        if failed >= 0:
            raise KatanError(f"no game gives the observation in row {failed}")
        return found
