"""CSV and TensorBoard logs that a resumed run continues without a gap or a repeat."""

import os
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, Logger, TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from katan_env.support.files import write_atomically

from ..ppo.losses import METRICS


def columns(learners: int) -> list[str]:
    return [
        *(f"time/{name}" for name in ("rollouts", "steps", "seconds", "steps_per_second")),
        *("time/playing", "time/learning"),
        *(f"rollout/{name}" for name in ("games", "turns", "truncated", "candidates")),
        *(f"train/{name}" for name in (*METRICS, "learning_rate")),
        *(rating_column(learner) for learner in range(learners)),
    ]


def rating_column(learner: int) -> str:
    return f"eval/win_rate_{learner}" if learner else "eval/win_rate"


class CsvLog(KVWriter):
    """A row per rollout. Rows from after the last save are dropped: that work is done again."""

    def __init__(self, path: Path, names: list[str], rollouts_done: int) -> None:
        self._names = names
        rows = path.read_text().splitlines(keepends=True)[1:] if path.exists() else []
        kept = [row for row in rows[:rollouts_done] if row.endswith("\n")]
        write_atomically(path, "".join([",".join(names) + "\n", *kept]).encode())
        self._file = path.open("ab", buffering=0)

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        if self._names[0] not in key_values:  # a callback's own figures go to TensorBoard alone
            return
        cells = [key_values.get(name, "") for name in self._names]
        row = ",".join(f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        self._file.write(f"{row}\n".encode())

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class _TensorBoardLog(TensorBoardOutputFormat):
    def __init__(self, folder: Path, steps_done: int) -> None:
        # The purge hides what an earlier process logged after its last save.
        self.writer = SummaryWriter(str(folder), purge_step=steps_done + 1)
        self._is_closed = False


def open_logs(folder: Path, learners: int, rollouts: int, steps: int) -> tuple[Logger, CsvLog]:
    csv_log = CsvLog(folder / "progress.csv", columns(learners), rollouts)
    return Logger(str(folder), [csv_log, _TensorBoardLog(folder / "tensorboard", steps)]), csv_log
