"""Playing a rollout: some steps of many games, with the learners and the pool at the tables."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from katan_env import GameBatch
from katan_env.internal import games as internal
from katan_env.internal.engine import NOBODY, SEATS, copy_states, observe
from katan_env.internal.games import Seating, arrays_of, place_games, seat, states_of
from katan_env.support import Array

from ..algorithms.algorithm import TARGET, Rollout
from ..lookahead.playouts import joined
from ..networks.agent import Computing, with_partners
from ..networks.policy import Policy
from ..networks.rows import houses_in
from ..registry import agent_for
from ..returns import NO_DECISION, Steps, chain, lambda_returns, until_next
from .curriculum import Dealer, Options
from .luck import LUCK_SHAPE, measure_luck, worth_of_luck
from .pool import Draw, count_pairings
from .preparation import Task

_WIN_OVER_LOSS = 2  # in the environments, which pay 1 and -1
_STEPS_BETWEEN_GLANCES = 32


class Summary(NamedTuple):
    """What the log and the callbacks are told of one collector's rollout."""

    played: list[int]  # by learner, the decisions whose future is known
    dones: Array  # by step and game
    rewards: Array  # the same, for the seat that acted
    game_turns: Array  # of the games that ended
    truncated: int
    pairings: Array  # see `count_pairings`
    metrics: dict[str, float]


class _Outcomes(NamedTuple):
    """By step and game."""

    rewards: Array  # and seat
    winners: Array
    luck: Array | None
    counts: Array  # by step and learner: its decisions so far
    game_turns: Array  # of the games that ended


class Collector:
    def __init__(
        self,
        task: Task,
        tables: Sequence[Options],
        policies: Sequence[Policy],
        random: np.random.Generator,
        device: str = "cpu",
        threads: int = 1,
        count_step: Callable[[], float] | None = None,
    ) -> None:
        """With `count_step`, a rollout ends when all collectors together have played enough.

        One on a slower core then plays fewer steps, and nobody waits for it.
        """
        config = self._config = task.config
        self._computing, self._random = Computing(device), random
        self._dealer = Dealer(tables, task.positions, config.held_out)
        self._glances = policies[0].judges_waiting
        self._batch = GameBatch(
            [self._dealer.deal(table, self._draw_seed()) for table in range(len(tables))],
            threads=threads,
            skip_forced=not self._glances,  # or a glance would tell that the actor has a choice
            events=policies[0].events_length,
            reward=task.reward,
            shaping=0 if task.reward else _WIN_OVER_LOSS * config.point_reward,
        )
        self._players = np.array([options["players"] for options in tables])
        self._games_done = np.zeros_like(self._players)
        self._count_step, self._steps_due = count_step, 0
        self._most_steps = config.rollout_steps + config.rollout_steps // 2 * bool(count_step)
        self._has_luck = config.subtract_luck and policies[0].has_win_chances
        self._actors = [each.actor(self._batch, self._most_steps) for each in policies]
        self._seating, self._past_selves = Seating(self._batch, self._actors), list[Any]()
        for name, recipe in zip(config.opponents, task.rivals.pool, strict=True):
            # A user's bot must not be able to work out the games' seeds from its own.
            agent = recipe(internal.one_way_seed(self._draw_seed()), self._computing)
            self._seating.players.append(seat(agent, self._batch, name))

    def _draw_seed(self) -> int:
        return int(self._random.integers(2**63))

    def collect(self, pool: Draw | None, progress: float) -> tuple[Summary, list[Rollout]]:
        """Each learner's rollout holds until the next."""
        self._follow(pool)
        steps, outcomes = self._play()
        rollouts = [self._rollout(at, steps, outcomes, progress) for at in range(len(self._actors))]
        dones = steps.terminated | steps.truncated
        self._games_done += dones.sum(axis=0)
        candidates = float(np.mean([each._decisions.mean_choices() for each in rollouts]))
        played = [int(np.count_nonzero(~each.truncated)) for each in rollouts]
        paid = np.take_along_axis(outcomes.rewards, steps.actors[:, :, None], 2)[:, :, 0]
        ends = outcomes.game_turns, int(steps.truncated.sum()), self._pairings
        return Summary(played, dones, paid, *ends, {"rollout/candidates": candidates}), rollouts

    def _rollout(self, learner: int, steps: Steps, outcomes: _Outcomes, progress: float) -> Rollout:
        decisions, counts = self._actors[learner].decisions(), outcomes.counts[:, learner]
        config, columns = self._config, decisions.columns
        times = np.repeat(np.arange(len(counts)), np.diff(counts, prepend=0))
        steps = steps._replace(decisions=np.full(steps.actors.shape, NO_DECISION))
        steps.decisions[times, columns["games"]] = np.arange(len(times))
        chains = chain(steps, len(times), self._games_done)
        rewards = until_next(steps, chains, outcomes.rewards)[:, 0]
        if not config.reward:  # a win pays 1, and a loss nothing
            rewards = (rewards + chains.terminated) / _WIN_OVER_LOSS
        luck = np.zeros((len(times), SEATS), np.float32)
        if (chances := columns.pop("win_chances", None)) is not None:
            won = until_next(steps, chains, outcomes.winners[:, :, None] == np.arange(SEATS), SEATS)
            if outcomes.luck is not None:
                drawn = outcomes.luck.copy() if len(self._actors) > 1 else outcomes.luck
                worth = worth_of_luck(steps, chains, drawn, won[:, 0], chances)
                luck = until_next(steps, chains, worth, SEATS)
            links, decay = (chains.next, chains.terminated), config.value_lambda
            columns[f"{TARGET}wins"] = lambda_returns(*links, won - luck, chances, decay, 1.0)
        win_over_loss = _WIN_OVER_LOSS if config.reward else 1
        luck = with_partners(luck, houses_in(torch.as_tensor(columns["rows"])).cpu().numpy())
        return Rollout(decisions, chains, rewards, win_over_loss * luck[:, 0], progress)

    def _follow(self, pool: Draw | None) -> None:
        """The pool only grows. A member keeps its seats and memories when its weights change."""
        past_selves, self._chances = pool or Draw((), np.zeros(0))
        self._pairings = np.zeros((len(self._chances), 2))
        for agent, member in zip(self._past_selves, past_selves, strict=False):
            agent.load_weights(member.tensors)
        for member in past_selves[len(self._past_selves) :]:
            temperature, seed = self._config.pool_temperature, self._draw_seed()
            self._past_selves.append(agent_for(member, seed, temperature, self._computing))
            self._seating.players.append(seat(self._past_selves[-1], self._batch))
        if not self._steps_due:  # before the first rollout
            self._seat_players(np.arange(len(self._batch)))

    def _seat_players(self, games: Array) -> None:
        """Learners sit in turn round the table. The pool takes seats, but never all of them."""
        learners, random, shape = len(self._actors), self._random, (len(games), SEATS)
        lineups = np.zeros(shape, np.int64)
        if learners > 1:
            firsts = random.integers(learners, size=(len(games), 1))
            lineups = (np.arange(SEATS) + firsts) % learners
        if members := len(self._chances):
            is_pooled = random.random(shape) < self._config.pool_share
            is_pooled[np.arange(len(games)), random.integers(self._players[games])] = False
            lineups[is_pooled] = learners + random.choice(members, is_pooled.sum(), p=self._chances)
        self._seating.sit_down(games, lineups)

    def _deal_anew(self, games: Array) -> None:
        """The batch itself has begun these games anew, but on an empty board, by the last rules."""
        dealt = [states_of(self._dealer.deal(game, self._draw_seed())) for game in games.tolist()]
        place_games(self._batch, np.isin(np.arange(len(self._batch)), games), joined(dealt))

    def _note_pairings(self, games: Array) -> None:
        if members := len(self._chances):
            is_there = np.arange(SEATS) < self._players[games, None]
            lineups = np.where(is_there, self._seating.lineups[games], NOBODY)
            won = internal.seats_that_won(arrays_of(self._batch).finals[games])
            self._pairings += count_pairings(lineups, won, len(self._actors), members)

    def _glance(self) -> Array:
        """A step in which nobody moves, so that a network learns to judge any moment.

        For that step, each game seems to ask a random seat, with an empty mask. Returns the seats.
        """
        arrays, views = arrays_of(self._batch), self._batch.observations
        seats, shown = self._random.integers(self._players), arrays.states["actor"]
        kept = [(each, each.copy()) for each in (views, arrays.masks, arrays.actors, shown)]
        views[:], arrays.masks[:] = observe(arrays.states, np.arange(len(seats)), seats), 0
        arrays.actors[:] = shown[:] = seats
        for player, games in self._seating.due():
            if player < len(self._actors):
                self._actors[player].choose(games, np.empty_like(seats))
        for each, before in kept:
            each[:] = before
        return seats

    def _play(self) -> tuple[Steps, _Outcomes]:
        batch, arrays = self._batch, arrays_of(self._batch)
        shape = (self._most_steps, len(batch))
        self._steps_due += self._config.rollout_steps
        actors, winners = np.full((2, *shape), NOBODY, np.int64)
        terminated, truncated = np.zeros((2, *shape), bool)
        rewards = np.zeros((*shape, SEATS), np.float32)
        luck = np.zeros((*shape, *LUCK_SHAPE), np.float32) if self._has_luck else None
        counts, game_turns = np.zeros((shape[0], len(self._actors)), np.int64), []
        actions, before = np.zeros(len(batch), np.int64), copy_states(arrays.states)
        for actor in self._actors:
            actor.begin()
        for step in range(shape[0]):
            if self._glances and step % _STEPS_BETWEEN_GLANCES == 1:
                actors[step] = self._glance()
                counts[step] = [actor.count for actor in self._actors]
                continue
            actors[step] = batch.actors
            self._seating.choose(actions)
            counts[step] = [actor.count for actor in self._actors]
            batch.step(actions)
            rewards[step, :, : batch.rewards.shape[1]], winners[step] = batch.rewards, batch.winners
            terminated[step], truncated[step] = batch.terminated, batch.truncated
            if luck is not None:
                measure_luck(before, arrays.states, arrays.finals, luck[step])
            if len(ended := (batch.terminated | batch.truncated).nonzero()[0]):
                game_turns += arrays.finals["turns"][ended].tolist()
                self._note_pairings(ended)
                if len(varied := ended[self._dealer.varies[ended]]):
                    self._deal_anew(varied)
                    before = copy_states(arrays.states)
                self._seat_players(ended)
            if self._count_step and self._count_step() >= self._steps_due and 3 * step >= shape[0]:
                break
        done = slice(step + 1)
        steps = Steps(actors[:0], actors[done], terminated[done], truncated[done], self._players)
        luck, turns = None if luck is None else luck[done], np.array(game_turns, np.int64)
        return steps, _Outcomes(rewards[done], winners[done], luck, counts[done], turns)
