"""Game records: readable text that replays exactly. docs/formats.md describes the format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np

from ..engine.action_ids import Kind
from ..errors import InvalidRecord, KatanError, WrongType
from ..game import Game, game_after, view_of
from ..position import read_position, write_position
from ..render.raster import to_gif
from ..render.scene import draw_game
from ..support.arrays import Array
from ..support.checks import seed_or_random
from ..support.files import read_text_file, write_atomically
from ..text.mappings import write_counts
from ..text.transcript import history_of, write_lines
from ..text.vocabulary import RESOURCE_NAMES
from .headers import write_headers
from .reading import read_record
from .replaying import play_all, play_recorded


class Trade(NamedTuple):
    """At the move with this index, the active `seat` gave cards to `partner` and got others."""

    move: int
    seat: int
    partner: int
    gave: dict[str, int]
    got: dict[str, int]


@dataclass(frozen=True)
class Record:
    """A starting position, and moves with their chance outcomes."""

    position: Mapping[str, Any]
    moves: tuple[str, ...]
    names: tuple[str, ...] = ()
    comments: Mapping[int, str] = field(default_factory=dict)
    """By the index of the move that they follow."""
    notes: Mapping[int, str] = field(default_factory=dict, compare=False)
    """Comments on lines of their own, by the number of moves above them."""

    @classmethod
    def of(cls, game: Game, names: Sequence[str] = ()) -> Self:
        """The record of a game so far."""
        if names and len(names) != game.players:
            raise KatanError(f"expected {game.players} names, not {len(names)}")
        return cls(game.start_position(), tuple(game.moves()), tuple(map(str, names)))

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
        return cls(*read_record(text))

    def dumps(self) -> str:
        start = read_position(self.position, 0, {})
        told = play_all(start, self.moves).told
        return write_record(write_position(start[0]), told, self.names, self.comments, self.notes)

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
            play_recorded(game, move)
            yield game.copy()

    def game(self, seed: int | None = None) -> Game:
        """The game after the last move. The seed decides what chance does from there on."""
        start = read_position(self.position, seed_or_random(seed), {})
        end = play_all(start, self.moves)
        return game_after(start, history_of(end.steps), end.states)

    def trades(self) -> list[Trade]:
        """Each completed trade between two players, in order of play."""
        states = read_position(self.position, 0, {})
        told = play_all(states, self.moves).told
        trades, played = [], 0
        for move in np.flatnonzero(told["kind"] == Kind.TRADE).tolist():
            states, played = play_all(states, self.moves[played:move]).states, move
            seat, partner = int(told[move]["seat"]), int(told[move]["argument"])
            gave, got = (
                write_counts(states[0][side][partner], RESOURCE_NAMES) for side in ("asks", "gives")
            )
            trades.append(Trade(move, seat, partner, gave, got))
        return trades


def write_record(
    position: Mapping[str, Any],
    told: Array,
    names: Sequence[str],
    comments: Mapping[int, str],
    notes: Mapping[int, str],
) -> str:
    """The text of a record, from a position as we write it and the moves as they were told."""
    lines = [*write_lines(told), ""]
    for index, comment in comments.items():
        if index in range(len(told)) and comment.strip():
            lines[index] += f"  # {' '.join(comment.split())}"
    for index, note in notes.items():
        if index in range(len(lines)):
            above = [f"# {line.strip()}" for line in note.splitlines() if line.strip()]
            lines[index] = "\n".join([*above, lines[index]])
    return "\n".join([*write_headers(position, names), "", *lines])
