"""One learner's seat in one game: the Gymnasium environment, or a game of a vector environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from .. import actions
from ..batch.batch import SETTINGS, check_keywords
from ..errors import NotReset
from ..game import Game
from ..options import OPTION_NAMES, SWITCHES
from ..support import Array, IllegalMove, checks
from ..text.checked_play import checked_action
from .common import RENDERING, BadAttribute, Display, cannot_set, reset_options
from .tables import Tables

_METHODS = ("action_masks", "render", "reset", "close", "get_wrapper_attr", "set_wrapper_attr")
_FIXED = (*OPTION_NAMES, *SWITCHES, *SETTINGS, "seat", "scaled", "on_illegal")
_ONLY_GAME = np.zeros(1, np.int64)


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


class SingleSeatEnv(OneSeat, gymnasium.Env[Array, Any]):
    """Gymnasium's `Katan-v1`: the learner has one seat, and the environment plays the others.

    An observation is (1227,). The info has `action_mask`, `points`, `winner`, `illegal_action` and
    `is_success`, with `house` once a game has had house rules, and `events` on request.

    Args:
        opponents: An agent or function for all the other seats, or a list with one for each,
            clockwise from the learner. None plays random legal moves.
        seat: The learner's. The opening roll decides who starts, so no seat is better.
        **options: Those of `KatanEnv`, but `scaled` and `skip_forced` are true by default.
    """

    metadata = dict(RENDERING)  # noqa: RUF012

    def __init__(
        self,
        *,
        opponents: Any = None,
        seat: int = 0,
        scaled: bool = True,
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        check_keywords(options, SingleSeatEnv)
        self._tables = Tables(1, options, opponents, seat, scaled, on_illegal)
        self._display, self.render_mode = Display(render_mode), render_mode
        self.observation_space = self._tables.observation_space
        self.action_space = actions.space()

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Refuses any option but `opponents`, since a new value would have no effect."""
        if name in _FIXED and not hasattr(self, name):
            raise cannot_set(name)
        return super().set_wrapper_attr(name, value, force=force)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game, from `options["position"]` if that is given."""
        position = reset_options(options).get("position")
        (game_seed,) = self._tables.start(_ONLY_GAME, [seed], [position])
        super().reset(seed=None if seed is None else game_seed)
        return self._look()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play an action id, and then the opponents' moves up to the learner's next decision.

        If an opponent fails, a `KatanError` names it, with its exception as the cause. Then reset.
        """
        if self._tables.is_over[0]:
            raise NotReset("the game is over: call reset()")
        try:
            outcome = self._tables.play(np.array([checked_action(action)], np.int64))
        except IllegalMove as error:
            raise IllegalMove(str(error).removeprefix("game 0: ")) from None
        (seen, info), reward = self._look(), outcome.rewards.item()
        return seen, reward, outcome.terminated.item(), outcome.truncated.item(), info

    def _look(self) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self._tables.look(0)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._display.close()
