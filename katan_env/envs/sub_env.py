"""One game of a vector environment, for the calls that libraries address to single games."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..game import Game
from ..support import checks
from ..support.arrays import Array
from .common import BadAttribute, cannot_set, reset_options
from .display import Display
from .tables import Tables

_METHODS = ("action_masks", "render", "reset", "close", "get_wrapper_attr", "set_wrapper_attr")


class OneSeat:
    """What can be asked of the learner's seat in one game, alone or in a vector environment."""

    _tables: Tables
    _display: Display
    _index = 0

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        return self._tables.batch.game(self._index)

    @property
    def opponents(self) -> Any:
        """New ones play from the next move on. One that keeps its seat keeps its memory."""
        return self._tables.opponents.given[self._index]

    @opponents.setter
    def opponents(self, given: Any) -> None:
        self._tables.replace_opponents([given], [self._index])

    def action_masks(self) -> Array:
        """The legal actions: int8, (374,). Once the game is over, it allows only `end`."""
        return self._tables.batch.action_masks[self._index].copy()

    def render(self) -> Any:
        """The game as the learner knows it, as `render_mode` says."""
        return self._display.show(self.game, self._tables.seat)


class SubEnv(OneSeat):
    """It answers as a `SingleSeatEnv` would, but only the vector environment can step."""

    def __init__(self, vector: Any, index: int) -> None:
        self._vector, self._tables, self._display = vector, vector._tables, vector._display
        self._index = checks.integer("an index", index, -vector.num_envs, vector.num_envs - 1)
        self._index %= vector.num_envs
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def __getattr__(self, name: str) -> Any:
        """What all the games share, such as `render_mode` and `spec`."""
        if name == "step":
            raise BadAttribute("the games of a vector environment are stepped together")
        is_shared = name[:1] != "_" and hasattr(self._vector, name)
        if not is_shared or callable(getattr(self._vector, name)):
            raise BadAttribute(f"a game of a vector environment has no {checks.brief(name)}")
        return getattr(self._vector, name)

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Only methods are called: an opponent is callable too."""
        value = getattr(self, name)
        return value(*args, **kwargs) if name in _METHODS else value

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        count, index = self._vector.num_envs, self._index
        options = {**reset_options(options), "reset_mask": np.arange(count) == index}
        seen, infos = self._vector.reset(seed=[seed] * count, options=options)
        return seen[index], {key: rows[index] for key, rows in infos.items() if key[0] != "_"}

    def close(self) -> None:
        """A game holds nothing that needs closing."""

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any) -> bool:
        assign(self._vector, name, [value], [self._index])
        return True


def assign(vector: Any, name: str, values: Sequence[Any], games: Sequence[int]) -> None:
    """Set an attribute of these games, each to its value, or else change nothing."""
    if name != "opponents":
        raise cannot_set(name)
    vector._tables.replace_opponents(values, [SubEnv(vector, game)._index for game in games])
