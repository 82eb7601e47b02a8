"""Look-ahead over sampled hidden cards, whose evaluator is any network that gives win chances.

The network's likeliest moves are each tried in the same sampled worlds, with the same dice. From
there the network plays every seat, from that seat's own observation, for a turn or a round; its
estimate of the chance of winning is the result. A race decides which moves meet more worlds.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import Seated, keep_events
from katan_env.support import Array, checks

from ..lookahead.playouts import Lookahead
from ..lookahead.races import AdaptiveRace, Halving, HalvingRace, Race
from ..networks.agent import Analysis, Favourites, NetworkAgent, Seen
from ..networks.architecture import Tensors

YARDSTICKS = {"champion-1": Halving(480, 4.5, 0.004), "champion-2": Halving(120, 14.0, 0.001)}
_MOST_SIMULATIONS, _SIMULATIONS_AT_ONCE, _MOST_RACES = 100_000, 2**14, 1024


class SearchAgent(NetworkAgent):
    """A memory starts each simulation as the seat has it, and the rivals' start empty."""

    def __init__(
        self,
        evaluator: NetworkAgent,
        halving: Halving | None,
        seed: int | None = None,
        temperature: float = 0.0,
        simulations: int | None = None,
    ) -> None:
        super().__init__(seed, temperature)
        self.evaluator, self.events_length = evaluator, evaluator.events_length
        self.is_compiled, self.memory_size = evaluator.is_compiled, evaluator.memory_size
        self._halving, self._kind = halving, HalvingRace if halving else AdaptiveRace
        usual = halving.simulations if halving else AdaptiveRace.SIMULATIONS
        self.simulations = usual if simulations is None else simulations

    @property
    def simulations(self) -> int:
        """The work for a mean decision, from 1 to 100,000, as about so many playouts of a round.

        A close decision with high stakes gets much more, and a clear one none. With `champion-1`
        and `champion-2`, every open decision gets this many, and it is at least 18.
        """
        return self._simulations

    @simulations.setter
    def simulations(self, count: int) -> None:
        fewest = self._kind.FEWEST_SIMULATIONS
        self._simulations = checks.integer("simulations", count, fewest, _MOST_SIMULATIONS)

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
        for row, race in enumerate(races):
            probabilities[row] = race.improved_policy()
            chances[row] = race.win_chances()
            np.fmax.at(values[row], race.plans[:, 0], race.values().clip(0, 1))
        return Analysis(probabilities, chances, values)

    def _races(
        self, seen: Seen, rows: Array, memories: Array, stream: Array, tries_all: bool = False
    ) -> Iterator[Race]:
        """Many decisions run side by side, so that a torch network gets large batches."""
        lookahead = Lookahead(
            self.evaluator, draws=not self._halving, trades_later=bool(self._halving)
        )
        at_once = min(max(_SIMULATIONS_AT_ONCE // self.simulations, 1), _MOST_RACES)
        spare_stream = ~stream  # for moves without a rival, which `act` does not try
        for first in range(0, len(rows), at_once):
            some = slice(first, first + at_once)
            count = ACTIONS if tries_all else self._kind.FAVOURITES
            found = self.evaluator.favourites(seen, rows[some], memories[some], count)
            races = [
                self._race(Seen(*(it[row : row + 1] for it in seen)), Favourites(*own))
                for row, *own in zip(rows[some], *found, strict=True)
            ]
            for race in races:
                if len(race.plans) > 1 or tries_all:
                    race.begin(stream if len(race.plans) > 1 else spare_stream, tries_all)
            while running := [race for race in races if race.is_on]:
                results = lookahead.try_plans([race.trial() for race in running], running[0].rounds)
                for race, result in zip(running, results, strict=True):
                    race.finish_stage(result.chances)
            yield from races

    def _race(self, seen: Seen, found: Favourites) -> Race:
        if self._halving:
            return HalvingRace(seen, found, self.simulations, self._halving)
        return AdaptiveRace(seen, found, self.simulations, self.evaluator.judges_waiting)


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
