"""The optimisers that a run can choose."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor multiplies it natively. Elsewhere it is many times slower."""
    is_native = device.type == "cuda" or getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if is_native else torch.float32


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all brought near 1 (Keller Jordan and others, 2024).

    torch has one too, but it always computes in bfloat16, and it refuses convolutions. The step is
    scaled to the size of Adam's, so that the two can share a learning rate.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for parameter in group["params"]:
            if (gradient := parameter.grad) is None:
                continue
            momentum = self.state[parameter].setdefault(
                "momentum_buffer", torch.zeros_like(gradient)
            )
            update = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            size = 0.2 * max(update.shape) ** 0.5
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
            parameter.add_(_orthogonal(update).reshape(parameter.shape), alpha=-group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """By the Newton-Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix).to(fast_dtype(matrix.device))
    wide, (linear, cubic, quintic) = wide / wide.norm().clamp(min=1e-7), _QUINTIC
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(
            wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear
        )
    return wide.T if is_tall else wide


def make_optimizers(
    name: str, module: nn.Module, rate: float, decay: float
) -> list[torch.optim.Optimizer]:
    """One for the weight matrices, which decay, and one for the rest. Muon leaves those to Adam."""
    lookups = {
        id(each.weight)
        for each in module.modules()
        if isinstance(each, nn.Embedding | nn.EmbeddingBag)
    }
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for each in module.parameters():
        is_matrix = each.ndim > 1 and min(each.flatten(1).shape) > 2 and id(each) not in lookups
        if each.requires_grad:
            (matrices if is_matrix else others).append(each)
    adam, adamw = (partial(kind, fused=True) for kind in (torch.optim.Adam, torch.optim.AdamW))
    kinds: dict[str, Any] = {
        "muon": Muon,
        "adam": adam,
        "adamw": adamw,
        "rmsprop": torch.optim.RMSprop,
        "sgd": partial(torch.optim.SGD, momentum=_MOMENTUM),
    }
    groups = (
        (kinds[name], matrices, decay),
        (adam if name == "muon" else kinds[name], others, 0.0),
    )
    return [
        kind(group, lr=rate, weight_decay=own_decay) for kind, group, own_decay in groups if group
    ]
