"""Playing a rollout: some steps of many games, with the learners and the pool at the tables."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import NOBODY, SEATS, copy_states
from katan_env.internal.games import (
    Seating,
    arrays_of,
    one_way_seed,
    place_games,
    seat,
    standings_of,
    states_of,
)
from katan_env.support.arrays import Array

from ..lookahead.playouts import joined
from ..networks.policy import Computing, Policy, Standing
from ..registry import agent_for
from .advantages import WIN_OVER_LOSS, Outcomes, find_targets
from .curriculum import Dealer
from .lessons import Lessons, choose_lessons
from .luck import LUCK_SHAPE, measure_luck
from .pool import Draw, count_pairings
from .returns import NO_DECISION, Steps
from .task import Task


class Summary(NamedTuple):
    """What the log and the callbacks are told of one collector's rollout."""

    played: list[int]  # by learner, the decisions whose future is known
    candidates: float  # moves to choose from, on average
    dones: Array  # by step and game
    rewards: Array  # the same, for the seat that acted
    game_turns: Array  # of the games that ended
    truncated: int
    pairings: Array  # see `count_pairings`
    seconds: float


class Collector:
    def __init__(
        self,
        task: Task,
        tables: Sequence[Mapping[str, Any]],
        seed: Sequence[int],
        policies: Sequence[Policy] = (),
        device: str = "cpu",
        threads: int = 1,
        count_step: Callable[[], float] | None = None,
    ) -> None:
        """Without the learners' own policies, it makes some, and must be sent their weights.

        With `count_step`, a rollout ends when all collectors together have played enough. One on a
        slower core then plays fewer steps, and nobody waits for it.
        """
        settings = self._settings = task.settings
        self._task, self._device, self._random = task, device, np.random.default_rng(seed)
        self._policies = policies or task.policies(device)
        # Points that pay as they come teach faster, but a scorer forecasts them to the end.
        self._pays_at_end = task.pays_final_points and self._policies[0].worth is not None
        is_shaped = not (self._pays_at_end or task.reward)
        self._dealer = Dealer(tables, task.positions)
        self._batch = GameBatch(
            [self._dealer.deal(table, self._draw_seed()) for table in range(len(tables))],
            threads=threads,
            reward=task.reward,
            shaping=WIN_OVER_LOSS * settings.point_reward * is_shaped,
        )
        self._players = np.array([options["players"] for options in tables])
        self._count_step, self._steps_due = count_step, 0
        self._most_steps = settings.rollout_steps + settings.rollout_steps // 2 * bool(count_step)
        self._actors = [
            each.actor(self._batch, self._most_steps, self._draw_seed()) for each in self._policies
        ]
        self._seating, self._past_selves = Seating(self._batch, self._actors), list[Any]()
        for name, recipe in zip(settings.opponents, task.opponents, strict=True):
            # A user's bot must not be able to work out the games' seeds from its own.
            agent = recipe(one_way_seed(self._draw_seed()), Computing(device))
            self._seating.players.append(seat(agent, self._batch, name))
        self._is_seated = False

    def _draw_seed(self) -> int:
        return int(self._random.integers(2**63))

    def collect(self, pool: Draw | None) -> tuple[Summary, list[Lessons]]:
        """The lessons are by learner, and hold until the next rollout."""
        started = time.perf_counter()
        self._follow(pool)
        steps, outcomes, counts, game_turns = self._play()
        played = [actor.played() for actor in self._actors]
        firsts = np.cumsum(counts[-1]) - counts[-1]
        for each, first, totals in zip(played, firsts, counts.T, strict=True):
            times = np.repeat(np.arange(len(totals)), np.diff(totals, prepend=0))
            steps.decisions[times, each.games] = first + np.arange(len(times))
        targets = find_targets(self._task, steps, outcomes, played, self._pays_at_end)
        run_length = self._settings.memory_steps if self._policies[0].has_memory else 1
        share = self._settings.keep_share
        lessons = [
            choose_lessons(own, aims, steps, first, run_length, share, self._random)
            for own, aims, first in zip(played, targets, firsts, strict=True)
        ]
        summary = Summary(
            played=[int(each.is_known.sum()) for each in targets],
            candidates=sum(each.choices for each in played) / max(counts[-1].sum(), 1),
            dones=steps.terminated | steps.truncated,
            rewards=np.take_along_axis(outcomes.rewards, steps.actors[:, :, None], 2)[:, :, 0],
            game_turns=game_turns,
            truncated=int(steps.truncated.sum()),
            pairings=self._pairings,
            seconds=time.perf_counter() - started,
        )
        return summary, lessons

    def collect_to_send(
        self, standings: Sequence[Standing], pool: Draw | None
    ) -> tuple[Summary, list[Lessons]]:
        """For learners that are in another process."""
        for policy, standing in zip(self._policies, standings, strict=True):
            policy.follow(standing)
        summary, lessons = self.collect(pool)
        return summary, [each.compact() for each in lessons]

    def _follow(self, pool: Draw | None) -> None:
        """The pool only grows. A member keeps its seats and memories when its weights change."""
        past_selves, chances = pool or Draw((), np.zeros(0))
        self._chances: Array = chances
        self._pairings = np.zeros((len(self._chances), 2))
        for agent, member in zip(self._past_selves, past_selves, strict=False):
            agent.load_weights(member.tensors)
        for member in past_selves[len(self._past_selves) :]:
            temperature, computing = self._settings.pool_temperature, Computing(self._device)
            self._past_selves.append(agent_for(member, self._draw_seed(), temperature, computing))
            self._seating.players.append(seat(self._past_selves[-1], self._batch))
        if not self._is_seated:
            self._seat_players(np.arange(len(self._batch)))
            self._is_seated = True

    def _seat_players(self, games: Array) -> None:
        """Learners sit in turn round the table. The pool takes seats, but never all of them."""
        learners, random, shape = len(self._actors), self._random, (len(games), SEATS)
        lineups = np.zeros(shape, np.int64)
        if learners > 1:
            lineups = (
                np.arange(SEATS) + random.integers(learners, size=(len(games), 1))
            ) % learners
        if members := len(self._chances):
            is_pooled = random.random(shape) < self._settings.pool_share
            is_pooled[np.arange(len(games)), random.integers(self._players[games])] = False
            lineups[is_pooled] = learners + random.choice(members, is_pooled.sum(), p=self._chances)
        self._seating.sit_down(games, lineups)

    def _start_from_positions(self, games: Array) -> None:
        """The batch itself has begun these games anew, but from an empty board."""
        dealt = [states_of(self._dealer.deal(game, self._draw_seed())) for game in games.tolist()]
        place_games(self._batch, np.isin(np.arange(len(self._batch)), games), joined(dealt))

    def _note_pairings(self, games: Array) -> None:
        if members := len(self._chances):
            is_there = np.arange(SEATS) < self._players[games, None]
            lineups = np.where(is_there, self._seating.lineups[games], NOBODY)
            winners = self._batch.winners[games]
            self._pairings += count_pairings(lineups, winners, len(self._actors), members)

    def _play(self) -> tuple[Steps, Outcomes, Array, Array]:
        """Also gives each learner's count of decisions after each step, and the games' lengths."""
        batch, arrays = self._batch, arrays_of(self._batch)
        shape = (self._most_steps, len(batch))
        self._steps_due += self._settings.rollout_steps
        actors, winners = np.empty((2, *shape), np.int64)
        terminated, truncated = np.empty((2, *shape), bool)
        rewards, final_points = np.zeros((2, *shape, SEATS), np.float32)
        has_luck = self._settings.subtract_luck and self._policies[0].has_win_chances
        luck = np.zeros((*shape, *LUCK_SHAPE), np.float32) if has_luck else None
        counts, game_turns = np.zeros((shape[0], len(self._actors)), np.int64), []
        actions, before = np.zeros(len(batch), np.int64), copy_states(arrays.states)
        for actor in self._actors:
            actor.begin()
        for step in range(shape[0]):
            actors[step] = batch.actors
            self._seating.choose(actions)
            counts[step] = [actor.count for actor in self._actors]
            batch.step(actions)
            rewards[step, :, : batch.rewards.shape[1]], winners[step] = batch.rewards, batch.winners
            terminated[step], truncated[step] = batch.terminated, batch.truncated
            if luck is not None:
                measure_luck(before, arrays.states, arrays.finals, luck[step])
            if len(ended := (batch.terminated | batch.truncated).nonzero()[0]):
                finals = arrays.finals.take(ended)
                if self._pays_at_end:
                    final_points[step, ended] = standings_of(finals, SEATS).points
                game_turns += finals["turns"].tolist()
                self._note_pairings(ended)
                if self._task.positions:
                    self._start_from_positions(ended)
                    before = copy_states(arrays.states)
                self._seat_players(ended)
            if self._count_step and self._count_step() >= self._steps_due and 3 * step >= shape[0]:
                break
        done = slice(step + 1)
        decisions = np.full((done.stop, len(batch)), NO_DECISION)
        steps = Steps(decisions, actors[done], terminated[done], truncated[done], self._players)
        luck = None if luck is None else luck[done]
        outcomes = Outcomes(rewards[done], winners[done], final_points[done], luck)
        return steps, outcomes, counts[done], np.array(game_turns, np.int64)
