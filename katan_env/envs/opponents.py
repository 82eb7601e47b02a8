"""The other seats of a single-seat environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..batch.kernels import derive_seeds
from ..engine.components import NOBODY
from ..engine.legal import random_legal
from ..jit.compiler import kernel
from ..seating.asking import Seated, Seating, seat
from ..seating.players import can_act, has_memory, name_of, reseed, unwrapped
from ..support import Array, KatanError, WrongType, checks


class Opponents:
    """Who plays the rivals' seats in each of several games. `None` stands for `at_random`."""

    def __init__(self, given: Any, batch: GameBatch, players: int, learner: int) -> None:
        self._batch, self.at_random, self._seating = batch, RandomMoves(batch), Seating(batch, [])
        self._learner, self._rival_seats = learner, (learner + np.arange(1, players)) % players
        self._opponents: list[Any] = []  # in the order of the seating's players
        self._is_unseated = np.zeros(self._seating.lineups.shape, bool)
        self._actions = np.full(len(batch), NOBODY, np.int64)
        self.given: list[Any] = [None] * len(batch)
        self.replace([given] * len(batch), range(len(batch)))

    def replace(self, lineups: Sequence[Any], games: Sequence[int]) -> None:
        """A lineup is one opponent for all rivals, or one for each, clockwise from the learner."""
        seats, indices = self._rival_seats, self._seating.lineups.copy()
        distinct = {id(given): given for given in lineups}
        rivals = {key: _read_lineup(given, len(seats) + 1) for key, given in distinct.items()}
        newcomers = [rival for lineup in rivals.values() for rival in lineup]
        known = list({id(each): each for each in [*self._opponents, *newcomers]}.values())
        seated = [*self._seating.players, *map(self._seated, known[len(self._opponents) :])]
        index_of = {id(each): index for index, each in enumerate(known)}
        rows = {key: [index_of[id(rival)] for rival in lineup] for key, lineup in rivals.items()}
        for game, given in zip(games, lineups, strict=True):
            indices[game, seats], self.given[game] = rows[id(given)], given
        self._is_unseated |= indices != self._seating.lineups
        # Let go of those who no longer play: a long curriculum would pile up their networks.
        playing, self._seating.lineups[:, seats] = np.unique(indices[:, seats], return_inverse=True)
        self._opponents = [known[index] for index in playing]
        self._seating.players = [seated[index] for index in playing]
        self._are_all_random = self._seating.players == [self.at_random]

    def _seated(self, opponent: Any) -> Seated:
        if opponent is None:
            return self.at_random
        return seat(opponent, self._batch, f"{name_of(unwrapped(opponent))} as an opponent")

    def reseed(self, seed: int, games: Sequence[int] | None = None) -> None:
        """Of all opponents, or of those in these games."""
        seeds = derive_seeds(seed, len(self._opponents)).tolist()
        for index, opponent in enumerate(self._opponents):
            if games is None or index in self._seating.lineups[games]:
                reseed(opponent, seeds[index])

    def sit_down(self, games: Array, are_new: bool) -> None:
        """In games that go on, an opponent that keeps its seat keeps its memory too."""
        lineups = self._seating.lineups[games]
        self._seating.sit_down(games, lineups, are_new or self._is_unseated[games])
        self._is_unseated[games] = False

    def play(self) -> bool:
        """One decision in each game that waits for a rival. Returns False if none does."""
        seating, actions = self._seating, self._actions
        if self._are_all_random:  # sorting the games by player would take as long as the move
            states, streams = arrays_of(self._batch).states, self.at_random.streams
            is_any_due = _pick_for_rivals(states, streams, self._learner, seating.is_due, actions)
        else:
            is_any_due = seating.choose(actions)
        if is_any_due:
            self._batch._step(actions, seating.is_due)
        return is_any_due


def _read_lineup(given: Any, players: int) -> list[Any]:
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    rivals = list(given) if is_list else [given] * (players - 1)
    if len(rivals) != players - 1:
        raise KatanError(f"{players} players need {players - 1} opponents, not {len(rivals)}")
    for rival in rivals:
        if isinstance(rival, str):
            raise WrongType(f"opponents are agents, not names: use katan_agents.load({rival!r})")
        if not (rival is None or can_act(rival) or has_memory(rival)):
            raise WrongType(f"an opponent is an agent or a function, not {checks.brief(rival)}")
    return rivals


class RandomMoves(Seated):
    """They depend on their own game alone, whatever else is in the batch."""

    def __init__(self, batch: GameBatch) -> None:
        self._batch, self.streams = batch, np.zeros(len(batch), np.uint64)

    def choose(self, games: Array, actions: Array) -> None:
        _pick_each(arrays_of(self._batch).states, self.streams, games, actions)


@kernel
def _pick_each(states: Array, streams: Array, games: Array, actions: Array) -> None:
    for game in games:
        actions[game] = random_legal(states[game], streams, game)


@kernel
def _pick_for_rivals(
    states: Array, streams: Array, learner: int, is_due: Array, actions: Array
) -> bool:
    """Wherever another seat is to act, which it notes in `is_due`. Returns whether any is."""
    is_any_due = False
    for game in range(len(states)):
        is_due[game] = states[game].actor != learner and states[game].actor != NOBODY
        if is_due[game]:
            actions[game] = random_legal(states[game], streams, game)
            is_any_due = True
    return is_any_due
