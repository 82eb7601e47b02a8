"""All that the trainer knows of a network: an actor plays it, and `assess` lets it learn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from katan_env import GameBatch
from katan_env.internal.games import Seated
from katan_env.support.arrays import Array

from ..scorer.weights import Worth
from .architecture import Tensors

if TYPE_CHECKING:
    from torch import Tensor

    from ..nn import Network


class Decisions(NamedTuple):
    """What `assess` needs of some decisions, as arrays or as tensors on the policy's device."""

    columns: dict[str, Any]
    """Each has a row for each decision."""
    candidates: dict[str, Array]
    """Each has the rows from `columns["first"]` on for a decision, `columns["count"]` of them."""

    def take(self, rows: Any) -> Self:
        columns = {name: _take(column, rows) for name, column in self.columns.items()}
        if not self.candidates:
            return type(self)(columns, {})
        counts, firsts = columns["count"], columns["first"]
        columns["first"] = np.cumsum(counts, dtype=np.int64) - counts
        places = np.arange(counts.sum()) + np.repeat(firsts - columns["first"], counts)
        return type(self)(columns, {n: a.take(places, axis=0) for n, a in self.candidates.items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Of parts that came from `take`."""
        columns, candidates = (
            {name: np.concatenate([each[name] for each in kind]) for name in kind[0]}
            for kind in zip(*parts, strict=True)
        )
        if candidates:
            columns["first"] = np.cumsum(columns["count"], dtype=np.int64) - columns["count"]
        return cls(columns, candidates)


def _take(column: Any, rows: Any) -> Any:
    """NumPy's `take` is the quicker, but it would first copy the whole of a strided array."""
    is_packed = isinstance(column, np.ndarray) and column.flags.c_contiguous
    return column.take(rows, axis=0) if is_packed else column[rows]


class Played(NamedTuple):
    """An actor's decisions in the order made, and what it expected of each."""

    decisions: Decisions
    games: Array
    log_chances: Array
    values: Array
    win_chances: Array | None  # by seat, clockwise from the decider
    bonuses: Array | None  # the same: what training pays besides the win
    choices: int  # how many moves there were to choose from, in all


class Assessment(NamedTuple):
    """By decision, with gradients. Whatever is not None gets a loss."""

    log_chances: "Tensor"  # of the choice that was made
    entropies: "Tensor"
    values: "Tensor | None"
    log_wins: "Tensor | None"
    bonuses: "Tensor | None"
    losses: Mapping[str, "Tensor"]  # the network's own


class Actor(Seated, Protocol):
    """It plays by drawing from the policy, and keeps its decisions."""

    count: int  # of the decisions since `begin`

    def begin(self) -> None:
        """Start a rollout, with the policy's present weights."""

    def played(self) -> Played:
        """The arrays hold until the next `begin`."""


class Standing(NamedTuple):
    """A network as it stands in the first process, where a callback may have changed it."""

    tensors: Tensors
    attributes: Mapping[tuple[str, str], Any]  # by layer and name


class Computing(NamedTuple):
    device: str = "cpu"
    bfloat16: bool | None = False  # None: if the device has it
    compile: bool = False


class Policy(ABC):
    keep_share: float
    """The share of decisions to learn from, unless the user says."""
    worth: Worth | None
    """Set if the value is made of two forecasts, whose bonus is the points at the game's end."""
    plays_on_device: bool
    """If not, it plays on CPU cores wherever it learns, and `assess` takes varying shapes."""
    has_memory: bool
    has_win_chances: bool
    has_statistics: bool = False

    @property
    @abstractmethod
    def network(self) -> "Network":
        """The module that learns. Its actors follow its weights."""

    @abstractmethod
    def rows_at_once(self) -> int:
        """How many decisions to give `assess` in one call."""

    @abstractmethod
    def load(self, tensors: Tensors) -> None: ...

    def follow(self, standing: Standing) -> None:
        self.load(standing.tensors)
        for (layer, name), value in standing.attributes.items():
            setattr(self.network.get_submodule(layer), name, value)

    @abstractmethod
    def actor(self, batch: GameBatch, steps: int, seed: int) -> Actor:
        """For rollouts of this many steps."""

    @abstractmethod
    def assess(self, decisions: Mapping[str, "Tensor"], steps: int) -> Assessment:
        """They are runs of `steps` decisions of one seat: all the first ones, then all the next."""

    @abstractmethod
    def settle(self) -> None:
        """Put the network back in the mode in which it plays and learns."""

    def update_statistics(self, decisions: Mapping[str, "Tensor"]) -> None:  # noqa: B027
        """Let layers such as a batch norm see the data."""
