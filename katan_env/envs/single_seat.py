"""The Gymnasium environment: one learner's seat, with the others played inside."""

from typing import Any

import gymnasium
import numpy as np

from .. import actions
from ..batch.batch import SETTINGS, check_keywords
from ..errors import IllegalMove, NotReset
from ..options import OPTION_NAMES, SWITCHES
from ..support.arrays import Array
from ..text.checked_play import checked_action
from .common import cannot_set, reset_options
from .display import RENDERING, Display
from .sub_env import OneSeat
from .tables import Tables

_KEYWORDS = ("seat", "scaled", "on_illegal")
_FIXED = (*OPTION_NAMES, *SWITCHES, *SETTINGS, *_KEYWORDS)
_ONLY_GAME = np.zeros(1, np.int64)


class SingleSeatEnv(OneSeat, gymnasium.Env[Array, Any]):
    """`Katan-v1`. The legal actions are in `info["action_mask"]` and `action_masks()`.

    Args:
        opponents: An agent or function for all the other seats, or a list with one for each,
            clockwise from the learner. By default they play random legal moves.
        seat: The learner's. The opening roll decides who starts, so no seat is better.
        options: Those of `katan_env.env`, but `scaled` and `skip_forced` are true by default.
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
        check_keywords(options, (*_KEYWORDS, "opponents", "render_mode"))
        self._tables = Tables(
            1, options, opponents=opponents, seat=seat, scaled=scaled, on_illegal=on_illegal
        )
        self._display, self.render_mode = Display(render_mode), render_mode
        self.observation_space = self._tables.observation_space
        self.action_space = actions.space()

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """A wrapper would otherwise keep an option's new value for itself, to no effect."""
        if name in _FIXED and not hasattr(self, name):
            raise cannot_set(name)
        return super().set_wrapper_attr(name, value, force=force)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`options={"position": ...}` starts from a position."""
        position = reset_options(options).get("position")
        (game_seed,) = self._tables.start(_ONLY_GAME, [seed], [position])
        super().reset(seed=None if seed is None else game_seed)
        return self._look()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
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
        self._display.close()
