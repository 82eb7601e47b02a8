"""What an agent is: something that turns an observation into an action id."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import ACTIONS
from katan_env.internal.games import Seated, arrays_of
from katan_env.observation import as_seen, checked_rows, houses_for
from katan_env.support import Array, KatanError, WrongType, checks


class Agent(ABC):
    """A player. Only `act` is required, and any object with these methods will do.

    One object serves many games at once, so it must keep nothing between calls. An agent with a
    memory has `new_game()` or `new_game(table)`, which returns the player for one seat of one game.
    """

    @abstractmethod
    def act(self, observation: Mapping[str, Array]) -> int:
        """Choose a legal action id.

        The dict has `observation`, int8 (1227,); `action_mask`, int8 (374,); and under house rules
        `house`, int8 (64,). In a contest, an illegal id raises `IllegalMove`.
        """

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        """Choose action ids (B,), given observations (B, 1227), masks (B, 374) and houses (B, 64).

        Override it where many at once is faster. Only plain games do without `house`.
        """
        return np.array([self.act(seen) for seen in one_by_one(observations, action_masks, house)])

    def reseed(self, seed: int) -> None:  # noqa: B027
        """Restart any randomness, so that contests repeat.

        The seed is a one-way hash, from which the boards and dice cannot be worked out.
        """

    def __call__(self, observation: Mapping[str, Array]) -> int:
        return self.act(observation)


def one_by_one(observations: Array, action_masks: Array, house: Any) -> list[dict[str, Array]]:
    houses = houses_for(observations, house)
    return [as_seen(*row) for row in zip(observations, action_masks, houses, strict=True)]


def checked_batch(
    observations: Any, action_masks: Any, house: Any = None, may_wait: bool = False
) -> tuple[Array, Array, Array]:
    """Observations, masks and houses as arrays that a kernel may read."""
    views, houses = checked_rows(observations, house)
    masks = checks.as_array("action masks", action_masks)
    if masks.shape != (len(views), ACTIONS) or masks.dtype.kind not in "biuf":
        raise KatanError(
            f"expected {len(views)} masks of {ACTIONS} numbers, not {masks.dtype} {masks.shape}"
        )
    masks = np.array(masks != 0, np.int8, order="C")
    if not (may_wait or masks.any(axis=1).all()):
        raise KatanError("the action mask is empty: this seat is not the one to act")
    return views, masks, houses


def check_row(failed: int) -> None:
    """Of what a kernel returns: a row that it could not read, or -1."""
    if failed >= 0:
        raise KatanError(f"no game gives the observation in row {failed}")


def as_batch(observation: Any) -> tuple[Array, Array, Any]:
    if not isinstance(observation, Mapping) or {"observation", "action_mask"} - set(observation):
        raise WrongType("an agent takes a dict with an observation and an action_mask")
    arrays = [checks.as_array(key, observation[key]) for key in ("observation", "action_mask")]
    return arrays[0][None], arrays[1][None], observation.get("house")


class BatchAgent(Agent):
    """Our own agents, which decide in compiled code."""

    is_compiled = True  # internal: false if it also calls a torch module, which may be a user's

    def __init__(self, seed: int | None = None) -> None:
        self._stream = np.zeros(1, np.uint64)
        self.reseed(checks.seed_or_random(seed))

    def reseed(self, seed: int) -> None:
        self._stream[0] = checks.seed_or_random(seed)  # in place: its seats may hold the array

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # Unpickled arrays may be read-only, and a copy must not share its random stream.
        self.__dict__.update(saved, _stream=saved["_stream"].copy())

    def act(self, observation: Mapping[str, Array]) -> int:
        return int(self.act_batch(*as_batch(observation))[0])

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        views, masks, houses = checked_batch(observations, action_masks, house)
        actions = np.zeros(len(views), np.int64)
        check_row(self.choose(views, masks, houses, np.arange(len(views)), actions))
        return actions

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        """Internal, unchecked: fill these rows of `actions`. Returns a failed row, or -1."""
        raise NotImplementedError

    def seated(self, batch: GameBatch) -> Seated:
        """Internal: it reads the batch's own arrays, without checks or copies."""
        return _Seats(self, batch)


class _Seats(Seated):
    def __init__(self, agent: BatchAgent, batch: GameBatch) -> None:
        self._agent, self._batch = agent, batch

    def choose(self, games: Array, actions: Array) -> None:
        arrays = arrays_of(self._batch)  # not kept, since a copy of the batch has others
        self._agent.choose(arrays.views, arrays.masks, arrays.houses, games, actions)
