"""CSV and TensorBoard logs that a resumed run continues without a gap or a repeat."""

import csv
import io
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from katan_env.support import KatanError, write_atomically

from .folder import RunFolder

BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
EVALUATION_GAMES = "eval/games"
TRAINERS_METRICS = ("gradient_norm", "gradient_steps", "learning_rate")
_COUNTER = "time/rollouts"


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
    """A row per rollout. Rows from after the last save are dropped: that work is done again."""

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
