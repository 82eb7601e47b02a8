"""Saving the games of a batch as records."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..position import write_position
from ..records.record import FALLBACK, Record, write_record
from ..support.arrays import Array
from ..support.files import MAX_TEXT_BYTES, as_path, numbered, write_atomically, write_new
from ..text.history import History
from ..text.talk import Remark
from ..text.transcript import write_moves

_GOES_ON = "The game goes on in the next part."


class Recorder:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self._folder = as_path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self.names: dict[int, tuple[str, ...]] = {}
        self.files: dict[int, Path] = {}
        """By its place in the batch, the record of the last game that ended there."""
        self.is_repeat = False
        """Whether these games were played before, so that some may have their records already."""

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
        saved = self._saved_before(wanted, data) if self.is_repeat else None
        return saved or write_new(wanted, data)

    def _saved_before(self, wanted: Path, data: bytes) -> Path | None:
        for path in numbered(wanted):
            if not path.is_file():
                break
            if not path.stat().st_size:  # the process was killed as it made the file
                write_atomically(path, data)
            if path not in self.files.values() and path.read_bytes() == data:
                return path
        return None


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
