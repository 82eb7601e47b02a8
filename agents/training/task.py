"""What every process of a run is told once. preparation.py works it out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from katan_env.internal.games import RewardFunction

from ..algorithms.algorithm import Algorithm
from ..evaluation.starts import Positions, table_size
from ..networks.architecture import Trained
from ..networks.policies import policy_for
from ..networks.policy import Policy
from ..networks.scorer.weights import Worth
from .config import TrainConfig
from .curriculum import draw_tables
from .rivals import Rivals


class Task(NamedTuple):
    config: Any  # a `TrainConfig` with every default filled in
    starts: Sequence[Trained]  # one for each learner
    algorithm: type[Algorithm]
    rivals: Rivals
    reward: RewardFunction | None
    positions: Positions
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


def worth_of(config: TrainConfig) -> Worth:
    """A reward function's win is taken to be the environments', which pay 1 and -1."""
    if config.reward or config.gamma < 1:
        return Worth(bonus=1.0, loss=-1.0 if config.reward else 0.0)
    # The champions forecast their final points, as a share of those that win.
    return Worth(config.point_reward * max(config.points_to_win), point=config.point_reward)


def make_policy(config: TrainConfig, start: Trained, seed: int, device: str) -> Policy:
    return policy_for(start, seed, worth_of(config), device, config.bfloat16, config.compile)
