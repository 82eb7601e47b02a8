"""A scorer's policy. Its compiled twin plays, without torch, and keeps the features it read."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from katan_env import GameBatch, Truth
from katan_env.internal.games import TRUTH_SHAPE, arrays_of, cards_held
from katan_env.support.arrays import Array

from ..features.candidates import CANDIDATES
from ..scorer.deciding import decide, make_notes
from ..scorer.forward import SCORING
from ..scorer.weights import KEEP_SHARE, Weights, Worth, arrange
from .architecture import Tensors, Trained
from .policy import Assessment, Computing, Decisions, Played, Policy

if TYPE_CHECKING:
    from torch import Tensor

_USUAL_CANDIDATES = 32
_SITUATION = ("seats", "table", "house")


class ScorerPolicy(Policy):
    plays_on_device, has_memory, has_win_chances = False, False, True
    worth: Worth

    def __init__(
        self, trained: Trained, computing: Computing, worth: Worth, needs_truth: bool = False
    ) -> None:
        self._trained, self._computing = trained, computing
        self.worth, self.needs_truth = worth, needs_truth
        self.keep_share = getattr(trained.architecture.kind, "keep_share", KEEP_SHARE)

    @cached_property
    def network(self) -> Any:
        from .modules import module_of

        network: Any = module_of(self._trained).to(self._computing.device)
        network.worth = self.worth
        return network

    def settle(self) -> None:
        self.network.eval()

    def rows_at_once(self) -> int:
        return 1280 if self._computing.device == "cpu" else 2**15

    def load(self, tensors: Tensors) -> None:
        self._trained = self._trained._replace(tensors=tensors)
        if "network" in vars(self):
            from .modules import load_tensors

            load_tensors(self.network, tensors, self._trained.architecture.name)

    def weights(self) -> Weights:
        if "network" not in vars(self):
            return arrange(self._trained.tensors)
        from .modules import tensors_of

        return arrange(tensors_of(self.network))

    def actor(self, batch: GameBatch, steps: int, seed: int) -> "ScorerActor":
        return ScorerActor(self, batch, steps, seed)

    @cached_property
    def _score(self) -> Callable[..., Any]:
        from .devices import Passes

        def score(
            seats: "Tensor", table: "Tensor", house: "Tensor", features: "Tensor", owners: "Tensor"
        ) -> Any:
            reading = self.network._read_positions(seats, table, house)
            return reading, self.network._score_candidates(reading.hidden, features, owners)

        return Passes(score, self._computing, dynamic=True)

    def assess(self, decisions: Mapping[str, "Tensor"], steps: int) -> Assessment:
        import torch

        from ..nn.scorer import log_sum_exp

        features, counts = decisions["features"], decisions["count"].long()
        owners = torch.repeat_interleave(counts, output_size=len(features))
        reading, scores = self._score(*(decisions[name] for name in _SITUATION), features, owners)
        log_chances = scores - log_sum_exp(scores, owners, len(counts)).index_select(0, owners)
        losses = {}
        if self.needs_truth:
            reading = reading._replace(hidden=reading.hidden.float())
            output = self.network._output(reading, scores, owners, decisions["action_ids"])
            losses = self.network.losses(output, Truth(*decisions["truth"].float().unbind(1)))
        return Assessment(
            log_chances.index_select(0, decisions["first"] + decisions["choice"]),
            scores.new_zeros(len(counts)).index_add(0, owners, -log_chances.exp() * log_chances),
            values=None,
            log_wins=reading.win_logits.log_softmax(dim=1),
            bonuses=reading.bonuses,
            losses=losses,
        )


class ScorerActor:
    def __init__(self, policy: ScorerPolicy, batch: GameBatch, steps: int, seed: int) -> None:
        self._policy, self._arrays, games = policy, arrays_of(batch), len(batch)
        rows = games * (CANDIDATES + _USUAL_CANDIDATES * steps)
        self._notes = make_notes(decisions=games * steps, features=rows, games=games)
        self._truth = np.empty((games * steps * policy.needs_truth, *TRUTH_SHAPE), np.int8)
        self._stream, self._scorings = np.array([seed], np.uint64), np.empty(1, SCORING)
        self.count = 0

    def begin(self) -> None:
        self._weights, self._notes.used[0], self.count = self._policy.weights(), (0, 0), 0

    def sit_down(self, games: Array, seats: Array) -> None:
        pass

    def choose(self, games: Array, actions: Array) -> None:
        arrays, notes, before = self._arrays, self._notes, self.count
        decide(
            *(arrays.views, arrays.masks, arrays.houses, games, self._weights, 1.0),
            *(self._stream, self._scorings, notes, actions),
        )
        self.count, used = notes.used.item()
        if self._policy.needs_truth:  # a game with one candidate leaves no decision
            decided = notes.decisions["game"][before : self.count].astype(np.int64)
            self._truth[before : self.count] = cards_held(arrays.states, decided)
        if used + len(arrays.views) * CANDIDATES > len(notes.features):  # one more could overfill
            self._notes = notes._replace(
                features=_doubled(notes.features, used), action_ids=_doubled(notes.action_ids, used)
            )

    def played(self) -> Played:
        made, candidates = self._notes.decisions[: self.count], {"features": self._notes.features}
        columns = {name: made[name] for name in ("first", "count", "choice")}
        columns |= {name: made["situation"][name] for name in _SITUATION}
        if self._policy.needs_truth:
            columns["truth"], candidates["action_ids"] = self._truth, self._notes.action_ids
        wins, bonuses = (made["forecast"][name].copy() for name in ("win_chances", "bonuses"))
        return Played(
            Decisions(columns, candidates),
            games=made["game"].copy(),
            log_chances=made["log_chance"].copy(),
            values=self._policy.worth.of(wins[:, 0], bonuses[:, 0]),
            win_chances=wins,
            bonuses=bonuses,
            choices=int(self._notes.used[0]["features"]),
        )


def _doubled(rows: Array, used: int) -> Array:
    """Room that is never written takes no memory."""
    larger = np.empty((2 * len(rows), *rows.shape[1:]), rows.dtype)
    larger[:used] = rows[:used]
    return larger
