"""One game at a time, as the PettingZoo and single-seat environments run it: a batch of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..batch.batch import GameBatch, check_keywords
from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION_HIGH
from ..engine.action_ids import ACTIONS
from ..engine.calls import fill_points, seed_after
from ..engine.components import BANK_SUPPLY, DECK, NOBODY, SEATS
from ..errors import IllegalMove, NotReset
from ..game import Game, game_from
from ..jit.binding import call_and_bind
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import checked_action, refusal
from .common import ILLEGAL_ACTION_POLICIES, reset_options, split_options, states_at

# What no single seat sees: every hand, every development card, and the deck.
_HIDDEN = ("hands", "cards", "new_cards", "deck")
_HIDDEN_HIGH = np.concatenate([np.full(SEATS * 5, BANK_SUPPLY), np.tile(DECK, SEATS + 2)])


def state_space() -> spaces.Box:
    high = np.concatenate([OBSERVATION_HIGH, _HIDDEN_HIGH]).astype(np.int8)
    return spaces.Box(0, high, dtype=np.int8)


class OneGame:
    def __init__(self, options: dict[str, Any], on_illegal: str, *keywords: str) -> None:
        check_keywords(options, ("render_mode", "on_illegal", "scaled", *keywords))
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        self._options, self._settings = split_options(options)
        self.players = self._seat(Game(seed=0, **self._options), 0).rewards.shape[1]
        self._batch: GameBatch | None = None
        self._seed: int | None = None

    def _seat(self, game: Game, seed: int) -> GameBatch:
        return GameBatch([game], seed=seed, restart=False, **self._settings)

    @property
    def batch(self) -> GameBatch:
        if self._batch is None:
            raise NotReset("call reset() before step(), observe(), state() or render()")
        return self._batch

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> int:
        """Returns the game's seed. Without one, games follow each other as in a `GameBatch`."""
        position = reset_options(options).get("position")
        if seed is None and self._seed is not None:
            seed = seed_after(self._seed)
        seed = checks.seed_or_random(seed)
        if position is None:
            game = Game(seed=seed, **self._options)
        else:
            game = game_from(states_at(position, seed, self._options, self.players))
        self._attach(self._seat(game, seed))
        self._seed = seed
        return seed

    def _attach(self, batch: GameBatch) -> None:
        """Take the batch's only rows once: indexing them anew would cost as much as the move."""
        self._batch, arrays = batch, batch._arrays
        self._seen, self._mask = batch.observations[0], arrays.masks[0]
        self._actors, self._actions = arrays.actors.data, arrays.actions.data
        self._rewards, scores = arrays.rewards[0].data, np.zeros(self.players, np.int64)
        self._count_points, self._points = (
            call_and_bind(fill_points, arrays.states, scores),
            scores.data,
        )

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_on_illegal", "_settings", "_options", "players", "_batch", "_seed")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        if self._batch is not None:
            self._attach(self._batch)

    @property
    def actor(self) -> int:
        """The seat that decides next, or NOBODY once the game has ended."""
        return NOBODY if self._batch is None else self._actors[0]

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
        return {
            "observation": self.batch.observe(seat)[0],
            "action_mask": np.zeros(ACTIONS, np.int8),
        }

    def view(self, seat: int) -> Array:
        """The observation alone. The next step may overwrite it."""
        return self._seen if seat == self.actor else self.batch.observe(seat)[0]

    def observe_all(self) -> Array:
        """A row for each seat."""
        arrays, seats = self.batch._arrays, np.arange(self.players)
        states = arrays.finals if self.actor == NOBODY else arrays.states
        return observe(states, np.zeros_like(seats), seats)

    def state(self) -> Array:
        hidden = [self.batch._arrays.states[0][name].ravel() for name in _HIDDEN]
        return np.concatenate([self.observe(0)["observation"], *hidden])

    def rewards(self) -> list[Any]:
        return self._rewards.tolist()

    def points(self) -> list[int]:
        """For each seat: its public points, or at the end its true ones."""
        self._count_points()
        return self._points.tolist()

    def infos(self) -> list[dict[str, int]]:
        winner = int(self.batch.winners[0])
        return [{"points": each, "winner": winner, "illegal_action": 0} for each in self.points()]
