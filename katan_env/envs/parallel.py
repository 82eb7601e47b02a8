"""The PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from .. import actions as action_ids
from .. import observation
from ..engine.components import NOBODY
from ..errors import InvalidPosition, KatanError, NotReset, WrongType
from ..game import Game
from ..options import Rules
from ..support import checks
from ..support.arrays import Array
from .common import IDLE_MASK
from .display import FRAMES_PER_SECOND, RENDER_MODES, Display
from .one_game import OneGame, state_space

Infos = dict[str, dict[str, Any]]


class KatanParallelEnv(ParallelEnv):
    """Every agent sees every step, and the action of the one whose `info["is_actor"]` is played.

    An observation is the array alone, as observation wrappers need it, and the mask is in the info.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "katan_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": FRAMES_PER_SECOND,
    }

    def __init__(
        self,
        players: int = 4,
        rules: str | Rules | None = None,
        *,
        scaled: bool = True,
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        self._game = OneGame(players, rules, on_illegal, options)
        self._display, self.render_mode = Display(render_mode), render_mode
        self._is_scaled = scaled
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: observation.space(scaled=scaled) for agent in self.possible_agents
        }
        self.action_spaces = {agent: action_ids.space() for agent in self.possible_agents}
        self.state_space = state_space(scaled)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[checks.one_of("agent", agent, self.possible_agents)]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[checks.one_of("agent", agent, self.possible_agents)]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """`options={"position": ...}` starts from a position."""
        self._game.reset(seed, options)
        seen, infos = self._look()
        if not self.agents:
            raise InvalidPosition("the game ends before anyone has anything to decide")
        return seen, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        game, agents = self._game, self.possible_agents
        if game.actors[0] == NOBODY:
            raise NotReset("no game is in progress: call reset()")
        if not isinstance(actions, Mapping):
            raise WrongType(f"actions must map agents to actions, not {checks.brief(actions)}")
        if (actor := agents[game.actors[0]]) not in actions:
            raise KatanError(f"{actor} is to decide, and has no action")
        was_replaced = game.step(actions[actor])
        seen, infos = self._look()
        infos[actor]["illegal_action"] = int(was_replaced)
        return (
            seen,
            dict(zip(agents, game.rewards, strict=True)),
            dict.fromkeys(agents, bool(game.batch.terminated[0])),
            dict.fromkeys(agents, bool(game.batch.truncated[0])),
            infos,
        )

    def _look(self) -> tuple[dict[str, Array], Infos]:
        game, agents = self._game, self.possible_agents
        self.agents = [] if game.actors[0] == NOBODY else agents[:]
        rows = game.observe_seats(range(len(agents)))
        infos: Infos = {agent: game.info(seat) for seat, agent in enumerate(agents)}
        for seat, info in enumerate(infos.values()):
            info["is_actor"] = seat == game.actors[0]
            mask = game.batch.action_masks[0] if info["is_actor"] else IDLE_MASK
            info["action_mask"] = mask.copy()
            info |= game.house()
        if self.render_mode == "human":
            self.render()
        # Rows that were views of one array would each hold every seat's cards in their base.
        show = observation.scaled if self._is_scaled else np.array
        return {agent: show(row) for agent, row in zip(agents, rows, strict=True)}, infos

    def state(self) -> Array:
        """For a central critic: seat 0's observation, then all hands and cards, and the deck."""
        return self._game.state(self._is_scaled)

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        return self._game.batch.game(0)

    def render(self) -> Any:
        return self._display.show(self.game, None)

    def close(self) -> None:
        self._display.close()


def parallel_env(
    players: int = 4, rules: str | Rules | None = None, **options: Any
) -> KatanParallelEnv:
    """A PettingZoo parallel environment.

    It takes the options of `env`, but `scaled` is true by default.
    """
    return KatanParallelEnv(players, rules, **options)
