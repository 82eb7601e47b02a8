"""The optimisers that a run can choose, and how processes share out their steps."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from katan_env.support import Array

from ..networks.architecture import Tensors, under
from ..networks.devices import Replayed, has_bfloat16
from ..networks.modules import as_array
from ..parallel.shared_memory import ProcessGroup

_MOMENTUM = 0.9
_FEW_ROWS = 32  # with so few, a call in bfloat16 costs more than it saves
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all brought near 1 (Keller Jordan and others, 2024).

    torch has one too, but it always computes in bfloat16, and it refuses convolutions. The step is
    scaled to the size of Adam's, so that the two can share a learning rate.
    """

    def __init__(
        self, parameters: list[nn.Parameter], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self._dtype, self._directions = dtype, Replayed(self._find_directions, parameters[0].device)

    def _find_directions(self, updates: Mapping[str, Tensor]) -> list[Tensor]:
        return [
            _orthogonal(each.flatten(1), self._dtype).reshape(each.shape).to(each.dtype)
            * (0.2 * max(each.flatten(1).shape) ** 0.5)
            for each in updates.values()
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        parameters, gradients = group["params"], [each.grad for each in group["params"]]
        for each in parameters:
            if not self.state[each]:
                self.state[each]["momentum_buffer"] = torch.zeros_like(each)
        momenta = [self.state[each]["momentum_buffer"] for each in parameters]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        updates = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        directions = self._directions({str(index): each for index, each in enumerate(updates)})
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(parameters, directions, alpha=-group["lr"])


def _orthogonal(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """By the Newton-Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide = wide.to(dtype if len(wide) > _FEW_ROWS else torch.float32)
    wide, (linear, cubic, quintic) = wide / wide.norm().clamp(min=1e-7), _QUINTIC
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        powers = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.addmm(wide, powers, wide, beta=linear)
    return wide.T if is_tall else wide


def _cost_of_step(parameter: Tensor) -> int:
    """Roughly, with Muon, in multiplications. Its calls cost as much as a middling matrix does."""
    if parameter.ndim < 2:
        return parameter.numel()
    return parameter.numel() * min(parameter.flatten(1).shape) + 6_000_000


def _shared_out(costs: list[int], count: int) -> list[int]:
    """An owner for each, so that all have about as much to do."""
    owners, loads = [0] * len(costs), [0] * count
    for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += costs[index]
    return owners


class Optimizers:
    """One for the weight matrices, which decay, and one for the rest. Muon leaves those to Adam.

    Each process steps only the parameters that it owns. `gradient` has those of all, end to end.
    """

    def __init__(
        self,
        config: Any,
        modules: Sequence[nn.Module],
        named: Mapping[str, nn.Parameter],
        gradient: Tensor,
        group: ProcessGroup,
    ) -> None:
        self._names: dict[Tensor, str] = {each: name for name, each in named.items()}
        self._group = group
        self._parameters, self._gradient = list(named.values()), gradient
        self._owners = _shared_out(list(map(_cost_of_step, self._parameters)), group.size)
        parts = gradient.split([each.numel() for each in self._parameters])
        self._own = {
            each: part.view(each.shape)
            for each, owner, part in zip(self._parameters, self._owners, parts, strict=True)
            if owner == group.rank
        }
        layers = (layer for module in modules for layer in module.modules())
        lookups = {id(it.weight) for it in layers if isinstance(it, nn.Embedding | nn.EmbeddingBag)}
        matrices, others = list[nn.Parameter](), list[nn.Parameter]()
        for each in self._own:
            is_matrix = each.ndim > 1 and min(each.flatten(1).shape) > 2 and id(each) not in lookups
            (matrices if is_matrix else others).append(each)
        # Fused Adam pairs a weight with its gradient by place in memory, and ours are row-major.
        fused = all(it.device.type in ("cpu", "cuda") and it.is_contiguous() for it in self._own)
        is_low = config.bfloat16 is not False and has_bfloat16(gradient.device)
        kinds: dict[str, Any] = {
            "muon": partial(Muon, dtype=torch.bfloat16 if is_low else torch.float32),
            "adam": partial(torch.optim.Adam, fused=fused),
            "adamw": partial(torch.optim.AdamW, fused=fused),
            "rmsprop": torch.optim.RMSprop,
            "sgd": partial(torch.optim.SGD, momentum=_MOMENTUM),
        }
        name = config.optimizer
        groups = (name, matrices, config.weight_decay), (name.replace("muon", "adam"), others, 0.0)
        self._optimizers: list[torch.optim.Optimizer] = [
            kinds[kind](own, lr=0.0, weight_decay=decay) for kind, own, decay in groups if own
        ]

    def step(self, learning_rate: float) -> None:
        for parameter, gradient in self._own.items():
            parameter.grad = gradient.to(parameter.dtype)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self._group.broadcast(self._parameters, self._owners, self._gradient)

    def state(self) -> dict[str, Array]:
        return {
            f"{self._names[parameter]}/{key}": as_array(tensor)
            for optimizer in self._optimizers
            for parameter, state in optimizer.state.items()
            for key, tensor in state.items()
        }

    def restore(self, arrays: Tensors) -> None:
        for optimizer in self._optimizers:
            names = (self._names[each] for each in optimizer.param_groups[0]["params"])
            state = {
                index: {key: torch.tensor(each) for key, each in under(f"{name}/", arrays).items()}
                for index, name in enumerate(names)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
