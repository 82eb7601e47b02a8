"""Game records: readable text that replays exactly. docs/formats.md describes the format."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from typing import Any, Self

import numpy as np

from ..engine.components import SEATS
from ..errors import InvalidRecord, KatanError, WrongType
from ..game import Game, view_of
from ..options import SWITCHES, make_template, read_harbours, read_hexes, read_rules
from ..position.reading import parse_json
from ..render.raster import to_gif
from ..render.scene import draw_game
from ..support.checks import brief, one_of
from ..support.files import check_size, plain_text, read_text_file, write_atomically
from ..text.vocabulary import as_key, read_number, tidy

RECORD_VERSION = 1
_SIGNATURE = "katan-record"
_NUMBERS = ("players", "points_to_win", "hand_limit", "offers_per_turn")
_HEADERS = ("rules", *_NUMBERS, "hexes", "harbours", "order", "position", "names")
_CHANCE_MOVES = ("roll", "buy", "steal")


@dataclass(frozen=True)
class Record:
    """A starting position, and moves with their chance outcomes."""

    position: Mapping[str, Any]
    moves: tuple[str, ...]
    names: tuple[str, ...] = ()
    comments: Mapping[int, str] = field(default_factory=dict)
    """By the index of the move that they follow."""

    @classmethod
    def of(cls, game: Game, names: Sequence[str] = ()) -> Self:
        """The record of a game so far."""
        if names and len(names) != game.players:
            raise KatanError(f"expected {game.players} names, not {len(names)}")
        return cls(game.start_position(), tuple(game.moves()), tuple(map(_clean_name, names)))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file. Raises `InvalidRecord` with the number of a wrong line and the reason."""
        try:
            return cls.loads(read_text_file(path))
        except KatanError as error:
            raise InvalidRecord(f"{path}: {error}") from None

    @classmethod
    def loads(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise WrongType(f"a record is text, not {type(text).__name__}")
        reader, where = _Reader(), ""
        try:
            check_size(len(text))
            for number, line in enumerate(plain_text(text).split("\n"), 1):
                where = f"line {number}: "
                reader.read(line)
            where = ""
            position = reader.started().start_position()
        except KatanError as error:
            raise InvalidRecord(f"{where}{error}") from None
        return cls(position, tuple(reader.moves), reader.headers.get("names", ()), reader.comments)

    def dumps(self) -> str:
        game = Game.from_position(self.position, seed=0)
        lines = [f"{_SIGNATURE} {RECORD_VERSION}", *_write_headers(game)]
        if self.names:
            lines.append(f"names: {', '.join(map(_clean_name, self.names))}")
        lines.append("")
        for index, move in enumerate(self.moves):
            comment = " ".join(self.comments.get(index, "").split())
            lines.append(
                f"{game.actor}: {_play(game, move)}" + (f"  # {comment}" if comment else "")
            )
        return "\n".join(lines) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        write_atomically(path, self.dumps().encode(errors="replace"))

    def save_gif(
        self, path: str | PathLike[str], seat: int | None = None, *, labels: bool = False
    ) -> None:
        """An animation with a frame for each turn. Needs the render extra."""
        turns = groupby(self.replay(), lambda game: (game.turns, game.active))
        ends = (list(games)[-1] for _, games in turns)
        scenes = (draw_game(view_of(game, seat, self.names), labels) for game in ends)
        write_atomically(path, to_gif(scenes))

    def replay(self) -> Iterator[Game]:
        """The game at the start and after each move, as independent copies."""
        game = Game.from_position(self.position, seed=0)
        yield game.copy()
        for move in self.moves:
            _play(game, move)
            yield game.copy()

    def game(self, seed: int | None = None) -> Game:
        """The game after the last move. The seed decides what chance does from there on."""
        game = Game.from_position(self.position, seed)
        for move in self.moves:
            _play(game, move)
        return game


def _clean_name(name: object) -> str:
    return " ".join(re.sub("[,#]", " ", str(name)).split()) or "?"


def _play(game: Game, move: str) -> str:
    verb = tidy(move).partition(" ")[0]
    if verb in _CHANCE_MOVES and "=" not in move:
        raise KatanError(f"a record gives the outcome of {verb} after an =, as in: roll = 8")
    return game.play(move)


def _empty_position(headers: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in headers.items() if key not in ("players", "names")}
    players = headers.get("players", len(headers.get("order", range(SEATS))))
    return {**given, "phase": "setup", "players": [{}] * players}


def _write_headers(game: Game) -> list[str]:
    """A line for each option; or, for a game that began mid-way, its whole position."""
    position = game.position()
    headers = {key: position[key] for key in _HEADERS if key in position} | {
        "players": game.players
    }
    if Game.from_position(_empty_position(headers), seed=0).position() != position:
        return [f"position: {json.dumps(position)}"]
    if isinstance(rules := headers["rules"], dict):
        headers["rules"] = [
            switch.replace("_", "-") for switch, on in rules.items() if on
        ] or "none"
    if headers["offers_per_turn"] is None:
        headers["offers_per_turn"] = "unlimited"
    return [
        f"{key.replace('_', '-')}: {', '.join(map(str, np.atleast_1d(value)))}"
        for key, value in headers.items()
    ]


def _read_header(key: str, text: str) -> Any:
    items = [item.strip() for item in re.split("[,;]", text) if item.strip()]
    if key == "names":
        return tuple(_clean_name(name) for name in text.split(","))
    if key == "position":
        return Game.from_position(parse_json(text), seed=0).position()
    if key == "hexes":
        read_hexes(items)
        return items
    if key == "harbours":
        read_harbours(items)
        return items
    if key == "order":
        return [read_number("a seat", seat, 0, SEATS - 1) for seat in " ".join(items).split()]
    if key == "rules":
        switches = {as_key(item) for item in items} - {"none"}
        if items and switches <= set(SWITCHES):
            return {switch: switch in switches for switch in SWITCHES}
        return read_rules(text)
    if key == "offers_per_turn" and tidy(text) == "unlimited":
        return None
    value = read_number(key, tidy(text), 0, 999)
    make_template({key: value})
    return value


class _Reader:
    def __init__(self) -> None:
        self.headers: dict[str, Any] = {}
        self.moves: list[str] = []
        self.comments: dict[int, str] = {}
        self._is_signed = False
        self._game: Game | None = None

    def read(self, line: str) -> None:
        content, _, comment = (part.strip() for part in line.partition("#"))
        if not content:
            return
        label, colon, rest = (part.strip() for part in content.partition(":"))
        if not self._is_signed:
            self._read_signature(content)
        elif colon and not label[:1].isdigit():
            self._read_header(one_of("header", as_key(label), _HEADERS), rest)
        else:
            self._read_move(label if colon else None, rest if colon else content, comment)

    def _read_signature(self, content: str) -> None:
        match = re.fullmatch(r"katan[- ]record:? ?([0-9]{1,9})", tidy(content[:80]))
        if not match:
            raise KatanError(f"a record starts with '{_SIGNATURE} 1', not {brief(content)}")
        if not 1 <= int(match[1]) <= RECORD_VERSION:
            raise KatanError(f"record version {match[1]} needs another version of katan_env")
        self._is_signed = True

    def _read_header(self, key: str, text: str) -> None:
        if self._game is not None:
            raise KatanError(f"{key} must come before the moves")
        if key in self.headers:
            raise KatanError(f"{key} is given twice")
        self.headers[key] = _read_header(key, text)

    def _read_move(self, seat: str | None, move: str, comment: str) -> None:
        game = self.started()
        if seat is not None and game.actor is not None and tidy(seat) != str(game.actor):
            raise KatanError(f"it is seat {game.actor}'s move, not seat {seat[:20]}'s")
        if comment:
            self.comments[len(self.moves)] = comment
        self.moves.append(_play(game, move))

    def started(self) -> Game:
        if self._game is None:
            self._game = Game.from_position(self._start_position(), seed=0)
            names = self.headers.get("names")
            if names and len(names) != self._game.players:
                raise KatanError(f"there are {len(names)} names for {self._game.players} players")
        return self._game

    def _start_position(self) -> Mapping[str, Any]:
        if not self._is_signed:
            raise KatanError("the record is empty")
        if "position" in self.headers:
            for key in self.headers.keys() - {"position", "names"}:
                raise KatanError(f"a record with a position gives {key} inside it")
            return dict(self.headers["position"])
        for key in ("hexes", "harbours"):
            if key not in self.headers:
                raise KatanError(f"the record needs a line of {key} before its moves")
        return _empty_position(self.headers)
