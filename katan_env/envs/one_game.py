"""One game at a time, as the PettingZoo environments run it: a batch of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..batch.batch import GameBatch, check_keywords, place_games
from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION_HIGH
from ..engine.action_ids import ACTIONS
from ..engine.calls import fill_points, seed_after
from ..engine.components import BANK_SUPPLY, DECK, NOBODY, SEATS
from ..errors import IllegalMove, NotReset
from ..jit.binding import call_and_bind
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
        self._seed: int | None = None
        self._attach(self._dealer.make_batch(1))

    @property
    def batch(self) -> GameBatch:
        if self._seed is None:
            raise NotReset("call reset() before step(), observe(), state() or render()")
        return self._batch

    def reset(self, seed: int | None, options: object) -> None:
        """Without a seed, games follow each other as in a `GameBatch`."""
        match options:
            case {"options": int(), **others}:  # PettingZoo's API tests pass this to reset
                options = others
        position = reset_options(options).get("position")
        if seed is None and self._seed is not None:
            seed = seed_after(self._seed)
        seed = checks.seed_or_random(seed)
        place_games(self._batch, np.ones(1, bool), self._dealer.deal([seed], [position]))
        self._seed = self._batch._stream[0] = seed

    def _attach(self, batch: GameBatch) -> None:
        """Take the batch's only rows once: indexing them anew would cost as much as the move."""
        self._batch, arrays = batch, batch._arrays
        self._seen, self._mask = batch.observations[0], arrays.masks[0]
        self._actors, self._actions = arrays.actors.data, arrays.actions.data
        self._rewards, self._winners = arrays.rewards[0].data, arrays.winners.data
        scores = np.zeros(self._dealer.players, np.int64)
        self._count_points = call_and_bind(fill_points, arrays.states, scores)
        self._points = scores.data

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_on_illegal", "_dealer", "_batch", "_seed")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        self._attach(self._batch)

    @property
    def actor(self) -> int:
        """The seat that decides next, or NOBODY once the game has ended."""
        return NOBODY if self._seed is None else self._actors[0]

    def step(self, action: Any) -> bool:
        """Returns whether the action was illegal, and so replaced."""
        batch, action = self.batch, checked_action(action)
        with batch._lock:
            if batch._own_reward:
                batch._own_reward.check_idle()
            if is_illegal := not self._mask.item(action):
                if self._on_illegal == "raise" or self._actors[0] == NOBODY:
                    raise IllegalMove(refusal(batch._arrays.states[0], action))
                action = int(batch.random_actions()[0])
            self._actions[0] = action
            batch._play_accepted()
        return is_illegal

    def observe(self, seat: int) -> dict[str, Array]:
        if seat == self.actor:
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
        states = arrays.finals if self.actor == NOBODY else arrays.states
        return observe(states, np.zeros(len(seats), np.int64), np.array(seats, np.int64))

    def state(self, scaled: bool) -> Array:
        hidden = [self.batch._arrays.states[0][name].ravel() for name in _HIDDEN]
        whole = np.concatenate([self.observe(0)["observation"], *hidden])
        return np.divide(whole, _STATE_HIGH, dtype=np.float32) if scaled else whole

    def rewards(self) -> list[Any]:
        return self._rewards.tolist()

    def infos(self) -> list[dict[str, int]]:
        """For each seat. Its points are the public ones, or at the end its true ones."""
        self._count_points()
        winner = self._winners[0]
        return [{"points": each, "winner": winner, "illegal_action": 0} for each in self._points]
