"""What every process of a run is told once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.games import RewardFunction

from ..evaluation.starts import Positions, table_size
from ..networks.architecture import Trained
from ..networks.policies import policy_for
from ..networks.policy import Computing, Policy
from ..registry import Recipe
from ..scorer.weights import Worth
from .curriculum import game_options


class Task(NamedTuple):
    settings: Any  # `PPOSettings` with every default filled in
    starts: Sequence[Trained]  # one for each learner
    reward: RewardFunction | None = None
    opponents: Sequence[Recipe] = ()  # those that are always in the pool
    positions: Positions = {}  # noqa: RUF012 (it is never changed)

    @property
    def pays_final_points(self) -> bool:
        """Whether the return is just the win and the points at the end."""
        return not self.settings.reward and self.settings.gamma == 1

    @property
    def full_points(self) -> int:
        """A scorer forecasts final points as a share of these, so that all points pay alike."""
        return int(max(self.settings.points_to_win))

    @property
    def table_sizes(self) -> list[int]:
        """Of the positions."""
        return list(map(table_size, self.positions.values()))

    @property
    def worth(self) -> Worth:
        """A reward function's win is taken to be the environments', which pay 1 and -1."""
        settings = self.settings
        if self.pays_final_points:
            return Worth(bonus=settings.point_reward * self.full_points)
        return Worth(bonus=1.0, loss=-1.0 if settings.reward else 0.0)

    def computing(self, device: str) -> Computing:
        return Computing(device, self.settings.bfloat16, self.settings.compile)

    def policies(self, device: str) -> list[Policy]:
        return [policy_for(each, self.computing(device), self.worth) for each in self.starts]

    def tables(self, shares: int, rollouts_done: int) -> list[list[dict[str, Any]]]:
        """Each collector's games. They are dealt out in order, so that all have as much to do."""
        random = np.random.default_rng([self.settings.seed, rollouts_done])
        sizes = self.table_sizes
        drawn = [
            game_options(
                self.settings, lambda values: values[int(random.integers(len(values)))], sizes
            )
            for _ in range(self.settings.games)
        ]
        drawn.sort(key=lambda each: (str(each["offers_per_turn"]), each["players"], each["rules"]))
        return [drawn[share::shares] for share in range(shares)]
