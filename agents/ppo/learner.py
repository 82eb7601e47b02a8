"""One network in training: its gradient steps, and the average of its weights."""

import copy
import math
from collections.abc import Mapping
from concurrent.futures import Executor

import torch
from torch import Tensor, nn

from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from ..networks.architecture import Trained
from ..networks.modules import as_array, load_tensors, sample_inputs, tensors_of
from .buffer import Decisions
from .losses import caught_up, summed_metrics
from .optimizers import make_optimizers
from .settings import PPOSettings

_MAX_GRADIENT_NORM = 1.0
_LEAST_SHARD = 256  # decisions: fewer are not worth a thread


class Learner:
    def __init__(self, settings: PPOSettings, start: Trained) -> None:
        self._settings, self._device, self._architecture = (
            settings,
            torch.device(settings.device),
            start.architecture,
        )
        module = start.module()
        self._can_share = self._device.type == "cpu" and bool(
            start.architecture.scorer or _is_a_pure_function(module)
        )
        # Small shards stay in the processor's cache.
        self._largest_shard = 2048 if start.architecture.scorer else 512
        self.module = module.to(self._device).train()
        self._parameters = {
            name: each for name, each in module.named_parameters() if each.requires_grad
        }
        if not self._parameters:
            raise KatanError(f"{start.architecture.name} has no parameters to train")
        self._average = tensors_of(module)
        self.optimizers = make_optimizers(
            settings.optimizer, module, settings.learning_rate, settings.weight_decay
        )

    @property
    def averaged(self) -> Trained:
        """What checkpoints hold."""
        return Trained(self._architecture, dict(self._average))

    def catch_up(self, minibatches: list[Decisions], threads: Executor) -> list[Decisions]:
        """For decisions that were played during the last update."""
        self.module.eval()
        run = threads.map if self._can_share else map
        found = list(run(lambda each: caught_up(self.module, each, self._device), minibatches))
        self.module.train()
        return found

    def descend(
        self, minibatch: Decisions, entropy_weight: float, threads: Executor, most_threads: int
    ) -> Tensor:
        """Take one gradient step, shared out among threads. Returns the METRICS."""
        settings, parameters = self._settings, list(self._parameters.values())
        total = float(minibatch.weights.sum())
        rows, shards = len(minibatch.weights), 1
        if self._can_share:
            busy = max(min(most_threads, rows // _LEAST_SHARD), 1)
            shards = busy * math.ceil(rows / busy / self._largest_shard)

        def gradients_of(shard: int) -> tuple[Tensor, ...]:
            metrics = (
                summed_metrics(
                    self.module, minibatch.share(shard, shards), settings.clip_range, self._device
                )
                / total
            )
            loss = metrics[0] + settings.value_weight * metrics[1] - entropy_weight * metrics[2]
            return metrics.detach(), *torch.autograd.grad(loss, parameters, materialize_grads=True)

        found = list((threads.map if shards > 1 else map)(gradients_of, range(shards)))
        metrics, *gradients = (sum(parts[1:], parts[0]) for parts in zip(*found, strict=True))
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient.to_dense().contiguous()
        norm = nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM, foreach=True)
        if not (metrics.sum() + norm).isfinite():
            raise FloatingPointError("the loss is not finite")
        for optimizer in self.optimizers:
            optimizer.step()
        return metrics

    def update_average(self, rollouts: int) -> None:
        """Buffers, such as a norm's running statistics, are taken as they are."""
        share = 1 / max(self._settings.averaging * rollouts, 1)
        learned = {name for name, _ in self.module.named_parameters(remove_duplicate=False)}
        for name, array in tensors_of(self.module).items():
            old = self._average[name]
            self._average[name] = old + share * (array - old) if name in learned else array

    def snapshot(self) -> dict[str, Array]:
        """All that `restore` needs to go on exactly."""
        arrays = {f"model/{name}": array for name, array in tensors_of(self.module).items()}
        arrays |= {f"average/{name}": array for name, array in self._average.items()}
        for optimizer in self.optimizers:
            for name, parameter in self._parameters.items():
                for key, tensor in optimizer.state.get(parameter, {}).items():
                    arrays[f"optimizer/{name}/{key}"] = as_array(tensor)
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        load_tensors(self.module, under("model/", arrays), self._architecture.name)
        self._average = {name: arrays[f"average/{name}"] for name in self._average}
        names = {id(parameter): name for name, parameter in self._parameters.items()}
        for optimizer in self.optimizers:
            state = {
                index: {
                    key: torch.tensor(array)
                    for key, array in under(f"optimizer/{names[id(parameter)]}/", arrays).items()
                }
                for index, parameter in enumerate(optimizer.param_groups[0]["params"])
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _is_a_pure_function(module: nn.Module) -> bool:
    """Threads cannot share a module that draws random numbers or updates buffers as it trains."""
    trial = copy.deepcopy(module).train()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        before = torch.get_rng_state()
        trial(*sample_inputs())
        has_drawn = not before.equal(torch.get_rng_state())
    buffers = zip(module.buffers(), trial.buffers(), strict=True)
    return not has_drawn and all(old.to_dense().equal(new.to_dense()) for old, new in buffers)


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
