"""The Gymnasium environments: one learner's seat, with the others played inside."""

from typing import Any

import gymnasium
import numpy as np

from .. import actions, observation
from ..batch.batch import SETTINGS
from ..engine.components import NOBODY
from ..errors import InvalidPosition, NotReset
from ..game import Game
from ..options import OPTION_NAMES, SWITCHES
from ..support import checks
from ..support.arrays import Array
from .common import ENDS_TOO_SOON, IDLE_MASK, cannot_set
from .display import FRAMES_PER_SECOND, RENDER_MODES, Display
from .one_game import OneGame
from .opponents import Opponents

_FIXED = (*OPTION_NAMES, *SWITCHES, *SETTINGS, "seat", "scaled", "on_illegal")
_ONLY_GAME = np.zeros(1, np.int64)


class SingleSeatEnv(gymnasium.Env[Array, Any]):
    """`Katan-v0`. The observation is the array alone, and `action_masks()` gives the legal actions.

    Args:
        opponents: An agent or function for all the other seats, or a list with one for each,
            clockwise from the learner. By default they play random legal moves.
        seat: The learner's. The opening roll decides who starts, so no seat is better.
        options: Those of `katan_env.env`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(
        self,
        *,
        opponents: Any = None,
        seat: int = 0,
        scaled: bool = False,
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        self._game = OneGame(options, on_illegal, "opponents", "seat")
        self._seat = checks.integer("seat", seat, 0, self._game.players - 1)
        self._opponents = Opponents(opponents, self._game.players, self._seat)
        self._display = Display(render_mode)
        self.render_mode = render_mode
        self.observation_space, self.action_space = (
            observation.space(scaled=scaled),
            actions.space(),
        )
        self._is_scaled = scaled
        self._is_playable = False

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """A wrapper would otherwise keep an option's new value for itself, to no effect."""
        if name in _FIXED and not hasattr(self, name):
            raise cannot_set(name)
        return super().set_wrapper_attr(name, value, force=force)

    @property
    def opponents(self) -> Any:
        """What is assigned here plays from the next move on."""
        return self._opponents.given[0]

    @opponents.setter
    def opponents(self, given: Any) -> None:
        self._opponents.replace([given], [0])
        if self._is_playable:
            self._seat_opponents(int(self._game.batch.seeds[0]))

    def _seat_opponents(self, game_seed: int) -> None:
        self._is_playable = False
        self._opponents.reseed(game_seed)
        self._opponents.sit_down([0], [game_seed])
        self._is_playable = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`options={"position": ...}` starts from a position. Other keys are ignored."""
        game_seed = self._game.reset(seed, options)
        super().reset(seed=None if seed is None else game_seed)
        self._seat_opponents(game_seed)
        self._let_rivals_play()
        if self._game.batch.actors[0] == NOBODY:
            raise InvalidPosition(ENDS_TOO_SOON)
        return self._look(False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        batch = self._game.batch
        if batch.actors[0] != self._seat or not self._is_playable:
            raise NotReset("the game is over, or an opponent failed: call reset()")
        was_replaced = self._game.step(action)
        reward = float(batch.rewards[0, self._seat]) + self._let_rivals_play()
        seen, info = self._look(was_replaced)
        return seen, reward, bool(batch.terminated[0]), bool(batch.truncated[0]), info

    def _let_rivals_play(self) -> float:
        """Returns what their moves paid the learner."""
        batch, reward = self._game.batch, 0.0
        while batch.actors[0] not in (self._seat, NOBODY):
            self._opponents.play(batch, _ONLY_GAME, lambda _: batch.random_actions())
            reward += float(batch.rewards[0, self._seat])
        return reward

    def _look(self, was_replaced: bool) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        info = self._game.infos()[self._seat]
        info |= {"illegal_action": int(was_replaced), "is_success": info["winner"] == self._seat}
        seen = self._game.view(self._seat)
        return observation.scaled_unchecked(seen) if self._is_scaled else seen.copy(), info

    def action_masks(self) -> Array:
        """The legal actions, as int8 like `action_space.sample` takes them."""
        return self._game.batch.action_masks[0].copy()

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        return self._game.batch.game(0)

    def render(self) -> Any:
        return self._display.show(self.game, self._seat)

    def close(self) -> None:
        self._display.close()


class SingleSeatEnvV1(SingleSeatEnv):
    """`Katan-v1`. Observations are scaled, and `info["action_mask"]` is never empty."""

    def __init__(self, *, scaled: bool = True, **options: Any) -> None:
        super().__init__(scaled=scaled, **options)

    def _look(self, was_replaced: bool) -> tuple[Array, dict[str, Any]]:
        seen, info = super()._look(was_replaced)
        info["action_mask"] = self.action_masks()
        return seen, info

    def action_masks(self) -> Array:
        batch = self._game.batch
        return (IDLE_MASK if batch.actors[0] == NOBODY else batch.action_masks[0]).copy()
