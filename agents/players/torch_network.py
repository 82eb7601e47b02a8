"""An agent that plays a `Network` through torch."""

from typing import NamedTuple

import numpy as np
import torch

from katan_env.errors import KatanError
from katan_env.internal.engine import (
    ACTIONS,
    FIRST_ID,
    KIND_OF,
    UNLIMITED_OFFERS,
    Kind,
    Option,
    Turn,
    fraction,
    kernel,
)
from katan_env.support.arrays import Array

from ..agent import checked_batch
from ..features.candidates import MOST_OFFERS
from ..networks.modules import log_policy
from .network import Analysis, NetworkAgent

_MOST_ROWS = 4096  # in one forward pass, so that memory does not grow with the batch


class Judged(NamedTuple):
    """Some observations, and what a network made of them."""

    observations: Array
    masks: Array
    log_chances: Array
    values: Array


class TorchAgent(NetworkAgent):
    def __init__(
        self,
        module: torch.nn.Module,
        seed: int | None = None,
        temperature: float = 0.0,
        device: str = "cpu",
    ) -> None:
        super().__init__(seed, temperature)
        self.module, self._device = module.to(device).eval(), device

    def judge(self, views: Array, masks: Array, rows: Array) -> Judged:
        seen = views.view(np.int8).reshape(len(views), -1)[rows]
        allowed = masks[rows]
        _stop_endless_offers(views, rows, allowed)
        judged = Judged(
            seen,
            allowed.view(bool),
            np.empty(allowed.shape, np.float32),
            np.empty(len(rows), np.float32),
        )
        with torch.no_grad():
            for start in range(0, len(rows), _MOST_ROWS):
                part = slice(start, start + _MOST_ROWS)
                # Copies, because a network may well change its inputs in place.
                inputs = (torch.tensor(array[part], device=self._device) for array in judged[:2])
                outputs = log_policy(self.module, *inputs)
                judged.log_chances[part], judged.values[part] = (
                    each.cpu().numpy() for each in outputs
                )
        return judged

    def pick(self, judged: Judged) -> Array:
        chosen = np.empty(len(judged.masks), np.int64)
        if not _pick(judged.log_chances, judged.masks, self._temperature, self._stream, chosen):
            raise KatanError(f"{type(self.module).__name__} returned logits that are not finite")
        return chosen

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        actions[rows] = self.pick(self.judge(views, masks, rows))
        return -1

    def analyse_batch(self, observations: Array, action_masks: Array) -> Analysis:
        views, masks = checked_batch(observations, action_masks)
        judged = self.judge(views, masks, np.arange(len(views)))
        return Analysis(np.exp(judged.log_chances, dtype=np.float64), None)


@kernel
def _stop_endless_offers(views: Array, rows: Array, masks: Array) -> None:
    """Where the rules set no limit, a network could repeat a declined offer for ever."""
    for index in range(len(rows)):
        view, mask = views[rows[index]], masks[index]
        is_unlimited = view.options[Option.OFFERS_PER_TURN] == UNLIMITED_OFFERS
        if is_unlimited and view.turn[Turn.OFFERS_MADE] >= MOST_OFFERS and mask[FIRST_ID[Kind.END]]:
            for action in range(ACTIONS):
                mask[action] *= KIND_OF[action] < Kind.OFFER


@kernel
def _pick(
    log_chances: Array, masks: Array, temperature: float, stream: Array, chosen: Array
) -> bool:
    """The best of the scores, after noise that makes it a draw (the Gumbel trick)."""
    for row in range(len(masks)):
        chosen[row], best = -1, -np.inf
        for action in range(ACTIONS):
            if masks[row, action]:
                score = log_chances[row, action] + 0.0
                if temperature > 0:
                    score -= temperature * np.log(-np.log(fraction(stream, 0) + 1e-7))
                if score > best:
                    chosen[row], best = action, score
        if chosen[row] < 0:
            return False
    return True
