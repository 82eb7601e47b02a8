"""Which network it is, apart from its weights. torch is loaded only for one that needs it."""

import json
import pkgutil
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias

from katan_env.support import Array, KatanError, checks, refused_as

from ..user_code import IMPORT_PATH, find_imported
from .scorer.weights import WIDTH_STEPS, Shape

Tensors: TypeAlias = Mapping[str, Array]

SCORERS = ("scorer-1", "scorer-2", "scorer-3")  # by the version of their features
_IN_TORCH = {
    "board": f"{__package__}.board:BoardNetwork",
    "board-1": f"{__package__}.board_1:FirstBoardNetwork",
}
OUR_CLASSES = {path: name for name, path in _IN_TORCH.items()}
BUILT_IN = (*SCORERS, *_IN_TORCH)
ATTRIBUTES = ".attributes"  # a tensor of text: what was set on a module after it was made


def plain_arguments(name: str, given: Any) -> dict[str, Any]:
    """A constructor's arguments as a file will give them back. They may be given as JSON text."""
    unfit = f"{name} must be what JSON can hold: "
    with refused_as(KatanError, unfit, TypeError, ValueError, RecursionError):
        given = json.loads(given) if isinstance(given, str) else given
        if not isinstance(given, Mapping):
            raise TypeError(f"{checks.brief(given)} does not give them by name")
        return dict(json.loads(json.dumps(dict(given), allow_nan=False)))


class Architecture(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    kind: Any = None  # the `Network` subclass, except for SCORERS, which play without torch
    usual_shape: Shape = Shape()  # of any `Scorer` in it whose constructor is not given sizes

    @classmethod
    def of_scorer(cls, shape: Shape) -> Self:
        name = SCORERS[shape.features_version - 1]
        return cls(name, {"width": shape.width, "head_width": shape.head_width})

    @classmethod
    def named(cls, name: str, arguments: Mapping[str, Any]) -> Self:
        """One of ours, or a `Network` in a module that is imported already."""
        if name in SCORERS:
            return cls(name, arguments)
        if name not in _IN_TORCH and not IMPORT_PATH.fullmatch(name):
            unknown = checks.unknown("network", name, BUILT_IN)
            raise KatanError(f"{unknown} (nor is it module:Class)")
        kind = pkgutil.resolve_name(_IN_TORCH[name]) if name in _IN_TORCH else find_imported(name)
        from .network import Network

        if not (isinstance(kind, type) and issubclass(kind, Network)):
            raise KatanError(f"{name} is not a subclass of katan_agents.nn.Network")
        return cls(name, arguments, kind)

    def as_settings(self) -> dict[str, Any]:
        """A scorer's sizes are settings of their own."""
        if self.scorer:
            return {"network": self.name, "network_args": {}, **self.arguments}
        sizes = dict.fromkeys(WIDTH_STEPS)
        return {"network": self.name, "network_args": dict(self.arguments), **sizes}

    @property
    def scorer(self) -> Shape | None:
        return None if self.kind else Shape(SCORERS.index(self.name) + 1, **self.arguments)


class Trained(NamedTuple):
    architecture: Architecture
    tensors: Tensors


def under(prefix: str, tensors: Tensors) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in tensors.items() if name.startswith(prefix)}


def prefixed(groups: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Several groups as one, in which each name follows its group's prefix."""
    return {f"{prefix}{name}": it for prefix, own in groups.items() for name, it in own.items()}
