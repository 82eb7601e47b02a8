"""From a record's text to its parts, or to the number of its first wrong line and the reason."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NoReturn

from ..engine.components import NOBODY, SEATS
from ..game import Game, game_from
from ..position import read_position, write_position
from ..support import Array, InvalidRecord, KatanError
from ..support.checks import brief, one_of
from ..support.files import check_size, plain_text
from ..text.history import LONGEST_REMARK, Remark, spoken
from ..text.transcript import Replayed, pack_move, replay, write_moves
from ..text.vocabulary import as_key, read_number, tidy
from .headers import HEADERS, RECORD_VERSION, SIGNATURE, check_header, read_header

TALK_VERSION = 3
_SEAT_NAMES = tuple(map(str, range(SEATS)))
_TALK_LINE = re.compile(r"\s*([0-9]+)\s*says\s*:", re.IGNORECASE)
_CHANCE_MOVES = ("roll", "buy", "steal")


@contextmanager
def _blaming(number: int | None) -> Iterator[None]:
    try:
        yield
    except InvalidRecord:
        raise
    except KatanError as error:
        raise InvalidRecord(f"line {number}: {error}" if number else str(error)) from None


def read_record(text: str) -> dict[str, Any]:
    """The fields of a `Record`."""
    with _blaming(None):
        check_size(len(text))
    head = _Head()
    numbers: list[int] = []
    contents: list[str] = []
    comments: dict[int, str] = {}
    notes: defaultdict[int, list[str]] = defaultdict(list)
    talk: list[tuple[int, int, str]] = []  # the moves before a line, its number and its text
    for number, line in enumerate(plain_text(text).split("\n"), 1):
        content, _, comment = line.partition("#")
        if not (content := content.strip()):
            if comment := comment.strip():
                notes[len(contents)].append(comment)
        elif head.version and _TALK_LINE.match(content):
            talk.append((len(contents), number, line))
        elif not contents and (head.version is None or _is_header(content)):
            head.read(number, line)
        else:
            if comment and (comment := comment.strip()):
                comments[len(contents)] = comment
            numbers.append(number)
            contents.append(content)
    with _blaming(numbers[0] if numbers else None):
        start = head.start()
    names = head.values.get("names", ())
    return {
        "position": write_position(start[0]),
        "moves": tuple(_read_moves(start, numbers, contents, names)),
        "names": names,
        "comments": comments,
        "notes": {index: "\n".join(lines) for index, lines in notes.items()},
        "talk": tuple(_read_talk(talk, head.version or 0, int(start[0]["options"]["players"]))),
    }


def _read_talk(lines: list[tuple[int, int, str]], version: int, players: int) -> Iterator[Remark]:
    """Without quotes, the words are the rest of the line."""
    for moves, number, line in lines:
        _, speaker, text = _TALK_LINE.split(line, maxsplit=1)
        with _blaming(number):
            if version < TALK_VERSION:
                raise KatanError(f"a record with talk starts with '{SIGNATURE} {TALK_VERSION}'")
            seat = read_number("the seat that speaks", speaker, 0, players - 1)
            if (text := text.strip()).startswith('"'):
                text = _unquoted(text)
            if len(text) > LONGEST_REMARK:
                raise KatanError(f"a remark has at most {LONGEST_REMARK} characters")
        if words := spoken(text):
            yield Remark(moves, seat, words)


def _unquoted(text: str) -> str:
    with suppress(ValueError):
        words, end = json.JSONDecoder(strict=False).raw_decode(text)
        if text[end:].lstrip()[:1] in ("", "#"):
            return str(words)
    raise KatanError(f"quoted talk is written as in JSON, not {brief(text)}")


def _is_header(content: str) -> bool:
    return ":" in content and not content[0].isdigit()


def _header_key(content: str, names: Sequence[str]) -> str:
    said = content.partition(":")[0].strip()
    is_of_a_player = said in names or re.search(r"\ssays?$|^(seat|player) ?\d", said, re.IGNORECASE)
    if is_of_a_player and as_key(said) not in HEADERS:
        raise KatanError(
            f"a remark or a move starts with the number of its seat, not with {brief(said)}: "
            "write 0 says: hello, or 0: roll = 8"
        )
    return one_of("header", as_key(said), HEADERS)


class _Head:
    """The signature and the headers."""

    def __init__(self) -> None:
        self.version: int | None = None
        self.values: dict[str, Any] = {}
        self._line_of: dict[str, int] = {}

    def read(self, number: int, line: str) -> None:
        with _blaming(number):
            if self.version is None:
                self.version = _read_signature(line.partition("#")[0].strip())
                return
            if (key := _header_key(line, self.values.get("names", ()))) in self.values:
                raise KatanError(f"{key} is given twice")
            self.values[key] = read_header(key, line.partition(":")[2], self.version)
            self._line_of[key] = number

    def start(self) -> Array:
        if self.version is None:
            raise KatanError("the record is empty")
        for key in sorted(self.values, key=HEADERS.index):
            with _blaming(self._line_of[key]):
                check_header(key, self.values)
        position = self._position()
        players = len(position["players"])
        for key, what in (("order", "seats in order"), ("names", "names")):
            if key in self.values and (count := len(self.values[key])) != players:
                with _blaming(self._line_of[key]):
                    raise KatanError(f"there are {count} {what} for {players} players")
        return read_position(position, 0, {})

    def _position(self) -> dict[str, Any]:
        if "position" not in self.values:
            for key in ("hexes",) if self.values.get("custom") else ("hexes", "harbours"):
                if key not in self.values:
                    raise KatanError(f"the record needs a line of {key} before its moves")
            given = {key: value for key, value in self.values.items() if key != "names"}
            players = given.get("players", len(given.get("order", range(SEATS))))
            return given | {"phase": "setup", "players": [{}] * players}
        for key, number in self._line_of.items():
            if key not in ("position", "names"):
                with _blaming(number):
                    raise KatanError(f"a record with a position gives {key} inside it")
        return dict(self.values["position"])


def _read_signature(line: str) -> int:
    if not (match := re.fullmatch(r"katan[- ]record:? ?([0-9]{1,9})", tidy(line[:80]))):
        raise KatanError(f"a record starts with '{SIGNATURE} {RECORD_VERSION}', not {brief(line)}")
    if not 1 <= int(match[1]) <= RECORD_VERSION:
        raise KatanError(f"record version {match[1]} needs another version of katan_env")
    return int(match[1])


def _seat_and_move(content: str) -> tuple[str | None, str]:
    seat, colon, move = content.partition(":")
    return (seat.strip(), move.strip()) if colon else (None, content)


@lru_cache(2**14)
def _pack_line(content: str) -> bytes:
    seat, move = _seat_and_move(content)
    return pack_move(move, NOBODY if seat is None else _SEAT_NAMES.index(tidy(seat)))


def _read_moves(
    start: Array, numbers: list[int], contents: list[str], names: Sequence[str]
) -> list[str]:
    packed: list[bytes] = []
    with suppress(ValueError):  # such a line is refused in its turn
        packed.extend(map(_pack_line, contents))
    told = replay(start, packed).told
    if (played := len(told)) < len(contents):
        game, content = game_from(replay(start, packed[:played]).states), contents[played]
        with _blaming(numbers[played]):
            if _is_header(content):
                raise KatanError(f"{_header_key(content, names)} must come before the moves")
            seat, move = _seat_and_move(content)
            if seat is not None and game.actor is not None and tidy(seat) != str(game.actor):
                raise KatanError(f"it is seat {game.actor}'s move, not seat {seat[:20]}'s")
            refuse(game, move)
    return write_moves(told)


def play_recorded(game: Game, move: str) -> str:
    verb = tidy(move).partition(" ")[0]
    if verb in _CHANCE_MOVES and "=" not in move:
        raise KatanError(f"a record gives the outcome of {verb} after an =, as in: roll = 8")
    return game.play(move)


def play_all(start: Array, moves: Sequence[str]) -> Replayed:
    packed: list[bytes] = []
    with suppress(KatanError, TypeError):  # such a move is refused in its turn
        packed.extend(map(pack_move, moves))
    replayed = replay(start, packed)
    if (played := len(replayed.told)) < len(moves):
        refuse(game_from(replay(start, packed[:played]).states), moves[played])
    return replayed


def refuse(game: Game, move: str) -> NoReturn:
    """Raise the reason why a replay stopped at this move."""
    play_recorded(game, move)
    raise AssertionError(f"a replay stopped at the legal move {move}")
