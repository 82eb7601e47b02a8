"""The history of each game of a batch. Only its start and its decisions need to be noted."""

from collections import Counter
from typing import Any

import numpy as np

from ..encoding.events import Event
from ..encoding.replay import tell_decisions
from ..engine.state import STATE_BYTES, copy_states
from ..jit.compiler import call_and_bind, kernel
from ..support.arrays import Array
from ..text.history import History
from .kernels import IDLE, BatchArrays
from .own_reward import ended_games
from .recorder import Recorder

_RECENT = 511  # decisions; only when a game's row is full does Python have to deal with it
_ROW = np.dtype([("count", "i2"), ("actions", "i2", _RECENT)])


class Followed:
    """One game. It stays with that game when another takes its place in the batch."""

    def __init__(self, histories: "Histories", place: int, start: bytes) -> None:
        self.histories: Histories | None = histories
        """None once the game has left the batch."""
        self.number = -1
        self.untold, self.moves = b"", 0
        """The decisions that the history lacks, and the state's count of moves after them."""
        self._place, self._skips_from = place, histories.skips_from
        self._history, self._told_to = History(start), start

    @property
    def history(self) -> History:
        """Made when it is asked for, by playing on from where it was last made."""
        if self.histories:
            self.histories.collect(self._place)
        states, actions = copy_states(self._told_to), np.frombuffer(bytearray(self.untold), "i2")
        told = np.empty((max(self.moves - states["moves"].item(), 0), Event.SIZE), np.int8)
        if (count := tell_decisions(states, actions, self._skips_from, told)) < 0:
            return History(self._history.start.tobytes(), None)
        self._history.add(told[:count].tobytes())
        self._told_to, self.untold = states.tobytes(), b""
        return self._history

    def say(self, seat: int, text: str) -> None:
        if self.histories:
            self.history.say(seat, text)


class Histories:
    """They begin where the games stand when this is made. A game is known by its place."""

    def __init__(self, arrays: BatchArrays, recorder: Recorder | None = None) -> None:
        self._starts, self._rows = copy_states(arrays.states), np.zeros(len(arrays.states), _ROW)
        self._recorder = recorder
        self._restarts = bool(arrays.settings[0]["restart"])
        self.skips_from = int(arrays.settings[0]["skips_from"])
        self._current: dict[int, Followed] = {}
        self._last: dict[int, Followed] = {}
        self._games_followed: Counter[int] = Counter()
        self.attach(arrays)

    def attach(self, arrays: BatchArrays) -> None:
        self._arrays, pending = arrays, arrays.actions.copy()
        arrays.actions[:] = IDLE
        self._note_actions = call_and_bind(_note_actions, arrays.actions, self._rows)
        arrays.actions[:] = pending

    def __getstate__(self) -> dict[str, Any]:
        """A copy can be read. To go on, it must be attached to the arrays of a batch."""
        arrays = self._arrays._replace(views=self._arrays.views[:0], masks=self._arrays.masks[:0])
        return {**self.__dict__, "_arrays": arrays, "_note_actions": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:  # an unpickled array may be read-only
        self.__dict__.update(saved, _starts=saved["_starts"].copy(), _rows=saved["_rows"].copy())

    def of(self, game: int, has_ended: bool = False) -> History:
        """A copy. With `has_ended`, it is that of the last game to end in this place."""
        if not (has_ended and self._restarts):
            return self.collect(game).history.copy()
        if game in self._last:
            return self._last[game].history.copy()
        return History(self._arrays.finals[game : game + 1].tobytes(), is_whole=False)

    def follow(self, game: int) -> Followed:
        if (followed := self.collect(game)).number < 0:
            followed.number = game + len(self._rows) * self._games_followed[game]
            self._games_followed[game] += 1
        return followed

    def collect(self, game: int, has_ended: bool = False) -> Followed:
        """Empty a game's row of decisions into its `Followed`."""
        if game not in self._current:
            self._current[game] = Followed(self, game, self._starts[game : game + 1].tobytes())
        followed, row = self._current[game], self._rows[game]
        followed.untold += row["actions"][: row["count"]].tobytes()
        ends = self._arrays.finals if has_ended else self._arrays.states
        followed.moves, row["count"] = ends["moves"].item(game), 0
        return followed

    def leave(self, games: Array, have_ended: bool = False) -> None:
        """Call this before other games take these places, or once a step has replaced them."""
        for game in self._current.keys() & games.tolist():
            self.collect(game, have_ended)
            self._current.pop(game).histories = None
        self._rows["count"][games] = 0

    def begin(self, games: Array) -> None:
        self._starts.view(STATE_BYTES)[games] = self._arrays.states.view(STATE_BYTES)[games]

    def note_step(self) -> None:
        if self._note_actions():
            for game in np.flatnonzero(self._rows["count"] == _RECENT).tolist():
                self.collect(game)
        if (self._restarts or self._recorder) and len(ended := ended_games(self._arrays)):
            games = {game: self.collect(game) for game in ended.tolist()}
            if self._restarts:
                self._last |= games
                self.leave(ended, have_ended=True)
                self.begin(ended)
            if self._recorder:
                self._recorder.save({game: it.history for game, it in games.items()})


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
