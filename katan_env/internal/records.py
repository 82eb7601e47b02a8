"""The records that a `GameBatch` has saved."""

from collections.abc import Mapping
from pathlib import Path

from ..batch.batch import GameBatch


def record_files(batch: GameBatch) -> Mapping[int, Path]:
    """By its place in the batch, the file of the last game that ended there."""
    return batch._recorder.files if batch._recorder else {}
