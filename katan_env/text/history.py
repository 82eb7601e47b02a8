"""How a game came to be where it is: its start, its moves, its talk and its fallbacks."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..encoding.events import IS_DRAFT, MOST_EVENTS, Event, events_seen, latest
from ..engine.state import copy_states
from ..support import Array, KatanError, WrongType, checks
from ..support.files import plain_text

LONGEST_REMARK = 300  # characters
_UNSEEN = ("Cc", "Cf", "Cs")  # Unicode's control and format characters, and halves of pairs
_JOINERS = "\u200c\u200d"  # some scripts and emoji need these two
_NUMBER_WORDS = ("zero", "one", "two", "three")
_SEAT = rf"(?:[0-3]|{'|'.join(_NUMBER_WORDS)})\b"
_DETERMINER = (
    "an?|any|each|every|either|one|another|other|this|that|which|whichever|the(?= player)"
    "|first|next|last|same|leading|winning|losing"
)
_COUNTED = (
    "(?:bricks?|clay|lumber|woods?|wool|sheep|grains?|wheat|ores?|stones?|cards?|resources?"
    "|points?|vps?|roads|knights|times|turns|more|extra|free|spare|of|for (?:[0-9]|one|two))\\b"
)
_NAMED_SEATS = re.compile(
    # In "any player 2 wool", the player is described, and the number counts the wool.
    rf"\b(?:(?P<amount>(?:{_DETERMINER}) (?:seat|player) {_SEAT}(?:[ -]{_COUNTED}|:[0-9]))"
    rf"|(?:seat|player)[ #_-]{{0,2}}{_SEAT}|p[0-3]\b"
    rf"|(?:seats|players) #?{_SEAT}(?:(?:,? (?:and|or|&) |, ?|/)#?{_SEAT})+)",
    re.IGNORECASE | re.ASCII,
)
_ONE_SEAT = re.compile(_SEAT, re.IGNORECASE | re.ASCII)
_IS_DRAFT, _EVENT_SIZE = IS_DRAFT.tolist(), Event.SIZE  # these are quicker to look up

Chain = tuple["Chain", Any] | None  # all but the last item, and the last


class Remark(NamedTuple):
    """After so many moves of the game, a seat said this."""

    move: int
    seat: int
    text: str


def spoken(text: object) -> str:
    """One line, with nothing in it that cannot be seen, and cut off at the limit."""
    if not isinstance(text, str):
        raise WrongType(f"what a seat says is text, not {checks.brief(text)}")
    line = " ".join(text.split())[: 10 * LONGEST_REMARK]
    shown = (c for c in line if c in _JOINERS or unicodedata.category(c) not in _UNSEEN)
    return " ".join("".join(shown).split())[:LONGEST_REMARK].rstrip()


def quoted(text: str, is_for_file: bool = True) -> str:
    """As in JSON, so that nothing in the text can end the quotation."""
    plain = plain_text(text)  # as a file is read; curly quotes become straight ones
    return json.dumps(text if is_for_file else plain, ensure_ascii=is_for_file and text != plain)


def renumbered(text: str, shift: int, players: int) -> str:
    """With each "seat 2" counted so many places further round the table."""

    def moved(seats: list[int], words: str) -> str:
        return _ONE_SEAT.sub(lambda _: str((seats.pop(0) + shift) % players), words)

    return with_seats_named(text, players, moved)


def with_seats_named(text: str, players: int, name: Callable[[list[int], str], str]) -> str:
    """`name` is given the seats in a phrase such as "seats 1 and 2", and the phrase to replace."""

    def replace(phrase: re.Match[str]) -> str:
        numbers = _ONE_SEAT.findall(phrase[0].lower())
        seats = [int(n) if n.isdigit() else _NUMBER_WORDS.index(n) for n in numbers]
        names_seats = max(seats) < players and not phrase["amount"]
        return name(seats, phrase[0]) if names_seats else phrase[0]

    return _NAMED_SEATS.sub(replace, text)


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
        self.fallbacks = fallbacks  # indices of the moves made for a language model that named none
        self.is_whole = is_whole  # false if moves were made before the start, and nobody noted them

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
