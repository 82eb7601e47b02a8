"""What `katan play` keeps from game to game, and the requests that its page may make."""

import errno
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from katan_env import Game
from katan_env.internal.games import OPTIONS, PRESETS, SWITCHES, most_seats
from katan_env.internal.text import BOARD_NAMES, read_list, read_mapping, tidy
from katan_env.support import KatanError, as_path, checks

from ..players.names import AgentName
from ..registry import load, pinned, unambiguous
from .frames import StaleRequest, placed
from .live_game import SEAT, LiveGame, choice_of

_OFFERED = ("champion", "search", "greedy", "haggler", "random")
_BUILT_IN = [AgentName(name).pinned() for name in _OFFERED]
_SET_APART = ("players", "offers_per_turn")  # the page has other controls for these
_SETTABLE = {name: option._asdict() for name, option in OPTIONS.items() if name not in _SET_APART}
_SAVE_FAULTS = {
    errno.EEXIST: "that is a file, not a folder",
    errno.ENOTDIR: "part of that path is a file, not a folder",
    errno.EACCES: "you have no permission to write there",
    errno.EROFS: "that disk is read-only",
    errno.ENOSPC: "the disk is full",
}


class Session:
    """`options` are those of `Game`. The person's `partner` sits opposite."""

    def __init__(
        self,
        against: Sequence[str] = ("champion",),
        seed: int | None = None,
        record_to: Path = Path("games"),
        partner: str | None = None,
        **options: Any,
    ) -> None:
        board = options.pop("board", BOARD_NAMES[0])
        options["board"] = tidy(board) if isinstance(board, str) else "custom"
        self._boards = {name: name for name in BOARD_NAMES} | {options["board"]: board}
        self._most_opponents = {name: most_seats(it) - 1 for name, it in self._boards.items()}
        if partner and (len(against) > 2 or not options.setdefault("partners", True)):
            raise KatanError("a partner needs the house rule partners, and 1 or 2 agents against")
        if options.get("partners") and len(against) < 3 and options.get("players", 4) == 4:
            against = [against[0], partner or "champion", against[-1]]
        rivals = len(against) if len(against) > 1 else self._most_opponents[options["board"]]
        players = options.pop("players", rivals + 1)
        others = checks.integer("players", players, 2, 4) - 1
        if len(against) not in (1, others):
            raise KatanError(f"{players} players need 1 or {others} agents, not {len(against)}")
        # The page picks among these by name, so it can never have a path read or code imported.
        against = list(map(pinned, against))
        self._agent_names = list(dict.fromkeys([*against, *map(str, _BUILT_IN)]))
        self._meanings = {str(name): str(name._replace(builtin=True)) for name in _BUILT_IN}
        self._meanings |= {name: unambiguous(name) for name in against}
        rules, offers = options.pop("rules", "katan"), options.pop("offers_per_turn", None)
        rules_name = tidy(rules) if isinstance(rules, str) else "custom"
        self._rules = {name: name for name in PRESETS} | {rules_name: rules}
        self._offer_limit, self._folder = offers or None, as_path(record_to)
        self._adviser, self._advising = load("builtin:champion"), threading.Lock()
        opponents = list(against) * (others // len(against))
        self._begin(opponents, rules_name, {**options, "offers_per_turn": offers}, seed)

    def _begin(
        self, opponents: list[str], rules: str, options: dict[str, Any], seed: int | None
    ) -> None:
        board = self._boards[checks.one_of("board", options["board"], self._boards)]
        game = Game(len(opponents) + 1, self._rules[rules], seed=seed, **options | {"board": board})
        self._live = LiveGame(game, opponents, seed, self._meanings)
        self._rules_name, self._options = rules, options

    def _shown(self, version: object) -> tuple[LiveGame, str]:
        """The game that the page shows, and how many moves it has there."""
        name, _, moves = str(version).partition("/")
        if name != (live := self._live).name:
            raise StaleRequest("a new game was started in another tab; here is how it stands")
        return live, moves

    def state(self, live: LiveGame | None = None) -> dict[str, Any]:
        live = live or self._live
        state = live.state(now := live.now)
        return {
            **state,
            "version": f"{live.name}/{now.moves}",
            "setup": {
                "agents": self._agent_names,
                "opponents": live.opponents,
                "most_opponents": self._most_opponents,
                "board": self._options["board"],
                "options": _SETTABLE,
                "rule_choices": list(self._rules),
                "rules": self._rules_name,
                "kept": [name.replace("_", " ") for name in SWITCHES if name in self._options],
            },
        }

    def move(self, version: object, move: object) -> dict[str, Any]:
        live, moves = self._shown(version)
        live.move(moves, move)
        return self.state(live)

    def say(self, version: object, text: object) -> dict[str, Any]:
        """At any time. It leaves the version as it is, since no move depends on it."""
        live, _ = self._shown(version)
        live.say(text)
        return self.state(live)

    def advance(self, version: object) -> dict[str, Any]:
        live, _ = self._shown(version)
        frames = live.advance()
        return {**self.state(live), "frames": frames}

    def hint(self, version: object) -> dict[str, Any]:
        live, moves = self._shown(version)
        game = live.persons_turn(moves).game
        with self._advising:
            return placed(choice_of(self._adviser.act, game))

    def save(self, version: object) -> dict[str, Any]:
        """A record shows every card, so it goes to disk, and to the page only after the game."""
        return self._save(self._shown(version)[0])

    def close(self) -> str | None:
        """Save the game if the person has moved in it, and say how that went."""
        if not any(entry["seat"] == SEAT for entry in self._live.now.log):
            return None
        saved = self._save(self._live)
        return str(saved["fault"] or f"The game is saved as {saved['path']}")

    def _save(self, live: LiveGame) -> dict[str, Any]:
        is_over = live.now.game.winner is not None
        record, path, fault = live.record(), self._folder / f"{live.name}.katan", None
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            record.save(path)
        except OSError as error:
            cause = _SAVE_FAULTS.get(error.errno or 0) or str(error.strerror).lower()
            fault = f"the record was not saved in {self._folder}: {cause}"
        except KatanError as error:
            fault = str(error)
        return {"path": str(path), "fault": fault, "record": record.dumps() if is_over else None}

    def new_game(
        self, opponents: object, rules: object, trade: object, options: object
    ) -> dict[str, Any]:
        given = read_list("opponents", opponents, 1, 3)
        names = [checks.one_of("opponent", name, self._agent_names) for name in given]
        chosen = self._options | read_mapping("options", options, [*_SETTABLE, "board"])
        chosen["offers_per_turn"] = self._offer_limit if checks.flag("trade", trade) else 0
        self._begin(names, checks.one_of("rules", rules, self._rules), chosen, None)
        return self.state()
