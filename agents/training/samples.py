"""The decisions to learn from: their targets, the choice among them, and their minibatches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from katan_env.support import Array, KatanError, checks

from ..algorithms.algorithm import NOT_FOR_TARGETS, TARGET, Algorithm, Rollout
from ..networks.contract import blaming
from ..networks.modules import as_array
from ..networks.policy import Decisions
from ..returns import NO_DECISION

_LEAST_PRIORITY = 0.3  # of the mean: even a dull decision teaches the value something


class Samples(NamedTuple):
    """A sequence is one seat's decisions in a row. Without a memory, each is a single decision."""

    decisions: Decisions  # with their targets as further columns
    sequences: Array  # by sequence and step, a row of those; in a random order
    weights: Array  # the same: how many decisions each stands for, and 0 where a sequence has ended

    def share(self, index: int, shares: int) -> Self:
        part = slice(*(len(self.sequences) * each // shares for each in (index, index + 1)))
        return self._replace(sequences=self.sequences[part], weights=self.weights[part])

    def shuffled(self, random: np.random.Generator) -> Self:
        order = random.permutation(len(self.sequences))
        return self._replace(sequences=self.sequences[order], weights=self.weights[order])

    def compact(self) -> Self:
        """A copy with only the decisions in its sequences, to send to another process."""
        places = np.arange(self.sequences.size).reshape(self.sequences.shape)
        return type(self)(self.decisions.take(self.sequences.ravel()), places, self.weights)

    @classmethod
    def join(cls, parts: Sequence[Self], random: np.random.Generator) -> Self:
        """Of compact parts."""
        if len(parts := [each for each in parts if each.weights.size] or parts[:1]) == 1:
            return parts[0]
        weights = np.concatenate([each.weights for each in parts])
        places = np.arange(weights.size).reshape(weights.shape)
        joined = cls(Decisions.join([each.decisions for each in parts]), places, weights)
        return joined.shuffled(random)

    def minibatch(self, index: int, count: int) -> Self:
        """Of sequences, each minibatch has a stretch of their steps, and the first has the last."""
        if self.sequences.shape[1] == 1:
            return self.share(index, count)
        ranks = np.cumsum(self.weights.T[::-1] > 0).reshape(self.weights.T.shape)[::-1].T - 1
        is_in = ranks * count // max(ranks.max(initial=0) + 1, 1) == index
        return self._replace(weights=self.weights * is_in)

    def passes(self, most: int, digits: int) -> Iterator[tuple[Array, Array, Array]]:
        """For each pass through the network, latest step first: its sequences, rows and weights.

        Libraries and CUDA graphs prepare anew for each shape, so the last two are padded, to one of
        the sizes that so many binary digits can tell apart.
        """
        for step in np.flatnonzero(self.weights.any(axis=0))[::-1]:
            (present,) = self.weights[:, step].nonzero()
            count = -(-len(present) // most)
            unit = 1 << max(min(len(self.weights) // count, most).bit_length() - digits, 0)
            for some in np.array_split(present, count):
                spare = -len(some) % unit
                rows = np.resize(self.sequences[some, step], len(some) + spare)
                yield some, rows, np.pad(self.weights[some, step], (0, spare))


def make_samples(
    algorithm: Algorithm, rollout: Rollout, length: int, share: float, random: np.random.Generator
) -> tuple[Samples, dict[str, float]]:
    """About this share of the sequences of this length. Also returns what `targets` logged."""
    decisions, sequences = rollout._decisions, _sequences(rollout, length)
    if not len(sequences):
        return Samples(decisions, sequences, np.zeros(sequences.shape, np.float32)), {}
    is_real = sequences != NO_DECISION
    sequences = np.where(is_real, sequences, sequences[:, :1])
    method = f"{type(algorithm).__name__}.targets"
    with blaming(method, f"a rollout of {len(rollout)} decisions"):
        targets = algorithm.targets(rollout)
    if not isinstance(targets, Mapping):
        raise KatanError(f"{method} must return a dict of arrays, not {type(targets).__name__}")

    priority: Array = np.ones(len(rollout), np.float32)
    if share < 1 and "advantages" in targets and not callable(targets["advantages"]):
        # A decision moves the policy more, the larger its advantage and the less sure the choice.
        sizes = np.abs(_checked(targets["advantages"], len(rollout), "advantages", method))
        priority = sizes.reshape(len(rollout), -1)[:, 0] * (1.2 - np.exp(rollout.log_prob))
    kept, weights = select((priority[sequences] * is_real).sum(axis=1), share, random)
    columns = dict(decisions.columns)
    for name, target in targets.items() if len(kept) else ():
        if callable(target):
            with blaming(f"the target {name!r} of {method}", "the rows that are learned from"):
                found = target(rows := np.unique(sequences[kept]))
            found = _checked(found, len(rows), name, method)
            target = np.zeros((len(rollout), *found.shape[1:]), found.dtype)
            target[rows] = found
        columns[TARGET + name] = _checked(target, len(rollout), name, method)
    weights = weights[:, None] * is_real[kept]
    return Samples(decisions._replace(columns=columns), sequences[kept], weights), rollout._metrics


def _checked(target: Any, rows: int, name: Any, method: str) -> Array:
    what = f"the target {checks.brief(name)} of {method}"
    if not isinstance(name, str) or not name.isidentifier() or name in NOT_FOR_TARGETS:
        raise KatanError(f"{what} needs a name that can be a new attribute of the batch")
    array = checks.as_array(what, as_array(target) if isinstance(target, Tensor) else target)
    if array.shape[:1] != (rows,) or array.dtype.kind not in "biuf":
        raise KatanError(
            f"{what} must be numbers with a row for each of {rows} decisions, "
            f"not {array.dtype} {array.shape}"
        )
    return array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array


def _sequences(rollout: Rollout, length: int) -> Array:
    """The decisions whose future is known. A sequence that is cut short ends in NO_DECISION."""
    is_known = ~rollout.truncated
    if length == 1:
        return np.flatnonzero(is_known)[:, None]
    following = np.append(np.where(is_known[rollout.next], rollout.next, NO_DECISION), NO_DECISION)
    rows, steps = np.setdiff1d(np.flatnonzero(is_known), following), list[Array]()
    while len(rows):
        block = [rows]
        for _ in range(length):
            block.append(following[block[-1]])
        steps.append(np.stack(block[:-1], axis=1))
        rows = block[-1][block[-1] != NO_DECISION]
    return np.concatenate([np.zeros((0, length), np.int64), *steps])


def select(priority: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """About this share of the places, shuffled, and weights that keep the gradient unbiased."""
    if share == 1:
        return random.permutation(len(priority)), np.ones(len(priority), np.float32)
    chances = priority / (priority.mean() + 1e-12) + _LEAST_PRIORITY
    for _ in range(4):  # what the cap takes from some goes to the others
        chances = np.minimum(chances * share / chances.mean(), 1)
    kept = random.permutation(np.flatnonzero(~(random.random(len(chances)) >= chances)))
    return kept, (1 / chances[kept]).astype(np.float32)
