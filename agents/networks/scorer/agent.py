"""The agent that plays a scorer in compiled code, without torch."""

from typing import Any, Self

import numpy as np

from katan_env.support import Array, require

from ...agent import BatchAgent, check_row, checked_batch
from ..agent import Analysis, Favourites, NetworkAgent, Seen, with_partners
from ..architecture import Tensors, Trained
from .deciding import decide, find_favourites, make_notes
from .forward import SCORING
from .weights import Weights, arrange, shape_of


class ScorerAgent(NetworkAgent):
    def __init__(self, trained: Trained, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed, temperature)
        self._trained, self._no_notes = trained, make_notes()
        self.load_weights(trained.tensors)
        shape = shape_of(trained.tensors)
        self.features_version, self.judges_waiting = shape.features_version, shape.judges_waiting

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
            from ..modules import module_of

            self._network = module_of(self._trained)
        return self._network

    @property
    def weights(self) -> Weights:
        """Internal: as compiled code reads them."""
        if self._network is None:
            return self._arranged
        from ..modules import tensors_of

        return arrange(tensors_of(self._network))  # whoever took it may have changed it

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        scorings, notes = np.empty(1, SCORING), self._no_notes
        how = self.weights, self._temperature, self._stream
        return decide(views, masks, houses, rows, *how, scorings, notes, actions)

    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None, events: Any = None
    ) -> Analysis:
        views, masks, houses = checked_batch(observations, action_masks, house, self.judges_waiting)
        rows, notes = np.arange(len(views)), make_notes(opinions=len(views))
        how, scorings = (self.weights, 0.0, self._stream), np.empty(1, SCORING)
        check_row(decide(views, masks, houses, rows, *how, scorings, notes, rows.copy()))
        chances = with_partners(notes.opinions["win_chances"], houses)
        return Analysis(notes.opinions["probabilities"] * masks, chances)

    def favourites(self, seen: Seen, rows: Array, memories: Array, count: int) -> Favourites:
        found, scorings = Favourites.blank(memories, count), np.empty(1, SCORING)
        check_row(find_favourites(seen[:3], rows, self.weights, scorings, found[:3]))
        return found
