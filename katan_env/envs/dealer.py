"""The games that an environment starts: by its options, or from a position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..batch.batch import SETTINGS, GameBatch
from ..engine.calls import seed_after
from ..engine.components import DECK
from ..engine.state import STATE_BYTES
from ..errors import InvalidPosition
from ..observation import deck_in, has_large_deck
from ..options import ENVIRONMENT_OFFERS, deal_games, make_template
from ..position import read_position
from ..support import checks
from ..support.arrays import Array

_DEFAULTS = {"offers_per_turn": ENVIRONMENT_OFFERS}


class Dealer:
    """`options` holds only what the user gave, since a position may overrule a default."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._given = {name: value for name, value in options.items() if name not in SETTINGS}
        self._settings = {name: options[name] for name in SETTINGS if name in options}
        self._template = make_template(_DEFAULTS | self._given)
        self._last_seeds: dict[int, int] = {}
        self.players = int(self._template[0]["options"]["players"])
        self.shows_house = bool(self._template["house"].any())
        """Whether any game so far has had house rules. What is shown once is shown from then on."""
        self.large_deck = bool(has_large_deck(self._template[0]["house"]))
        self.most_cards = np.maximum(DECK, deck_in(self._template[0]["house"]))
        """Of each kind, in any deck so far."""

    def make_batch(self, count: int, threads: int = 1) -> GameBatch:
        """Room for games. Its own restarts are off: they would keep a position's board."""
        settings = {"restart": False, "history": True, "players": self.players, **self._settings}
        return GameBatch(count, seed=0, threads=threads, **settings)

    def deal(
        self, games: Sequence[int], seeds: Sequence[Any], positions: Sequence[object] = ()
    ) -> Array:
        """A state for each of these places of the batch, from the position beside it, if any.

        Where the seed is None, games follow each other as in a `GameBatch`.
        """
        last = self._last_seeds
        seeds = [
            seed_after(last[game]) if seed is None and game in last else checks.seed_or_random(seed)
            for game, seed in zip(games, seeds, strict=True)
        ]
        states = deal_games(self._template, seeds)
        for row, position in enumerate(positions):
            if position is None:
                continue
            read = read_position(position, seeds[row], self._given, _DEFAULTS)
            if (found := read[0]["options"]["players"]) != self.players:
                raise InvalidPosition(
                    f"the position has {found} players, and the environment {self.players}"
                )
            if has_large_deck(read[0]["house"]) and not self.large_deck:
                raise InvalidPosition(
                    "the position's deck is too large for this environment's observation space: "
                    "give the environment its card_deck"
                )
            self.most_cards = np.maximum(self.most_cards, read[0]["whole_deck"])
            states.view(STATE_BYTES)[row : row + 1] = np.frombuffer(read, STATE_BYTES)
        last.update(zip(games, seeds, strict=True))
        self.shows_house |= bool(states["house"].any())
        return states
