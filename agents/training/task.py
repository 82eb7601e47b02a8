"""What every process of a run is told once. preparation.py works it out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from katan_env.internal.games import RewardFunction

from ..algorithms.algorithm import Algorithm
from ..evaluation.starts import Positions, table_size
from ..networks.architecture import Trained
from ..networks.checkpoint import Checkpoint
from .curriculum import draw_tables
from .rivals import Rivals


class Task(NamedTuple):
    config: Any  # a `TrainConfig` with every default filled in
    starts: Sequence[Trained]  # one for each learner
    algorithm: type[Algorithm]
    rivals: Rivals
    reward: RewardFunction | None
    positions: Positions
    plays_on_device: bool = False
    kept: Checkpoint = Checkpoint({}, {})
    """What the run saves of its beginning."""
    metrics: Mapping[str, str] = {}
    """What each gradient step measures, with the method that it comes from."""
    vector_bytes: int = 0
    """Of what the processes add up for a step."""

    @property
    def table_sizes(self) -> list[int]:
        """Of the positions."""
        return list(map(table_size, self.positions.values()))

    def tables(self, shares: int, rollouts_done: int) -> list[list[dict[str, Any]]]:
        return draw_tables(self.config, self.table_sizes, shares, rollouts_done)
