"""How a game came to be where it is: its start, its moves, its talk and its fallbacks."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..encoding.events import IS_DRAFT, MOST_EVENTS, Event, events_seen, latest
from ..engine.state import copy_states
from ..errors import KatanError
from ..support import checks
from ..support.arrays import Array
from .talk import Remark, spoken

_IS_DRAFT, _EVENT_SIZE = IS_DRAFT.tolist(), Event.SIZE  # these are quicker to look up

Chain = tuple["Chain", Any] | None  # all but the last item, and the last


class History:
    """The moves are a log of events, as bytes, in which a draft is told only as its offer.

    What has been added never changes, so copies share it, and a copy costs the same at any length.
    """

    def __init__(
        self,
        start: bytes,
        log: bytes | None = b"",
        talk: Iterable[Remark] = (),
        fallbacks: tuple[int, ...] = (),
        is_whole: bool = True,
    ) -> None:
        """A `log` of None stands for moves that were lost."""
        self._start, self._is_lost = start, log is None
        self._log: Chain = (None, log or b"")
        self._moves = len(log or b"") // _EVENT_SIZE
        self._talk: Chain = None
        for remark in talk:
            self.add_remark(remark)
        self.fallbacks = fallbacks
        """The indices of the moves that were made for a language model that named none."""
        self.is_whole = is_whole
        """False if moves were made before the start, and nobody noted them."""

    def __reduce__(self) -> tuple[Any, ...]:  # a chain is too deep for pickle
        log = None if self._is_lost else self.told().tobytes()
        return History, (self._start, log, self.talk, self.fallbacks, self.is_whole)

    def copy(self) -> "History":
        twin = History.__new__(History)
        twin.__dict__ = self.__dict__.copy()
        return twin

    @property
    def start(self) -> Array:
        """A one-game state array of its own."""
        return copy_states(self._start)

    @property
    def talk(self) -> list[Remark]:
        return _unchained(self._talk)

    def add(self, events: bytes) -> None:
        """One event, or several of which none is a draft's."""
        if events and not _IS_DRAFT[events[0]]:
            self._log = self._log, events
            self._moves += len(events) // _EVENT_SIZE

    def add_remark(self, remark: Remark) -> None:
        self._talk = self._talk, remark

    def say(self, seat: int, text: str) -> None:
        if words := spoken(text):
            self.add_remark(Remark(self._moves, seat, words))

    def note_fallback(self) -> None:
        """The next move is one."""
        self.fallbacks += (self._moves,)

    def told(self) -> Array:
        """The log, with a row for each move."""
        if self._is_lost:
            raise KatanError("the game's moves are not all known: a step was interrupted")
        log = bytearray().join(_unchained(self._log))
        return np.frombuffer(log, np.int8).reshape(-1, Event.SIZE)

    def check_whole(self) -> None:
        if not self.is_whole:
            raise KatanError("this game's batch kept no history: make it with history=True")

    def window(self, length: int) -> Array:
        """The end of `told`."""
        if not checks.integer("events", length, 0, MOST_EVENTS):
            return np.zeros((0, Event.SIZE), np.int8)
        self.check_whole()
        return latest(self.told(), length)

    def seen_by(self, seat: int, length: int | None = None, rotates: bool = True) -> Array:
        """A seat's view of so many events, or all. Unless it `rotates`, the seat numbers stay."""
        log, start = self.told() if length is None else self.window(length), self.start
        seen: Array = events_seen(start, log[None], np.array([0]), np.array([seat]), len(log))[0]
        if not rotates:
            seen[:, Event.SEAT : Event.CARD] = log[:, Event.SEAT : Event.CARD]
        return seen


def _unchained(chain: Chain) -> list[Any]:
    items = []
    while chain:
        chain, item = chain
        items.append(item)
    return items[::-1]
