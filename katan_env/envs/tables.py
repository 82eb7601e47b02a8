"""Many games, in each of which a learner has one seat and opponents play the others."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..batch.batch import GameBatch, arrays_of, place_games
from ..batch.own_reward import STATE_BYTES
from ..engine.action_ids import ACTIONS
from ..engine.calls import deal_all, seed_after
from ..engine.components import NOBODY
from ..engine.state import STATE
from ..errors import InvalidPosition, KatanError, NotReset
from ..options import make_template
from ..support import checks
from ..support.arrays import Array
from .common import ENDS_TOO_SOON, IDLE_MASK, ILLEGAL_ACTION_POLICIES, split_options, states_at
from .opponents import Opponents
from .random_moves import pick_each

_MOST_FRUITLESS_GAMES = 100


class Sight(NamedTuple):
    """What the learner is shown, with a row for each of some games."""

    observations: Array
    points: Array
    winners: Array


class Ending(NamedTuple):
    game: int
    sight: Sight
    mask: Array


class Outcome:
    """What the moves between two of the learner's decisions add up to, by game."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts  # false for a game that has begun since the learner's last move
        self.rewards = np.zeros(len(counts))
        self.terminated, self.truncated, self.was_replaced = np.zeros((3, len(counts)), bool)
        self.endings: list[Ending] = []  # of the games that were restarted at once
        self.deals = np.zeros(len(counts), np.int64)


class Tables:
    """With `restarts_at_once`, a new game follows an old one in the step that ends it.

    Otherwise the old one stays, with `is_over` set, until the next `play` or `start`.
    """

    def __init__(
        self,
        count: int,
        options: Mapping[str, Any],
        *,
        opponents: Any,
        seat: int,
        on_illegal: str,
        threads: int,
        max_episode_steps: int | None,
        restarts_at_once: bool,
    ) -> None:
        self._options, settings = split_options(options)
        self._batch_options = {**self._options, **settings, "threads": threads, "restart": False}
        self._players = GameBatch(1, seed=0, **self._batch_options).rewards.shape[1]
        self._template = make_template(self._options)
        self.seat = checks.integer("seat", seat, 0, self._players - 1)
        self.opponents = Opponents(opponents, self._players, self.seat, count)
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        self._max_steps = (
            checks.MAX_SEED
            if max_episode_steps in (None, -1)  # Gymnasium's two ways to say that there is no limit
            else checks.integer("max_episode_steps", max_episode_steps, 1)
        )
        self._restarts_at_once = restarts_at_once
        self._batch: GameBatch | None = None
        self._has_failed = False
        self.is_over, self._is_from_position = np.zeros((2, count), bool)
        self._steps, self._streams = np.zeros(count, np.int64), np.zeros(count, np.uint64)
        self.shared_seed: int | None = None
        """While this is set, all the random moves come from its one stream."""

    @property
    def has_started(self) -> bool:
        return self._batch is not None

    @property
    def batch(self) -> GameBatch:
        if self._batch is None:
            raise NotReset("call reset() for all the games first")
        return self._batch

    def next_seeds(self, games: Array) -> list[int]:
        """The seeds of the games that follow these."""
        if self._batch is None:
            return [checks.seed_or_random(None) for _ in games]
        return [seed_after(seed) for seed in self._batch.seeds[games].tolist()]

    def start(
        self,
        games: Array,
        seeds: Sequence[int],
        positions: Sequence[object],
        shared_seed: int | None = None,
    ) -> None:
        """Begin these games, in rising order, each with a seed and with a position or None."""
        count, states = len(self.is_over), self._dealt(seeds)
        for row, position in enumerate(positions):
            if position is not None:
                given = states_at(position, seeds[row], self._options, self._players)
                states.view(STATE_BYTES)[row : row + 1] = np.frombuffer(given, STATE_BYTES)
        if len(games) == count:
            self._batch = GameBatch(count, seed=shared_seed or 0, **self._batch_options)
        else:
            self._check_sound()
        self._has_failed, self.shared_seed = True, shared_seed
        if len(games) == count:
            self.opponents.reseed(seeds[0] if shared_seed is None else shared_seed)
        self._place(games, states)
        self._is_from_position[games] = [position is not None for position in positions]
        self._let_rivals_play(Outcome(np.zeros(count, bool)))
        self._has_failed = False

    def replace_opponents(self, lineups: Sequence[Any], games: list[int]) -> None:
        self.opponents.replace(lineups, games)
        if self._batch is not None and games:
            seeds, has_failed, self._has_failed = self._batch.seeds[games], self._has_failed, True
            self.opponents.reseed(int(seeds[0]), games)
            self.opponents.sit_down(games, seeds.tolist())
            self._has_failed = has_failed

    def play(self, actions: Any) -> Outcome:
        """The learner's move in each game, then the rivals'. A game that was over begins anew."""
        batch, was_over = self._check_sound(), self.is_over.copy()
        outcome = Outcome(~was_over)
        actions = checks.integers("actions", actions, len(batch))
        actions[was_over] = 0
        if self._on_illegal == "replace" and ((actions >= 0) & (actions < ACTIONS)).all():
            is_legal = batch.action_masks[np.arange(len(batch)), actions] != 0
            outcome.was_replaced = ~(is_legal | was_over)
            actions[outcome.was_replaced] = self._at_random(outcome.was_replaced.nonzero()[0])
        batch.step(actions, outcome.counts)
        self._has_failed = True
        self._steps += 1
        is_late = outcome.counts & (self._steps >= self._max_steps)
        self._take_note(outcome)
        self._deal_next(was_over.nonzero()[0], outcome)
        self._let_rivals_play(outcome)
        if is_late.any():
            outcome.truncated |= is_late
            self._close(is_late & outcome.counts, outcome)
            self._let_rivals_play(outcome)
        self._has_failed = False
        return outcome

    def look(self, games: Array | None = None) -> Sight:
        batch, rows = self.batch, slice(None) if games is None else games
        observations, has_ended = batch.observations[rows], batch.actors[rows] == NOBODY
        standings = batch.standings()
        points = standings.public_points[rows, self.seat]
        if has_ended.any():
            chosen = np.zeros(len(batch), bool)
            chosen[rows] = has_ended
            observations = observations.copy()
            observations[has_ended] = batch.observe(self.seat, chosen)
            points[has_ended] = standings.points[chosen, self.seat]
        winners = arrays_of(batch).states["winner"][rows].astype(np.int64)
        return Sight(observations, points, winners)

    def masks(self, games: Array | None = None) -> Array:
        batch, rows = self.batch, slice(None) if games is None else games
        masks = batch.action_masks[rows].copy()
        masks[batch.actors[rows] == NOBODY] = IDLE_MASK
        return masks

    def _check_sound(self) -> GameBatch:
        if self._has_failed:
            raise NotReset("an opponent or a position failed: call reset() for all the games")
        return self.batch

    def _let_rivals_play(self, outcome: Outcome) -> None:
        batch = self.batch
        while len(waiting := ((batch.actors != self.seat) & ~self.is_over).nonzero()[0]):
            if NOBODY in batch.actors[waiting]:  # one that ended with no decision at all
                self._close((batch.actors == NOBODY) & ~self.is_over, outcome)
            else:
                self.opponents.play(batch, waiting, self._at_random)
                self._take_note(outcome)

    def _take_note(self, outcome: Outcome) -> None:
        batch = self.batch
        outcome.rewards += batch.rewards[:, self.seat] * outcome.counts
        if (ended := batch.terminated | batch.truncated).any():
            outcome.terminated |= batch.terminated & outcome.counts
            outcome.truncated |= batch.truncated & outcome.counts
            self._close(ended, outcome)

    def _close(self, ended: Array, outcome: Outcome) -> None:
        """A game in which the learner never moved is no episode, and gives way to the next."""
        episodes = ended & outcome.counts
        if (ended & ~episodes & self._is_from_position).any():
            raise InvalidPosition(ENDS_TOO_SOON)
        outcome.counts &= ~ended
        if self._restarts_at_once:
            games = episodes.nonzero()[0]
            sights = map(Sight._make, zip(*self.look(games), strict=True))
            outcome.endings += map(Ending, games.tolist(), sights, self.masks(games))
        else:
            self.is_over |= episodes
        self._deal_next((ended & ~self.is_over).nonzero()[0], outcome)

    def _deal_next(self, games: Array, outcome: Outcome) -> None:
        if not len(games):
            return
        outcome.deals[games] += 1
        if outcome.deals.max() > _MOST_FRUITLESS_GAMES:
            raise KatanError("games are truncated before the learner has anything to decide")
        self._place(games, self._dealt(self.next_seeds(games)))

    def _dealt(self, seeds: Sequence[int]) -> Array:
        states = np.zeros(len(seeds), STATE)
        deal_all(states, self._template, np.array(seeds, np.int64))
        return states

    def _place(self, games: Array, states: Array) -> None:
        chosen = np.zeros(len(self.is_over), bool)
        chosen[games] = True
        place_games(self.batch, chosen, states)
        self.is_over[games] = self._is_from_position[games] = False
        self._steps[games], self._streams[games] = 0, states["seed"]
        self.opponents.sit_down(games.tolist(), states["seed"].tolist())

    def _at_random(self, games: Array) -> Array:
        if self.shared_seed is not None:
            return self.batch.random_actions()[games]
        actions = np.empty(len(games), np.int64)
        pick_each(arrays_of(self.batch).states, self._streams, games, actions)
        return actions
