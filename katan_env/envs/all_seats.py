"""The two PettingZoo environments. Each plays one game at a time, in a batch of one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from .. import actions, observation
from ..batch.batch import GameBatch, check_keywords, events_at, place_games
from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION_HIGH
from ..engine.action_ids import ACTIONS
from ..engine.components import BANK_SUPPLY, DECK, NOBODY, SEATS
from ..errors import NotReset
from ..game import Game
from ..options import Rules
from ..support import Array, IllegalMove, InvalidPosition, KatanError, WrongType, checks
from ..text.checked_play import checked_action, refusal
from .common import IDLE_MASK, ILLEGAL_ACTION_POLICIES, RENDERING, Dealer, Display, reset_options

# What no single seat sees: every hand, every development card, and the deck.
_HIDDEN = ("hands", "cards", "new_cards", "deck")
_COLUMNS = observation.tensors(np.arange(len(OBSERVATION_HIGH)))
_PUBLIC_POINTS = _COLUMNS.players[:, observation.Player.PUBLIC_POINTS].tolist()
_TRUE_POINTS = int(_COLUMNS.own[observation.Own.POINTS])
_NO_MOVES = np.zeros(ACTIONS, np.int8)
Infos = dict[str, dict[str, Any]]


def _state_high(seen: Array, deck: Array) -> Array:
    return np.concatenate([seen, np.full(SEATS * 5, BANK_SUPPLY), np.tile(deck, SEATS + 2)])


_STATE_HIGH = _state_high(OBSERVATION_HIGH, DECK)


class OneGameEnv:
    metadata: ClassVar[dict[str, Any]] = {"name": "katan_v0", **RENDERING}
    observation_spaces: dict[str, spaces.Space[Any]]

    def __init__(
        self,
        players: int = 4,
        rules: str | Rules | None = None,
        *,
        scaled: bool = False,
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        check_keywords(options, OneGameEnv)
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        # Every seat can look at any time, so a skipped move would tell it of a rival's cards.
        options = {"players": players, "skip_forced": False, **options}
        self._dealer = Dealer(options if rules is None else {"rules": rules, **options})
        self._attach(self._dealer.make_batch(1))
        self._has_started, self._actors[0] = False, NOBODY
        self._is_scaled = checks.flag("scaled", scaled)
        self._display, self.render_mode = Display(render_mode), render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(self._dealer.players)]
        self.action_spaces = {agent: actions.space() for agent in self.possible_agents}
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._make_observation_spaces()

    def _make_observation_spaces(self) -> None:
        kind = {"scaled": self._is_scaled, "large_deck": self._dealer.large_deck}
        self.observation_spaces = {it: observation.space(**kind) for it in self.possible_agents}

    def _attach(self, batch: GameBatch) -> None:
        """Take the batch's only rows once: indexing them anew would cost as much as the move."""
        self._batch, arrays = batch, batch._arrays
        self._seen, self._mask = batch.observations[0], arrays.masks[0]
        self._events = batch.events.shape[1]
        # The one actor is the seat that decides next, or NOBODY if no game is in progress.
        self._actions, self._actors = arrays.actions.data, arrays.actors.data
        self._seen_values, self._is_legal = self._seen.data, self._mask.data
        self._paid, self._winners = arrays.rewards[0].data, arrays.winners.data

    def __getstate__(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if not isinstance(it, memoryview)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        self._attach(self._batch)

    @property
    def _started(self) -> GameBatch:
        if not self._has_started:
            raise NotReset("call reset() before step(), observe(), state() or render()")
        return self._batch

    def _deal(self, seed: int | None, options: object) -> None:
        match options:
            case {"options": int(), **others}:  # PettingZoo's API tests pass this to reset
                options = others
        states = self._dealer.deal([0], [seed], [reset_options(options).get("position")])
        place_games(self._batch, np.ones(1, bool), states)
        self._batch._stream[:], self._has_started = states["seed"], True

    def _play(self, action: Any) -> bool:
        """Returns whether the action was illegal, and so replaced. A game must have begun."""
        batch, action = self._batch, checked_action(action)
        with batch._lock:
            if batch._own_reward:
                batch._own_reward.check_idle()
            if is_illegal := not self._is_legal[action]:
                if self._on_illegal == "raise" or self._actors[0] == NOBODY:
                    raise IllegalMove(refusal(batch._arrays.states[0], action))
                action = int(batch.random_actions()[0])
            self._actions[0] = action
            batch._play_accepted()
        return is_illegal

    def _observe_seats(self, seats: Sequence[int]) -> Array:
        arrays = self._started._arrays
        states = arrays.finals if self._actors[0] == NOBODY else arrays.states
        return observe(states, np.zeros(len(seats), np.int64), np.array(seats, np.int64))

    def _events_seen_by(self, seat: int) -> Any:
        return events_at(self._batch, np.array([0]), np.array([seat]), self._events)[0]

    def _info(self, seat: int) -> dict[str, Any]:
        """Its points are the public ones, or at the end its true ones."""
        if (actor := self._actors[0]) == NOBODY:
            points = self._observe_seats([seat]).item(_TRUE_POINTS)
        else:
            points = self._seen_values[_PUBLIC_POINTS[(seat - actor) % self._dealer.players]]
        return {"points": points, "winner": self._winners[0], "illegal_action": 0}

    @property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        seen = observation.space(large_deck=self._dealer.large_deck)
        high = _state_high(seen.high, self._dealer.most_cards)
        return observation.box(high, _STATE_HIGH, self._is_scaled)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's, which is the same for all."""
        return self.observation_spaces[checks.one_of("agent", agent, self.possible_agents)]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """`Discrete(374)`, for each agent."""
        return self.action_spaces[checks.one_of("agent", agent, self.possible_agents)]

    def state(self) -> Array:
        """For a central critic, and scaled if the observations are: (1277,).

        It is seat 0's observation, all hands (4 × 5), all development cards (4 × 5), those bought
        in this turn (5), and the deck (5).
        """
        hidden = [self._started._arrays.states[0][name].ravel() for name in _HIDDEN]
        whole = np.concatenate([self._observe_seats([0])[0], *hidden])
        return np.divide(whole, _STATE_HIGH, dtype=np.float32) if self._is_scaled else whole

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        return self._started.game(0)

    def render(self) -> Any:
        """The whole game, hidden cards and all, as `render_mode` says."""
        return self._display.show(self.game, None)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._display.close()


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
            return self._dismiss_agent(action)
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


class KatanParallelEnv(OneGameEnv, ParallelEnv):
    agents: list[str] = []  # noqa: RUF012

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
