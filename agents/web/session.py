"""A person's game against agents. All that leaves here is what the person's seat may know."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from katan_env import Game, Record
from katan_env.errors import IllegalMove, KatanError
from katan_env.internal.games import states_of
from katan_env.support import checks
from katan_env.support.files import as_path
from katan_env.text.mappings import read_list
from katan_env.text.vocabulary import RESOURCE_NAMES, tidy

from ..registry import load
from .frames import frame_of, placed
from .narration import log_entry

SEAT = 0  # the opening roll decides who starts, so the person loses nothing by it
_NAMES = ("You", "Orange", "White", "Black")  # after the pieces
_BUILT_IN = ("champion", "search", "greedy", "random")


class StaleRequest(KatanError):
    """The page asked about a moment of the game that has passed."""


class Session:
    def __init__(
        self,
        against: Sequence[str] = ("champion",),
        seed: int | None = None,
        record_to: Path = Path("games"),
        **options: Any,
    ) -> None:
        players = options.pop("players", len(against) + 1 if len(against) > 1 else 4)
        checks.integer("players", players, 2, 4)
        if len(against) not in (1, players - 1):
            raise KatanError(
                f"{players} players need 1 or {players - 1} agents, not {len(against)}"
            )
        # The page picks among these by name, so it can never have a path read or code imported.
        self._choices = list(dict.fromkeys([*against, *_BUILT_IN]))
        self._folder = as_path(record_to)
        self._adviser = load("champion")
        self._begin(list(against) * ((players - 1) // len(against)), options, seed)

    def _begin(self, opponents: list[str], options: dict[str, Any], seed: int | None) -> None:
        seed = checks.seed_or_random(seed)
        game = Game(len(opponents) + 1, seed=seed, **options)
        self._agents = {seat: load(name, seed ^ seat) for seat, name in enumerate(opponents, 1)}
        self._opponents, self._options, self._game = opponents, options, game
        self._names = _NAMES[: game.players]
        self._titles = [
            "You",
            *(f"{_NAMES[s]} ({Path(n).name})" for s, n in enumerate(opponents, 1)),
        ]
        self._id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self._log: list[dict[str, Any]] = []
        self._play(None)

    @property
    def _version(self) -> str:
        return f"{self._id}/{len(self._log)}"

    def _check_version(self, version: object) -> None:
        if version != self._version:
            raise StaleRequest(
                "the game has moved on, perhaps in another tab; here is how it stands"
            )

    def state(self) -> dict[str, Any]:
        game = self._game
        bank_rates = states_of(game)[0]["rates"][SEAT].tolist()
        return {
            **self._frame(game, len(self._log)),
            "version": self._version,
            "log": self._log,
            "moves": [placed(move) for move in game.legal_moves()],
            "rates": dict(zip(RESOURCE_NAMES, bank_rates, strict=True)),
            "setup": {
                "choices": self._choices,
                "opponents": self._opponents,
                "rules": game.position()["rules"],
                "trade": self._options.get("offers_per_turn") != 0,
            },
        }

    def _frame(self, game: Game, log_length: int) -> dict[str, Any]:
        return {
            **frame_of(game, SEAT, self._names),
            "titles": self._titles,
            "log_length": log_length,
        }

    def move(self, version: object, move: object) -> dict[str, Any]:
        """The person's move, then the agents' until the person is due, with a frame for each."""
        self._check_version(version)
        text = tidy(move)
        if "=" in text:
            raise IllegalMove("chance is drawn, not chosen")
        if text.startswith(("give", "ask")):
            raise IllegalMove("make the whole offer at once")
        frames = self._play(text)
        return {**self.state(), "frames": frames}

    def _play(self, move: str | None) -> list[dict[str, Any]]:
        """Works on a copy, so that neither a refused move nor a failing agent changes anything."""
        game, log, frames = self._game.copy(), self._log[:], []
        while move is not None or game.actor not in (SEAT, None):
            before = game.copy()
            if move is None:
                seat = game.actor or 0
                move = game.move_name(self._agents[seat].act(game.observe(seat)))
            said, move = game.play(move), None
            if not said.startswith(("give", "ask")):  # composing an offer is private
                log.append(log_entry(before, said, game, self._names, SEAT))
                frames.append(self._frame(game, len(log)))
        self._game, self._log = game, log
        return frames

    def hint(self, version: object) -> dict[str, Any]:
        self._check_version(version)
        if self._game.actor != SEAT:
            raise KatanError("the game is over")
        return placed(self._game.move_name(self._adviser.act(self._game.observe(SEAT))))

    def save(self) -> dict[str, Any]:
        """A record shows every card, so it goes to disk, and to the page only after the game."""
        self._folder.mkdir(parents=True, exist_ok=True)
        record, path = Record.of(self._game, self._titles), self._folder / f"game-{self._id}.katan"
        record.save(path)
        return {"path": str(path), "record": None if self._game.winner is None else record.dumps()}

    def new_game(
        self, version: object, opponents: object, rules: object, trade: object
    ) -> dict[str, Any]:
        self._check_version(version)
        names = [
            checks.one_of("opponent", name, self._choices)
            for name in read_list("opponents", opponents, 1, 3)
        ]
        limit = (self._options.get("offers_per_turn") or None) if checks.flag("trade", trade) else 0
        options = self._options | {"rules": tidy(rules), "offers_per_turn": limit}
        before = dict(self.__dict__)
        try:
            self._begin(names, options, None)
        except BaseException:
            self.__dict__ = before
            raise
        return self.state()
