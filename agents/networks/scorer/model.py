"""The network in torch, for training. weights.py draws it; forward.py plays it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from katan_env.internal.engine import SEATS

from ...features.schema import UNIT, Seat
from .weights import BIASED, JUDGE_WIDTH, Shape

_SEAT_PADDING, _PADDING = (
    32,
    256,
)  # the matrix library prepares anew for each shape, so keep them few


class Inputs(NamedTuple):
    """Several decisions. Their candidate actions lie end to end, each tagged with its decision."""

    seats: Tensor
    table: Tensor
    actions: Tensor
    owners: Tensor


class Outputs(NamedTuple):
    log_chances: Tensor  # of each candidate action
    log_wins: Tensor  # by decision and seat
    bonuses: Tensor


class Model(nn.ModuleDict):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        for name, (outputs, inputs) in shape.layers().items():
            layer = self[name] = nn.Linear(inputs, outputs, bias=name in BIASED)
            nn.init.orthogonal_(
                layer.weight, 0.1 if name in ("outcome", "query", "refine") else 1.0
            )
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def forward(self, inputs: Inputs, dtype: torch.dtype = torch.float32) -> Outputs:
        """`dtype` is the precision of the wide layers; what follows them is always float32."""

        def apply(name: str, values: Tensor, scale: float = 1.0) -> Tensor:
            layer: Any = self[name]
            values = values[..., : layer.in_features]  # version 1 reads only the first features
            bias = None if layer.bias is None else layer.bias.to(dtype)
            weight = layer.weight if scale == 1 else layer.weight * scale
            return nn.functional.linear(values.to(dtype), weight.to(dtype), bias)

        decisions = len(inputs.seats)
        seat_rows = nn.functional.pad(inputs.seats, (0, 0, 0, 0, 0, -decisions % _SEAT_PADDING))
        table_rows = nn.functional.pad(inputs.table, (0, 0, 0, -decisions % _SEAT_PADDING))
        is_seated = seat_rows[:, :, Seat.PRESENT] > 0
        # A large negative input silences the units of an empty seat.
        silence = torch.where(is_seated, 0.0, -1e4).to(dtype)[:, :, None]
        table = apply("table", table_rows, 1 / UNIT)[:, None]
        seats = apply("seat", seat_rows, 1 / UNIT).add_(table).add_(silence)
        if "refine" in self:
            seats = apply("refine", seats.relu()).add_(seats)
        seats = seats.relu_()
        pooled = apply("pooled", seats.sum(dim=1), 1 / SEATS)[:, None]
        summaries = apply("summary", seats).add_(pooled).add_(silence).relu_()
        wins, bonuses = self["outcome"](summaries.float()).unbind(dim=-1)
        log_wins = wins.masked_fill(~is_seated, -1e4).log_softmax(dim=-1)

        context = apply("context", torch.cat([seats[:, 0], summaries.flatten(1)], dim=1)).relu_()
        query = apply("query", context)
        bias, question = query[:, :-JUDGE_WIDTH], query[:, -JUDGE_WIDTH:]
        count = len(inputs.owners)
        owners = nn.functional.pad(inputs.owners, (0, -count % _PADDING), value=len(query) - 1)
        actions = nn.functional.pad(inputs.actions, (0, 0, 0, -count % _PADDING))
        actions = apply("action", actions, 1 / UNIT).add_(_Spread.apply(bias, owners)).relu_()
        judged = apply("judge", actions).relu_()
        logits = (judged * _Spread.apply(question, owners)).float().sum(dim=1)[:count]
        log_chances = _log_softmax(logits, inputs.owners, decisions)
        return Outputs(log_chances, log_wins[:decisions], (bonuses * is_seated)[:decisions])


class _Spread(torch.autograd.Function):
    """Each decision's row, repeated for its actions. The stock gradient is several times slower."""

    @staticmethod
    def forward(context: Any, rows: Tensor, owners: Tensor) -> Tensor:
        context.save_for_backward(owners)
        context.count = len(rows)
        return rows.contiguous().index_select(0, owners)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (owners,) = context.saved_tensors
        starts = torch.searchsorted(owners, torch.arange(context.count, device=owners.device))
        every = torch.arange(len(owners), device=owners.device)
        return nn.functional.embedding_bag(every, gradient, starts, mode="sum"), None


def _log_softmax(logits: Tensor, owners: Tensor, decisions: int) -> Tensor:
    top = logits.new_zeros(decisions).scatter_reduce(
        0, owners, logits.detach(), "amax", include_self=False
    )
    shifted = logits - top.index_select(0, owners)
    mass = logits.new_zeros(decisions).index_add(0, owners, shifted.exp())
    return shifted - mass.log().index_select(0, owners)
