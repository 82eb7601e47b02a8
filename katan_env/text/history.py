"""How a game came to be where it is: its start, its moves, its talk and its fallbacks."""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..encoding.events import MOST_EVENTS, Event, events_seen, latest
from ..encoding.replay import tell_actions
from ..engine.action_ids import KIND_OF, Kind
from ..engine.chance import DRAW
from ..engine.state import STATE
from ..errors import KatanError
from ..support import checks
from ..support.arrays import Array
from .talk import Remark, spoken

_PLAYED = np.dtype([("action", "=i2"), ("outcome", "i1")])
_pack = struct.Struct("=hb").pack
_LINK_BYTES = 64 * _PLAYED.itemsize
ENDS_A_MOVE = ~np.isin(KIND_OF, (Kind.GIVE, Kind.ASK))  # by action: all but the cards of a draft
_ENDS_A_MOVE = ENDS_A_MOVE.tolist()

Chain = tuple["Chain", Any] | None  # all but the last item, and the last


class Decisions(NamedTuple):
    """Moves as a batch notes them. Their chance follows from the game's own random streams."""

    actions: bytes = b""  # int16
    skips_forced: bool = False
    moves: int = 0


class History:
    """First the decisions that were made in a batch, if any, and then the moves that were added.

    What has been added never changes, so copies share it, and a copy costs the same at any length.
    """

    __slots__ = (
        "_count",
        "_decisions",
        "_earlier",
        "_recent",
        "_start",
        "_talk",
        "fallbacks",
        "is_whole",
    )

    def __init__(
        self,
        start: bytes,
        decisions: Decisions | None = None,
        played: bytes = b"",
        talk: Iterable[Remark] = (),
        is_whole: bool = True,
        fallbacks: tuple[int, ...] = (),
    ) -> None:
        self._start, self._decisions, self._recent = start, decisions, played
        self._earlier: Chain = None
        self._talk: Chain = None
        self._count: int | None = None  # of the moves; kept up once it has been asked for
        self.fallbacks = fallbacks
        """The indices of the moves that were made for a language model that named none."""
        self.is_whole = is_whole
        """False if moves were made before the start, and nobody noted them."""
        for remark in talk:
            self.add_remark(remark)

    def __reduce__(self) -> tuple[Any, ...]:  # a chain is too deep for pickle
        notes = self.talk, self.is_whole, self.fallbacks
        return History, (self._start, self._decisions, self._played(), *notes)

    def copy(self) -> "History":
        twin = History(
            self._start, self._decisions, self._recent, (), self.is_whole, self.fallbacks
        )
        twin._earlier, twin._talk, twin._count = self._earlier, self._talk, self._count
        return twin

    @property
    def start(self) -> Array:
        """A one-game state array of its own."""
        return np.frombuffer(bytearray(self._start), STATE)

    @property
    def talk(self) -> list[Remark]:
        return _unchained(self._talk)

    def add(self, action: int, outcome: int) -> None:
        if len(self._recent) >= _LINK_BYTES:
            self._earlier, self._recent = (self._earlier, self._recent), b""
        self._recent += _pack(action, outcome)
        if self._count is not None:
            self._count += _ENDS_A_MOVE[action]

    def add_remark(self, remark: Remark) -> None:
        self._talk = self._talk, remark

    def say(self, seat: int, text: str) -> None:
        if words := spoken(text):
            self.add_remark(Remark(self._moves_made(), seat, words))

    def note_fallback(self) -> None:
        """The next move is one."""
        self.fallbacks += (self._moves_made(),)

    def _moves_made(self) -> int:
        if self._count is None:
            self._count = len(self.told())
        return self._count

    def told(self) -> Array:
        """The moves as a log of events. The cards of a draft are told only as its offer."""
        states, played = self.start, np.frombuffer(self._played(), _PLAYED)
        decided, skips_forced, moves = self._decisions or Decisions()
        decisions = np.frombuffer(bytearray(decided), np.int16)
        told, count = np.empty((moves + len(played), Event.SIZE), np.int8), 0
        for actions, outcomes, skips, length in (
            (decisions, np.full(len(decisions), DRAW, np.int8), skips_forced, moves),
            (played["action"].copy(), played["outcome"].copy(), False, len(played)),
        ):
            if (more := tell_actions(states, actions, outcomes, skips, length, told[count:])) < 0:
                raise KatanError("the game's moves are not all known: a step was interrupted")
            count += more
        return told[:count]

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

    def _played(self) -> bytes:
        return b"".join([*_unchained(self._earlier), self._recent])


def history_after(
    start: Array, steps: Array, talk: Iterable[Remark], fallbacks: tuple[int, ...]
) -> History:
    """From records of `STEP`."""
    played = steps[list(_PLAYED.names or ())].astype(_PLAYED)
    return History(start.tobytes(), None, played.tobytes(), talk, fallbacks=fallbacks)


def _unchained(chain: Chain) -> list[Any]:
    items = []
    while chain:
        chain, item = chain
        items.append(item)
    return items[::-1]
