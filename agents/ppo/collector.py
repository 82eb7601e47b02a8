"""Playing games for training, on a thread or a Ray worker alike. A scorer needs no torch here."""

import copy
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from katan_env import Game, GameBatch
from katan_env.internal.engine import SEATS, copy_states
from katan_env.internal.games import arrays_of
from katan_env.rewards import RewardFunction, standings_of
from katan_env.support.arrays import Array

from ..networks.architecture import Architecture, Tensors, Trained
from ..players.network import ScorerAgent
from ..registry import BOTS
from .appraisal import Outcomes, appraise, batch_shaping
from .buffer import Decisions, select
from .luck import LUCK_SHAPE, measure_luck
from .returns import NO_DECISION, Steps
from .settings import PPOSettings, game_options
from .students import ScorerStudent, Student, TorchStudent

Opponent: TypeAlias = str | Trained  # a bot's name, or a network

_SCORER_KEEP_SHARE = 0.25
_SEAT = np.dtype([("learner", "i8"), ("is_pooled", "?"), ("pool_place", "f8")])  # a place is 0 to 1


class Task(NamedTuple):
    """The settings, with the code that they name."""

    settings: PPOSettings
    architecture: Architecture
    reward: RewardFunction | None = None


class Experience(NamedTuple):
    """What one collector saw in one rollout."""

    kept: list[Decisions]  # for each learner, shuffled
    played: list[int]  # the decisions that those stand for
    dones: Array  # by step and game
    rewards: Array  # the same, for the seat that acted
    game_turns: Array  # of the games that ended
    truncated: int
    seconds: float


class Collector:
    def __init__(self, task: Task, games: int, seed: Sequence[int]) -> None:
        settings = self._settings = task.settings
        self._architecture, self._random = task.architecture, np.random.default_rng(seed)
        is_scorer = task.architecture.scorer is not None
        tables = [
            Game(seed=self._draw_seed(), **game_options(settings, self._pick)) for _ in range(games)
        ]
        shaping = batch_shaping(settings, is_scorer)
        self._batch = GameBatch(tables, seed=0, reward=task.reward, shaping=shaping)
        self._players = np.array([table.players for table in tables])
        self._seating = np.zeros((games, SEATS), _SEAT)
        self._seat_players(np.arange(games))
        student = ScorerStudent if is_scorer else TorchStudent
        self._students: list[Any] = [
            student(games, settings.rollout_steps) for _ in range(settings.learners)
        ]
        self._has_luck = is_scorer and settings.subtract_luck
        self._keep_share = settings.keep_share or (_SCORER_KEEP_SHARE if is_scorer else 1.0)
        self._prototypes: dict[str, Any] = {}

    def _draw_seed(self) -> int:
        return int(self._random.integers(2**63))

    def _pick(self, values: tuple[Any, ...]) -> Any:
        return values[self._random.integers(len(values))]

    def _seat_players(self, games: Array) -> None:
        """Learners sit in turn round the table. The pool takes seats, but never all of them."""
        settings, random, shape = self._settings, self._random, (len(games), SEATS)
        first = random.integers(settings.learners, size=(len(games), 1))
        is_pooled = random.random(shape) < settings.pool_share
        is_pooled[np.arange(len(games)), random.integers(self._players[games])] = False
        self._seating["learner"][games] = (np.arange(SEATS) + first) % settings.learners
        self._seating["is_pooled"][games] = is_pooled
        self._seating["pool_place"][games] = random.random(shape)

    def _load(self, player: Opponent) -> Any:
        if isinstance(player, str):
            return BOTS[player](self._draw_seed())
        if player.architecture.scorer:
            return ScorerAgent(player.tensors, self._draw_seed(), temperature=1.0)
        from ..networks.modules import load_tensors
        from ..players.torch_network import TorchAgent

        # Making a module draws from torch's generator, which the learner's dropout is using.
        if (key := repr(player.architecture)) not in self._prototypes:
            self._prototypes[key] = player.module()
        module = copy.deepcopy(self._prototypes[key])
        load_tensors(module, player.tensors)
        device = "cpu" if self._settings.workers else self._settings.device
        return TorchAgent(module, self._draw_seed(), 1.0, device)

    def collect(self, learners: Sequence[Tensors], pool: Sequence[Opponent]) -> Experience:
        started = time.perf_counter()
        trained = [Trained(self._architecture, tensors) for tensors in learners]
        for student, each in zip(self._students, trained, strict=True):
            student.begin(self._load(each))
        # Until the pool has members, its seats go to a copy of the first learner that is not kept.
        members = (pool or trained[:1]) if self._settings.pool_share else []
        steps, outcomes, counts, game_turns = self._play(
            [*self._students, *map(self._load, members)]
        )
        kept, played = self._keep(steps, outcomes, counts)
        return Experience(
            kept=kept,
            played=played,
            dones=steps.terminated | steps.truncated,
            rewards=np.take_along_axis(outcomes.rewards, steps.actors[:, :, None], 2)[:, :, 0],
            game_turns=game_turns,
            truncated=int(steps.truncated.sum()),
            seconds=time.perf_counter() - started,
        )

    def _play(self, agents: Sequence[Student]) -> tuple[Steps, Outcomes, Array, Array]:
        """Also gives each learner's count of decisions after each step, and the games' lengths."""
        batch, arrays = self._batch, arrays_of(self._batch)
        shape = (self._settings.rollout_steps, len(batch))
        steps = Steps(
            np.full(shape, NO_DECISION),
            np.empty(shape, np.int64),
            np.empty(shape, bool),
            np.empty(shape, bool),
            self._players,
        )
        luck = np.zeros((*shape, *LUCK_SHAPE), np.float32) if self._has_luck else None
        rewards, final_points = np.zeros((2, *shape, SEATS), np.float32)
        outcomes = Outcomes(rewards, np.empty(shape, np.int64), final_points, luck)
        counts, game_turns = np.zeros((shape[0], len(self._students)), np.int64), []
        actions, before = np.zeros(len(batch), np.int64), copy_states(arrays.states)
        for step in range(shape[0]):
            steps.actors[step] = batch.actors
            for agent, rows in zip(agents, self._rows_by_agent(len(agents)), strict=True):
                if len(rows):
                    agent.choose(arrays.views, arrays.masks, rows, actions)
            counts[step] = [student.decisions for student in self._students]
            batch.step(actions)
            rewards[step, :, : batch.rewards.shape[1]], outcomes.winners[step] = (
                batch.rewards,
                batch.winners,
            )
            steps.terminated[step], steps.truncated[step] = batch.terminated, batch.truncated
            if luck is not None:
                measure_luck(before, arrays.states, arrays.finals, luck[step])
            if len(ended := np.flatnonzero(batch.terminated | batch.truncated)):
                finals = arrays.finals.take(ended)
                final_points[step, ended] = standings_of(finals, SEATS).points
                game_turns += finals["turns"].tolist()
                if len(agents) > 1:
                    self._seat_players(ended)
        return steps, outcomes, counts, np.array(game_turns, np.int64)

    def _rows_by_agent(self, agents: int) -> list[Array]:
        games, learners = np.arange(len(self._batch)), len(self._students)
        if agents == 1:
            return [games]
        seats = self._seating.take(games * SEATS + self._batch.actors)
        pooled = learners + (seats["pool_place"] * (agents - learners)).astype(np.int64)
        deciders = np.where(seats["is_pooled"], pooled, seats["learner"])
        return [np.flatnonzero(deciders == agent) for agent in range(agents)]

    def _keep(
        self, steps: Steps, outcomes: Outcomes, counts: Array
    ) -> tuple[list[Decisions], list[int]]:
        made = [student.made() for student in self._students]
        firsts = np.cumsum(counts[-1]) - counts[-1]
        for each, first, totals in zip(made, firsts, counts.T, strict=True):
            times = np.repeat(np.arange(len(totals)), np.diff(totals, prepend=0))
            steps.decisions[times, each.games] = first + np.arange(len(times))
        values = np.concatenate([each.values for each in made])
        advantages, targets, is_known = appraise(self._settings, steps, outcomes, values)
        kept, played = [], []
        for student, each, first in zip(self._students, made, firsts, strict=True):
            known = np.flatnonzero(is_known[first : first + len(each.games)])
            own = advantages[first + known]
            own = (own - own.mean()) / (own.std() + 1e-8) if len(own) else own
            chosen, weights = select(own, each.log_chances[known], self._keep_share, self._random)
            rows = known[chosen]
            lessons = each.log_chances[rows], own[chosen], targets[first + rows], weights
            kept.append(Decisions._make([*student.recall(rows), *lessons]))
            played.append(len(known))
        return kept, played
