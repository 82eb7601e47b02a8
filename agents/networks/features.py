"""The features of `scorer-2` by name, for a network that has `reads = ("features",)`."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.support import Array, Column

from ..agent import checked_batch
from ..features.extractor import FeatureExtractor
from ..features.schema import UNIT, Act, Goal, Hand, Seat, Table

# These rest on a scorer's own forecast of the winner: how many columns of each come before that.
_BEFORE_FORECAST = {
    "action_road_blocks": 1,
    "action_territory_taken": 1,
    "action_harm_to_favourites": 0,
    "action_rival_chance": 0,
}
_PARTS: dict[str, type[Column]] = {"HAND": Hand, "GOALS": Goal}
_LATER = {"table": "ROAD_THREAT", "seat": "OUTLOOK", "action": "OUTLOOK"}  # the first of version 3


def _spans(prefix: str, columns: type[Column], start: int = 0) -> Iterator[tuple[str, slice]]:
    for column in columns:
        name, first = f"{prefix}_{column.name.lower()}", start + column.value
        if column.name == _LATER.get(prefix):
            return
        if column.name in _PARTS:
            yield from _spans(name, _PARTS[column.name], first)
        elif width := _BEFORE_FORECAST.get(name, column.width):
            yield name, slice(first, first + width)


_SPANS = dict([*_spans("table", Table), *_spans("seat", Seat), *_spans("action", Act)])


def _shape(name: str) -> tuple[int, ...]:
    width = _SPANS[name].stop - _SPANS[name].start
    shapes = {"table": (width,), "seat": (SEATS * width,), "action": (ACTIONS, width)}
    return shapes[name.partition("_")[0]]


FEATURES = MappingProxyType({name: _shape(name) for name in _SPANS})
"""Each feature's shape for one decision: (n,) for `table_*`; (4 * n,) for `seat_*`, clockwise from
the decider; (374, n) for `action_*`, with zeros where illegal. Each is computed only if read."""


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `torch.compiler.disable`, whose mere use takes seconds to import the compiler."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        is_compiling = torch.compiler.is_compiling()
        return (torch.compiler.disable(function) if is_compiling else function)(*arguments)

    return call


class Features(Mapping[str, Tensor]):
    """Each is made when it is first asked for, since all at once take 250 KB a decision."""

    def __init__(self, observations: Tensor, action_masks: Tensor, house: Any = None) -> None:
        self._views, self._masks, self._houses = on_the_cpu(observations, action_masks, house)
        self._device, self._made = observations.device, dict[str, Tensor]()

    def __iter__(self) -> Iterator[str]:
        return iter(_SPANS)

    def __len__(self) -> int:
        return len(_SPANS)

    @uncompiled
    def __getitem__(self, name: str) -> Tensor:
        if name not in self._made:
            self._made[name] = self._make(name, _SPANS[name]).view(-1, *FEATURES[name])
        return self._made[name]

    def _make(self, name: str, span: slice) -> Tensor:
        if not name.startswith("action_"):
            block = self._extractor.situations["table" if name.startswith("table_") else "seats"]
            return self._scaled(block[..., span])
        places, features = self._of_legal_actions
        found = self._scaled(features[:, span])
        return found.new_zeros(self._masks.size, found.shape[1]).index_copy_(0, places, found)

    def _scaled(self, features: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(features)).to(self._device) / UNIT

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self._views, self._houses, version=2)

    @cached_property
    def _of_legal_actions(self) -> tuple[Tensor, Array]:
        places = np.flatnonzero(self._masks.view(bool))
        no_forecast = np.zeros((len(self._views), SEATS), np.float32)
        features = self._extractor.describe(*np.divmod(places, ACTIONS), no_forecast)
        return torch.from_numpy(places).to(self._device), features


@uncompiled
def on_the_cpu(observations: Tensor, action_masks: Tensor, house: Any) -> tuple[Array, ...]:
    """Checked copies, which compiled code may read."""
    given = (observations, action_masks) if house is None else (observations, action_masks, house)
    arrays: list[Any] = [each.detach().cpu().numpy() for each in given]
    return checked_batch(*arrays)
