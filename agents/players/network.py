"""An agent that plays a trained network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import SEATS, Option
from katan_env.observation import tensors
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..agent import BatchAgent, as_batch, checked_batch
from ..networks.scorer.forward import SCORING, Log, Mode, decide, no_log
from ..networks.scorer.weights import arrange, realign


class Analysis(NamedTuple):
    probabilities: Array
    """For each action id."""
    win_chances: Array
    """For each seat, counted clockwise from the observer."""


class NetworkAgent(BatchAgent):
    """Plays the network's likeliest action or, with `sample`, draws one as in training."""

    def __init__(
        self, tensors: Mapping[str, Array], seed: int | None = None, sample: bool = False
    ) -> None:
        super().__init__(seed)
        self._weights = arrange(tensors)
        self._mode = Mode.SAMPLE if checks.flag("sample", sample) else Mode.BEST
        self._log: Log = no_log()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__({**saved, "_weights": realign(saved["_weights"]), "_log": no_log()})

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        return self._decide(views, masks, rows, self._mode, np.empty(1, SCORING), actions)

    def analyse(self, observation: Mapping[str, Array]) -> Analysis:
        """What the network makes of the observation of a seat that is to act."""
        seen, mask = as_batch(observation)
        probabilities, win_chances = self.analyse_batch(seen, mask)
        players = tensors(seen[0]).options[Option.PLAYERS]
        return Analysis(probabilities[0], win_chances[0, : int(players)])

    def analyse_batch(self, observations: Array, action_masks: Array) -> Analysis:
        """As `analyse`, with a row for each observation. Seats that are empty have no chance."""
        views, masks = checked_batch(observations, action_masks)
        found = Analysis(np.zeros(masks.shape), np.zeros((len(views), SEATS), np.float32))
        scorings, actions = np.empty(1, SCORING), np.zeros(len(views), np.int64)
        for row in range(len(views)):
            if self._decide(views, masks, np.array([row]), Mode.ANALYSE, scorings, actions) >= 0:
                raise KatanError(f"no game gives the observation in row {row}")
            scoring = scorings[0]
            logits = scoring["logits"][: scoring["count"]]
            odds = np.exp(logits - logits.max(), dtype=np.float64)
            found.probabilities[row, scoring["candidates"][: scoring["count"]]] = odds / odds.sum()
            found.win_chances[row] = scoring["forecast"][0]
        return found

    def _decide(
        self, views: Array, masks: Array, rows: Array, mode: Mode, scorings: Array, actions: Array
    ) -> int:
        weights, stream = self._weights, self._stream
        return decide(views, masks, rows, weights, mode.value, stream, scorings, self._log, actions)
