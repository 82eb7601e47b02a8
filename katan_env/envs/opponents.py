"""The other seats of a single-seat environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..batch.batch import GameBatch
from ..batch.kernels import derive_seeds
from ..engine.components import NOBODY
from ..errors import IllegalMove, KatanError, WrongType
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import checked_action


class Opponents:
    """`given` is one player for all rivals, or one for each, clockwise from the learner.

    A player has `act_batch(observations, masks)` or `act(observation)`, or is such a function.
    `None` plays random legal moves.
    """

    def __init__(self, given: Any, players: int) -> None:
        is_list = isinstance(given, Sequence) and not isinstance(given, str)
        rivals = list(given) if is_list else [given] * (players - 1)
        if len(rivals) != players - 1:
            raise KatanError(f"{players} players need {players - 1} opponents, not {len(rivals)}")
        for rival in rivals:
            if isinstance(rival, str):
                raise WrongType(
                    f"opponents are agents, not names: use katan_agents.load({rival!r})"
                )
            if not (rival is None or callable(getattr(rival, "act", rival))):
                raise WrongType(f"an opponent is an agent or a function, not {checks.brief(rival)}")
        self._players = list({id(rival): rival for rival in rivals}.values())
        identities = [id(player) for player in self._players]
        # By steps clockwise from the learner: which player sits there.
        self._places = np.array([NOBODY, *(identities.index(id(rival)) for rival in rivals)])

    def reseed(self, seed: int) -> None:
        for player, own in zip(self._players, derive_seeds(seed, len(self._players)), strict=True):
            if hasattr(player, "reseed"):
                player.reseed(int(own))

    def choose(self, batch: GameBatch, seats: Array, waiting: Array) -> Array:
        """Actions for the `waiting` games, where a rival of the learner in `seats` is to act."""
        places = self._places[(batch.actors - seats) % len(self._places)]
        actions = np.zeros(len(batch), np.int64)
        for index, player in enumerate(self._players):
            if len(rows := np.flatnonzero(waiting & (places == index))):
                actions[rows] = _ask(player, batch, rows)
        return actions

    def play(self, batch: GameBatch, seats: Array, waiting: Array) -> None:
        try:
            batch.step(self.choose(batch, seats, waiting), waiting)
        except IllegalMove as error:
            raise IllegalMove(f"an opponent chose an illegal move in {error}") from None


def _ask(player: Any, batch: GameBatch, rows: Array) -> Any:
    if player is None:
        return batch.random_actions()[rows]
    seen, masks = batch.observations[rows], batch.action_masks[rows]
    if hasattr(player, "act_batch"):
        return checks.integers("an opponent's actions", player.act_batch(seen, masks), len(rows))
    act = getattr(player, "act", player)
    pairs = zip(seen, masks, strict=True)
    return [checked_action(act({"observation": o, "action_mask": m})) for o, m in pairs]
