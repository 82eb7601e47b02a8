"""One game at a time, as the PettingZoo environments run it: a batch of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..batch.batch import GameBatch, check_keywords, place_games
from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION_HIGH
from ..engine.action_ids import ACTIONS
from ..engine.components import BANK_SUPPLY, DECK, NOBODY, SEATS
from ..errors import IllegalMove, NotReset
from ..observation import Own, Player, tensors
from ..options import Rules
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import checked_action, refusal
from .common import ILLEGAL_ACTION_POLICIES, reset_options
from .dealer import Dealer

# What no single seat sees: every hand, every development card, and the deck.
_HIDDEN = ("hands", "cards", "new_cards", "deck")
_HIDDEN_HIGH = np.concatenate([np.full(SEATS * 5, BANK_SUPPLY), np.tile(DECK, SEATS + 2)])
_STATE_HIGH = np.concatenate([OBSERVATION_HIGH, _HIDDEN_HIGH]).astype(np.int8)
_COLUMNS = tensors(np.arange(len(OBSERVATION_HIGH)))
_PUBLIC_POINTS = _COLUMNS.players[:, Player.PUBLIC_POINTS].tolist()
_TRUE_POINTS = int(_COLUMNS.own[Own.POINTS])
_NO_MOVES = np.zeros(ACTIONS, np.int8)


def state_space(scaled: bool) -> spaces.Box:
    if scaled:
        return spaces.Box(0, 1, _STATE_HIGH.shape, dtype=np.float32)
    return spaces.Box(0, _STATE_HIGH.copy(), dtype=np.int8)


class OneGame:
    def __init__(
        self, players: int, rules: str | Rules | None, on_illegal: str, options: dict[str, Any]
    ) -> None:
        check_keywords(options, ("render_mode", "on_illegal", "scaled"))
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        # Every seat can look at any time, so a skipped move would tell it of a rival's cards.
        options = {"players": players, "skip_forced": False, **options}
        self._dealer = Dealer(options if rules is None else {"rules": rules, **options})
        self._has_started = False
        self._attach(self._dealer.make_batch(1))
        self.actors[0] = NOBODY

    @property
    def batch(self) -> GameBatch:
        if not self._has_started:
            raise NotReset("call reset() before step(), observe(), state() or render()")
        return self._batch

    def reset(self, seed: int | None, options: object) -> None:
        match options:
            case {"options": int(), **others}:  # PettingZoo's API tests pass this to reset
                options = others
        states = self._dealer.deal([0], [seed], [reset_options(options).get("position")])
        place_games(self._batch, np.ones(1, bool), states)
        self._batch._stream[:], self._has_started = states["seed"], True

    def _attach(self, batch: GameBatch) -> None:
        """Take the batch's only rows once: indexing them anew would cost as much as the move."""
        self._batch, arrays = batch, batch._arrays
        self._seen, self._mask = batch.observations[0], arrays.masks[0]
        self._actions, self.actors = arrays.actions.data, arrays.actors.data
        """Its one entry is the seat that decides next, or NOBODY if no game is in progress."""
        self._values, self._is_legal = self._seen.data, self._mask.data
        self.rewards, self._winners = arrays.rewards[0].data, arrays.winners.data

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_on_illegal", "_dealer", "_batch", "_has_started")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        self._attach(self._batch)

    def step(self, action: Any) -> bool:
        """Returns whether the action was illegal, and so replaced. A game must have begun."""
        batch, action = self._batch, checked_action(action)
        with batch._lock:
            if batch._own_reward:
                batch._own_reward.check_idle()
            if is_illegal := not self._is_legal[action]:
                if self._on_illegal == "raise" or self.actors[0] == NOBODY:
                    raise IllegalMove(refusal(batch._arrays.states[0], action))
                action = int(batch.random_actions()[0])
            self._actions[0] = action
            batch._play_accepted()
        return is_illegal

    def observe(self, seat: int) -> dict[str, Array]:
        if seat == self.actors[0]:
            return {"observation": self._seen.copy(), "action_mask": self._mask.copy()}
        return {"observation": self.observe_seats([seat])[0], "action_mask": _NO_MOVES.copy()}

    @property
    def shows_house(self) -> bool:
        return self._dealer.shows_house

    def house(self) -> dict[str, Array]:
        """To add to an observation or an info."""
        return {"house": self.batch.house[0].copy()} if self.shows_house else {}

    def observe_seats(self, seats: Sequence[int]) -> Array:
        arrays = self.batch._arrays
        states = arrays.finals if self.actors[0] == NOBODY else arrays.states
        return observe(states, np.zeros(len(seats), np.int64), np.array(seats, np.int64))

    def state(self, scaled: bool) -> Array:
        hidden = [self.batch._arrays.states[0][name].ravel() for name in _HIDDEN]
        whole = np.concatenate([self.observe(0)["observation"], *hidden])
        return np.divide(whole, _STATE_HIGH, dtype=np.float32) if scaled else whole

    def info(self, seat: int) -> dict[str, Any]:
        """Its points are the public ones, or at the end its true ones."""
        if (actor := self.actors[0]) == NOBODY:
            points = self.observe_seats([seat]).item(_TRUE_POINTS)
        else:
            points = self._values[_PUBLIC_POINTS[(seat - actor) % self._dealer.players]]
        return {"points": points, "winner": self._winners[0], "illegal_action": 0}
