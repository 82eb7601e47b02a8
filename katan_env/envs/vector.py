"""Many single-seat games as a Gymnasium `VectorEnv`, with the opponents played in batches."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .. import actions as action_ids
from ..batch.batch import check_keywords
from ..engine.components import NOBODY
from ..errors import NotReset
from ..game import Game
from ..support import Array, KatanError, checks
from .common import IDLE_MASK, RENDERING, Display, reset_options
from .single_seat import SubEnv, assign
from .tables import Outcome, Tables


class SingleSeatVectorEnv(VectorEnv):
    """`gymnasium.make_vec("katan_env:Katan-v1", n)`: a `SyncVectorEnv`'s results, in one batch.

    It takes the options of `SingleSeatEnv`, and asks each opponent about many games at once.

    Args:
        autoreset_mode: With `"NextStep"`, the default, the step after a game's last ignores its
            action and starts the next. With `"SameStep"`, which Gymnasium's vector observation
            wrappers refuse, its end is in the infos `final_obs` and `final_info`. Or `"Disabled"`.
        max_episode_steps: Truncate a game after this many of the learner's steps.
        threads: As in `GameBatch`.
    """

    metadata = RENDERING | {"render_modes": ["ansi", "rgb_array"]}
    metadata["autoreset_mode"] = AutoresetMode.NEXT_STEP

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = None,
        seat: int = 0,
        scaled: bool = True,
        on_illegal: str = "raise",
        threads: int = 1,
        autoreset_mode: AutoresetMode | str | None = None,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_keywords(options, SingleSeatVectorEnv)
        if render_mode == "human":
            raise KatanError('for a window, wrap "rgb_array" in Gymnasium\'s HumanRendering')
        self._display, self.render_mode = Display(render_mode), render_mode
        self.num_envs = num_envs = checks.integer("num_envs", num_envs, 1, 2**24)
        if not isinstance(mode := autoreset_mode or self.metadata["autoreset_mode"], AutoresetMode):
            checks.one_of("autoreset_mode", mode, [each.value for each in AutoresetMode])
        self.autoreset_mode = mode = AutoresetMode(mode)
        self.metadata = self.metadata | {"autoreset_mode": mode}
        self._tables = Tables(
            num_envs, options, opponents, seat, scaled, on_illegal, threads, max_episode_steps, mode
        )
        self.single_observation_space = self._tables.observation_space
        self.single_action_space = action_ids.space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`seed` and `options["position"]` are each one for all games, or a list with one for each.

        One seed counts up from game to game. With `options["reset_mask"]`, only the games for
        which it is true are reset.
        """
        given = reset_options(options, "reset_mask")
        mask, count = given.get("reset_mask"), self.num_envs
        chosen = np.ones(count, bool) if mask is None else checks.as_array("reset_mask", mask)
        if chosen.dtype != bool or chosen.shape != (count,) or not chosen.any():
            raise KatanError(f"reset_mask must be {count} booleans, at least one true")
        games = chosen.nonzero()[0]
        if seed is not None and not _is_list(seed):
            first = checks.seed_or_random(seed)
            seed = range(first, first + count)
        seeds = self._for_each("seeds", seed)
        positions = self._for_each("positions", given.get("position"))
        seeds, positions = [seeds[game] for game in games], [positions[game] for game in games]
        dealt = self._tables.start(games, seeds, positions)
        super().reset(seed=None if seed is None else dealt[0])
        seen, infos = self._tables.look()
        return seen, _vouched_for(infos, chosen)

    def _for_each(self, what: str, values: Any) -> list[Any]:
        if not _is_list(values):
            return [values] * self.num_envs
        if len(values) != self.num_envs:
            raise KatanError(
                f"a list of {what} needs one for each of the {self.num_envs} games, "
                f"not {len(values)}"
            )
        return list(values)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play `actions` (num_envs,). An illegal one raises `IllegalMove`, and changes no game."""
        if self.autoreset_mode == AutoresetMode.DISABLED and self._tables.is_over.any():
            game = self._tables.is_over.argmax()
            raise NotReset(f'game {game} is over: call reset(options={{"reset_mask": ...}})')
        outcome = self._tables.play(checks.integers("actions", actions, self.num_envs))
        seen, infos = self._tables.look()
        infos = _vouched_for(infos, np.ones(self.num_envs, bool))
        if outcome.endings:
            infos |= self._final_infos(outcome)
        return seen, outcome.rewards, outcome.terminated, outcome.truncated, infos

    def _final_infos(self, outcome: Outcome) -> dict[str, Any]:
        count, ended = self.num_envs, outcome.terminated | outcome.truncated
        seen, (_, (_, example)) = np.full(count, None, object), outcome.endings[0]
        infos = {key: np.zeros((count, *of.shape[1:]), of.dtype) for key, of in example.items()}
        infos["winner"][:], infos["action_mask"][:] = NOBODY, IDLE_MASK
        for games, (last_seen, last_infos) in outcome.endings:
            for game, row in zip(games, last_seen, strict=True):
                seen[game] = row
            for key, rows in last_infos.items():
                infos[key][games] = rows
        return _vouched_for({"final_obs": seen, "final_info": _vouched_for(infos, ended)}, ended)

    def action_masks(self) -> Array:
        """The legal actions: int8, (num_envs, 374)."""
        return self._tables.batch.action_masks.copy()

    def game(self, index: int) -> Game:
        """A copy of one game as it stands, hidden cards and all."""
        return self._tables.batch.game(index)

    @property
    def opponents(self) -> tuple[Any, ...]:
        """Each game's. What is assigned here plays in every game, from the next move on."""
        return tuple(self._tables.opponents.given)

    @opponents.setter
    def opponents(self, given: Any) -> None:
        self.set_attr("opponents", [given] * self.num_envs)

    def render(self) -> tuple[Any, ...]:
        """Each game as its learner knows it, in the mode `ansi` or `rgb_array`."""
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each game, the result of a method of `SingleSeatEnv`, or an attribute's value."""
        return tuple(SubEnv(self, game).call(name, args, kwargs) for game in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """For each game, an attribute such as `game` or `opponents`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Only `opponents` can be set. As in Gymnasium, a list holds a value for each game."""
        assign(self, name, self._for_each("values", values), list(range(self.num_envs)))


def _vouched_for(infos: dict[str, Any], rows: Array) -> dict[str, Any]:
    """Beside each key, Gymnasium wants another that says for which games it holds."""
    return infos | {f"_{key}": rows.copy() for key in infos}


def _is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range)
