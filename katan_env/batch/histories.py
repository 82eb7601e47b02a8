"""The history of each game of a batch, and its record. Only its start and decisions are noted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ..encoding.events import Event
from ..encoding.replay import tell_decisions
from ..engine.state import STATE_BYTES, copy_states
from ..jit.compiler import call_and_bind, kernel
from ..position import write_position
from ..records.record import FALLBACK, Record, write_record
from ..support import Array, FilePath, as_path, write_atomically
from ..support.files import MAX_TEXT_BYTES, numbered, write_new
from ..text.history import History, Remark
from ..text.transcript import write_moves
from .kernels import IDLE, BatchArrays
from .own_reward import ended_games

_GOES_ON = "The game goes on in the next part."
_RECENT = 511  # decisions; only when a game's row is full does Python have to deal with it
_ROW = np.dtype([("count", "i2"), ("actions", "i2", _RECENT)])


class Recorder:
    def __init__(self, folder: FilePath) -> None:
        self._folder = as_path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self.names: dict[int, tuple[str, ...]] = {}
        self.files: dict[int, Path] = {}  # by place in the batch, the last record saved there
        self.is_repeat = False  # the games were played before, so some may have records already

    def save(self, histories: Mapping[int, History]) -> None:
        for game, history in histories.items():
            start, names = history.start[0], self.names.get(game, ())
            position, told = write_position(start), history.told()
            parts = _in_parts(position, told, names, history.talk, history.fallbacks)
            first = self._write(self._folder / f"game-{start['seed']}.katan", parts[0])
            for number, part in enumerate(parts[1:], 2):
                self._write(first.with_stem(f"{first.stem}.part-{number}"), part)
            self.files[game] = first

    def _write(self, wanted: Path, data: bytes) -> Path:
        if self.is_repeat:
            for path in takewhile(Path.is_file, numbered(wanted)):
                if not path.stat().st_size:  # the process was killed as it made the file
                    write_atomically(path, data)
                if path not in self.files.values() and path.read_bytes() == data:
                    return path
        return write_new(wanted, data)


def _in_parts(
    position: Mapping[str, Any],
    told: Array,
    names: Sequence[str],
    talk: Sequence[Remark],
    fallbacks: Sequence[int],
    goes_on: bool = False,
) -> list[bytes]:
    """Records that are small enough to load, usually one. Each starts where the last one ends."""
    notes = {len(told): _GOES_ON} if goes_on else {}
    comments, half = dict.fromkeys(fallbacks, FALLBACK), len(told) // 2
    data = write_record(position, told, names, comments, notes, talk).encode()
    if len(data) <= MAX_TEXT_BYTES or not half:
        return [data]
    middle = Record(position, tuple(write_moves(told[:half]))).game().position()
    earlier = [each for each in talk if each.move < half]
    later = [each._replace(move=each.move - half) for each in talk[len(earlier) :]]
    return [
        *_in_parts(position, told[:half], names, earlier, fallbacks, goes_on=True),
        *_in_parts(middle, told[half:], names, later, [move - half for move in fallbacks], goes_on),
    ]


class Followed:
    """One game. It stays with that game when another takes its place in the batch."""

    def __init__(self, histories: "Histories", place: int, start: bytes) -> None:
        self.histories: Histories | None = histories  # None once the game has left the batch
        self.number = -1
        self.untold, self.moves = b"", 0  # decisions that the history lacks; state.moves after them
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
