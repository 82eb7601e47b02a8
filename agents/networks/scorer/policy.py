"""A scorer in training. Its compiled twin plays, and keeps the features that it read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.internal.games import Seated, arrays_of, cards_held
from katan_env.support import Array

from ...features.candidates import CANDIDATES
from .. import rows as packed
from ..agent import Computing
from ..architecture import Tensors, Trained
from ..devices import Passes
from ..modules import load_tensors
from ..network import Output, has_hook
from ..policy import Decisions, Evaluation, Policy
from .agent import ScorerAgent
from .deciding import decide, make_notes
from .forward import SCORING
from .module import log_sum_exp, logits_by_id

_USUAL_CANDIDATES = 32
_SITUATION = ("seats", "table", "house")


class ScorerPolicy(ScorerAgent, Policy):
    plays_on_device = False

    def __init__(self, trained: Trained, network: Any, seed: int, computing: Computing) -> None:
        self._network = None
        super().__init__(trained, seed)
        self._network, self._device = network.to(computing.device), computing.device
        self._forward = Passes(self._score, computing, dynamic=True)
        self._has_losses = has_hook(network, "losses")

    def load_weights(self, tensors: Tensors) -> None:
        if self._network is not None:
            load_tensors(self._network, tensors)

    def rows_in_a_pass(self) -> int:
        return 1280 if self._device == "cpu" else 2**15

    def actor(self, batch: GameBatch, steps: int) -> "_Actor":
        return _Actor(self, batch, steps, self._stream)

    def _score(self, situation: list[Tensor], features: Tensor, owners: Tensor) -> Any:
        reading = self._network._read_positions(*situation)
        return reading, self._network._score_candidates(reading.hidden, features, owners)

    def evaluate_actions(self, decisions: Mapping[str, Tensor]) -> Evaluation:
        rows, features, counts = (decisions[name] for name in ("rows", "features", "count"))
        observations = rows[:, packed.OBSERVATION_SPAN]
        owners = torch.repeat_interleave(counts.long(), output_size=len(features))
        reading, scores = self._forward([decisions[name] for name in _SITUATION], features, owners)
        log_probs = scores - log_sum_exp(scores, owners, len(rows)).index_select(0, owners)

        def losses() -> Any:
            output = Output(found.logits, found.values, found.win_logits, hidden=found.hidden)
            return self._network.losses(output, packed.truth_in(rows))

        found = Evaluation(
            log_probs.index_select(0, decisions["first"] + decisions["choice"]),
            scores.new_zeros(len(rows)).index_add(0, owners, -log_probs.exp() * log_probs),
            self._network._find_values(reading, observations, decisions["house"]),
            reading.win_logits,
            reading.hidden.float(),
            lambda: logits_by_id(scores, owners, decisions["action_ids"], len(rows)),
            losses if self._has_losses else dict,
        )
        return found


class _Actor(Seated):
    def __init__(self, policy: ScorerPolicy, batch: GameBatch, steps: int, stream: Array) -> None:
        self._policy, self._arrays, games = policy, arrays_of(batch), len(batch)
        features = games * (CANDIDATES + _USUAL_CANDIDATES * steps)
        self._notes = make_notes(decisions=games * steps, features=features, games=games)
        self._rows = np.zeros(games * steps, packed.ROW)
        self._stream, self._scorings, self.count = stream, np.empty(1, SCORING), 0

    def begin(self) -> None:
        self._weights, self._notes.used[0], self.count = self._policy.weights, (0, 0), 0

    def choose(self, games: Array, actions: Array) -> None:
        arrays, notes, before = self._arrays, self._notes, self.count
        seen = arrays.views, arrays.masks, arrays.houses
        decide(*seen, games, self._weights, 1.0, self._stream, self._scorings, notes, actions)
        self.count, used = notes.used.item()
        # A game with one candidate leaves no decision.
        decided, rows = notes.decisions["game"][before : self.count], self._rows[before:]
        packed.pack(*seen, decided := decided.astype(np.int64), self._stream, rows)
        rows["truth"][: len(decided)] = cards_held(arrays.states, decided)
        if used + len(arrays.views) * CANDIDATES > len(notes.features):  # one more could overfill
            features, ids = _doubled(notes.features, used), _doubled(notes.action_ids, used)
            self._notes = notes._replace(features=features, action_ids=ids)

    def decisions(self) -> Decisions:
        notes, made = self._notes, self._notes.decisions[: self.count]
        rows = self._rows[: self.count].view(np.int8).reshape(-1, packed.ROW.itemsize)
        wins, bonuses = (made["forecast"][name].copy() for name in ("win_chances", "bonuses"))
        points = rows[:, packed.OBSERVATION_SPAN][:, packed.OWN_POINTS].astype(np.float32)
        names = "first", "count", "choice", "log_prob", "best_log_prob"
        columns = {name: made[name].copy() for name in names}
        columns |= {name: made["situation"][name] for name in _SITUATION}
        columns |= {
            "rows": rows,
            "games": made["game"].astype(np.int64),
            "actions": notes.action_ids[columns["first"] + columns["choice"]].astype(np.int64),
            "values": self._policy.network.worth.of(wins, bonuses, points, columns["house"]),
            "win_chances": wins,
        }
        return Decisions(columns, {"features": notes.features, "action_ids": notes.action_ids})


def _doubled(rows: Array, used: int) -> Array:
    """Room that is never written takes no memory."""
    larger = np.empty((2 * len(rows), *rows.shape[1:]), rows.dtype)
    larger[:used] = rows[:used]
    return larger
