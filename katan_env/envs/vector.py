"""Many single-seat games as a Gymnasium `VectorEnv`, with the opponents played in batches."""

from collections.abc import Sequence
from typing import Any, ClassVar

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
from .common import IDLE_MASK, reset_options
from .display import FRAMES_PER_SECOND, Display
from .sub_env import SubEnv, assign
from .tables import Outcome, Tables

_KEYWORDS = ("opponents", "seat", "scaled", "on_illegal", "threads", "render_mode")
_KEYWORDS_OF_VECTORS = ("autoreset_mode", "max_episode_steps")


class SingleSeatVectorEnv(VectorEnv):
    """`gymnasium.make_vec("katan_env:Katan-v0", n)`. It takes the options of `SingleSeatEnv`.

    Args:
        autoreset_mode: Gymnasium's. By default a finished game restarts in the same step, and its
            last observation and info are then under `final_obs` and `final_info`.
        max_episode_steps: Truncate a game after this many of the learner's steps.
        threads: As in `GameBatch`.
    """

    metadata = {  # noqa: RUF012
        "autoreset_mode": AutoresetMode.SAME_STEP,
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": FRAMES_PER_SECOND,
    }
    _reports_masks: ClassVar = False
    _seeds_count_up: ClassVar = False

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = None,
        seat: int = 0,
        scaled: bool = False,
        on_illegal: str = "raise",
        threads: int = 1,
        autoreset_mode: AutoresetMode | str | None = None,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_keywords(options, (*_KEYWORDS, *_KEYWORDS_OF_VECTORS))
        if render_mode == "human":
            raise KatanError('for a window, wrap "rgb_array" in Gymnasium\'s HumanRendering')
        self._display, self.render_mode = Display(render_mode), render_mode
        self.num_envs = checks.integer("num_envs", num_envs, 1, 2**24)
        self.autoreset_mode = _read_mode(autoreset_mode or self.metadata["autoreset_mode"])
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._tables = Tables(
            self.num_envs,
            options,
            opponents=opponents,
            seat=seat,
            on_illegal=on_illegal,
            threads=threads,
            max_episode_steps=max_episode_steps,
            restarts_at_once=self.autoreset_mode == AutoresetMode.SAME_STEP,
        )
        self._show = observation.scaled if checks.flag("scaled", scaled) else np.array
        self.single_observation_space = observation.space(scaled=scaled)
        self.single_action_space = action_ids.space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def _batch(self) -> GameBatch:
        return self._tables.batch

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`seed` and `options["position"]` are each one for all games, or a list with one for each.

        With `options["reset_mask"]`, only the games for which it is true are reset.
        """
        given, tables = reset_options(options), self._tables
        chosen = self._read_reset_mask(given.get("reset_mask"))
        games = chosen.nonzero()[0]
        positions = self._for_each("positions", given.get("position"))
        if chosen.all() and self._has_shared_seed(seed):
            if seed is None and tables.shared_seed is not None:
                seed = int(derive_seeds(tables.shared_seed, 1, self.num_envs)[0])
            shared = checks.seed_or_random(seed)
            tables.start(games, derive_seeds(shared, len(games)).tolist(), positions, shared)
            super().reset(seed=shared)
        else:
            seeds = self._own_seeds(seed, games)
            tables.start(games, seeds, [positions[game] for game in games.tolist()])
            super().reset(seed=None if seed is None else seeds[0])
        return self._look(np.zeros(self.num_envs, bool), chosen)

    def _has_shared_seed(self, seed: Any) -> bool:
        """Whether one seed is to decide all the games together, which only `Katan-v0` does."""
        goes_on_apart = self._tables.has_started and self._tables.shared_seed is None
        return not (self._seeds_count_up or _is_list(seed) or (seed is None and goes_on_apart))

    def _own_seeds(self, seed: Any, games: Array) -> list[int]:
        if seed is not None and not _is_list(seed):
            first = checks.seed_or_random(seed)
            seed = range(first, first + self.num_envs)
        given, following = self._for_each("seeds", seed), self._tables.next_seeds(games)
        return [
            after if given[game] is None else checks.seed_or_random(given[game])
            for game, after in zip(games.tolist(), following, strict=True)
        ]

    def _for_each(self, what: str, values: Any) -> Sequence[Any]:
        if not _is_list(values):
            return [values] * self.num_envs
        if len(values) != self.num_envs:
            raise KatanError(
                f"a list of {what} needs one for each of the {self.num_envs} games, "
                f"not {len(values)}"
            )
        return list(values)

    def _read_reset_mask(self, given: Any) -> Array:
        if given is None:
            return np.ones(self.num_envs, bool)
        mask = checks.as_array("reset_mask", given)
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise KatanError(f"reset_mask must be {self.num_envs} booleans, at least one true")
        return mask

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if self.autoreset_mode == AutoresetMode.DISABLED and self._tables.is_over.any():
            game = self._tables.is_over.argmax()
            raise NotReset(f'game {game} is over: call reset(options={{"reset_mask": ...}})')
        outcome = self._tables.play(actions)
        seen, infos = self._look(outcome.was_replaced, np.ones(self.num_envs, bool))
        if outcome.endings:
            infos |= self._final_infos(outcome)
        return seen, outcome.rewards, outcome.terminated, outcome.truncated, infos

    def _look(self, was_replaced: Array, rows: Array) -> tuple[Array, dict[str, Any]]:
        sight = self._tables.look()
        masks = self._tables.masks() if self._reports_masks else None
        infos = self._infos(sight.points, sight.winners, masks, was_replaced, rows)
        return self._show(sight.observations), infos

    def _final_infos(self, outcome: Outcome) -> dict[str, Any]:
        count, ended = self.num_envs, outcome.terminated | outcome.truncated
        seen, points = np.full(count, None, object), np.zeros(count, np.int64)
        winners = np.full(count, NOBODY)
        masks = np.tile(IDLE_MASK, (count, 1)) if self._reports_masks else None
        for game, sight, mask in outcome.endings:
            seen[game] = self._show(sight.observations)
            points[game], winners[game] = sight.points, sight.winners
            if masks is not None:
                masks[game] = mask
        return {
            "final_obs": seen,
            "_final_obs": ended,
            "final_info": self._infos(points, winners, masks, outcome.was_replaced, ended),
            "_final_info": ended.copy(),
        }

    def _infos(
        self, points: Array, winners: Array, masks: Array | None, was_replaced: Array, rows: Array
    ) -> dict[str, Any]:
        values = {
            "points": points,
            "winner": winners,
            "illegal_action": was_replaced.astype(np.int64),
            "is_success": winners == self._tables.seat,
        }
        if masks is not None:
            values["action_mask"] = masks
        return values | {f"_{key}": rows.copy() for key in values}

    def action_masks(self) -> Array:
        return self._tables.masks()

    def game(self, index: int) -> Game:
        """A copy of one game as it stands, hidden cards and all."""
        return self._batch.game(index)

    @property
    def opponents(self) -> tuple[Any, ...]:
        """Each game's. What is assigned here plays in every game, from the next move on."""
        return tuple(self._tables.opponents.given)

    @opponents.setter
    def opponents(self, given: Any) -> None:
        self.set_attr("opponents", [given] * self.num_envs)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each game, the result of a method of `SingleSeatEnv`, or an attribute's value."""
        return tuple(SubEnv(self, game).call(name, args, kwargs) for game in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Only `opponents` can be set. As in Gymnasium, a list holds a value for each game."""
        assign(self, name, self._for_each("values", values), list(range(self.num_envs)))


class SingleSeatVectorEnvV1(SingleSeatVectorEnv):
    """`gymnasium.make_vec("katan_env:Katan-v1", n)`, which acts as a `SyncVectorEnv` would."""

    metadata = SingleSeatVectorEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _reports_masks = _seeds_count_up = True

    def __init__(self, num_envs: int = 1, *, scaled: bool = True, **options: Any) -> None:
        super().__init__(num_envs, scaled=scaled, **options)


def _is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range)


def _read_mode(mode: object) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(checks.one_of("autoreset_mode", mode, [m.value for m in AutoresetMode]))
