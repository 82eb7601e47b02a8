"""The history of each game of a batch. Only its start and its decisions need to be noted."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine.state import copy_states
from ..jit.binding import call_and_bind
from ..jit.compiler import kernel
from ..support.arrays import Array
from ..text.history import Decisions, History
from ..text.talk import Remark, spoken
from .kernels import IDLE, BatchArrays
from .own_reward import STATE_BYTES, ended_games
from .recorder import Recorder

_RECENT = 511  # decisions; only when a game's row is full does Python have to deal with it
_ROW = np.dtype([("count", "i2"), ("actions", "i2", _RECENT)])


@dataclass
class _Notes:
    """What a game has besides its decisions, and how far its moves have been counted."""

    counted_to: Array  # the game as it then stood
    counted_bytes: int = 0  # of its decisions
    moves: int = 0
    talk: list[Remark] = field(default_factory=list)
    fallbacks: tuple[int, ...] = ()


class Histories:
    """They begin where the games stand when this is made."""

    def __init__(self, arrays: BatchArrays, recorder: Recorder | None = None) -> None:
        self._starts, self._rows = copy_states(arrays.states), np.zeros(len(arrays.states), _ROW)
        self._recorder = recorder
        self._restarts = bool(arrays.settings[0]["restart"])
        self._skips_forced = bool(arrays.settings[0]["skip_forced"])
        # All of these are by a game's place in the batch.
        self._earlier: defaultdict[int, bytes] = defaultdict(bytes)
        self._notes: dict[int, _Notes] = {}
        self._followed: dict[int, Followed] = {}
        self._games_followed: Counter[int] = Counter()
        self._last: dict[int, History] = {}
        self.attach(arrays)

    def attach(self, arrays: BatchArrays) -> None:
        self._arrays, pending = arrays, arrays.actions.copy()
        self._starts, self._rows = copy_states(self._starts), self._rows.copy()  # never read-only
        arrays.actions[:] = IDLE
        self._note_actions = call_and_bind(_note_actions, arrays.actions, self._rows)
        arrays.actions[:] = pending

    def __getstate__(self) -> dict[str, Any]:
        """A copy can be read. To go on, it must be attached to the arrays of a batch."""
        arrays = self._arrays._replace(views=self._arrays.views[:0], masks=self._arrays.masks[:0])
        return {**self.__dict__, "_arrays": arrays, "_note_actions": None}

    def of(self, game: int, has_ended: bool = False) -> History:
        """A copy. With `has_ended`, it is that of the last game to end in this place."""
        if has_ended and self._restarts:
            end = self._arrays.finals[game : game + 1].tobytes()
            return self._last.get(game, History(end, is_whole=False)).copy()
        return self._up_to(self._arrays.states, game)

    def follow(self, game: int) -> "Followed":
        if game not in self._followed:
            number = game + len(self._rows) * self._games_followed[game]
            self._followed[game] = Followed(self, game, number)
            self._games_followed[game] += 1
        return self._followed[game]

    def counted(self, game: int) -> _Notes:
        """Only a replay tells a draft's cards from moves, so it goes on from the last one."""
        notes = self._notes.setdefault(game, _Notes(self._starts[game : game + 1]))
        now, actions = copy_states(self._arrays.states[game : game + 1]), self._actions(game)
        since = self._decisions(actions[notes.counted_bytes :], notes.counted_to, now)
        notes.moves += len(History(notes.counted_to.tobytes(), since).told())
        notes.counted_to, notes.counted_bytes = now, len(actions)
        return notes

    def leave(self, games: Array) -> None:
        """Call this before other games take these places."""
        self._forget(games, self._arrays.states)

    def begin(self, games: Array) -> None:
        self._starts.view(STATE_BYTES)[games] = self._arrays.states.view(STATE_BYTES)[games]

    def note_step(self) -> None:
        if self._note_actions():
            for game in np.flatnonzero(self._rows["count"] == _RECENT).tolist():
                self._earlier[game] += self._rows["actions"][game].tobytes()
                self._rows["count"][game] = 0
        if (self._restarts or self._recorder) and len(ended := ended_games(self._arrays)):
            histories = {game: self._up_to(self._arrays.finals, game) for game in ended.tolist()}
            if self._restarts:
                self._last |= histories
                self._forget(ended, self._arrays.finals)
                self.begin(ended)
            if self._recorder:
                self._recorder.save(histories)

    def _forget(self, games: Array, ends: Array) -> None:
        for game in games.tolist():
            if followed := self._followed.pop(game, None):
                followed.source = self._up_to(ends, game)
            self._earlier.pop(game, None)
            self._notes.pop(game, None)
        self._rows["count"][games] = 0

    def _up_to(self, ends: Array, game: int) -> History:
        start = self._starts[game : game + 1]
        decisions = self._decisions(self._actions(game), start, ends[game : game + 1])
        notes = self._notes.get(game) or _Notes(start)
        return History(start.tobytes(), decisions, talk=notes.talk, fallbacks=notes.fallbacks)

    def _actions(self, game: int) -> bytes:
        row = self._rows[game]
        return self._earlier.get(game, b"") + bytes(row["actions"][: row["count"]])

    def _decisions(self, actions: bytes, start: Array, end: Array) -> Decisions:
        return Decisions(actions, self._skips_forced, int(end["moves"][0] - start["moves"][0]))


class Followed:
    """One game. It stays with that game when another takes its place in the batch."""

    def __init__(self, histories: Histories, place: int, number: int) -> None:
        self.source: Histories | History = histories
        """Once the game has left the batch, its own history, to which nothing is added."""
        self._place, self.number = place, number

    @property
    def history(self) -> History:
        return self.source if isinstance(self.source, History) else self.source.of(self._place)

    def say(self, seat: int, text: str) -> None:
        if isinstance(self.source, Histories) and (words := spoken(text)):
            notes = self.source.counted(self._place)
            notes.talk.append(Remark(notes.moves, seat, words))

    def note_fallback(self) -> None:
        if isinstance(self.source, Histories):
            notes = self.source.counted(self._place)
            notes.fallbacks += (notes.moves,)


@kernel
def _note_actions(actions: Array, rows: Array) -> bool:
    """Returns whether a row is now full."""
    is_full = False
    for game in range(len(actions)):
        row = rows[game]
        if actions[game] >= 0 and row.count < _RECENT:
            row.actions[row.count] = actions[game]
            row.count += 1
            is_full |= row.count == _RECENT
    return is_full
