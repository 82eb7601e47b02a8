"""Decisions to learn from, and the choice of those that teach most."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from katan_env.support.arrays import Array

_LEAST_INTEREST = 0.3  # of the mean: even a dull decision teaches the value something


def rows_of(firsts: Array, counts: Array) -> Array:
    """The indices of runs of rows, end to end."""
    starts = np.cumsum(counts) - counts
    return np.asarray(np.arange(counts.sum()) + np.repeat(firsts - starts, counts))


class Decisions(NamedTuple):
    """Arrays with a row for each decision, but for `candidates`."""

    inputs: tuple[Array, ...]  # observations and masks, or a scorer's features of seats and table
    candidates: Array  # a scorer's features of each decision's candidates, end to end
    counts: Array  # of those rows
    choices: Array  # an action id, or a place among the candidates
    log_chances: Array
    advantages: Array
    targets: Array
    weights: Array  # how many decisions each stands for

    def _columns(self) -> tuple[Array, ...]:
        return self[2:]

    def share(self, index: int, shares: int) -> Self:
        """One of several runs of nearly equal length, without copying."""
        start, stop = (len(self.counts) * each // shares for each in (index, index + 1))
        first, last = self.counts[:start].sum(), self.counts[:stop].sum()
        inputs = tuple(array[start:stop] for array in self.inputs)
        return type(self)(
            inputs, self.candidates[first:last], *(each[start:stop] for each in self._columns())
        )

    def shuffled(self, random: np.random.Generator) -> Self:
        order = random.permutation(len(self.counts))
        rows = rows_of((np.cumsum(self.counts) - self.counts)[order], self.counts[order])
        inputs = tuple(array[order] for array in self.inputs)
        return type(self)(inputs, self.candidates[rows], *(each[order] for each in self._columns()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        inputs, *others = zip(*parts, strict=True)
        return cls(
            tuple(map(np.concatenate, zip(*inputs, strict=True))), *map(np.concatenate, others)
        )


def select(
    advantages: Array, log_chances: Array, share: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """About this share of the decisions, shuffled, and weights that keep the gradient unbiased.

    A decision is likelier to be kept the more it would move the policy: the larger its advantage,
    and the less sure the choice was.
    """
    chances = np.ones(len(advantages))
    if share < 1 and len(advantages):
        interest = np.abs(advantages) * (1.2 - np.exp(log_chances))
        chances = interest / (interest.mean() + 1e-12) + _LEAST_INTEREST
        for _ in range(4):  # what the cap takes from some goes to the others
            chances = np.minimum(chances * share / chances.mean(), 1)
    kept = random.permutation(np.flatnonzero(random.random(len(chances)) < chances))
    return kept, (1 / chances[kept]).astype(np.float32)
