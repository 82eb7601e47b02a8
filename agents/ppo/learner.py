"""One network in training: its optimisers, its loss, and the average of its weights."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from katan_env.support.arrays import Array

from ..networks.scorer.model import Model
from .buffer import Samples
from .settings import TrainConfig

METRICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
_POINTS_WEIGHT = 2.0  # of the squared error in final points, beside the cross-entropy of the winner
_MAX_GRADIENT_NORM = 1.0


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor multiplies it natively. A GPU is fast enough without."""
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if device.type == "cpu" and is_native else torch.float32


class Learner(nn.Module):
    def __init__(self, config: TrainConfig) -> None:
        super().__init__()
        self.config = config
        self.model = Model(config.width, config.head_width).to(config.device)
        self.average = self.model.arrays()
        self.dtype = fast_dtype(torch.device(config.device))
        matrices = [p for p in self.model.parameters() if p.ndim == 2 and len(p) > 2]
        others = [p for p in self.model.parameters() if p.ndim == 1 or len(p) <= 2]
        self.optimizers = [
            torch.optim.Muon(
                matrices,
                weight_decay=config.weight_decay,
                momentum=0.9,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.Adam(others, fused=True),
        ]

    def gradients(self, samples: Samples, entropy_weight: float, total: int) -> tuple[Tensor, ...]:
        """A shard's part of a minibatch of `total` decisions: the METRICS, then the gradients."""
        outputs = self.model(samples.inputs, self.dtype)
        log_ratio = outputs.log_chances.index_select(0, samples.chosen) - samples.log_chances
        ratio, limit = log_ratio.exp(), self.config.clip_range
        clipped = ratio.clamp(1 - limit, 1 + limit)
        policy_loss = -torch.min(ratio * samples.advantages, clipped * samples.advantages).sum()
        entropy = -(outputs.log_chances.exp() * outputs.log_chances).sum()
        wins, points = samples.targets.unbind(dim=1)
        value_loss = _POINTS_WEIGHT * (outputs.points - points).square().sum()
        value_loss = value_loss - (wins * outputs.log_wins).sum()
        loss = policy_loss + self.config.value_weight * value_loss - entropy_weight * entropy
        with torch.no_grad():
            drift, clips = (ratio - 1 - log_ratio).sum(), (ratio != clipped).sum()
            metrics = torch.stack([policy_loss, value_loss, entropy, drift, clips]) / total
        return metrics, *torch.autograd.grad(loss / total, list(self.model.parameters()))

    def descend(self, shards: Sequence[tuple[Tensor, ...]]) -> Tensor:
        """Take one step along the shards' summed gradients, and return the METRICS."""
        metrics, *gradients = (sum(parts[1:], parts[0]) for parts in zip(*shards, strict=True))
        for parameter, gradient in zip(self.model.parameters(), gradients, strict=True):
            parameter.grad = gradient
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        if not (metrics.isfinite().all() and norm.isfinite()):
            raise FloatingPointError("the loss is not finite")
        for optimizer in self.optimizers:
            optimizer.step()
        return metrics

    def update_average(self, rollouts: int) -> None:
        share = 1 / max(self.config.averaging * rollouts, 1)
        for name, array in self.model.arrays().items():
            self.average[name] = self.average[name] + share * (array - self.average[name])

    def snapshot(self) -> dict[str, Array]:
        """All that `restore` needs to go on exactly."""
        arrays = {f"model/{name}": array for name, array in self.model.arrays().items()}
        arrays |= {f"average/{name}": array for name, array in self.average.items()}
        for optimizer in self.optimizers:
            for name, parameter in self.model.layers.named_parameters():
                for key, tensor in optimizer.state.get(parameter, {}).items():
                    arrays[f"optimizer/{name}/{key}"] = tensor.detach().cpu().numpy()
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.model.load_arrays(under("model/", arrays))
        self.average = {name: arrays[f"average/{name}"] for name in self.average}
        for optimizer in self.optimizers:
            own = {id(parameter) for parameter in optimizer.param_groups[0]["params"]}
            for name, parameter in self.model.layers.named_parameters():
                if id(parameter) in own:
                    for key, array in under(f"optimizer/{name}/", arrays).items():
                        optimizer.state[parameter][key] = torch.tensor(
                            array, device=parameter.device
                        )


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
