"""The rollout buffer: decisions of every seat, each with a varying number of candidate actions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import BaseBuffer
from torch import Tensor

from katan_env.support.arrays import Array

from ..networks.scorer.forward import DECISION
from ..networks.scorer.model import Inputs
from .collector import Experience


class Samples(NamedTuple):
    inputs: Inputs
    chosen: Tensor  # each decision's row among the actions
    log_chances: Tensor
    advantages: Tensor
    targets: Tensor


class DecisionBuffer(BaseBuffer):
    """Holds what the collectors return, whose advantages are already chained by game and seat."""

    def __init__(self, *arguments: Any, gamma: float, gae_lambda: float, n_envs: int) -> None:
        super().__init__(*arguments, n_envs=n_envs)  # type: ignore[misc]

    def fill(self, parts: Sequence[Experience]) -> None:
        # As bytes, because NumPy joins structured arrays field by field.
        joined = np.concatenate([part.decisions.view(np.uint8) for part in parts])
        self.decisions = joined.view(DECISION)
        sizes = np.array([len(part.features) for part in parts])
        counts = [len(part.decisions) for part in parts]
        self.decisions["first"] += np.repeat(np.cumsum(sizes) - sizes, counts)
        self.features = np.concatenate([part.features for part in parts])
        self.learners = np.concatenate([part.learners for part in parts])
        self.advantages = np.concatenate([part.advantages for part in parts])
        self.targets = np.concatenate([part.targets for part in parts])
        for learner in range(self.learners.max(initial=-1) + 1):
            if (own := self.learners == learner).any():
                advantages = self.advantages[own]
                self.advantages[own] = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    def minibatches(self, learner: int, size: int, random: np.random.Generator) -> Iterator[Array]:
        rows = random.permutation(np.flatnonzero(self.learners == learner))
        if len(rows):
            count = max(round(len(rows) / size), 1)
            # A few rows come twice, to keep to the few shapes that the matrix library has prepared.
            yield from np.resize(rows, (count, -(-len(rows) // (count * 64)) * 64))

    def _get_samples(self, batch_inds: Array, env: Any = None) -> Any:
        decisions = self.decisions.take(batch_inds)
        counts = decisions["count"].astype(np.int64)
        starts = np.cumsum(counts) - counts
        owners = np.repeat(np.arange(len(decisions)), counts)
        rows = np.arange(len(owners)) + (decisions["first"] - starts)[owners]

        def tensor(array: Array) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)

        situation = decisions["situation"]
        inputs = (situation["seats"], situation["table"], self.features.take(rows, axis=0), owners)
        return Samples(
            Inputs(*map(tensor, inputs)),
            tensor(starts + decisions["choice"]),
            tensor(decisions["log_chance"]),
            tensor(self.advantages[batch_inds]),
            tensor(self.targets[batch_inds]),
        )
