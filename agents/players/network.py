"""Agents that play a trained network."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import Option
from katan_env.observation import tensors
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.extras import require

from ..agent import BatchAgent, as_batch, checked_batch
from ..networks.architecture import Tensors, Trained
from ..scorer.deciding import decide, make_notes
from ..scorer.forward import SCORING
from ..scorer.weights import Weights, arrange


class Analysis(NamedTuple):
    probabilities: Array
    """For each action id, whatever the temperature."""
    win_chances: Any
    """For each seat, counted clockwise from the observer; None if the network has none."""


class NetworkAgent(BatchAgent):
    def __init__(self, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed)
        self.temperature = temperature

    @property
    def temperature(self) -> float:
        """0 takes the likeliest action, 1 draws as in training, and more draws more evenly."""
        return self._temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        self._temperature = checks.number("temperature", value, 0, 1e6)

    def analyse(self, observation: Mapping[str, Array]) -> Analysis:
        """What the network makes of the observation of a seat that is to act."""
        seen, mask = as_batch(observation)
        probabilities, chances = self.analyse_batch(seen, mask)
        players = int(tensors(seen[0]).options[Option.PLAYERS])
        return Analysis(probabilities[0], None if chances is None else chances[0, :players])

    @abstractmethod
    def analyse_batch(self, observations: Array, action_masks: Array) -> Analysis:
        """As `analyse`, with a row for each observation. Seats that are empty have no chance."""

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

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        scorings = np.empty(1, SCORING)
        return decide(
            *(views, masks, rows, self._weights, self._temperature),
            *(self._stream, scorings, self._no_notes, actions),
        )

    def analyse_batch(self, observations: Array, action_masks: Array) -> Analysis:
        views, masks = checked_batch(observations, action_masks)
        rows, notes, scorings = (
            np.arange(len(views)),
            make_notes(opinions=len(views)),
            np.empty(1, SCORING),
        )
        failed = decide(
            views, masks, rows, self._weights, 0.0, self._stream, scorings, notes, rows.copy()
        )
        if failed >= 0:
            raise KatanError(f"no game gives the observation in row {failed}")
        return Analysis(notes.opinions["probabilities"], notes.opinions["win_chances"])
