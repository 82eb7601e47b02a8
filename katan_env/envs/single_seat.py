"""The Gymnasium environment `Katan-v0`: one learner's seat, with the others played inside."""

from typing import Any

import gymnasium
import numpy as np

from .. import actions, observation
from ..engine.components import NOBODY
from ..errors import InvalidPosition, NotReset
from ..game import Game
from ..support import checks
from ..support.arrays import Array
from .display import FRAMES_PER_SECOND, RENDER_MODES, Display
from .one_game import OneGame
from .opponents import Opponents


class SingleSeatEnv(gymnasium.Env[Array, Any]):
    """The observation is the array alone, and `action_masks()` gives the legal actions.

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
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        self._game = OneGame(options, on_illegal, "opponents", "seat")
        self._seat = checks.integer("seat", seat, 0, self._game.players - 1)
        self._opponents = Opponents(opponents, self._game.players)
        self._display = Display(render_mode)
        self.render_mode = render_mode
        self.observation_space, self.action_space = observation.space(), actions.space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`options={"position": ...}` starts from a position. Other keys are ignored."""
        game_seed = self._game.reset(seed, options)
        super().reset(seed=None if seed is None else game_seed)
        self._opponents.reseed(game_seed)
        self._let_rivals_play()
        if self._game.batch.actors[0] == NOBODY:
            raise InvalidPosition("the game ends before the learner has anything to decide")
        return self._look(False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        batch = self._game.batch
        if batch.actors[0] != self._seat:
            raise NotReset("the game is over, or an opponent failed: call reset()")
        was_replaced = self._game.step(action)
        reward = float(batch.rewards[0, self._seat]) + self._let_rivals_play()
        seen, info = self._look(was_replaced)
        return seen, reward, bool(batch.terminated[0]), bool(batch.truncated[0]), info

    def _let_rivals_play(self) -> float:
        """Returns what their moves paid the learner."""
        batch, reward, seats = self._game.batch, 0.0, np.array([self._seat])
        while batch.actors[0] not in (self._seat, NOBODY):
            self._opponents.play(batch, seats, batch._everyone)
            reward += float(batch.rewards[0, self._seat])
        return reward

    def _look(self, was_replaced: bool) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        info = self._game.infos()[self._seat]
        info |= {"illegal_action": int(was_replaced), "is_success": info["winner"] == self._seat}
        return self._game.observe(self._seat)["observation"], info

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
