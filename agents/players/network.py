"""Agents that play a trained network."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import Option
from katan_env.observation import tensors
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..agent import BatchAgent, as_batch, checked_batch
from ..networks.architecture import Tensors
from ..networks.scorer.deciding import Notes, decide, make_notes
from ..networks.scorer.forward import SCORING
from ..networks.scorer.weights import arrange, realign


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


class ScorerAgent(NetworkAgent):
    """Plays our own architecture, without torch."""

    def __init__(self, weights: Tensors, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed, temperature)
        self._weights, self._no_notes = arrange(weights), make_notes()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(
            {**saved, "_weights": realign(saved["_weights"]), "_no_notes": make_notes()}
        )

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        return self.choose_with_notes(views, masks, rows, actions, self._no_notes)

    def choose_with_notes(
        self, views: Array, masks: Array, rows: Array, actions: Array, notes: Notes
    ) -> int:
        scorings = np.empty(1, SCORING)
        return decide(
            views,
            masks,
            rows,
            self._weights,
            self._temperature,
            self._stream,
            scorings,
            notes,
            actions,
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
