"""A run's folder, with its CSV and TensorBoard logs. docs/training.md lists its files."""

import csv
import io
import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from katan_env.support import Array, KatanError, write_atomically

from ..networks import checkpoint
from ..networks.architecture import Trained
from ..networks.checkpoint import SUFFIX, Checkpoint, InvalidCheckpoint, save_checkpoint
from .config import TrainConfig
from .config_file import as_toml

HISTORY_SIZE = 20
_KIND = "katan-run"
_LOCK = ".lock"
# One of a run's files, which a kill left half written.
_LEFTOVER = r"\.(resume|latest|best|step-\d{12}|config|progress)\.\w+\.[0-9a-f]{8}\.partial"
_OF_WINDOWS = ("desktop.ini", "thumbs.db")  # other systems and tools hide theirs with a dot

BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
EVALUATION_GAMES = "eval/games"
TRAINERS_METRICS = ("gradient_norm", "gradient_steps", "learning_rate")
_COUNTER = "time/rollouts"


def history_of(folder: Path) -> list[Path]:
    """A learner's kept checkpoints, oldest first."""
    return sorted((folder / "checkpoints").glob(f"step-{'[0-9]' * 12}{SUFFIX}"))


def _merit(info: Mapping[str, Any]) -> tuple[bool, float]:
    """A quick evaluation is too noisy to choose by: a full one beats it, as does a later one."""
    games = info["config"]["evaluation_games"]
    is_full = (info.get("rating_games") or games) >= games
    return is_full, info["win_rate"] if is_full else info["steps"]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.config_file = path, path / "config.toml"
        self.log_file, self._state_file = path / "progress.csv", path / f"resume{SUFFIX}"

    @property
    def has_begun(self) -> bool:
        return self._state_file.is_file()

    @contextmanager
    def claim(self, is_new: bool) -> Iterator[None]:
        """Hold the folder against other processes, with a lock that no kill leaves behind."""
        if is_new:
            self.refuse_if_used()
            self.path.mkdir(parents=True, exist_ok=True)
        elif not self.has_begun:
            raise InvalidCheckpoint(f"{self.path} is not a run: it has no {self._state_file.name}")
        try:
            with filelock.FileLock(self.path / _LOCK, timeout=0):
                if is_new:
                    self.refuse_if_used()
                for leftover in self.path.rglob(".*.partial"):
                    if re.fullmatch(_LEFTOVER, leftover.name):
                        leftover.unlink()
                yield
        except filelock.Timeout:
            raise KatanError(f"another process is training in {self.path}") from None

    def refuse_if_used(self, but_for: Collection[Path] = ()) -> None:
        if self.path.is_file():
            raise KatanError(f"{self.path} is a file; a run needs a folder")
        if self._state_file.exists():
            raise KatanError(f"{self.path} already holds a run; use --resume, or another --out")
        names = (file.name for file in self.path.glob("*") if file not in but_for)
        if any(not name.startswith(".") and name.lower() not in _OF_WINDOWS for name in names):
            raise KatanError(f"{self.path} is not empty; choose another --out")

    def save_state(self, tensors: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        checkpoint.write_tensors(self._state_file, _KIND, tensors, info)

    def load_state(self) -> Checkpoint:
        return checkpoint.read_tensors(self._state_file, _KIND)

    def save_config(self, config: TrainConfig, defaults: Collection[str] | None) -> None:
        write_atomically(self.config_file, as_toml(config, defaults or ()).encode())

    def publish(self, learner: int, trained: Trained, info: Mapping[str, Any]) -> None:
        """Save as the latest, in the history, and as the best if none so far has won more."""
        # The first learner's files are the run's own; the others get a folder each.
        folder = self.path / f"learner-{learner}" if learner else self.path
        (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
        save_checkpoint(folder / f"latest{SUFFIX}", trained, info)
        save_checkpoint(folder / "checkpoints" / f"step-{info['steps']:012}{SUFFIX}", trained, info)
        best = folder / f"best{SUFFIX}"
        if info["win_rate"] is not None and (
            not best.exists() or _merit(info) >= _merit(checkpoint.read_checkpoint(best).info)
        ):
            save_checkpoint(best, trained, info)
        history = history_of(folder)
        # Drop those with the nearest neighbours, keeping more from the fast early learning.
        while len(history) > HISTORY_SIZE:
            places = np.sqrt([int(path.stem.removeprefix("step-")) for path in history])
            dropped = history.pop(1 + int((places[2:] - places[:-2]).argmin()))
            if checkpoint.is_ours_or_free(copy := dropped.with_suffix(".json")):
                copy.unlink(missing_ok=True)
            dropped.unlink()


def columns(learners: int, metrics: Iterable[str] = ()) -> list[str]:
    return [
        *(f"time/{name}" for name in ("rollouts", "steps", "seconds", "steps_per_second")),
        *("time/playing", "time/learning"),
        *(f"rollout/{name}" for name in ("games", "turns", "truncated", "candidates")),
        *(f"train/{name}" for name in (*metrics, *TRAINERS_METRICS)),
        *(win_rate_column(learner) for learner in range(learners)),
        EVALUATION_GAMES,
    ]


def win_rate_column(learner: int) -> str:
    return f"eval/win_rate_{learner}" if learner else "eval/win_rate"


class Logs:
    """A row per rollout. On resuming, those after the last save go: that work is done again."""

    def __init__(self, run: RunFolder, names: Sequence[str], rollouts: int, steps: int) -> None:
        self._path = run.log_file
        self._open(names, rollouts)
        self.logger = _open_logger(run.path, steps)  # Stable-Baselines3's, for callbacks to add to

    def _open(self, names: Iterable[str], rollouts_done: int) -> None:
        path = self._path
        text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
        stored = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
        had = list(stored.fieldnames or ())
        if had and _COUNTER not in had:
            raise KatanError(
                f"{path} has been saved in another form, without the column {_COUNTER}; "
                "move it aside, and a new one will be begun"
            )
        counted = ((row[_COUNTER] or "", row) for row in stored)
        rows = [row for at, row in counted if not at.isdecimal() or int(at) <= rollouts_done]
        self._names = list(dict.fromkeys([*had, *names]))
        write_atomically(path, self._lines([{name: name for name in self._names}, *rows]))
        self._file = path.open("ab", buffering=0)

    def _lines(self, rows: Sequence[Mapping[str, Any]]) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, self._names, extrasaction="ignore", lineterminator="\n")
        writer.writerows(rows)
        return text.getvalue().encode()

    def write(self, metrics: Mapping[str, Any]) -> None:
        if metrics.keys() - self._names:
            self._file.close()
            self._open(metrics, metrics[_COUNTER])
        row = {k: f"{v:.6g}" if isinstance(v, float) else v for k, v in metrics.items()}
        self._file.write(self._lines([row]))
        for name, value in metrics.items():
            self.logger.record(name, value)
        self.logger.dump(metrics["time/steps"])

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
        self.logger.close()


def _quietly(hook: Callable[[Any], object], failure: Any) -> None:
    """TensorBoard's thread prints a failure to write, though its next call raises it to us too."""
    is_writer = type(failure.thread).__module__.startswith("tensorboard.")
    if not (is_writer and isinstance(failure.exc_value, OSError)):
        hook(failure)


def _open_logger(folder: Path, steps_done: int) -> Any:
    # These take seconds to import, and processes that only play or learn need neither.
    from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
    from torch.utils.tensorboard import SummaryWriter

    class Resumed(TensorBoardOutputFormat):
        def __init__(self) -> None:
            # The purge hides what an earlier process logged after its last save.
            self.writer = SummaryWriter(str(folder / "tensorboard"), purge_step=steps_done + 1)
            self._is_closed = False

    if getattr(threading.excepthook, "func", None) is not _quietly:
        threading.excepthook = partial(_quietly, threading.excepthook)
    return Logger(str(folder), [Resumed()])
