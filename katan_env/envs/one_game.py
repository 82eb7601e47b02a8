"""What the two PettingZoo environments have in common: one game at a time, in a batch of one."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from .. import actions
from ..batch.batch import GameBatch, check_keywords, events_at, place_games
from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION_HIGH
from ..engine.components import BANK_SUPPLY, DECK, NOBODY, SEATS
from ..errors import NotReset
from ..game import Game
from ..observation import Own, Player, box, space, tensors
from ..options import Rules
from ..support import Array, IllegalMove, checks
from ..text.checked_play import checked_action, refusal
from .common import ILLEGAL_ACTION_POLICIES, RENDERING, Dealer, Display, reset_options

# What no single seat sees: every hand, every development card, and the deck.
_HIDDEN = ("hands", "cards", "new_cards", "deck")
_COLUMNS = tensors(np.arange(len(OBSERVATION_HIGH)))
_PUBLIC_POINTS = _COLUMNS.players[:, Player.PUBLIC_POINTS].tolist()
_TRUE_POINTS = int(_COLUMNS.own[Own.POINTS])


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
        raise NotImplementedError

    def _attach(self, batch: GameBatch) -> None:
        """Take the batch's only rows once: indexing them anew would cost as much as the move."""
        self._batch, arrays = batch, batch._arrays
        self._seen, self._mask = batch.observations[0], arrays.masks[0]
        self._events = batch.events.shape[1]
        self._actions, self._actors = arrays.actions.data, arrays.actors.data
        """Its one entry is the seat that decides next, or NOBODY if no game is in progress."""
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
        dealer = self._dealer
        high = _state_high(space(large_deck=dealer.large_deck).high, dealer.most_cards)
        return box(high, _STATE_HIGH, self._is_scaled)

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
