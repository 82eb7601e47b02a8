"""The optimisers that a run can choose."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..networks.devices import Replayed

_MOMENTUM = 0.9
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
            _orthogonal(each.flatten(1).to(self._dtype)).reshape(each.shape).to(each.dtype)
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


def _orthogonal(matrix: Tensor) -> Tensor:
    """By the Newton-Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide, (linear, cubic, quintic) = wide / wide.norm().clamp(min=1e-7), _QUINTIC
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(
            wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear
        )
    return wide.T if is_tall else wide


def cost_of_step(parameter: Tensor) -> int:
    """Roughly, with Muon, in multiplications. Its calls cost as much as a middling matrix does."""
    if parameter.ndim < 2:
        return parameter.numel()
    return parameter.numel() * min(parameter.flatten(1).shape) + 6_000_000


def make_optimizers(
    name: str, module: nn.Module, own: Collection[nn.Parameter], decay: float, bfloat16: bool
) -> list[torch.optim.Optimizer]:
    """One for the weight matrices, which decay, and one for the rest. Muon leaves those to Adam."""
    lookups = {
        id(each.weight)
        for each in module.modules()
        if isinstance(each, nn.Embedding | nn.EmbeddingBag)
    }
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for each in own:
        is_matrix = each.ndim > 1 and min(each.flatten(1).shape) > 2 and id(each) not in lookups
        (matrices if is_matrix else others).append(each)
    fused = all(each.device.type in ("cpu", "cuda") for each in own)
    adam, adamw = (partial(kind, fused=fused) for kind in (torch.optim.Adam, torch.optim.AdamW))
    kinds: dict[str, Any] = {
        "muon": partial(Muon, dtype=torch.bfloat16 if bfloat16 else torch.float32),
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
        kind(group, lr=0.0, weight_decay=own_decay) for kind, group, own_decay in groups if group
    ]
