"""Many single-seat games as a Gymnasium `VectorEnv`, with the opponents played in batches."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .. import actions as action_ids
from .. import observation
from ..batch.batch import GameBatch, check_keywords
from ..batch.kernels import derive_seeds
from ..engine.components import NOBODY
from ..errors import KatanError, NotReset
from ..game import Game
from ..support import checks
from ..support.arrays import Array
from .one_game import ILLEGAL_ACTION_POLICIES
from .opponents import Opponents

_MOST_FRUITLESS_GAMES = 100


class SingleSeatVectorEnv(VectorEnv):
    """`gymnasium.make_vec("katan_env:Katan-v0", n)`. It takes the options of `SingleSeatEnv`.

    A finished game restarts in the same step, so every row always has a legal action. Its last
    observation and info are then under `final_obs` and `final_info`.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = None,
        seat: int = 0,
        on_illegal: str = "raise",
        threads: int = 1,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        check_keywords(options, ("opponents", "seat", "on_illegal", "threads"))
        if render_mode is not None:
            raise KatanError("a vector environment does not render; use game(index) or record_to")
        self.num_envs = checks.integer("num_envs", num_envs, 1, 2**24)
        self._options = {**options, "threads": threads}
        players = GameBatch(1, seed=0, **self._options).rewards.shape[1]
        self._seat = checks.integer("seat", seat, 0, players - 1)
        self._seats = np.full(self.num_envs, self._seat)
        self._opponents = Opponents(opponents, players)
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        self._started: GameBatch | None = None
        self._seed: int | None = None
        self.single_observation_space = observation.space()
        self.single_action_space = action_ids.space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def _batch(self) -> GameBatch:
        if self._started is None:
            raise NotReset("call reset() before step() or action_masks()")
        return self._started

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options and {"position", "reset_mask"} & options.keys():
            raise KatanError("a vector environment resets all its games, each to an empty board")
        if seed is None and self._seed is not None:
            seed = int(derive_seeds(self._seed, 1, self.num_envs)[0])
        self._seed = checks.seed_or_random(seed)
        super().reset(seed=self._seed)
        self._started = GameBatch(self.num_envs, seed=self._seed, **self._options)
        self._opponents.reseed(self._seed)
        self._play_until_learners_decide(_Endings(self.num_envs, counted=False))
        return self._batch.observations.copy(), self._infos(np.zeros(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, endings = self._batch, _Endings(self.num_envs, counted=True)
        if (batch.actors != self._seat).any():
            raise NotReset("an opponent failed in the last step: call reset()")
        actions = checks.integers("actions", actions, self.num_envs)
        was_replaced = np.zeros(self.num_envs, bool)
        if self._on_illegal == "replace" and ((actions >= 0) & (actions < action_ids.SIZE)).all():
            was_replaced = batch.action_masks[np.arange(self.num_envs), actions] == 0
            actions = np.where(was_replaced, batch.random_actions(), actions)
        batch.step(actions)
        endings.note(batch, self._seat)
        self._play_until_learners_decide(endings)
        infos = self._infos(was_replaced) | endings.infos(self._seat, was_replaced)
        return (
            batch.observations.copy(),
            endings.rewards,
            endings.terminated,
            endings.truncated,
            infos,
        )

    def _play_until_learners_decide(self, endings: "_Endings") -> None:
        batch, fruitless = self._batch, np.zeros(self.num_envs, np.int64)
        while (waiting := batch.actors != self._seat).any():
            self._opponents.play(batch, self._seats, waiting)
            endings.note(batch, self._seat)
            fruitless += batch.truncated
            if fruitless.max() > _MOST_FRUITLESS_GAMES:
                raise KatanError("games are truncated before the learner has anything to decide")

    def _infos(self, was_replaced: Array) -> dict[str, Any]:
        points = self._batch.standings().public_points[:, self._seat]
        everyone = np.ones(self.num_envs, bool)
        return _info(points, np.full(self.num_envs, NOBODY), self._seat, was_replaced, everyone)

    def action_masks(self) -> Array:
        return self._batch.action_masks.copy()

    def game(self, index: int) -> Game:
        """A copy of one game as it stands, hidden cards and all."""
        return self._batch.game(index)


def _info(
    points: Array, winners: Array, seat: int, was_replaced: Array, rows: Array
) -> dict[str, Any]:
    values = {
        "points": points,
        "winner": winners,
        "illegal_action": was_replaced.astype(np.int64),
        "is_success": winners == seat,
    }
    return values | {f"_{key}": rows.copy() for key in values}


class _Endings:
    """What a step's batch steps add up to. Once a game ends, its successor does not count."""

    def __init__(self, games: int, counted: bool) -> None:
        self.rewards = np.zeros(games)
        self.terminated, self.truncated = np.zeros(games, bool), np.zeros(games, bool)
        self._is_open = np.full(games, counted)
        self._observations = np.full(games, None, object)
        self._points, self._winners = np.zeros(games, np.int64), np.full(games, NOBODY)

    def note(self, batch: GameBatch, seat: int) -> None:
        self.rewards += batch.rewards[:, seat] * self._is_open
        if not (ended := (batch.terminated | batch.truncated) & self._is_open).any():
            return
        self._is_open &= ~ended
        self.terminated |= batch.terminated & ended
        self.truncated |= batch.truncated & ended
        self._winners[ended] = batch.winners[ended]
        self._points[ended] = batch.standings(final=True).points[ended, seat]
        seen = batch.observe(seat, ended, final=True)
        for game, row in zip(np.flatnonzero(ended), seen, strict=True):
            self._observations[game] = row

    def infos(self, seat: int, was_replaced: Array) -> dict[str, Any]:
        if not (ended := ~self._is_open).any():
            return {}
        return {
            "final_obs": self._observations,
            "_final_obs": ended,
            "final_info": _info(self._points, self._winners, seat, was_replaced, ended),
            "_final_info": ended.copy(),
        }
