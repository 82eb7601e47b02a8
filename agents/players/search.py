"""Look-ahead over sampled hidden cards, with a network as the guide.

The network's likeliest actions are each tried in the same sampled worlds, with the same dice. From
there the network plays every seat, from that seat's own observation, for a round; its estimate of
the chance of winning is the result. Successive halving gives later worlds to the better actions.
"""

from typing import NamedTuple

import numpy as np

from katan_env import Game
from katan_env.internal.engine import (
    ACTIONS,
    DRAW,
    OBSERVATION,
    STATE,
    Phase,
    State,
    below,
    compiled,
    is_legal,
    kernel,
    legal_count,
    nth_legal,
    overwrite,
    play,
    sample,
    write_mask,
    write_observation,
    zeros,
)
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..agent import checked_batch
from ..features.candidates import next_action, next_actions
from ..networks.architecture import Trained
from ..scorer.deciding import decide
from ..scorer.forward import SCORING, Scoring, best_of, list_choices, score_candidates
from ..scorer.weights import Weights, shape_of
from .network import ScorerAgent

_WIDEST = 6  # actions tried
_ROUNDS = 1


class _Tuning(NamedTuple):
    simulations: int
    least_likely: float  # logits below the best: an action rarer than that is not tried
    prior_weight: float  # the chance of winning that one logit of the network's preference is worth


# By the version of the features. champion-2's logits lie far apart even where its moves are nearly
# as good, so it gains more from trying unlikely moves than from more simulations.
_TUNINGS = {1: _Tuning(480, 4.5, 0.004), 2: _Tuning(120, 14.0, 0.001)}


class SearchAgent(ScorerAgent):
    def __init__(
        self, trained: Trained, seed: int | None = None, simulations: int | None = None
    ) -> None:
        super().__init__(trained, seed)
        self._tuning = _TUNINGS[shape_of(trained.tensors).features_version]
        if simulations is None:
            simulations = self._tuning.simulations
        self._simulations = checks.integer("simulations", simulations, _WIDEST * 3, 10**7)
        self.searches = 0

    def act_batch(self, observations: Array, action_masks: Array) -> Array:
        # Worlds sampled from a made-up observation would be played without bounds checks.
        for observation in checked_batch(observations, action_masks)[0]:
            Game.from_observation(np.frombuffer(observation.tobytes(), np.int8), seed=0)
        return super().act_batch(observations, action_masks)

    def choose(self, views: Array, masks: Array, rows: Array, actions: Array) -> int:
        scorings = np.empty(1, SCORING)
        weights, stream, notes = self._weights, self._stream, self._no_notes
        for row in rows:
            if (
                decide(
                    views, masks, np.array([row]), weights, 0.0, stream, scorings, notes, actions
                )
                >= 0
            ):
                return int(row)
            if (count := scorings[0]["count"]) == 1:
                continue
            logits = scorings[0]["logits"][:count] - scorings[0]["logits"][:count].max()
            likeliest = np.argsort(-logits, kind="stable")[:_WIDEST]
            tried = likeliest[logits[likeliest] > -self._tuning.least_likely]
            if len(tried) > 1:
                candidates = scorings[0]["candidates"][tried].astype(np.int64)
                best = self._halve(views[row : row + 1], candidates, logits[tried], scorings)
                next_actions(views, np.array([row]), np.array([best]), actions[row : row + 1])
        return -1

    def _halve(self, view: Array, candidates: Array, logits: Array, scorings: Array) -> int:
        self.searches += 1
        stages = int(np.ceil(np.log2(len(candidates))))
        wins, worlds = np.zeros(len(candidates)), 0
        for _ in range(stages):
            more = self._simulations // (stages * len(candidates))
            _simulate(view, candidates, more, self._weights, self._stream, scorings, wins)
            worlds += more
            scores = wins / worlds + self._tuning.prior_weight * logits
            kept = np.argsort(-scores, kind="stable")[: (len(candidates) + 1) // 2]
            candidates, logits, wins = candidates[kept], logits[kept], wins[kept]
        return int(candidates[0])


@compiled
def play_out(state: State, candidate: int, weights: Weights, scoring: Scoring) -> float:
    """Seat 0's chance of winning when its turn next begins, after this move and the network's."""
    view, mask = zeros(1, OBSERVATION)[0], zeros(ACTIONS, np.int8)
    horizon = state.turns + _ROUNDS * state.options.players - state.active
    while True:
        if candidate >= ACTIONS:
            write_observation(state, state.actor, view)
        play(state, next_action(view, candidate), DRAW)
        if state.is_drafting and candidate >= ACTIONS:
            continue
        if state.phase == Phase.OVER:
            return 1.0 if state.winner == 0 else 0.0
        is_far_enough = state.turns >= horizon and state.actor == 0 and state.phase != Phase.ROLL
        candidate = nth_legal(state, 0)
        if legal_count(state) == 1 and not is_far_enough:
            continue
        write_observation(state, state.actor, view)
        write_mask(state, mask)
        scoring.count = 0
        if not is_far_enough:
            list_choices(view, mask, weights, scoring)
        if scoring.count != 1:
            score_candidates(view, weights, scoring)
        if is_far_enough:
            return float(scoring.forecast.win_chances[0])
        candidate = scoring.candidates[best_of(scoring.logits, scoring.count)] + 0


@kernel
def _simulate(
    views: Array,
    candidates: Array,
    worlds: int,
    weights: Weights,
    stream: Array,
    scorings: Array,
    wins: Array,
) -> None:
    states = zeros(2, STATE)
    world, state = states[0], states[1]
    for _ in range(worlds):
        if not sample(views[0], world, below(stream, 0, 1 << 22) << 22 | below(stream, 0, 1 << 22)):
            continue
        for index in range(len(candidates)):
            if is_legal(world, next_action(views[0], candidates[index])):
                overwrite(state, world)
                wins[index] += play_out(state, candidates[index], weights, scorings[0])
