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

_FIXED = (*OPTION_NAMES, *SWITCHES, *SETTINGS, "seat", "scaled", "on_illegal")
_ONLY_GAME = np.zeros(1, np.int64)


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
        self._tables = Tables(
            1, options, opponents=opponents, seat=seat, scaled=scaled, on_illegal=on_illegal
        )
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
