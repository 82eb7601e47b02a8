"""One network's gradient steps. Each process that learns has a copy, and takes a share."""

import functools
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.errors import KatanError
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..algorithms.algorithm import Algorithm
from ..algorithms.optimizers import Optimizers
from ..algorithms.rollout import Batch
from ..networks.contract import blaming
from ..networks.devices import Replayed, onednn_products
from ..networks.policy import Policy
from ..parallel.all_reduce import ProcessGroup
from .logs import TRAINERS_METRICS
from .samples import Samples


class Update(NamedTuple):
    minibatches: int
    learning_rate: float
    progress: float
    is_stale: bool  # whether the rollout was played during the last update


def trainable(network: nn.Module, algorithm: nn.Module) -> dict[str, nn.Parameter]:
    named = (*algorithm.named_parameters("algorithm"), *network.named_parameters())
    names = {each: name for name, each in named if each.requires_grad}
    if not names:
        raise KatanError(f"{type(network).__name__} has no parameters to train")
    return {name: each for each, name in names.items()}


def gradient_vector(parameters: Mapping[str, Any], metrics: Mapping[str, str]) -> Tensor:
    """Room for every gradient, the metrics, the sum of the weights, and the votes to stop."""
    dtypes = (each.dtype for each in parameters.values())
    return next(iter(parameters.values())).new_zeros(
        sum(each.numel() for each in parameters.values()) + len(metrics) + 2,
        dtype=functools.reduce(torch.promote_types, dtypes, torch.float32),
    )


class Learner:
    def __init__(
        self,
        config: Any,
        policy: Policy,
        algorithm: Algorithm,
        metrics: Mapping[str, str],
        group: ProcessGroup,
    ) -> None:
        self._config, self._policy, self._algorithm = config, policy, algorithm
        self._group, self._sources = group, metrics
        self._named = trainable(policy.network, algorithm)
        self._vector = gradient_vector(self._named, metrics)
        self._device, self._parameters = self._vector.device, list(self._named.values())
        size = len(self._vector) - len(metrics) - 2
        self._gradient, self._metrics, _ = self._vector.split([size, len(metrics), 2])
        self._means = dict(zip(metrics, self._metrics.unbind(), strict=True))
        modules = policy.network, algorithm
        self.optimizers = Optimizers(config, modules, self._named, self._gradient, group)
        self._rows_in_a_pass, self._steps = policy.rows_in_a_pass(), 1
        self._sums: Any = self._sum_up
        if policy.plays_on_device:
            self._sums = Replayed(self._sum_up, self._device, *modules)

    def learn(self, samples: Samples, update: Update, random: np.random.Generator) -> Array:
        """Returns each step's metrics, and then the length of its gradient."""
        present = trainable(self._policy.network, self._algorithm)
        for name in sorted(present.keys() | self._named.keys()):
            if present.get(name) is not self._named.get(name):
                raise KatanError(
                    f"{name} was frozen, thawed or replaced during the run; do that in the "
                    "constructor, and go on from this run with init"
                )
        samples, taken, wants_to_stop = self._on_device(samples), [], False
        samples = self.caught_up(samples) if update.is_stale else samples
        progress = torch.tensor(update.progress, device=self._device)
        for minibatch in self._minibatches(samples, update.minibatches, random):
            self._vector.zero_()
            self._vector[-1:].fill_(wants_to_stop)
            for tensors in self._passes(minibatch) if not wants_to_stop else ():
                with onednn_products(self._policy.uses_onednn):
                    self._vector[:-1] += self._sums(tensors | {"progress": progress})
            self._group.all_reduce(self._vector)
            # They stop together, even if their copies of the algorithm disagree.
            if wants_to_stop or (self._group.size > 1 and self._vector[-1]):
                break
            taken.append(self._step(update.learning_rate))
            wants_to_stop = bool(self._algorithm.should_stop(self._means))
        if self._group.rank == 0 and update.minibatches:
            self._policy.update_statistics(
                lambda: self._passes(samples.share(0, update.minibatches))
            )
        return torch.stack(taken).cpu().numpy() if taken else np.zeros((0, len(self._means) + 1))

    def _minibatches(
        self, samples: Samples, count: int, random: np.random.Generator
    ) -> Iterator[Samples]:
        for epoch in range(self._config.epochs):
            samples = samples.shuffled(random) if epoch else samples
            yield from (samples.share(index, count) for index in range(count))

    def _step(self, learning_rate: float) -> Tensor:
        """Nothing here waits for the device."""
        self._vector /= self._vector[-2].clamp(min=1e-6)
        length = torch.linalg.vector_norm(self._gradient)
        self._gradient *= (self._config.max_grad_norm / (length + 1e-6)).clamp(max=1)
        self.optimizers.step(learning_rate)
        return torch.cat([self._metrics, length[None]])

    def _terms(self, tensors: Mapping[str, Tensor]) -> tuple[list[Tensor], dict[str, str], int]:
        """The losses and then what is only logged, where each is from, and how many are losses."""
        output, batch = self._policy.evaluate_actions(tensors, self._steps), Batch(tensors)
        loss, own = (
            f"{type(self._algorithm).__name__}.loss",
            f"{type(self._policy.network).__name__}.losses",
        )
        with blaming(loss, f"a batch of {len(batch)} decisions"):
            losses = self._algorithm.loss(output, batch)
        with blaming(own, f"the output for {len(batch)} decisions, and their truth"):
            parts = (loss, losses), (own, output.network_losses()), (loss, batch.metrics)
        terms, sources = [], dict[str, str]()
        for method, part in parts:
            if not isinstance(part, Mapping):
                raise KatanError(
                    f"{method} must return a dict of tensors, not {type(part).__name__}"
                )
            for name, term in part.items():
                _check_term(name, term, method, len(batch), (*TRAINERS_METRICS, *sources))
                terms.append(term.float())
                sources[name] = method
        if len(terms) == len(batch.metrics):
            raise KatanError(f"{loss} must return at least one loss")
        return terms, sources, len(terms) - len(batch.metrics)

    def _sum_up(self, tensors: Mapping[str, Tensor]) -> Tensor:
        terms, sources, losses = self._terms(tensors)
        for found, wanted in zip_longest(sources.items(), self._sources.items()):
            if found != wanted:
                raise KatanError(f"{(found or wanted)[1]} must always give the same names")
        weights = tensors["weights"]
        gradients = self._gradients(functools.reduce(torch.add, terms[:losses]), weights)
        with torch.no_grad():
            sums = (torch.stack(terms) * weights).sum(dim=1)
            return torch.cat([*gradients, sums, weights.sum(dim=0, keepdim=True)])

    def _gradients(self, losses: Tensor, weights: Tensor) -> list[Tensor]:
        if not losses.requires_grad:
            return [torch.zeros_like(self._gradient)]
        found = torch.autograd.grad(losses, self._parameters, weights, materialize_grads=True)
        return [each.to_dense().reshape(-1) for each in found]

    def try_out(self, samples: Samples) -> dict[str, str]:
        """Find a gradient, and change nothing. Returns the metrics, with their methods."""
        tensors = next(self._passes(self._on_device(samples)))
        terms, sources, losses = self._terms(tensors | {"progress": self._vector[-1].float()})
        for term, (name, method) in zip(terms, sources.items(), strict=True):
            if not term.isfinite().all():
                raise KatanError(f"the loss {name!r} of {method} must be finite numbers")
        methods = " and ".join(dict.fromkeys(sources.values()))
        with blaming(f"the gradient of {methods}", f"{len(terms[0])} decisions"):
            gradients = self._gradients(torch.stack(terms[:losses]).sum(0), tensors["weights"])
        if not torch.cat(gradients).isfinite().all():
            raise KatanError(f"the gradient of {methods} must be finite numbers")
        return sources

    def _on_device(self, samples: Samples) -> Samples:
        if self._device.type == "cpu" or not self._policy.plays_on_device:
            return samples
        columns = {name: self._tensor(each) for name, each in samples.decisions.columns.items()}
        return samples._replace(decisions=samples.decisions._replace(columns=columns))

    def _tensor(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            return array
        # What comes from Ray is read-only, which torch does not support.
        is_fit = array.flags.c_contiguous and array.flags.writeable
        tensor = torch.from_numpy(array if is_fit else array.copy())
        return tensor if self._device.type == "cpu" else tensor.to(self._device, non_blocking=True)

    def _passes(self, samples: Samples) -> Iterator[dict[str, Tensor]]:
        """The steps of a sequence go through the network one by one, and calls should be large."""
        self._steps = samples.sequences.shape[1]
        is_there = isinstance(samples.decisions.columns["actions"], Tensor)
        most = max(self._rows_in_a_pass * 4 // max(self._steps, 4), 1)
        digits = 6 if self._device.type == "cpu" and not self._config.compile else 4
        for rows, weights in samples.passes(most, digits):
            columns, candidates = samples.decisions.take(self._tensor(rows) if is_there else rows)
            arrays = {**columns, **candidates, "places": rows, "weights": weights}
            yield {name: self._tensor(each) for name, each in arrays.items()}

    @torch.no_grad()
    def caught_up(self, samples: Samples) -> Samples:
        """Decisions that an older policy made, weighted as if this one had.

        PPO then clips around the present policy, and not the old one, to which it would pull back
        (Hilton, Cobbe and Schulman, 2021).
        """
        columns = samples.decisions.columns
        new = (old := self._tensor(columns["log_prob"])).clone()
        for tensors in self._passes(samples):
            found, is_real = (
                self._policy.evaluate_actions(tensors, self._steps),
                tensors["weights"] > 0,
            )
            new[tensors["places"][is_real]] = found.log_prob[is_real]
        ratios = (new - old).clamp(max=1).exp().cpu().numpy()
        is_there = isinstance(columns["log_prob"], Tensor)
        columns = columns | {"log_prob": new if is_there else new.cpu().numpy()}
        decisions = samples.decisions._replace(columns=columns)
        return Samples(decisions, samples.sequences, samples.weights * ratios[samples.sequences])


def _check_term(name: Any, term: Any, method: str, rows: int, taken: tuple[str, ...]) -> None:
    if not (isinstance(name, str) and name and name.isprintable()) or name in taken:
        raise KatanError(
            f"{method} must name each loss with text that the log does not use already, "
            f"not {checks.brief(name)}"
        )
    if not isinstance(term, Tensor) or term.shape != (rows,):
        found = tuple(term.shape) if isinstance(term, Tensor) else type(term).__name__
        raise KatanError(
            f"the loss {name!r} of {method} must be a tensor with a row for each decision, "
            f"of shape ({rows},), not {found}"
        )
