"""The positions that a run's games start from. A run keeps them, so their folder may move."""

import json
import zlib

import numpy as np

from katan_env.support.arrays import Array

from ..evaluation.starts import Positions, read_positions
from ..networks.checkpoint import Checkpoint
from .config import TrainConfig
from .curriculum import check_positions

_KEY = "positions"


def find_positions(config: TrainConfig, saved: Checkpoint | None) -> Positions:
    if not config.positions:
        return {}
    if saved and _KEY in saved.tensors:
        return dict(json.loads(zlib.decompress(saved.tensors[_KEY].tobytes())))
    check_positions(config, positions := read_positions(config.positions))
    return positions


def as_tensors(positions: Positions) -> dict[str, Array]:
    packed = zlib.compress(json.dumps(positions).encode())
    return {_KEY: np.frombuffer(packed, np.uint8)} if positions else {}
