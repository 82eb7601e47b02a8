"""The decisions to learn from: the choice of those that teach most, and their minibatches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from ..networks.policy import Decisions, Played
from .advantages import Targets
from .returns import Steps

_LEAST_INTEREST = 0.3  # of the mean: even a dull decision teaches the value something
# Squared errors are measured against the variance of their targets, if that is above a floor, so
# that a user's large rewards do not drown the policy's gradient. Each has a weight and a floor.
_SQUARED_ERRORS = {"returns": (0.25, 0.05), "bonuses": (0.2, 0.1)}


class Lessons(NamedTuple):
    """A run is one seat's decisions in a row. Without a memory, each is a single decision."""

    decisions: Decisions  # with their advantages and targets as further columns
    runs: Array  # by run and step, a row of those; in a random order
    weights: Array  # the same: how many decisions each stands for, and 0 where a run has ended

    def share(self, index: int, shares: int) -> Self:
        part = slice(*(len(self.runs) * each // shares for each in (index, index + 1)))
        return self._replace(runs=self.runs[part], weights=self.weights[part])

    def shuffled(self, random: np.random.Generator) -> Self:
        order = random.permutation(len(self.runs))
        return self._replace(runs=self.runs[order], weights=self.weights[order])

    def compact(self) -> Self:
        """A copy with only the decisions in its runs, to send to another process."""
        runs = np.arange(self.runs.size).reshape(self.runs.shape)
        return type(self)(self.decisions.take(self.runs.ravel()), runs, self.weights)

    @classmethod
    def join(cls, parts: Sequence[Self], random: np.random.Generator) -> Self:
        """Of compact parts."""
        if len(parts) == 1:
            return parts[0]
        weights = np.concatenate([each.weights for each in parts])
        runs = np.arange(weights.size).reshape(weights.shape)
        joined = cls(Decisions.join([each.decisions for each in parts]), runs, weights)
        return joined.shuffled(random)

    def passes(self, most_runs: int) -> Iterator[tuple[Array, Array]]:
        """Rows and weights, step by step, for each pass through the network.

        Libraries and CUDA graphs prepare anew for each shape, so padding keeps them few.
        """
        count = -(-len(self.runs) // most_runs)
        for index in range(count):
            _, runs, weights = self.share(index, count)
            spare = -len(runs) % (1 << max(len(runs).bit_length() - 4, 0))
            yield (
                np.concatenate([runs, runs[:spare]]).T.ravel(),
                np.concatenate([weights, 0 * weights[:spare]]).T.ravel(),
            )


def choose_lessons(
    played: Played,
    targets: Targets,
    steps: Steps,
    first: int,
    run_length: int,
    share: float,
    random: np.random.Generator,
) -> Lessons:
    """`first` is the number that this learner's first decision has in `steps`."""
    known, advantages = np.flatnonzero(targets.is_known), targets.advantages
    if len(known):
        advantages = (advantages - advantages[known].mean()) / (advantages[known].std() + 1e-8)
    columns = {"log_chances": played.log_chances, "advantages": advantages}
    for name in ("returns", "wins", "bonuses"):
        if (target := getattr(targets, name)) is not None:
            columns[name] = target
    for name, (weight, floor) in _SQUARED_ERRORS.items():
        if name in columns:
            own = columns[name].reshape(len(advantages), -1 if len(advantages) else 1)[known, 0]
            spread = max(float(own.var()), floor) if len(own) else floor
            columns[f"{name}_weight"] = np.full(len(advantages), weight / spread, np.float32)

    runs = known[:, None] if run_length == 1 else _runs(steps, first + known, run_length) - first
    is_real = runs >= 0
    runs = np.where(is_real, runs, runs[:, :1])
    # A decision moves the policy more, the larger its advantage and the less sure the choice was.
    interest = np.abs(advantages) * (1.2 - np.exp(played.log_chances))
    kept, weights = select((interest[runs] * is_real).sum(axis=1), share, random)
    decisions = played.decisions._replace(columns=played.decisions.columns | columns)
    return Lessons(decisions, runs[kept], weights[:, None] * is_real[kept])


def _runs(steps: Steps, decisions: Array, length: int) -> Array:
    """These decisions, cut into runs of one seat in one game. Short runs end in negatives."""
    times, games = np.isin(steps.decisions, decisions).nonzero()
    dones = steps.terminated | steps.truncated
    games_before: Array = (np.cumsum(dones, axis=0) - dones)[times, games]
    owners = (games * len(dones) + games_before) * SEATS + steps.actors[times, games]
    order = np.argsort(owners, kind="stable")
    owners = owners[order]
    places = (np.arange(len(order)) - np.searchsorted(owners, owners)) % length
    runs = np.full((np.count_nonzero(places == 0), length), -1)
    runs[np.cumsum(places == 0) - 1, places] = steps.decisions[times, games][order]
    return runs


def select(interest: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """About this share of the places, shuffled, and weights that keep the gradient unbiased."""
    chances = np.ones(len(interest))
    if share < 1 and len(interest):
        chances = interest / (interest.mean() + 1e-12) + _LEAST_INTEREST
        for _ in range(4):  # what the cap takes from some goes to the others
            chances = np.minimum(chances * share / chances.mean(), 1)
    kept = random.permutation(np.flatnonzero(~(random.random(len(chances)) >= chances)))
    return kept, (1 / chances[kept]).astype(np.float32)
