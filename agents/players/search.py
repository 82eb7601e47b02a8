"""Look-ahead over sampled hidden cards, whose evaluator is any network that gives win chances.

The network's likeliest moves are each tried in the same sampled worlds, with the same dice. From
there the network plays every seat, from that seat's own observation, for a round; its estimate of
the chance of winning is the result. Successive halving gives later worlds to the better moves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from katan_env import GameBatch
from katan_env.internal.compiler import kernel
from katan_env.internal.engine import ACTIONS, SEATS, below
from katan_env.internal.games import Seated, keep_events
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..lookahead.playouts import Lookahead, Trial
from ..networks.agent import Analysis, Favourites, NetworkAgent, Seen
from ..networks.architecture import Tensors
from ..networks.scorer.agent import ScorerAgent

_WIDEST = 6  # moves tried
_FEWEST_SIMULATIONS, _MOST_SIMULATIONS = 18, 100_000  # the fewest give each move one in each stage
_SIMULATIONS_AT_ONCE = 2**14
_MOST_CERTAIN = (
    10.0  # logits between two moves tried: a gap without noise may be a forecast's error
)


class _Tuning(NamedTuple):
    simulations: int
    least_likely: float  # logits below the best: a move rarer than that is not tried
    prior_weight: float  # the chance of winning that one logit of the network's preference is worth
    smallest_stage: int = _WIDEST  # in simulations


# By the version of a scorer's features. champion-2's logits lie far apart even where its moves are
# nearly as good, so it gains more from trying unlikely moves than from more simulations.
_OF_SCORERS = {1: _Tuning(480, 4.5, 0.004), 2: _Tuning(120, 14.0, 0.001)}
# A stage takes some forty calls to torch, and each has a fixed cost.
_IN_TORCH = _Tuning(36, 6.0, 0.002, smallest_stage=64)


class _Race:
    """Successive halving among the moves of one decision."""

    def __init__(self, seen: Seen, found: Favourites, tuning: _Tuning) -> None:
        """Of one row."""
        is_tried = found.logits > -tuning.least_likely
        self._seen, self.memory, self.plans = seen, found.memories, found.plans[is_tried]
        self._prior_weight, self._priors = tuning.prior_weight, found.logits[is_tried]
        self._left = np.arange(len(self.plans))  # the best first
        halvings = (len(self.plans) - 1).bit_length()
        stages = max(min(halvings, tuning.simulations // tuning.smallest_stage), 1)
        widths = [-(-len(self.plans) // 2**stage) for stage in range(stages)]
        self._ends = np.cumsum([0, *(tuning.simulations // (stages * each) for each in widths)])
        self._worlds_met, self._stage = np.zeros(len(self.plans), int), 0
        self._seeds = np.zeros(0, np.int64)

    def begin(self, stream: Array) -> None:
        self._seeds = np.zeros(self._ends[-1], np.int64)
        self._chances = np.zeros((len(self.plans), len(self._seeds), SEATS))
        _draw_seeds(stream, self._seeds)

    @property
    def is_on(self) -> bool:
        return bool(self._ends[self._stage] < len(self._seeds))

    def trial(self) -> Trial:
        seeds = self._seeds[slice(*self._ends[self._stage : self._stage + 2])]
        return Trial(self._seen, self.memory, self.plans[self._left], seeds)

    def finish_stage(self, chances: Array) -> None:
        left, (first, end) = self._left, self._ends[self._stage : self._stage + 2]
        self._chances[left, first:end], self._worlds_met[left] = chances, end
        scores = self._chances[left, :end, 0].mean(axis=1) + self._prior_weight * self._priors[left]
        self._left = left[np.argsort(-scores, kind="stable")[: (len(left) + 1) // 2]]
        self._stage += 1

    def action(self, temperature: float, stream: Array) -> int:
        if not temperature or len(self.plans) == 1:
            return int(self.plans[self._left[0], 0])
        _draw_seeds(stream, seed := np.zeros(1, np.int64))
        noise = np.random.default_rng(seed).gumbel(size=len(self.plans))
        return int(self.plans[(self.logits() / temperature + noise).argmax(), 0])

    def win_chances(self) -> Array:
        return np.asarray(self._chances[self._left[0]].mean(axis=0))

    def values(self) -> Array:
        """A move that was dropped early is measured against the best, in the worlds both met."""
        own, best = self._chances[:, :, 0], self._chances[self._left[0], :, 0]
        gaps = own.sum(axis=1) - best.cumsum()[self._worlds_met - 1]
        return np.asarray(best.mean() + gaps / self._worlds_met)

    def logits(self) -> Array:
        """The network's, moved by what was found. The best move has the highest."""
        logits = self._priors + self.values() / self._prior_weight
        return np.asarray(logits - logits.max())

    def noise(self) -> Array:
        """The standard error of each move's gap to the best. The moves pool their variance."""
        own, best = self._chances[:, :, 0], self._left[0]
        gaps = [(own[move] - own[best])[:met] for move, met in enumerate(self._worlds_met)]
        del gaps[best]
        squares, freedom = sum(len(each) * each.var() for each in gaps), sum(map(len, gaps))
        return np.asarray(np.sqrt(squares / max(freedom - len(gaps), 1) / self._worlds_met))

    def improved_policy(self, plans: Array, logits: Array) -> Array:
        """By action id, given all the moves that the network considers, and their logits.

        As in regularised policy optimisation (Grill et al. 2020), values shift the prior as far as
        the evidence warrants. The moves tried share their probability by a softmax of their scores,
        whose temperature is the noise. Nothing was learned of the others, so they keep theirs.
        """
        scale = np.hypot(self.noise() / self._prior_weight, 1)  # with no noise, as `logits`
        odds = np.exp(np.maximum(self.logits() / scale, -_MOST_CERTAIN))
        priors, is_move = np.exp(self._priors, dtype=float), logits > -np.inf
        # Mixed offers may begin with the same card, so their shares are added up.
        policy = np.bincount(plans[is_move, 0], np.exp(logits[is_move], dtype=float), ACTIONS)
        np.add.at(policy, self.plans[:, 0], priors.sum() * odds / odds.sum() - priors)
        return np.asarray(policy / policy.sum())


class SearchAgent(NetworkAgent):
    def __init__(
        self,
        evaluator: NetworkAgent,
        seed: int | None = None,
        temperature: float = 0.0,
        simulations: int | None = None,
    ) -> None:
        super().__init__(seed, temperature)
        self.evaluator, self.events_length = evaluator, evaluator.events_length
        self.is_compiled, self.memory_size = evaluator.is_compiled, evaluator.memory_size
        self._tuning = _IN_TORCH
        if isinstance(evaluator, ScorerAgent):
            self._tuning = _OF_SCORERS[evaluator.features_version]
        if simulations is not None:
            self.simulations = simulations

    @property
    def simulations(self) -> int:
        """The most lines of play that a decision tries, over all its moves."""
        return self._tuning.simulations

    @simulations.setter
    def simulations(self, count: int) -> None:
        count = checks.integer("simulations", count, _FEWEST_SIMULATIONS, _MOST_SIMULATIONS)
        self._tuning = self._tuning._replace(simulations=count)

    @property
    def is_deterministic(self) -> bool:
        return False

    @property
    def network(self) -> Any:
        return self.evaluator.network

    def load_weights(self, tensors: Tensors) -> None:
        self.evaluator.load_weights(tensors)

    def favourites(self, *arguments: Any, **named: Any) -> Favourites:
        return self.evaluator.favourites(*arguments, **named)

    def seated(self, batch: GameBatch) -> Seated:
        return _Seats(self, batch)

    def choose_with(self, seen: Seen, rows: Array, memories: Array, actions: Array) -> Array:
        after = memories.copy()
        for index, race in enumerate(self._races(seen, rows, memories, self._stream)):
            actions[rows[index]] = race.action(self.temperature, self._stream)
            after[index] = race.memory
        return after

    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None, events: Any = None
    ) -> Analysis:
        """It leaves its random numbers as they are, so that `act` then finds the same."""
        views, masks, *_ = seen = self.seen(observations, action_masks, house, events)
        rows, memories = np.arange(len(views)), self.memories(len(views))
        probabilities, values = np.zeros(masks.shape), np.full((len(views), ACTIONS), np.nan)
        chances = np.zeros((len(views), SEATS), np.float32)
        races = self._races(seen, rows, memories, self._stream.copy(), tries_all=True)
        priors = self._priors(seen, memories)
        for row, race in enumerate(races):
            probabilities[row] = race.improved_policy(*next(priors))
            chances[row] = race.win_chances()
            np.fmax.at(values[row], race.plans[:, 0], race.values().clip(0, 1))
        return Analysis(probabilities, chances, values)

    def _priors(self, seen: Seen, memories: Array) -> Iterator[tuple[Array, Array]]:
        """For each row, every move that the network considers, and their logits."""
        for first in range(0, len(memories), step := self.rows_at_once):
            rows = np.arange(first, min(first + step, len(memories)))
            found = self.evaluator.favourites(seen, rows, memories[rows], ACTIONS)
            yield from zip(found.plans, found.logits, strict=True)

    def _races(
        self, seen: Seen, rows: Array, memories: Array, stream: Array, tries_all: bool = False
    ) -> Iterator[_Race]:
        """Many decisions run side by side, so that a torch network gets large batches."""
        lookahead = Lookahead(self.evaluator, finds_wins=False)
        at_once = max(_SIMULATIONS_AT_ONCE // self.simulations, 1)
        spare_stream = ~stream  # for moves without a rival, which `act` does not try
        for first in range(0, len(rows), at_once):
            some = slice(first, first + at_once)
            found = self.evaluator.favourites(seen, rows[some], memories[some], _WIDEST)
            races = [
                _Race(Seen(*(it[row : row + 1] for it in seen)), Favourites(*own), self._tuning)
                for row, *own in zip(rows[some], *found, strict=True)
            ]
            for race in races:
                if len(race.plans) > 1 or tries_all:
                    race.begin(stream if len(race.plans) > 1 else spare_stream)
            while running := [race for race in races if race.is_on]:
                results = lookahead.try_plans([race.trial() for race in running])
                for race, result in zip(running, results, strict=True):
                    race.finish_stage(result.chances)
            yield from races


class _Seats:
    def __init__(self, agent: SearchAgent, batch: GameBatch) -> None:
        self._agent, self._batch = agent, batch
        keep_events(batch, agent.events_length)
        self._memories = np.zeros((len(batch), SEATS, agent.memory_size), np.float32)

    def sit_down(self, games: Array, seats: Array) -> None:
        self._memories[games, seats] = 0

    def choose(self, games: Array, actions: Array) -> None:
        seats = games, self._batch.actors[games]
        seen = Seen.at(self._batch, games, self._agent.events_length)
        self._memories[seats] = self._agent.choose_with(seen, games, self._memories[seats], actions)


@kernel
def _draw_seeds(stream: Array, seeds: Array) -> None:
    for index in range(len(seeds)):
        seeds[index] = below(stream, 0, 1 << 22) << 22 | below(stream, 0, 1 << 22)
