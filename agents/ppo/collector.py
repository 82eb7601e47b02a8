"""Playing games for training. It needs no torch, and runs on a thread or a Ray worker alike."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from katan_env import Game, GameBatch
from katan_env.internal.engine import ACTIONS, SEATS
from katan_env.internal.games import arrays_of
from katan_env.rewards import standings_of
from katan_env.support.arrays import Array

from ..agent import BatchAgent
from ..features.schema import ACT_FEATURES
from ..networks.scorer.forward import DECISION, Log
from ..players.network import NetworkAgent
from ..registry import BOTS
from .returns import NOT_KEPT, STEP, chain_returns
from .settings import TrainConfig

Tensors: TypeAlias = Mapping[str, Array]
Opponent: TypeAlias = str | Tensors  # a bot's name, or a network's weights


class Experience(NamedTuple):
    """What one collector saw in one rollout. Arrays but `features` have a row per decision."""

    decisions: Array
    features: Array
    learners: Array  # who decided, or -1 where the outcome is not known yet
    advantages: Array
    targets: Array
    game_turns: Array  # of the games that ended
    truncated: int
    seconds: float


class Collector:
    def __init__(self, config: TrainConfig, games: int, seed: Sequence[int]) -> None:
        self._config = config
        self._random = np.random.default_rng(seed)
        tables = [self._new_table() for _ in range(games)]
        self._batch = GameBatch(tables, seed=0)
        self._players = np.array([table.players for table in tables])
        # Who sits where: a learner's index, or from -1 to -2 a place in the pool.
        self._seating = np.zeros((games, SEATS))
        self._seat_players(np.arange(games))
        self._feature_rows = games * (ACTIONS + 16 * config.rollout_steps)

    def _draw_seed(self) -> int:
        return int(self._random.integers(2**63))

    def _new_table(self) -> Game:
        config, pick = self._config, self._random.choice
        return Game(
            int(pick(config.players)),
            str(pick(config.rules)),
            seed=self._draw_seed(),
            offers_per_turn=int(pick(config.offers_per_turn)),
            points_to_win=config.points_to_win,
        )

    def _seat_players(self, games: Array) -> None:
        """Learners sit in turn round the table. The pool takes seats, but never all of them."""
        config, random, shape = self._config, self._random, (len(games), SEATS)
        learners = np.arange(SEATS) + random.integers(config.learners, size=(len(games), 1))
        is_pooled = random.random(shape) < config.pool_share
        is_pooled[np.arange(len(games)), random.integers(self._players[games])] = False
        draws = -1 - random.random(shape)
        self._seating[games] = np.where(is_pooled, draws, learners % config.learners)

    def collect(self, learners: Sequence[Tensors], pool: Sequence[Opponent]) -> Experience:
        started = time.perf_counter()
        config, batch = self._config, self._batch
        games = np.arange(len(batch))
        students = [NetworkAgent(tensors, self._draw_seed(), sample=True) for tensors in learners]
        # Until the pool has members, its seats go to a copy of the first learner that is not kept.
        agents = [*students, *map(self._load_opponent, pool or learners[:1])]
        log = Log(
            np.zeros(2, np.int64),
            np.empty(config.rollout_steps * len(games), DECISION),
            np.empty((self._feature_rows, ACT_FEATURES), np.int8),
            np.zeros(len(games), np.int64),
        )
        steps = np.zeros((config.rollout_steps, len(games)), STEP)
        deciders = np.zeros(steps.shape, np.int8)
        game_turns, truncated = [], 0
        views, masks, actions = arrays_of(batch).views, arrays_of(batch).masks, np.zeros_like(games)
        for step, decider in zip(steps, deciders, strict=True):
            log = self._with_room(log)
            log.places[:] = NOT_KEPT
            for student in students:
                student._log = log
            seated = self._seating[games, batch.actors]
            pooled = len(students) + (-1 - seated) * (len(agents) - len(students))
            decider[:] = np.where(seated >= 0, seated, pooled)
            for index, agent in enumerate(agents):
                if len(rows := np.flatnonzero(decider == index)):
                    agent.choose(views, masks, rows, actions)
            step["decision"], step["actor"] = log.places, batch.actors
            batch.step(actions)
            if len(ended := np.flatnonzero(batch.terminated | batch.truncated)):
                game_turns += self._note_endings(step, ended)
                truncated += int(batch.truncated.sum())
        decisions = log.decisions[: log.used[0]]
        advantages, targets, is_known = self._appraise(steps, decisions)
        owners = np.empty(len(decisions), np.int8)
        was_kept = steps["decision"] != NOT_KEPT
        owners[steps["decision"][was_kept]] = deciders[was_kept]
        return Experience(
            decisions=decisions,
            features=log.features[: log.used[1]],
            learners=np.where(is_known, owners, -1),
            advantages=advantages,
            targets=targets,
            game_turns=np.array(game_turns, np.int64),
            truncated=truncated,
            seconds=time.perf_counter() - started,
        )

    def _load_opponent(self, opponent: Opponent) -> BatchAgent:
        if isinstance(opponent, str):
            return BOTS[opponent](self._draw_seed())
        return NetworkAgent(opponent, self._draw_seed(), sample=True)

    def _with_room(self, log: Log) -> Log:
        """The log, enlarged if one more step could overfill its features."""
        if log.used[1] + len(self._batch) * ACTIONS <= len(log.features):
            return log
        self._feature_rows *= 2
        features = np.empty((self._feature_rows, ACT_FEATURES), np.int8)
        features[: log.used[1]] = log.features[: log.used[1]]
        return log._replace(features=features)

    def _note_endings(self, step: Array, ended: Array) -> list[int]:
        finals = arrays_of(self._batch).finals[ended]
        step["has_ended"][ended] = True
        step["players"][ended] = self._players[ended]
        step["winner"][ended] = self._batch.winners[ended]
        step["points"][ended] = standings_of(finals, SEATS).points / self._config.points_to_win
        self._seat_players(ended)
        return list(finals["turns"])

    def _appraise(self, steps: Array, decisions: Array) -> tuple[Array, Array, Array]:
        config, forecasts = self._config, np.ascontiguousarray(decisions["forecast"])
        returns, targets = np.empty_like(forecasts), np.empty_like(forecasts)
        is_known = np.empty(len(decisions), bool)
        chain_returns(steps, forecasts, config.gae_lambda, returns, is_known)
        chain_returns(steps, forecasts, config.value_lambda, targets, is_known)
        worth = np.array([1, config.point_reward * config.points_to_win], np.float32)
        return ((returns - forecasts)[:, :, 0] * worth).sum(axis=1), targets, is_known
