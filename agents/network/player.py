"""An agent that plays a trained network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from katan_env import checks
from katan_env.engine.moves import ACTIONS
from katan_env.engine.topology import Array
from katan_env.errors import KatanError
from katan_env.layout import Option

from ..agent import BatchAgent, as_batch, checked_batch
from .forward import THOUGHT, Log, Mode, decide, no_log
from .weights import arrange, realign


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
        return self._decide(views, masks, rows, self._mode, np.empty(1, THOUGHT), actions)

    def analyse(self, observation: Mapping[str, Array]) -> Analysis:
        """What the network thinks of the observation of a seat that is to act."""
        views, masks = checked_batch(*as_batch(observation))
        thoughts, row = np.empty(1, THOUGHT), np.zeros(1, np.int64)
        if self._decide(views, masks, row, Mode.ANALYSE, thoughts, row.copy()) >= 0:
            raise KatanError("no game gives this observation")
        thought = thoughts[0]
        logits = thought["logits"][: thought["count"]]
        probabilities = np.zeros(ACTIONS)
        probabilities[thought["candidates"][: thought["count"]]] = np.exp(logits - logits.max())
        players = views[0]["options"][Option.PLAYERS]
        return Analysis(probabilities / probabilities.sum(), thought["outlook"][0, :players].copy())

    def _decide(
        self, views: Array, masks: Array, rows: Array, mode: Mode, thoughts: Array, actions: Array
    ) -> int:
        weights, stream = self._weights, self._stream
        return decide(views, masks, rows, weights, mode.value, stream, thoughts, self._log, actions)
