"""One game at a time, as the AEC and single-seat environments run it: a batch of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import checks
from .batch import SETTINGS, GameBatch, check_keywords
from .engine.calls import fill_points, seed_after
from .engine.components import NOBODY, SEATS
from .engine.moves import ACTIONS
from .engine.topology import Array
from .errors import IllegalMove, InvalidPosition, NotReset, WrongType
from .game import Game
from .options import ENVIRONMENT_OFFERS
from .position import read_position
from .referee import refusal

ILLEGAL_ACTION_POLICIES = ("raise", "replace")


class Table:
    def __init__(self, options: dict[str, Any], on_illegal: str, *keywords: str) -> None:
        check_keywords(options, ("render_mode", "on_illegal", *keywords))
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        self._settings = {name: options[name] for name in SETTINGS if name in options}
        self._options = {name: value for name, value in options.items() if name not in SETTINGS}
        self._options.setdefault("offers_per_turn", ENVIRONMENT_OFFERS)
        self.players = self._seat(Game(seed=0, **self._options), 0).rewards.shape[1]
        self._batch: GameBatch | None = None
        self._seed: int | None = None
        self._points = np.zeros(SEATS, np.int64)

    def _seat(self, game: Game, seed: int) -> GameBatch:
        return GameBatch([game], seed=seed, restart=False, **self._settings)

    @property
    def batch(self) -> GameBatch:
        if self._batch is None:
            raise NotReset("call reset() before step(), observe(), state() or render()")
        return self._batch

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> int:
        """Returns the game's seed. Without one, games follow each other as in a `GameBatch`."""
        if not isinstance(options, Mapping | None):
            raise WrongType(f"options must be a mapping, not {checks.brief(options)}")
        if seed is None and self._seed is not None:
            seed = seed_after(self._seed)
        seed = checks.seed_or_random(seed)
        if (position := (options or {}).get("position")) is None:
            game = Game(seed=seed, **self._options)
        else:
            game = Game._from_states(read_position(position, seed, self._options))
            if game.players != self.players:
                raise InvalidPosition(
                    f"the position has {game.players} players, and the environment {self.players}"
                )
        self._batch, self._seed = self._seat(game, seed), seed
        return seed

    def checked_action(self, action: Any) -> tuple[int, bool]:
        """The action to play, and whether it replaces an illegal one."""
        batch, action = self.batch, checks.action_id(action)
        if batch.action_masks[0, action]:
            return action, False
        if self._on_illegal == "raise":
            raise IllegalMove(refusal(batch._tables.states[0], action))
        return int(batch.random_actions()[0]), True

    def step(self, action: Any) -> bool:
        action, was_replaced = self.checked_action(action)
        self.batch._tables.actions[0] = action
        self.batch._play_accepted()
        return was_replaced

    def observe(self, seat: int) -> dict[str, Array]:
        batch = self.batch
        if seat == batch.actors[0]:
            seen, mask = batch._observations[0].copy(), batch.action_masks[0].copy()
        else:
            seen, mask = batch.observe(seat)[0], np.zeros(ACTIONS, np.int8)
        return {"observation": seen, "action_mask": mask}

    def infos(self) -> list[dict[str, int]]:
        """For each seat: its public points, or at the end its true ones, and the winner."""
        batch = self.batch
        fill_points(batch._tables.states, batch.actors[0] == NOBODY, self._points)
        winner = int(batch.winners[0])
        return [
            {"points": points, "winner": winner, "illegal_action": 0}
            for points in self._points.tolist()[: self.players]
        ]
