"""One network's gradient steps. Each process that learns has a copy, and takes a share.

A memory learns by backpropagation through time, but no pass unrolls it. A rollout is learned from
backwards, one step of all its sequences at a time, each with the memory that it was played with.
The gradient by that memory, its *pull*, is handed to the step before, even in the next minibatch.
So the calls stay as wide as the games are many, however far the gradient flows.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.support import Array, KatanError, checks

from ..algorithms.algorithm import Algorithm, Batch
from ..algorithms.optimizers import Optimizers
from ..networks.contract import blaming
from ..networks.devices import Inputs, Replayed, onednn_products
from ..networks.policy import Decisions, Evaluation, Policy
from ..parallel.shared_memory import ProcessGroup
from .folder import TRAINERS_METRICS
from .samples import Samples

Terms = Mapping[str, str]  # the names of the losses and metrics, each with the method it is from


class Update(NamedTuple):
    minibatches: int
    learning_rate: float
    progress: float
    is_stale: bool  # whether the rollout was played during the last update


def _trainable(network: nn.Module, algorithm: nn.Module) -> dict[str, nn.Parameter]:
    named = (*algorithm.named_parameters("algorithm"), *network.named_parameters())
    names = {each: name for name, each in named if each.requires_grad}
    if not names:
        raise KatanError(f"{type(network).__name__} has no parameters to train")
    return {name: each for each, name in names.items()}


class Learner:
    def __init__(
        self, config: Any, policy: Policy, algorithm: Algorithm, terms: Terms, group: ProcessGroup
    ) -> None:
        self._config, self._policy, self._algorithm = config, policy, algorithm
        self._group, self._sources = group, terms
        self._named = _trainable(policy.network, algorithm)
        self._parameters = parameters = list(self._named.values())
        size = sum(each.numel() for each in parameters)
        dtype = reduce(torch.promote_types, (each.dtype for each in parameters), torch.float32)
        # Room for every gradient, the metrics, the sum of the weights, and the votes to stop.
        self.vector = parameters[0].new_zeros(size + len(terms) + 2, dtype=dtype)
        self._device = self.vector.device
        self._gradient, self._metrics, _ = self.vector.split([size, len(terms), 2])
        self._means = dict(zip(terms, self._metrics.unbind(), strict=True))
        modules = policy.network, algorithm
        self.optimizers = Optimizers(config, modules, self._named, self._gradient, group)
        self._rows_in_a_pass = policy.rows_in_a_pass()
        self._sums: Any = self._sum_up
        if policy.plays_on_device:
            self._sums = Replayed(self._sum_up, self._device, *modules)

    def learn(self, samples: Samples, update: Update, random: np.random.Generator) -> Array:
        """Returns each step's metrics, and then the length of its gradient."""
        present = _trainable(self._policy.network, self._algorithm)
        for name in sorted(present.keys() | self._named.keys()):
            if present.get(name) is not self._named.get(name):
                raise KatanError(
                    f"{name} was frozen, thawed or replaced during the run; do that in the "
                    "constructor, and go on from this run with init"
                )
        samples, taken, wants_to_stop = self._on_device(samples), [], False
        samples = self.caught_up(samples) if update.is_stale else samples
        progress = torch.tensor(update.progress, device=self._device)
        for minibatch, pulls in self._minibatches(samples, update.minibatches, random):
            self.vector.zero_()
            self.vector[-1:].fill_(wants_to_stop)
            for tensors in self._passes(minibatch) if not wants_to_stop else ():
                self._add_gradient(tensors | {"progress": progress}, pulls)
            self._group.all_reduce(self.vector)
            # They stop together, even if their copies of the algorithm disagree.
            if wants_to_stop or (self._group.size > 1 and self.vector[-1]):
                break
            taken.append(self._step(update.learning_rate))
            wants_to_stop = bool(self._algorithm.should_stop(self._means))
        if self._group.rank == 0 and update.minibatches:
            self._policy.update_statistics(self._passes(samples.minibatch(0, update.minibatches)))
        return torch.stack(taken).cpu().numpy() if taken else np.zeros((0, len(self._means) + 1))

    def _minibatches(
        self, samples: Samples, count: int, random: np.random.Generator
    ) -> Iterator[tuple[Samples, Tensor]]:
        """With each sequence's pull, which starts every epoch at zero."""
        for epoch in range(self._config.epochs):
            samples = samples.shuffled(random) if epoch else samples
            pulls = torch.zeros(len(samples.weights), self._policy.memory_size, device=self._device)
            yield from ((samples.minibatch(index, count), pulls) for index in range(count))

    def _add_gradient(self, tensors: dict[str, Tensor], pulls: Tensor) -> None:
        sequences = tensors.pop("sequences")
        if self._policy.memory_size:
            tensors["pull"] = torch.zeros_like(tensors["memory"])
            tensors["pull"][: len(sequences)] = pulls[sequences]
        with onednn_products(self._policy.uses_onednn):
            sums, *pull = self._sums(tensors)
        self.vector[:-1] += sums
        if pull:
            pulls[sequences] = pull[0][: len(sequences)]

    def _step(self, learning_rate: float) -> Tensor:
        """Nothing here waits for the device."""
        self.vector /= self.vector[-2].clamp(min=1e-6)
        length = torch.linalg.vector_norm(self._gradient)
        self._gradient *= (self._config.max_grad_norm / (length + 1e-6)).clamp(max=1)
        self.optimizers.step(learning_rate)
        return torch.cat([self._metrics, length[None]])

    def _terms(self, tensors: Inputs, output: Evaluation) -> tuple[list[Tensor], Terms, int]:
        """The losses and then what is only logged, where each is from, and how many are losses."""
        batch = Batch(tensors)
        loss = f"{type(self._algorithm).__name__}.loss"
        own = f"{type(self._policy.network).__name__}.losses"
        with blaming(loss, f"a batch of {len(batch)} decisions"):
            losses = self._algorithm.loss(output, batch)
        with blaming(own, f"the output for {len(batch)} decisions, and their truth"):
            parts = (loss, losses), (own, output._losses()), (loss, batch._metrics)
        terms, sources = [], dict[str, str]()
        for method, part in parts:
            if not isinstance(part, Mapping):
                kind = type(part).__name__
                raise KatanError(f"{method} must return a dict of tensors, not {kind}")
            for name, term in part.items():
                _check_term(name, term, method, len(batch), (*TRAINERS_METRICS, *sources))
                terms.append(term.float())
                sources[name] = method
        if len(terms) == len(batch._metrics):
            raise KatanError(f"{loss} must return at least one loss")
        return terms, sources, len(terms) - len(batch._metrics)

    def _sum_up(self, tensors: Inputs) -> list[Tensor]:
        """What to add to the vector, and then any pull on the memory that the pass was given."""
        given = {"memory": tensors["memory"].detach().requires_grad_()} if "pull" in tensors else {}
        output = self._policy.evaluate_actions({**tensors, **given})
        terms, sources, losses = self._terms(tensors, output)
        for found, wanted in zip_longest(sources.items(), self._sources.items()):
            if found != wanted:
                raise KatanError(f"{(found or wanted)[1]} must always give the same names")
        weights = tensors["weights"]
        loss = (reduce(torch.add, terms[:losses]) * weights).sum()
        if given:
            loss = loss + (output.memory * tensors["pull"]).sum()
        gradients, pull = self._gradients(loss, *given.values())
        with torch.no_grad():
            sums = (torch.stack(terms) * weights).sum(dim=1)
            return [torch.cat([*gradients, sums, weights.sum(dim=0, keepdim=True)]), *pull]

    def _gradients(self, loss: Tensor, *more: Tensor) -> tuple[list[Tensor], Sequence[Tensor]]:
        """By the parameters, flat; and by these further tensors."""
        if not loss.requires_grad:
            return [torch.zeros_like(self._gradient)], [*map(torch.zeros_like, more)]
        found = torch.autograd.grad(loss, [*more, *self._parameters], materialize_grads=True)
        return [each.to_dense().reshape(-1) for each in found[len(more) :]], found[: len(more)]

    def try_out(self, samples: Samples) -> Terms:
        """Find a gradient, and change nothing."""
        singles = Samples(samples.decisions, *(each.reshape(-1, 1) for each in samples[1:]))
        tensors = next(self._passes(self._on_device(singles)))
        tensors["progress"] = self.vector[-1].float()
        terms, sources, losses = self._terms(tensors, self._policy.evaluate_actions(tensors))
        for term, (name, method) in zip(terms, sources.items(), strict=True):
            if not term.isfinite().all():
                raise KatanError(f"the loss {name!r} of {method} must be finite numbers")
        methods = " and ".join(dict.fromkeys(sources.values()))
        with blaming(f"the gradient of {methods}", f"{len(terms[0])} decisions"):
            gradients, _ = self._gradients((torch.stack(terms[:losses]) * tensors["weights"]).sum())
        if not torch.cat(gradients).isfinite().all():
            raise KatanError(f"the gradient of {methods} must be finite numbers")
        return sources

    def join(self, parts: Sequence[Samples], random: np.random.Generator) -> Samples:
        """On the device, which is quicker at it."""
        return Samples.join([*map(self._on_device, parts)], random)

    def _on_device(self, samples: Samples) -> Samples:
        if self._config.device == "cpu":
            return samples
        moved = (
            {name: self._tensor(it) for name, it in each.items()} for each in samples.decisions
        )
        return samples._replace(decisions=Decisions(*moved))

    def _tensor(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            return array
        # What comes from Ray is read-only, which torch does not support.
        is_fit = array.flags.c_contiguous and array.flags.writeable
        tensor = torch.from_numpy(array if is_fit else array.copy())
        return tensor if self._device.type == "cpu" else tensor.to(self._device, non_blocking=True)

    def _passes(self, samples: Samples) -> Iterator[dict[str, Tensor]]:
        is_there = isinstance(samples.decisions.columns["actions"], Tensor)
        digits = 6 if self._device.type == "cpu" and not self._config.compile else 4
        digits -= bool(self._policy.memory_size)  # its passes are of all sizes
        for sequences, rows, weights in samples.passes(self._rows_in_a_pass, digits):
            columns, candidates = samples.decisions.take(self._tensor(rows) if is_there else rows)
            arrays = {**columns, **candidates, "places": rows, "weights": weights}
            arrays["sequences"] = sequences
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
            found, is_real = self._policy.evaluate_actions(tensors), tensors["weights"] > 0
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
