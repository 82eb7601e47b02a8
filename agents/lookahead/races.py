"""How the moves of one decision share the simulations, and what the search then believes."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from katan_env.internal.compiler import kernel
from katan_env.internal.engine import ACTIONS, KIND_OF, SEATS, Kind, below
from katan_env.support import Array

from ..networks.agent import Favourites, Seen
from .beliefs import Prior, worth_of_looking
from .playouts import Trial

_IS_PROPOSAL = np.isin(KIND_OF, (Kind.OFFER, Kind.GIVE))
_WORTH_OF_A_PEEK = 40  # for its cost, where that of a round's playout is 1
_WEIGHT_OF_A_PEEK = 3  # what is expected after one weighs so many times as much as before
_PROBIT = 1.7  # logits for each standard deviation
_MOST_CERTAIN = 10.0  # logits between two moves tried: even a sure gap may be a forecast's error


class Race(ABC):
    """The moves meet the same worlds, in stages. After each stage, some drop out."""

    rounds = 1  # that the next stage's playouts last
    _peeks = 0  # the worlds of a first stage, in which only this turn is played
    _forecast_worlds = 1  # that the best move must have met, for `win_chances`

    def __init__(self, seen: Seen, found: Favourites, tried: Array, ends: list[int]) -> None:
        """Of one row. `ends` counts the worlds that are done after each stage."""
        self._seen, self._found, self.memory = seen, found, found.memories
        self.plans, self._priors = found.plans[tried], found.logits[tried]
        self._left = np.arange(len(self.plans))  # the best first
        self._worlds_met, self._stage = np.zeros(len(self.plans), int), 0
        self._ends, self._seeds, self._forecasts = [0, *ends], np.zeros(0, np.int64), False

    @abstractmethod
    def _survivors(self, results: Array) -> Array:
        """The moves to go on with, best first, given the results of those left."""

    @abstractmethod
    def logits(self) -> Array:
        """The network's, moved by what was found. The best move's is 0."""

    def begin(self, stream: Array, forecasts: bool = False) -> None:
        self._seeds, self._forecasts = np.zeros(self._ends[-1], np.int64), forecasts
        self._chances = np.zeros((len(self.plans), len(self._seeds), SEATS))
        _draw_seeds(stream, self._seeds)

    @property
    def is_on(self) -> bool:
        done = self._ends[self._stage]
        is_open = len(self._left) > 1 or (self._forecasts and done < self._forecast_worlds)
        return is_open and done < len(self._seeds)

    def trial(self) -> Trial:
        seeds = self._seeds[slice(*self._ends[self._stage : self._stage + 2])]
        return Trial(self._seen, self.memory, self.plans[self._left], seeds)

    def finish_stage(self, chances: Array) -> None:
        left, (first, end) = self._left, self._ends[self._stage : self._stage + 2]
        self._chances[left, first:end], self._worlds_met[left] = chances, end
        self._left, self._stage = self._survivors(self._chances[left, :end, 0]), self._stage + 1

    def action(self, temperature: float, stream: Array) -> int:
        if not temperature or len(self.plans) == 1:
            return int(self.plans[self._left[0], 0])
        _draw_seeds(stream, seed := np.zeros(1, np.int64))
        noise = np.random.default_rng(seed).gumbel(size=len(self.plans))
        return int(self.plans[(self.logits() / temperature + noise).argmax(), 0])

    def win_chances(self) -> Array:
        worlds = slice(self._peeks, self._worlds_met.max())
        return np.asarray(self._chances[self._left[0], worlds].mean(axis=0))

    def values(self) -> Array:
        """A move that was dropped early is measured against the best, in the worlds both met."""
        own, met = self._chances[:, :, 0], self._worlds_met
        gaps = own.sum(axis=1) - own[self._left[0]].cumsum()[met - 1]
        return np.asarray(self.win_chances()[0] + gaps / met)

    def policy_logits(self) -> Array:
        return self.logits()

    def improved_policy(self) -> Array:
        """By action id, if the race was given all the moves that the network considers.

        As in regularised policy optimisation (Grill et al. 2020), values shift the prior as far as
        the evidence warrants. Nothing was learned of the untried moves, so they keep their share.
        """
        plans, logits, *_ = self._found
        odds = np.exp(np.maximum(self.policy_logits(), -_MOST_CERTAIN))
        priors, is_move = np.exp(self._priors, dtype=float), logits > -np.inf
        # Mixed offers may begin with the same card, so their shares are added up.
        policy = np.bincount(plans[is_move, 0], np.exp(logits[is_move], dtype=float), ACTIONS)
        np.add.at(policy, self.plans[:, 0], priors.sum() * odds / odds.sum() - priors)
        return np.asarray(policy / policy.sum())


class AdaptiveRace(Race):
    """A move stays in while more worlds are expected to gain more than they cost.

    So close moves get more simulations than clear ones, and high stakes more than low. If the race
    `peeks`, its first stage plays only this turn, which shows most of a gain at little cost.
    """

    FEWEST_SIMULATIONS, SIMULATIONS, FAVOURITES = 1, 40, 32
    _MOST_MOVES, _MOST_PROPOSALS = 8, 4

    def __init__(self, seen: Seen, found: Favourites, simulations: int, peeks: bool) -> None:
        # Offers are so many that they would crowd out building, accepting and declining.
        is_move = found.logits[: self.FAVOURITES] > -np.inf
        is_proposal = is_move & _IS_PROPOSAL[found.plans[: self.FAVOURITES, 0]]
        is_move &= ~is_proposal | (is_proposal.cumsum() <= self._MOST_PROPOSALS)
        moves = np.flatnonzero(is_move)[: min(5 + simulations // 8, self._MOST_MOVES)]
        self._prior = prior = Prior.at(seen, found.win_chances)
        # The gain that a world must promise. This and the counts were fitted to a decision's cost.
        scale = max(8.5e-3 * simulations**-0.74, 5.5e-4) if peeks else 2.4e-3
        self._price = scale * simulations**-1.12
        expected = prior.gains(found.logits[moves])
        worth = worth_of_looking(expected, prior.swing / prior.weight**0.5, prior.weight)
        is_tried = self._pays(worth * (_WORTH_OF_A_PEEK if peeks else 1))
        self._expected, self.rounds = expected[is_tried], 0 if peeks else 1
        self._logits, self._weight = self._expected / prior.logit_worth, prior.weight
        self._peeks = round(2.3 * min(prior.weight, 8) ** 0.5 * simulations**0.3) * peeks
        first = max(round(simulations**0.5 / 2), 1)
        ends = [first << stage for stage in range((8 * simulations // first).bit_length())]
        ends = [self._peeks + each for each in ([0] * peeks + ends)]
        self._forecast_worlds = self._peeks + 4 * first
        super().__init__(seen, found, moves[is_tried], ends)

    def _pays(self, worth: Array) -> Array:
        """Whether each move is worth more worlds. The first, which leads, always is."""
        return np.append(True, worth[1:] > self._price)

    def _survivors(self, results: Array) -> Array:
        peeks, results = np.hsplit(results, [self._peeks])
        if not self.rounds:
            self._expected = self._prior.peeked(self._expected, peeks - peeks[0])
            self.rounds, self._weight = 1, _WEIGHT_OF_A_PEEK * self._weight
        expected, worlds = self._expected[self._left], results.shape[1]
        order = np.argsort(-(results.sum(axis=1) + self._weight * expected), kind="stable")
        left, results, expected = self._left[order], results[order], expected[order]
        prior = Prior(self._prior.swings(peeks[order] - peeks[order[0]]), self._weight)
        gains, doubts = prior.updated(expected - expected[0], results - results[0])
        noise = doubts * (worlds / (prior.weight + worlds)) ** 0.5
        self._logits[left] = gains / np.hypot(self._prior.logit_worth, noise / _PROBIT)
        return np.asarray(left[self._pays(worth_of_looking(gains, doubts, prior.weight + worlds))])

    def logits(self) -> Array:
        """Softened by the sampling error of each gain."""
        return np.asarray(self._logits)


class Halving(NamedTuple):
    """The fixed schedule with which a yardstick keeps playing the same games."""

    simulations: int
    least_likely: float  # logits below the best: a move rarer than that is not tried
    logit_worth: float  # in win chance


class HalvingRace(Race):
    """Successive halving: each stage has as many simulations, and drops the worse half."""

    FEWEST_SIMULATIONS, FAVOURITES = 18, 6  # the fewest give each move one in each stage

    def __init__(self, seen: Seen, found: Favourites, simulations: int, halving: Halving) -> None:
        tried = np.flatnonzero(found.logits[: self.FAVOURITES] > -halving.least_likely)
        stages, self._logit_worth = max((len(tried) - 1).bit_length(), 1), halving.logit_worth
        widths = [-(-len(tried) // 2**stage) for stage in range(stages)]
        ends = np.cumsum([simulations // (stages * each) for each in widths])
        super().__init__(seen, found, tried, ends.tolist())

    def _survivors(self, results: Array) -> Array:
        scores = results.mean(axis=1) + self._logit_worth * self._priors[self._left]
        return self._left[np.argsort(-scores, kind="stable")[: (len(scores) + 1) // 2]]

    def logits(self) -> Array:
        logits = self._priors + self.values() / self._logit_worth
        return np.asarray(logits - logits.max())

    def policy_logits(self) -> Array:
        """Softened by the standard error of each gap to the best. The moves pool their variance."""
        own, best = self._chances[:, :, 0], self._left[0]
        gaps = [(own[move] - own[best])[:met] for move, met in enumerate(self._worlds_met)]
        del gaps[best]
        squares, freedom = sum(len(each) * each.var() for each in gaps), sum(map(len, gaps))
        noise = np.sqrt(squares / max(freedom - len(gaps), 1) / self._worlds_met)
        return np.asarray(self.logits() / np.hypot(noise / self._logit_worth, 1))


@kernel
def _draw_seeds(stream: Array, seeds: Array) -> None:
    for index in range(len(seeds)):
        seeds[index] = below(stream, 0, 1 << 22) << 22 | below(stream, 0, 1 << 22)
