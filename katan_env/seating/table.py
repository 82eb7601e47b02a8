"""A game as one seat knows it, beyond the observation: its moves, its talk and its limit."""

import time
from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Protocol

from ..encoding.events import Event
from ..game import Game, history_of
from ..support import Array, WrongType, checks
from ..text.history import History, Remark
from ..text.transcript import write_lines, write_moves
from .players import ask

_ASKING: ContextVar["Table | None"] = ContextVar("table", default=None)


class Source(Protocol):
    """A game that is kept elsewhere, as in a batch."""

    @property
    def history(self) -> History: ...

    def say(self, seat: int, text: str) -> None: ...


class Table:
    """A game as one seat has seen it. An agent's `new_game` may take it as `table`.

    In a loop of your own, make one for each seat of a `Game`. Seats have their own numbers here, as
    in a record, while an observation counts them from the observer.
    """

    def __init__(
        self, game: Game | Source, seat: int, game_number: int = 0, max_turns: int | None = None
    ) -> None:
        if not hasattr(game, "say"):
            raise WrongType(f"a table is at a Game, not {checks.brief(game)}")
        self._game = game
        players = game.players if isinstance(game, Game) else seat + 1
        self.seat = checks.integer("seat", seat, 0, players - 1)
        """The seat's own number."""
        self.game_number = game_number
        """In a contest, the column `game`. Elsewhere, it tells the games of a batch apart."""
        self.max_turns = max_turns
        """The game is stopped after so many turns. None if there is no limit."""
        self.nicknames: dict[int, str] = {}
        """By seat, what a person at the table may call it in the talk, such as Orange."""
        self.counts: Counter[str] = Counter()
        """Internal: what a language model has used here, and its fallbacks."""
        self.laid_at = time.perf_counter()
        """Internal: it tells the tables of a new contest from those of one that was stopped."""
        self.remarks_read = 0
        """Internal: how much of the talk has been in a prompt."""
        self.journal: Any = None
        """Internal: where a language model's replies are kept, if anywhere."""

    @property
    def _history(self) -> History:
        return history_of(self._game) if isinstance(self._game, Game) else self._game.history

    @property
    def turns(self) -> int:
        """How many turns have ended."""
        history = self._history
        ends = history.told()[:, Event.KIND] == Event.KINDS.index("end")
        return int(history.start[0]["turns"] + ends.sum())

    def history(self, with_seats: bool = False) -> list[str]:
        """As `Game.history` for this seat. `with_seats` says who moved, as in `2: roll = 8`."""
        seen = self._history.seen_by(self.seat, rotates=False)
        return write_lines(seen) if with_seats else write_moves(seen)

    def events(self, length: int) -> Array:
        """The latest events: int8, (length, 16). Here seats do count from this one."""
        return self._history.seen_by(self.seat, length)

    def talk(self) -> list[Remark]:
        """All that the seats have said, as `Game.talk` lists it."""
        return self._history.talk

    def say(self, text: str) -> None:
        """As `Game.say` for this seat."""
        self._game.say(self.seat, text)

    def note_fallback(self) -> None:
        """Internal: the seat's next move is not its model's."""
        self.counts["fallbacks"] += 1
        self._history.note_fallback()

    def ask(self, player: Any, observation: Mapping[str, Array]) -> int:
        """The player's action. A `TextAgent` finds this table, however it is wrapped."""
        token = _ASKING.set(self)
        try:
            return ask(player, observation)
        finally:
            _ASKING.reset(token)


def asking_table() -> Table | None:
    """The table whose `ask` is waiting for the caller."""
    return _ASKING.get()


def moves_seen_at(table: Table) -> Array:
    """As events."""
    return table._history.seen_by(table.seat)
