"""A network that judges games, with its look-ahead and its random numbers."""

from typing import Any, Self

import numpy as np

from katan_env.support.arrays import Array
from katan_env.support.machine import usable_cores

from ..lookahead.playouts import Lookahead
from ..networks.scorer.agent import ScorerAgent


class Analyst:
    """One thread may use it at a time."""

    def __init__(self, network: Any, seed: int, threads: int = 1) -> None:
        self.network, self._random = network, np.random.default_rng(seed)
        self.lookahead = Lookahead(network, finds_wins=True, draws=True, threads=threads)

    @classmethod
    def on_all_cores(cls, network: Any, seed: int) -> Self:
        """Or on one, since anyone else's network may not be safe in threads."""
        return cls(network, seed, usable_cores() if type(network) is ScorerAgent else 1)

    def draw_seeds(self, worlds: int | tuple[int, ...]) -> Array:
        return self._random.integers(2**63, size=worlds)
