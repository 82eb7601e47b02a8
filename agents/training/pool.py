"""The other agents of a run, and how often each is drawn to share the learners' tables."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.engine import NOBODY
from katan_env.support import Array

from ..networks.agent import Computing
from ..networks.architecture import Tensors, Trained, prefixed, under
from ..networks.checkpoint import Checkpoint, as_trained, describe, load_checkpoint
from ..registry import Recipe, path_of, recipe_for, unambiguous
from .config import TrainConfig

_REMEMBERED = 500  # pairings with each member: fewer are noisy, and more lag behind the learner


class Rivals:
    def __init__(self, config: TrainConfig, saved: Checkpoint | None) -> None:
        self._is_new, self._found = saved is None, dict[str, Trained]()
        for group, described in saved.info["rivals"].items() if saved else ():
            if saved and (tensors := under(f"{group}/", saved.tensors)):
                self._found[group] = as_trained(tensors, described, f"the run's {group}")
        self.pool = [
            self._recipe(f"opponent/{index}", name, config.pool_temperature)
            for index, name in enumerate(config.opponents)
        ]
        self.evaluation = self._recipe("rating", config.evaluation_opponent)
        self.evaluation(0, Computing())  # so that one which cannot be made is refused now
        self.of_algorithm: dict[str, Recipe] = {}
        self._described: dict[str, Any] = {}

    def _recipe(self, group: str, name: str, temperature: float = 0.0) -> Recipe:
        def find(core: str) -> Trained:
            if group not in self._found:
                self._found[group] = load_checkpoint(path_of(core))
            return self._found[group]

        # A run's names were checked when it began. Files made since then do not change them.
        return recipe_for(unambiguous(name) if self._is_new else name, find, {}, temperature)

    def named(self, name: str) -> Recipe:
        """For the algorithm, which may ask for any."""
        if name not in self.of_algorithm:
            group = f"loaded/{hashlib.sha256(name.encode()).hexdigest()[:16]}"
            self.of_algorithm[name] = self._recipe(group, name)
        return self.of_algorithm[name]

    def snapshot(self) -> Checkpoint:
        for group, each in self._found.items():
            self._described[group] = self._described.get(group) or describe(each)
        tensors = prefixed({f"{group}/": each.tensors for group, each in self._found.items()})
        return Checkpoint(tensors, {"rivals": self._described})


class Draw(NamedTuple):
    """The pool in one rollout. Its members are the run's opponents, and then the past selves."""

    past_selves: Sequence[Trained]
    chances: Array  # that a seat of the pool's goes to each member


def count_pairings(lineups: Array, won: Array, learners: int, members: int) -> Array:
    """By member, the pairings that the learners won and lost in these finished games.

    A pairing is a learner's seat and a member's seat of which just one won. So equals win half of
    them, at any table. In `lineups` the members follow the learners; an empty seat is NOBODY.
    """
    is_learner, pairings = (lineups != NOBODY) & (lineups < learners), np.zeros((members, 2))
    games, seats = np.nonzero(lineups >= learners)
    pairs = (is_learner[games] & (won[games] != won[games, seats, None])).sum(axis=1)
    np.add.at(pairings, (lineups[games, seats] - learners, won[games, seats].astype(int)), pairs)
    return pairings


def rate_columns(config: Any) -> list[str]:
    """The log's names for the members' win rates. The past selves are counted from the newest."""
    past = [f"past-{age + 1}" for age in range(max(config.pool_size, not config.opponents))]
    return [f"pool/{name}" for name in (*config.opponents, *past) if config.pool_share]


class Pool:
    def __init__(self, config: Any, like: Trained, saved: Tensors) -> None:
        self._config, self._fixed = config, len(config.opponents)
        past = (under(f"past/{index}/", saved) for index in range(config.pool_size))
        self._past_selves = [like._replace(tensors=each) for each in past if each]
        self._pairings = np.zeros((self._fixed + len(self._past_selves) or 1, 2))
        self._pairings[:] = saved.get("pool/pairings", 0)

    def draw(self, stand_in: Trained | None) -> Draw:
        """While it is empty, its seats go to the `stand_in`."""
        config, (won, lost) = self._config, self._pairings.T
        weights = np.ones(len(won))
        weights[: self._fixed] = config.pool_weights or 1
        # One pairing each way is made up, so that no member is ever left out for good.
        weights *= ((lost + 1) / (won + lost + 2)) ** config.pool_priority
        stand_ins = [stand_in] if stand_in and not self._fixed else []
        return Draw(list(self._past_selves) or stand_ins, weights / weights.sum())

    def note(self, pairings: Array) -> dict[str, float]:
        """Add a rollout's pairings, and give the learners' recent win rates for the log."""
        self._pairings[: len(pairings)] += pairings
        self._pairings /= np.maximum(self._pairings.sum(axis=1, keepdims=True) / _REMEMBERED, 1)
        rows = [*self._pairings[: self._fixed], *self._pairings[self._fixed :][::-1]]
        totals: dict[str, Any] = {}
        for name, row in zip(rate_columns(self._config), rows, strict=False):
            totals[name] = totals.get(name, 0) + row  # an opponent may be named twice
        return {name: float(row[0] / row.sum()) for name, row in totals.items() if row.any()}

    def add(self, selves: Sequence[Trained]) -> None:
        """The oldest make room."""
        size, fixed = self._config.pool_size, self._fixed
        past = [*self._pairings[fixed:][: len(self._past_selves)], *np.zeros((len(selves), 2))]
        self._pairings = np.array([*self._pairings[:fixed], *past[-size:]])
        self._past_selves = [*self._past_selves, *selves][-size:]

    def snapshot(self) -> dict[str, Array]:
        past = prefixed({f"past/{at}/": it.tensors for at, it in enumerate(self._past_selves)})
        return ({"pool/pairings": self._pairings.copy()} if self._config.pool_share else {}) | past
