"""A network that judges games, with its look-ahead and its random numbers."""

from typing import Any

import numpy as np

from katan_env.support.arrays import Array

from ..lookahead.playouts import Lookahead


class Analyst:
    """One thread may use it at a time."""

    def __init__(self, network: Any, seed: int, threads: int = 1) -> None:
        self.network, self._random = network, np.random.default_rng(seed)
        self.lookahead = Lookahead(network, finds_wins=True, threads=threads)

    def draw_seeds(self, worlds: int) -> Array:
        return self._random.integers(2**63, size=worlds)

    def table_chances(self, states: Array) -> Array:
        return self.lookahead.table_chances(states, self._random)
