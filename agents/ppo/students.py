"""A learner at the table: it plays by drawing from its policy, and keeps its decisions."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from katan_env import observation
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.support.arrays import Array

from ..features.candidates import CANDIDATES
from ..networks.scorer.deciding import make_notes
from ..players.network import ScorerAgent
from .buffer import rows_of

if TYPE_CHECKING:
    from ..players.torch_network import TorchAgent

_USUAL_CANDIDATES = 16


class Made(NamedTuple):
    """A rollout's decisions, in the order made."""

    games: Array
    values: Array  # by decision, kind of reward and seat, as `lambda_returns` takes them
    log_chances: Array


class Student(Protocol):
    decisions: int

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int: ...

    def made(self) -> Made: ...

    def recall(self, kept: Array) -> tuple[tuple[Array, ...], Array, Array, Array]:
        """The first four fields of `Decisions`."""


class ScorerStudent:
    def __init__(self, games: int, steps: int) -> None:
        rows = games * (CANDIDATES + _USUAL_CANDIDATES * steps)
        self._notes = make_notes(decisions=games * steps, features=rows, games=games)
        self.decisions = 0

    def begin(self, agent: ScorerAgent) -> None:
        self._agent, self._notes.used[0], self.decisions = agent, (0, 0), 0

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        notes = self._notes
        failed = self._agent.choose_with_notes(views, masks, rows, actions, notes)
        self.decisions, features = notes.used.item()
        if features + len(views) * CANDIDATES > len(notes.features):  # one more step could overfill
            self._notes = notes._replace(features=np.concatenate([notes.features] * 2))
        return failed

    def made(self) -> Made:
        decisions = self._notes.decisions[: self.decisions]
        forecasts = decisions["forecast"]
        values = np.stack([forecasts["win_chances"], forecasts["bonuses"]], axis=1)
        return Made(decisions["game"], values.reshape(-1, 2, SEATS), decisions["log_chance"])

    def recall(self, kept: Array) -> tuple[tuple[Array, ...], Array, Array, Array]:
        decisions = self._notes.decisions.take(kept)
        counts = decisions["count"].astype(np.int64)
        inputs = tuple(
            np.ascontiguousarray(decisions["situation"][name]) for name in ("seats", "table")
        )
        candidates = self._notes.features.take(rows_of(decisions["first"], counts), axis=0)
        return inputs, candidates, counts, decisions["choice"].astype(np.int64)


class TorchStudent:
    def __init__(self, games: int, steps: int) -> None:
        rows = games * steps
        self._observations = np.empty((rows, observation.SIZE), np.int8)
        self._masks = np.empty((rows, ACTIONS), bool)
        self._games, self._actions = np.empty((2, rows), np.int64)
        self._values, self._log_chances = np.empty((2, rows), np.float32)
        self.decisions = 0

    def begin(self, agent: "TorchAgent") -> None:
        self._agent, self.decisions = agent, 0

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        judged = self._agent.judge(views, masks, rows)
        actions[rows] = chosen = self._agent.pick(judged)
        new = slice(self.decisions, self.decisions + len(rows))
        self._observations[new], self._masks[new] = judged.observations, judged.masks
        self._games[new], self._actions[new], self._values[new] = rows, chosen, judged.values
        self._log_chances[new] = judged.log_chances[np.arange(len(rows)), chosen]
        self.decisions = new.stop
        return -1

    def made(self) -> Made:
        used = slice(self.decisions)
        return Made(self._games[used], self._values[used, None, None], self._log_chances[used])

    def recall(self, kept: Array) -> tuple[tuple[Array, ...], Array, Array, Array]:
        inputs = self._observations.take(kept, axis=0), self._masks.take(kept, axis=0)
        return inputs, np.zeros(0, np.int8), np.zeros(len(kept), np.int64), self._actions[kept]
