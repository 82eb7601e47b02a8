"""Game records: readable text that replays exactly. docs/formats.md describes the format."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from ..encoding.events import IS_DRAFT, Event
from ..game import Game, game_from, history_of, view_of
from ..position import read_position, write_position
from ..render.scene import draw_game
from ..render.shapes import to_gif
from ..support import Array, FilePath, InvalidRecord, KatanError, WrongType, files, refused_as
from ..support.checks import brief, integer, seed_or_random
from ..text.history import History, Remark, quoted, spoken
from ..text.transcript import Replayed, write_lines
from ..text.vocabulary import RESOURCE_NAMES, write_counts
from .headers import write_headers
from .reading import TALK_VERSION, play_all, play_recorded, read_record

FALLBACK = "fallback: no reply named a legal move"  # the comment on such a move


class Trade(NamedTuple):
    """At the move with this index, the active `seat` gave cards to `partner` and got others."""

    move: int
    seat: int
    partner: int
    gave: dict[str, int]
    got: dict[str, int]


@dataclass(frozen=True)
class Record:
    """A game as a start and moves with their chance outcomes, so that it replays without a seed."""

    position: Mapping[str, Any]
    """The start, as `Game.position` gives it."""
    moves: tuple[str, ...]
    """As text, such as `roll = 8`."""
    names: tuple[str, ...] = ()
    """One for each seat, or none."""
    comments: Mapping[int, str] = field(default_factory=dict)
    """By the index of the move that they follow."""
    notes: Mapping[int, str] = field(default_factory=dict, compare=False)
    """Comments on lines of their own, by the number of moves above them."""
    talk: tuple[Remark, ...] = ()
    """What the seats said, each remark with the number of moves before it."""

    @classmethod
    def of(cls, game: Game, names: Sequence[str] = ()) -> Self:
        """The record of a game so far."""
        if names and len(names) != game.players:
            raise KatanError(f"expected {game.players} names, not {len(names)}")
        start, moves = game.start_position(), tuple(game.moves())
        comments = {move: FALLBACK for move in history_of(game).fallbacks if move < len(moves)}
        return cls(start, moves, tuple(map(str, names)), comments, talk=tuple(game.talk()))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file. Raises `InvalidRecord` with the number of a wrong line and the reason."""
        with refused_as(InvalidRecord, f"{path}: "):
            return cls.loads(files.read_text_file(path))

    @classmethod
    def loads(cls, text: str) -> Self:
        """As `load`, from text."""
        if not isinstance(text, str):
            raise WrongType(f"a record is text, not {type(text).__name__}")
        return cls(**read_record(text))

    @property
    def fallbacks(self) -> tuple[int, ...]:
        """The indices of the moves that were made for a language model that named none."""
        marked = (move for move, text in self.comments.items() if FALLBACK in text.lower())
        return tuple(sorted(move for move in marked if move < len(self.moves)))

    def dumps(self) -> str:
        """The text that `save` writes. Raises `IllegalMove` if the moves cannot be played."""
        start = read_position(self.position, 0, {})
        position, told = write_position(start[0]), play_all(start, self.moves).told
        return write_record(position, told, self.names, self.comments, self.notes, self._talk())

    def _talk(self) -> list[Remark]:
        """Checked and in order, and without what was said after the last of the moves."""
        last_seat = len(self.position["players"]) - 1
        talk = [
            Remark(integer("a move", move, 0), integer("seat", seat, 0, last_seat), spoken(text))
            for move, seat, text in self.talk
        ]
        kept = (remark for remark in talk if remark.text and remark.move <= len(self.moves))
        return sorted(kept, key=lambda remark: remark.move)

    def save(self, path: FilePath) -> None:
        """Write a file, whole or not at all. One over 4 MiB could not be loaded, and is refused."""
        data = self.dumps().encode(errors="replace")
        with refused_as(KatanError, f"{path} is not written, as the record is "):
            files.check_size(len(data))
        files.write_atomically(path, data)

    def save_gif(self, path: FilePath, seat: int | None = None, *, labels: bool = False) -> None:
        """An animation with a frame of `Game.image` for each turn. Needs the render extra."""
        turns = groupby(self.replay(), lambda game: (game.turns, game.active))
        ends = (list(games)[-1] for _, games in turns)
        scenes = (draw_game(view_of(game, seat, self.names), labels) for game in ends)
        files.write_atomically(path, to_gif(scenes))

    def replay(self) -> Iterator[Game]:
        """The game at the start and after each move, as independent copies."""
        game = Game.from_position(self.position, seed=0)
        talk, fallbacks = deque(self._talk()), set(self.fallbacks)
        for count in range(len(self.moves) + 1):
            if count - 1 in fallbacks:
                history_of(game).note_fallback()
            if count:
                play_recorded(game, self.moves[count - 1])
            while talk and talk[0].move == count:
                history_of(game).add_remark(talk.popleft())
            yield game.copy()

    def game(self, seed: int | None = None) -> Game:
        """The game after the last move. The seed decides what chance does from there on."""
        start = read_position(self.position, seed_or_random(seed), {})
        end = play_all(start, self.moves)
        log = end.told[~IS_DRAFT[end.told[:, Event.KIND]]].tobytes()
        return game_from(end.states, History(start.tobytes(), log, self._talk(), self.fallbacks))

    def trades(self) -> list[Trade]:
        """Each trade between players: its `move`, `seat`, `partner`, `gave` and `got`."""
        told, trades = played_out(self)[1].told, []
        for move in np.flatnonzero(told[:, Event.KIND] == Event.KINDS.index("trade")).tolist():
            seat, partner = told[move, [Event.SEAT, Event.TARGET]].tolist()
            gave = write_counts(told[move, Event.GAVE.span], RESOURCE_NAMES)
            got = write_counts(told[move, Event.GOT.span], RESOURCE_NAMES)
            trades.append(Trade(move, seat, partner, gave, got))
        return trades


def played_out(record: Record) -> tuple[Array, Replayed, list[str]]:
    """Its start, its replay, and a name for each seat that any file can hold as text."""
    if not isinstance(record, Record):
        raise WrongType(f"expected records, not {brief(record)}")
    start = read_position(record.position, 0, {})
    players = int(start[0]["options"]["players"])
    names = [re.sub("[\0\ud800-\udfff]", "\ufffd", str(name)) for name in record.names]
    if len(names) not in (0, players):
        raise KatanError(f"expected {players} names, not {len(names)}")
    return start, play_all(start, record.moves), names or [""] * players


def write_record(
    position: Mapping[str, Any],
    told: Array,
    names: Sequence[str],
    comments: Mapping[int, str],
    notes: Mapping[int, str],
    talk: Sequence[Remark],
) -> str:
    """The text of a record, from a position as we write it and the moves as they were told."""
    lines = [*write_lines(told), ""]
    for index, comment in comments.items():
        if index in range(len(told)) and comment.strip():
            lines[index] += f"  # {' '.join(comment.split())}"
    for index, seat, text in reversed(talk):
        lines[index] = f"{seat} says: {quoted(text)}\n{lines[index]}"
    for index, note in notes.items():
        if index in range(len(lines)):
            above = [f"# {line.strip()}" for line in note.splitlines() if line.strip()]
            lines[index] = "\n".join([*above, lines[index]])
    headers = write_headers(position, names, TALK_VERSION if talk else 2)
    return "\n".join([*headers, "", *lines])
