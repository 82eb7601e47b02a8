"""One network's gradient steps. Each process that learns has a copy, and takes a share."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from ..networks.architecture import Tensors, under
from ..networks.contract import METRICS, loss_names
from ..networks.devices import Replayed, has_bfloat16
from ..networks.modules import as_array, attribute_values
from ..networks.policy import Policy
from ..parallel.all_reduce import ProcessGroup
from .lessons import Lessons
from .loss import measure, total_loss
from .optimizers import cost_of_step, make_optimizers


class Update(NamedTuple):
    minibatches: int
    learning_rate: float
    entropy_weight: float
    is_stale: bool  # whether the rollout was played during the last update


def trainable(policy: Policy) -> dict[str, Any]:
    return {name: each for name, each in policy.network.named_parameters() if each.requires_grad}


def gradient_vector(policy: Policy) -> Tensor:
    """Room for every gradient, the figures for the log, and the sum of the decisions' weights."""
    parameters = trainable(policy).values()
    if not parameters:
        raise KatanError(f"{type(policy.network).__name__} has no parameters to train")
    size = sum(each.numel() for each in parameters) + len(METRICS) + len(loss_names(policy.network))
    dtype = functools.reduce(
        torch.promote_types, (each.dtype for each in parameters), torch.float32
    )
    return torch.zeros(size + 1, dtype=dtype, device=next(iter(parameters)).device)


class Learner:
    def __init__(self, settings: Any, policy: Policy, exchange: ProcessGroup) -> None:
        self._settings, self._policy, self._exchange = settings, policy, exchange
        network, self._vector = policy.network, gradient_vector(policy)
        self._device, self._named = self._vector.device, trainable(policy)
        self._parameters, self.names = list(self._named.values()), (*METRICS, *loss_names(network))
        self._owners = _shared_out([cost_of_step(each) for each in self._parameters], exchange.size)
        sizes = [each.numel() for each in self._parameters]
        self._gradient, self._figures, _ = self._vector.split([sum(sizes), len(self.names), 1])
        parts = zip(self._parameters, self._owners, self._gradient.split(sizes), strict=True)
        self._own = {
            each: part.view_as(each) for each, owner, part in parts if owner == exchange.rank
        }
        bfloat16 = settings.bfloat16 is not False and has_bfloat16(self._device)
        self._optimizers = make_optimizers(
            settings.optimizer, network, self._own, settings.weight_decay, bfloat16
        )
        self._rows_at_once, self._steps = policy.rows_at_once(), 1
        self._sums: Any = self._sum_up
        if policy.plays_on_device:
            context = functools.partial(attribute_values, network)
            self._sums = Replayed(self._sum_up, self._device, context)

    def learn(self, lessons: Lessons, update: Update, random: np.random.Generator) -> Array:
        """Returns the figures of `names` for each step that was taken."""
        if changed := trainable(self._policy).keys() ^ self._named.keys():
            raise KatanError(
                f"{min(changed)} was frozen or thawed during the run; do that in the constructor, "
                "and go on from this run with init"
            )
        lessons, taken = self._on_device(lessons), []
        if update.is_stale:
            lessons = self.caught_up(lessons)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = update.learning_rate
        entropy_weight = torch.tensor(update.entropy_weight, device=self._device)
        for epoch in range(self._settings.epochs):
            lessons = lessons.shuffled(random) if epoch else lessons
            for index in range(update.minibatches):
                self.find_gradient(lessons.share(index, update.minibatches), entropy_weight)
                taken.append(self._step())
        if self._policy.has_statistics and self._exchange.rank == 0:
            for rows, weights in lessons.share(0, update.minibatches).passes(self._rows_at_once):
                if len(rows) > 1:  # a norm can take no statistics of a single decision
                    self._policy.update_statistics(self._tensors(lessons, rows, weights))
        return torch.stack(taken).cpu().numpy() if taken else np.zeros((0, len(self.names) + 1))

    def try_out(self, lessons: Lessons) -> None:
        """Find a gradient, and change nothing."""
        self.find_gradient(self._on_device(lessons), torch.zeros((), device=self._device))
        for name, figure in zip(self.names, self._figures.tolist(), strict=True):
            if name not in METRICS and not math.isfinite(figure):
                network = type(self._policy.network).__name__
                raise KatanError(f"the loss {name!r} of {network}.losses must be finite numbers")

    def find_gradient(self, minibatch: Lessons, entropy_weight: Tensor) -> None:
        self._vector.zero_()
        self._steps = minibatch.runs.shape[1]
        for rows, weights in minibatch.passes(self._runs_at_once(minibatch)):
            tensors = self._tensors(minibatch, rows, weights)
            self._vector += self._sums(tensors | {"entropy_weight": entropy_weight})

    def _runs_at_once(self, lessons: Lessons) -> int:
        """The steps of a run go through the network one by one, and each call should be large."""
        return max(self._rows_at_once * 4 // max(lessons.runs.shape[1], 4), 1)

    def _sum_up(self, tensors: Mapping[str, Tensor]) -> Tensor:
        found = self._policy.assess(tensors, self._steps)
        if (*METRICS, *found.losses) != self.names:
            raise KatanError(
                f"{type(self._policy.network).__name__}.losses must always return the same names"
            )
        for name, loss in found.losses.items():
            if loss.shape != found.entropies.shape:
                raise KatanError(
                    f"the loss {name!r} of {type(self._policy.network).__name__}.losses must have "
                    f"shape {tuple(found.entropies.shape)}, not {tuple(loss.shape)}"
                )
        figures = measure(found, tensors, self._settings.clip_range)
        loss = total_loss(figures, self._settings.value_weight, tensors["entropy_weight"])
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        flat = [each.to_dense().reshape(-1) for each in gradients]
        return torch.cat([*flat, figures.detach(), tensors["weights"].sum(dim=0, keepdim=True)])

    def _step(self) -> Tensor:
        """Returns the figures and the gradient's length. Nothing here waits for the device."""
        self._exchange.all_reduce(self._vector)
        self._vector /= self._vector[-1].clamp(min=1e-6)
        length = torch.linalg.vector_norm(self._gradient)
        self._gradient *= (self._settings.max_grad_norm / (length + 1e-6)).clamp(max=1)
        for parameter, gradient in self._own.items():
            parameter.grad = gradient.to(parameter.dtype)
        for optimizer in self._optimizers:
            optimizer.step()
        self._exchange.broadcast(self._parameters, self._owners, self._vector)
        return torch.cat([self._figures, length[None]])

    def _on_device(self, lessons: Lessons) -> Lessons:
        if self._device.type == "cpu" or not self._policy.plays_on_device:
            return lessons
        columns = {name: self._tensor(each) for name, each in lessons.decisions.columns.items()}
        return lessons._replace(decisions=lessons.decisions._replace(columns=columns))

    def _tensor(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            return array
        # What comes from Ray is read-only, which torch does not support.
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(self._device, non_blocking=self._device.type == "cuda")

    def _tensors(self, lessons: Lessons, rows: Array, weights: Array) -> dict[str, Tensor]:
        is_there = isinstance(lessons.decisions.columns["advantages"], Tensor)
        columns, candidates = lessons.decisions.take(self._tensor(rows) if is_there else rows)
        return {
            k: self._tensor(v) for k, v in {**columns, **candidates, "weights": weights}.items()
        }

    @torch.no_grad()
    def caught_up(self, lessons: Lessons) -> Lessons:
        """Decisions that an older policy made, weighted as if this one had.

        PPO then clips around the present policy, and not the old one, to which it would pull back
        (Hilton, Cobbe and Schulman, 2021).
        """
        old = self._tensor(lessons.decisions.columns["log_chances"])
        new = old.clone()
        for rows, weights in lessons.passes(self._runs_at_once(lessons)):
            found = self._policy.assess(
                self._tensors(lessons, rows, weights), lessons.runs.shape[1]
            )
            real = np.flatnonzero(weights)
            new[self._tensor(rows[real])] = found.log_chances[self._tensor(real)]
        ratios = (new - old).clamp(max=1).exp().cpu().numpy()
        is_there = isinstance(lessons.decisions.columns["log_chances"], Tensor)
        columns = lessons.decisions.columns | {
            "log_chances": new if is_there else new.cpu().numpy()
        }
        decisions = lessons.decisions._replace(columns=columns)
        return Lessons(decisions, lessons.runs, lessons.weights * ratios[lessons.runs])

    def optimizer_state(self) -> dict[str, Array]:
        """Of the parameters that this process owns."""
        return {
            f"{name}/{key}": as_array(tensor)
            for optimizer in self._optimizers
            for name, parameter in self._named.items()
            for key, tensor in optimizer.state.get(parameter, {}).items()
        }

    def restore(self, arrays: Tensors) -> None:
        names = {parameter: name for name, parameter in self._named.items()}
        for optimizer in self._optimizers:
            state = {
                index: {k: torch.tensor(a) for k, a in under(f"{names[each]}/", arrays).items()}
                for index, each in enumerate(optimizer.param_groups[0]["params"])
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _shared_out(costs: list[int], count: int) -> list[int]:
    """An owner for each, so that all have about as much to do."""
    owners, loads = [0] * len(costs), [0] * count
    for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += costs[index]
    return owners
