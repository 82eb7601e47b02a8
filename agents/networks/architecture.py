"""Which network it is, apart from its weights. torch is loaded only for one that needs it."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from katan_env.errors import KatanError
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.extras import require

from ..user_code import IMPORT_PATH, find_imported
from .scorer.weights import Shape

if TYPE_CHECKING:
    from torch import nn

Tensors: TypeAlias = Mapping[str, Array]

SCORERS = ("scorer-1", "scorer-2")  # by the version of their features
SCORER = SCORERS[0]
BUILT_IN = (*SCORERS, "board")


def plain_arguments(given: Any) -> Any:
    """A network's arguments as a file will give them back. They may be given as JSON text."""
    try:
        given = json.loads(given) if isinstance(given, str) else given
        return (
            json.loads(json.dumps(dict(given), allow_nan=False))
            if isinstance(given, Mapping)
            else given
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise KatanError(f"network_args must be what JSON can hold: {error}") from None


class Architecture(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    kind: Any = None
    """The `Network` subclass, unless it is a scorer. It travels to other processes by its name."""

    @classmethod
    def of_scorer(cls, shape: Shape) -> Self:
        name = SCORERS[shape.features_version - 1]
        return cls(name, {"width": shape.width, "head_width": shape.head_width})

    @classmethod
    def named(cls, name: str, arguments: Mapping[str, Any]) -> Self:
        """A `Network`: ours, or one in a module that is imported already."""
        if name == "board":
            require("torch", "train")
            from .board import BoardNetwork

            return cls(name, arguments, BoardNetwork)
        if not IMPORT_PATH.fullmatch(name):
            raise KatanError(
                f"{checks.unknown('network', name, BUILT_IN)} (nor is it module:Class)"
            )
        kind = find_imported(name)
        from ..nn import Network

        if not (isinstance(kind, type) and issubclass(kind, Network)):
            raise KatanError(f"{name} is not a subclass of katan_agents.nn.Network")
        return cls(name, arguments, kind)

    @property
    def scorer(self) -> Shape | None:
        return None if self.kind else Shape(SCORERS.index(self.name) + 1, **self.arguments)

    def describe(self) -> dict[str, Any]:
        version = self.scorer and self.scorer.features_version
        return {
            "network": self.name,
            "network_args": dict(self.arguments),
            "features_version": version,
        }


class Trained(NamedTuple):
    architecture: Architecture
    tensors: Tensors

    def module(self) -> "nn.Module":
        from .modules import build, load_tensors

        module = build(self.architecture, seed=0)
        load_tensors(module, self.tensors, self.architecture.name)
        return module
