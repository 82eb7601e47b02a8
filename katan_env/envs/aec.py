"""The PettingZoo AEC environment."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from .. import observation
from ..engine.action_ids import ACTIONS
from ..engine.components import NOBODY
from ..errors import NotReset
from ..options import Rules
from ..support import Array, KatanError, checks
from .one_game import OneGameEnv

_NO_MOVES = np.zeros(ACTIONS, np.int8)


class _NotResetYet(NotReset, AttributeError):
    """Also an AttributeError, so that `hasattr` and wrappers that forward attributes still work."""


class _UntilReset:
    """Stands in for an attribute until `reset` sets it."""

    def __get__(self, env: object, owner: object = None) -> Any:
        raise _NotResetYet("call reset() before step(), last() or agent_iter()")


class KatanEnv(OneGameEnv, AECEnv):
    """The PettingZoo AEC environment. Agents `player_0`, `player_1`, ... sit clockwise.

    Each is asked whenever it must decide, also out of turn, as when it discards.

    Args:
        rules: By default `katan`, or those of the position that a game starts from.
        scaled: Give observations as `observation.scaled` makes them.
        render_mode: `ansi`, or with the render extra `rgb_array` or `human`.
        on_illegal: `raise` an `IllegalMove`, or `replace` the action by a random legal one. One
            that is no action id raises either way.
        **options: Those of `Game` (`offers_per_turn` is 3 unless given), and `max_turns`,
            `max_decisions`, `shaping`, `reward`, `record_to`, `events` and `skip_forced` (false
            unless given) as in `GameBatch`.
    """

    metadata = OneGameEnv.metadata | {"is_parallelizable": False}

    agents: Any = _UntilReset()
    agent_selection: Any = _UntilReset()
    _infos: Any = None

    def _make_observation_spaces(self) -> None:
        self._shows_house = house = self._dealer.shows_house
        kind = {"scaled": self._is_scaled, "large_deck": self._dealer.large_deck}
        self.observation_spaces = {
            agent: observation.masked_space(house=house, events=self._events, **kind)
            for agent in self._seats
        }

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a game, from `options["position"]` if that is given."""
        self._deal(seed, options)
        if self._dealer.shows_house != self._shows_house:  # a position has brought house rules
            self._make_observation_spaces()
        self.agents, self._no_rewards = self.possible_agents[:], dict.fromkeys(self._seats, 0.0)
        self.rewards, self._cumulative_rewards = self._no_rewards.copy(), self._no_rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._skip_agent_selection = None
        self._follow_game()

    def step(self, action: Any) -> None:
        """Play an action id for `agent_selection`, or None once the game is over."""
        if self._actors[0] == NOBODY:
            self._dismiss_agent(action)
            return
        agent, was_replaced = self.agent_selection, self._play(action)
        self._cumulative_rewards[agent] = 0.0
        if any(self._paid):
            self.rewards = dict(zip(self.agents, self._paid, strict=True))
            self._accumulate_rewards()
        else:
            self.rewards = self._no_rewards.copy()
        self._follow_game()
        if was_replaced:
            self.infos[agent]["illegal_action"] = 1

    def _dismiss_agent(self, action: Any) -> None:
        if not self.agents:
            raise NotReset("the game is over: call reset()")
        if action is not None:
            agent = self.agent_selection
            raise KatanError(f"the game is over for {agent}, whose only action is None")
        self._was_dead_step(None)

    def _follow_game(self) -> None:
        self._infos = None
        if (actor := self._actors[0]) != NOBODY:
            self.agent_selection = self.possible_agents[actor]
        else:
            self.terminations = dict.fromkeys(self.agents, bool(self._batch.terminated[0]))
            self.truncations = dict.fromkeys(self.agents, bool(self._batch.truncated[0]))
            self.agent_selection = self.agents[0]
        if self.render_mode == "human":
            self.render()

    @property
    def infos(self) -> dict[str, dict[str, Any]]:
        """By agent: `points` (public until the end), `winner` (or -1) and `illegal_action`."""
        if self._infos is None:  # made on demand, since the usual loop needs only one of them
            self._infos = {agent: self._info(self._seats[agent]) for agent in self.agents}
        return self._infos  # type: ignore[no-any-return]

    @infos.setter
    def infos(self, infos: dict[str, dict[str, Any]]) -> None:
        self._infos = infos

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        """Each agent to act in turn, until all have seen the end."""
        while self.agents and max_iter > 0:
            max_iter -= 1
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The observation, reward, termination, truncation and info of the agent to act."""
        agent, infos = self.agent_selection, self._infos
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self._info(self._seats[agent]) if infos is None else infos[agent],
        )

    def observe(self, agent: str) -> dict[str, Array]:
        """The dict of `Game.observe`. The mask is all zeros for an agent that waits."""
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            raise KatanError(checks.unknown("agent", agent, self._seats)) from None
        if seat == self._actors[0]:
            seen = {"observation": self._seen.copy(), "action_mask": self._mask.copy()}
        else:
            seen = {"observation": self._observe_seats([seat])[0], "action_mask": _NO_MOVES.copy()}
        if self._shows_house:
            seen["house"] = self._batch.house[0].copy()
        if self._events:
            seen["events"] = self._events_seen_by(seat)
        if self._is_scaled:
            seen["observation"] = observation.scaled(seen)
        return seen


def env(players: int = 4, rules: str | Rules | None = None, **options: Any) -> KatanEnv:
    """Make a `KatanEnv`, which lists the options."""
    return KatanEnv(players, rules, **options)
