"""A network's agent as training sees it: it keeps its decisions, and gives their gradients."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.internal.engine import ACTIONS
from katan_env.internal.games import Seated

from .agent import NetworkAgent

_LEAST_LOG_PROB = -30.0


class Decisions(NamedTuple):
    """Arrays, or tensors on the policy's device."""

    columns: dict[str, Any]
    """Each has a row for each decision. Every policy keeps `rows` (see rows.py), `games`,
    `actions`, `log_prob`, `best_log_prob`, `values`, and any `win_chances`."""
    candidates: dict[str, Any]
    """Each has the rows from `columns["first"]` on for a decision, `columns["count"]` of them."""

    def take(self, rows: Any) -> Self:
        columns = {name: _take(column, rows) for name, column in self.columns.items()}
        if not self.candidates:
            return type(self)(columns, {})
        counts, firsts = columns["count"], columns["first"]
        columns["first"] = counts.cumsum(0) - counts
        if isinstance(counts, Tensor):
            places = (firsts - columns["first"]).repeat_interleave(counts.long())
            places += torch.arange(len(places), device=places.device)
        else:
            places = np.repeat(firsts - columns["first"], counts) + np.arange(counts.sum())
        return type(self)(
            columns, {name: _take(it, places) for name, it in self.candidates.items()}
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Of parts that came from `take`."""
        join: Any = torch.cat if isinstance(parts[0].columns["games"], Tensor) else np.concatenate
        columns, candidates = (
            {name: join([each[name] for each in kind]) for name in kind[0]}
            for kind in zip(*parts, strict=True)
        )
        if candidates:
            columns["first"] = columns["count"].cumsum(0) - columns["count"]
        return cls(columns, candidates)

    def mean_choices(self) -> float:
        """How many moves there were to choose from. It is only for the log, so a few will do."""
        few = slice(None, None, len(self.columns["games"]) // 256 + 1)
        columns = self.columns
        counts = columns["count"][few] if self.candidates else columns["rows"][few, :ACTIONS].sum(1)
        return float(counts.sum()) / max(len(counts), 1)


def _take(column: Any, rows: Any) -> Any:
    """NumPy's `take` is the quicker, but it would first copy the whole of a strided array."""
    is_packed = isinstance(column, np.ndarray) and column.flags.c_contiguous
    return column.take(rows, axis=0) if is_packed else column[rows]


@dataclass
class Evaluation:
    """What a network makes of B decisions, as tensors: the `output` of `Algorithm.loss`."""

    log_prob: Tensor
    """(B,): of the move that was made. For a scorer, that is a whole offer of mixed cards."""
    entropy: Tensor
    """(B,): of the policy."""
    values: Tensor
    """(B,): those of the network's `critic`, if it has one."""
    win_logits: Any
    """(B, 4), clockwise from the decider and -10000 for an empty seat; or None."""
    hidden: Any
    """As in the network's `Output`."""
    _logits: Callable[[], Tensor]
    _losses: Callable[[], Mapping[str, Tensor]]
    memory: Any = None
    """(B, memory_size): what the seat then remembers; or None."""

    @cached_property
    def logits(self) -> Tensor:
        """(B, 374): -10000 or less for a move that is illegal, or that a scorer passes over."""
        return self._logits()

    @cached_property
    def log_probs(self) -> Tensor:
        """(B, 374): at least -30, so that a KL is finite. A mixed offer counts for one card."""
        return self.logits.log_softmax(dim=1).clamp(min=_LEAST_LOG_PROB)


def joined(parts: Sequence[Evaluation]) -> Evaluation:
    names = "log_prob", "entropy", "values", "win_logits", "hidden", "memory"
    found = {name: _joined([getattr(part, name) for part in parts]) for name in names}
    return Evaluation(**found, _logits=lambda: _joined([it.logits for it in parts]), _losses=dict)


def _joined(parts: list[Any]) -> Any:
    """What is not made of tensors with rows stays that of the last part."""
    first = parts[0]
    if isinstance(first, Mapping):
        return {name: _joined([each[name] for each in parts]) for name in first}
    if type(first) in (list, tuple):
        return type(first)(map(_joined, map(list, zip(*parts, strict=True))))
    return torch.cat(parts) if isinstance(first, Tensor) and first.ndim else parts[-1]


class Actor(Seated, Protocol):
    """Seats that draw their moves from the policy, and keep their decisions."""

    count: int  # of the decisions since `begin`

    def begin(self) -> None:
        """Start a rollout, with the policy's present weights."""

    def decisions(self) -> Decisions:
        """In the order made. The arrays hold until the next `begin`."""


class Policy(NetworkAgent):
    plays_on_device: bool  # if not, it plays on CPU cores wherever it learns, and its shapes vary
    uses_onednn: Any = False  # whether its gradients are found within `onednn_products`

    @abstractmethod
    def actor(self, batch: GameBatch, steps: int) -> Actor:
        """For rollouts of this many steps."""

    @abstractmethod
    def evaluate_actions(self, decisions: Mapping[str, Tensor]) -> Evaluation:
        """Each with the memory that it was made with."""

    @abstractmethod
    def rows_in_a_pass(self) -> int:
        """How many decisions to evaluate in one call."""

    def update_statistics(self, decisions: Iterable[Mapping[str, Tensor]]) -> None:
        """Let layers such as a batch norm see some passes of decisions."""
