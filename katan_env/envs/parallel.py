"""The PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from .. import observation
from ..engine.components import NOBODY
from ..errors import NotReset
from ..options import Rules
from ..support import Array, InvalidPosition, KatanError, WrongType, checks
from .common import IDLE_MASK
from .one_game import OneGameEnv

Infos = dict[str, dict[str, Any]]


class KatanParallelEnv(OneGameEnv, ParallelEnv):
    agents: list[str] = []  # noqa: RUF012

    def _make_observation_spaces(self) -> None:
        kind = {"scaled": self._is_scaled, "large_deck": self._dealer.large_deck}
        self.observation_spaces = {it: observation.space(**kind) for it in self.possible_agents}

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        self._deal(seed, options)
        seen, infos = self._look()
        if not self.agents:
            raise InvalidPosition("the game ends before anyone has anything to decide")
        return seen, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        agents = self.possible_agents
        if self._actors[0] == NOBODY:
            raise NotReset("no game is in progress: call reset()")
        if not isinstance(actions, Mapping):
            raise WrongType(f"actions must map agents to actions, not {checks.brief(actions)}")
        if (actor := agents[self._actors[0]]) not in actions:
            raise KatanError(f"{actor} is to decide, and has no action")
        was_replaced = self._play(actions[actor])
        seen, infos = self._look()
        infos[actor]["illegal_action"] = int(was_replaced)
        return (
            seen,
            dict(zip(agents, self._paid, strict=True)),
            dict.fromkeys(agents, bool(self._batch.terminated[0])),
            dict.fromkeys(agents, bool(self._batch.truncated[0])),
            infos,
        )

    def _look(self) -> tuple[dict[str, Array], Infos]:
        agents = self.possible_agents
        self.agents = [] if self._actors[0] == NOBODY else agents[:]
        rows = self._observe_seats(range(len(agents)))
        infos: Infos = {agent: self._info(seat) for agent, seat in self._seats.items()}
        for seat, info in enumerate(infos.values()):
            info["is_actor"] = seat == self._actors[0]
            mask = self._mask if info["is_actor"] else IDLE_MASK
            info["action_mask"] = mask.copy()
            if self._dealer.shows_house:
                info["house"] = self._batch.house[0].copy()
            if self._events:
                info["events"] = self._events_seen_by(seat)
        if self.render_mode == "human":
            self.render()
        # Rows that were views of one array would each hold every seat's cards in their base.
        show = observation.scaled if self._is_scaled else np.array
        return {agent: show(row) for agent, row in zip(agents, rows, strict=True)}, infos


def parallel_env(
    players: int = 4, rules: str | Rules | None = None, **options: Any
) -> KatanParallelEnv:
    """A PettingZoo parallel environment, with the options of `KatanEnv`, but scaled by default.

    Every agent sees every step. Only the action of the one whose `info["is_actor"]` is played, and
    the others' masks allow only `end`. An observation is the array alone, as SuperSuit needs it,
    and `action_mask` is in the info.
    """
    return KatanParallelEnv(players, rules, **{"scaled": True, **options})
