"""A run's folder. docs/training.md lists its files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from katan_env.errors import KatanError
from katan_env.support.arrays import Array
from katan_env.support.files import write_atomically

from ..networks.checkpoint import (
    SUFFIX,
    Checkpoint,
    InvalidCheckpoint,
    load_checkpoint,
    read_tensors,
    save_checkpoint,
    write_tensors,
)
from ..ppo.settings import TrainConfig

HISTORY_SIZE = 20
_KIND = "katan-run"
_LOCK = ".lock"


def history_of(folder: Path) -> list[Path]:
    """A learner's kept checkpoints, oldest first."""
    return sorted((folder / "checkpoints").glob(f"step-{'[0-9]' * 12}{SUFFIX}"))


def _steps_of(path: Path) -> int:
    return int(path.stem.removeprefix("step-"))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._state_file = path / f"resume{SUFFIX}"

    @contextmanager
    def claim(self, is_new: bool) -> Iterator[None]:
        """Hold the folder against other processes, with a lock that no kill leaves behind."""
        if is_new:
            self._refuse_if_used()
            self.path.mkdir(parents=True, exist_ok=True)
        elif not self._state_file.is_file():
            raise InvalidCheckpoint(f"{self.path} is not a run: it has no {self._state_file.name}")
        try:
            with filelock.FileLock(self.path / _LOCK, timeout=0):
                if is_new:
                    self._refuse_if_used()
                for leftover in self.path.rglob(".*.partial"):
                    leftover.unlink()
                yield
        except filelock.Timeout:
            raise KatanError(f"another process is training in {self.path}") from None

    def _refuse_if_used(self) -> None:
        if self.path.is_file():
            raise KatanError(f"{self.path} is a file; a run needs a folder")
        if self._state_file.exists():
            raise KatanError(f"{self.path} already holds a run; use --resume, or another --out")
        if any(file.name != _LOCK and file.suffix != ".partial" for file in self.path.glob("*")):
            raise KatanError(f"{self.path} is not empty; choose another --out")

    def save_state(self, tensors: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        write_tensors(self._state_file, _KIND, tensors, info)

    def load_state(self) -> Checkpoint:
        return read_tensors(self._state_file, _KIND)

    def save_config(self, config: TrainConfig) -> None:
        write_atomically(self.path / "config.toml", config.to_toml().encode())

    def of_learner(self, learner: int) -> Path:
        """The first learner's files are the run's own; the others get a folder each."""
        return self.path / f"learner-{learner}" if learner else self.path

    def publish(self, learner: int, tensors: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        """Save as the latest, in the history, and as the best if no rating so far was higher."""
        folder = self.of_learner(learner)
        (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
        save_checkpoint(folder / f"latest{SUFFIX}", tensors, info)
        save_checkpoint(folder / "checkpoints" / f"step-{info['steps']:012}{SUFFIX}", tensors, info)
        if info["win_rate"] is not None and info["win_rate"] >= self._best_rate(folder):
            save_checkpoint(folder / f"best{SUFFIX}", tensors, info)
        self._thin(history_of(folder))

    @staticmethod
    def _best_rate(folder: Path) -> float:
        best = folder / f"best{SUFFIX}"
        return float(load_checkpoint(best).info["win_rate"]) if best.exists() else 0.0

    @staticmethod
    def _thin(history: list[Path]) -> None:
        """Drop those with the nearest neighbours, keeping more from the fast early learning."""
        while len(history) > HISTORY_SIZE:
            places = np.sqrt([_steps_of(path) for path in history])
            dropped = history.pop(1 + int((places[2:] - places[:-2]).argmin()))
            dropped.with_suffix(".json").unlink(missing_ok=True)
            dropped.unlink()
