"""The PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from .. import observation
from ..engine.components import NOBODY
from ..errors import InvalidPosition, KatanError, NotReset, WrongType
from ..options import Rules
from ..support import checks
from ..support.arrays import Array
from .common import IDLE_MASK
from .one_game import OneGame, OneGameEnv

Infos = dict[str, dict[str, Any]]


class KatanParallelEnv(OneGameEnv, ParallelEnv):
    """Every agent sees every step, and the action of the one whose `info["is_actor"]` is played.

    An observation is the array alone, as observation wrappers need it, and the mask is in the info.
    """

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
        super().__init__(OneGame(players, rules, on_illegal, options), scaled, render_mode)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: observation.space(scaled=scaled, large_deck=self._game.dealer.large_deck)
            for agent in self.possible_agents
        }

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


def parallel_env(
    players: int = 4, rules: str | Rules | None = None, **options: Any
) -> KatanParallelEnv:
    """A PettingZoo parallel environment.

    It takes the options of `env`, but `scaled` is true by default.
    """
    return KatanParallelEnv(players, rules, **options)
