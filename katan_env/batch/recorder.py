"""Saving the games of a batch as records."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from ..position import write_position
from ..records.record import write_record
from ..support.files import as_path, numbered, write_atomically, write_new
from ..text.history import History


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
            text = write_record(write_position(start), history.told(), names, {}, {}, history.talk)
            wanted, data = self._folder / f"game-{start['seed']}.katan", text.encode()
            saved = self._saved_before(wanted, data) if self.is_repeat else None
            self.files[game] = saved or write_new(wanted, data)

    def _saved_before(self, wanted: Path, data: bytes) -> Path | None:
        for path in numbered(wanted):
            if not path.is_file():
                break
            if not path.stat().st_size:  # the process was killed as it made the file
                write_atomically(path, data)
            if path not in self.files.values() and path.read_bytes() == data:
                return path
        return None
