"""Our default network in torch. weights.py draws it, and forward.py is its twin."""

from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.internal.engine import ACTIONS, SEATS

from ...features.extractor import FeatureExtractor
from ...features.schema import UNIT, Seat
from ..architecture import under
from ..features import on_the_cpu, uncompiled
from ..network import HouseInput, Network, Output, given_house
from ..rows import OWN_POINTS
from .weights import BIASED, JUDGE_WIDTH, Shape, Worth, shape_of

# The matrix library prepares and stores code for each shape, so padding keeps them few.
_SEAT_PADDING, _PADDING = 64, 512
_NEVER = -1e4  # as a logit, and as an input that silences a unit

USUAL_SHAPE = ContextVar("USUAL_SHAPE", default=Shape())  # noqa: B039 (it cannot change)
"""For sizes that a constructor is not given. A checkpoint sets it while its network is made."""


class Reading(NamedTuple):
    """What the network makes of some positions, before it looks at any action."""

    hidden: Tensor
    win_logits: Tensor
    bonuses: Tensor  # by seat: what training pays besides the win


class Scorer(Network):
    """Scores each candidate move from features of what it would do: the default network.

    `output.hidden` is (B, `self.width`). Legal moves that it never considers get a logit of -10000.
    """

    keep_share, mixed_precision = 0.25, True
    reads: tuple[str, ...] = ("house",)

    def __init__(
        self,
        width: int | None = None,
        head_width: int | None = None,
        features_version: int | None = None,
    ) -> None:
        super().__init__()
        sizes = zip(Shape._fields, (features_version, width, head_width), strict=True)
        self._given_sizes = {name: size for name, size in sizes if size is not None}
        self.shape = USUAL_SHAPE.get()._replace(**self._given_sizes)
        """Its `features_version`, `width` and `head_width`."""
        self.shape.check()
        self.width, self.worth = self.shape.width, Worth()
        self.judges_waiting |= self.shape.judges_waiting
        for name, (outputs, inputs) in self.shape.layers().items():
            self.add_module(name, layer := nn.Linear(inputs, outputs, bias=name in BIASED))
            gain = 0.1 if name in ("outcome", "query", "refine") else 1.0
            nn.init.orthogonal_(layer.weight, gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        self.house_input = HouseInput(self.width)
        """What the house rules add to each seat's first layer."""

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        """As in a checkpoint, the weights settle sizes that were not given, but for the width."""
        found = shape_of(weights := under(prefix, state_dict))._replace(**self._given_sizes)
        sizes, has_layers = found.tensors(), found.layers().keys() == self.shape.layers().keys()
        fits = all(np.shape(weights.get(name, 0)) == size for name, size in sizes.items())
        if found != self.shape and found.width == self.width and has_layers and fits:
            for name, size in sizes.items():
                self.get_parameter(name).data = self.get_parameter(name).new_zeros(size)
            for name, size in found.layers().items():
                getattr(self, name).out_features, getattr(self, name).in_features = size
            self.shape, self.judges_waiting = found, self.judges_waiting or found.judges_waiting
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def forward(
        self, observations: Tensor, action_masks: Tensor, shift: Any = None, house: Any = None
    ) -> Output:
        """`shift`, of shape (B, `self.width`), is added to `hidden` before moves are scored."""
        house = given_house(observations, house)
        positions = _Positions(observations, action_masks, house, self.shape.features_version)
        reading = self._read_positions(positions.seats, positions.table, house)
        if shift is not None:
            reading = reading._replace(hidden=reading.hidden + shift)
        features, owners, action_ids = positions.candidates(reading.win_logits)
        scores = self._score_candidates(reading.hidden, features, owners)
        logits = logits_by_id(scores, owners, action_ids, len(observations))
        values = self._find_values(reading, observations, house)
        return Output(logits, values, reading.win_logits, hidden=reading.hidden)

    def _layer(self, name: str, values: Tensor, scale: float = 1.0) -> Tensor:
        layer: Any = getattr(self, name)
        dtype = _wide_dtype(values)
        values = values[..., : layer.in_features]  # an earlier version reads fewer features
        bias = None if layer.bias is None else layer.bias.to(dtype)
        weight = layer.weight if scale == 1 else layer.weight * scale
        return nn.functional.linear(values.to(dtype), weight.to(dtype), bias)

    def _read_positions(self, seats: Tensor, table: Tensor, house: Tensor) -> Reading:
        count = len(seats)
        seats, table, house = (_padded(each, _SEAT_PADDING) for each in (seats, table, house))
        is_seated = seats[:, :, Seat.PRESENT] > 0
        silence = torch.where(is_seated, 0.0, _NEVER).to(_wide_dtype(seats))[:, :, None]
        table = self._layer("table", table, 1 / UNIT).add_(self.house_input(house))[:, None]
        seats = self._layer("seat", seats, 1 / UNIT).add_(table).add_(silence)
        if self.shape.features_version > 1:
            seats = self._layer("refine", seats.relu()).add_(seats)
        seats = seats.relu_()
        pooled = self._layer("pooled", seats.sum(dim=1), 1 / SEATS)[:, None]
        summaries = self._layer("summary", seats).add_(pooled).add_(silence).relu_()
        with torch.autocast(seats.device.type, enabled=False):
            wins, bonuses = self._layer("outcome", summaries[:count]).unbind(dim=-1)
        joined = torch.cat([seats[:, 0], summaries.flatten(1)], dim=1)
        hidden, is_seated = self._layer("context", joined).relu_()[:count], is_seated[:count]
        return Reading(hidden, wins.masked_fill(~is_seated, _NEVER), bonuses * is_seated)

    def _score_candidates(self, hidden: Tensor, features: Tensor, owners: Tensor) -> Tensor:
        """The candidates lie end to end, and `owners` says which position each belongs to."""
        count, query = len(owners), self._layer("query", _padded(hidden, _SEAT_PADDING))
        bias, question = query[:, :-JUDGE_WIDTH], query[:, -JUDGE_WIDTH:]
        owners = nn.functional.pad(owners, (0, -count % _PADDING), value=len(query) - 1)
        actions = self._layer("action", _padded(features, _PADDING), 1 / UNIT)
        judged = self._layer("judge", actions.add_(_Spread.apply(bias, owners)).relu_()).relu_()
        return (judged * _Spread.apply(question, owners)).float().sum(dim=1)[:count]

    def _find_values(self, reading: Reading, observations: Tensor, house: Tensor) -> Any:
        chances = reading.win_logits.softmax(dim=1)
        return self.worth.of(chances, reading.bonuses, observations[:, OWN_POINTS], house)


def logits_by_id(scores: Tensor, owners: Tensor, ids: Tensor, count: int) -> Tensor:
    """Offers that are composed card by card share their next id, and their probabilities add up."""
    places, groups = (owners * ACTIONS + ids).unique(return_inverse=True)
    logits = scores.new_full((count * ACTIONS,), _NEVER)
    return logits.index_copy_(0, places, log_sum_exp(scores, groups, len(places))).view(-1, ACTIONS)


class _Positions:
    """The features, which compiled code works out on the CPU."""

    @uncompiled
    def __init__(self, observations: Tensor, masks: Tensor, house: Tensor, version: int) -> None:
        views, self._masks, houses = on_the_cpu(observations, masks, house)
        self._extractor = FeatureExtractor(views, houses, version)
        self._device = observations.device
        self.seats = torch.tensor(self._extractor.situations["seats"], device=self._device)
        self.table = torch.tensor(self._extractor.situations["table"], device=self._device)

    @uncompiled
    def candidates(self, win_logits: Tensor) -> list[Tensor]:
        """Their features, their positions and their action ids."""
        owners, candidates, ids = self._extractor.candidates(self._masks)
        chances = win_logits.detach().softmax(dim=1).cpu().numpy()
        features = self._extractor.describe(owners, candidates, chances)
        return [torch.from_numpy(each).to(self._device) for each in (features, owners, ids)]


def _wide_dtype(values: Tensor) -> torch.dtype:
    """Autocast alone would convert the int8 features twice, by way of float32."""
    kind = values.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32


def _padded(rows: Tensor, multiple: int) -> Tensor:
    spare = -len(rows) % multiple
    return nn.functional.pad(rows, (0, 0) * (rows.ndim - 1) + (0, spare)) if spare else rows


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


def log_sum_exp(scores: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each of `count` groups, none of them empty."""
    top = scores.new_zeros(count)
    top.scatter_reduce_(0, groups, scores.detach(), "amax", include_self=False)
    mass = scores.new_zeros(count).index_add(0, groups, (scores - top[groups]).exp())
    return top + mass.log()
