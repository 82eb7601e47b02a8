"""The Gymnasium environments: one learner's seat in one game, or in each of many."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .. import actions
from ..batch.batch import SETTINGS, check_keywords
from ..engine.components import NOBODY
from ..errors import NotReset
from ..game import Game
from ..options import OPTION_NAMES, SWITCHES
from ..support import Array, IllegalMove, KatanError, checks
from ..text.checked_play import checked_action
from .common import IDLE_MASK, RENDERING, Display, reset_options
from .tables import Outcome, Tables

_METHODS = ("action_masks", "render", "reset", "close", "get_wrapper_attr", "set_wrapper_attr")
_FIXED = (*OPTION_NAMES, *SWITCHES, *SETTINGS, "seat", "scaled", "on_illegal")
_ONLY_GAME = np.zeros(1, np.int64)


class BadAttribute(KatanError, AttributeError):
    """Also an AttributeError, so that `hasattr` and its like still work."""


def _cannot_set(name: object) -> BadAttribute:
    shown = checks.brief(name)
    return BadAttribute(f"only opponents can be set, not {shown}; make a new environment instead")


class OneSeat:
    """What can be asked of the learner's seat in one game, alone or in a vector environment."""

    _tables: Tables
    _display: Display
    _index = 0

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        return self._tables.batch.game(self._index)

    @property
    def opponents(self) -> Any:
        """New ones play from the next move on. One that keeps its seat keeps its memory."""
        return self._tables.opponents.given[self._index]

    @opponents.setter
    def opponents(self, given: Any) -> None:
        self._tables.replace_opponents([given], [self._index])

    def action_masks(self) -> Array:
        """The legal actions: int8, (374,). Once the game is over, it allows only `end`."""
        return self._tables.batch.action_masks[self._index].copy()

    def render(self) -> Any:
        """The game as the learner knows it, as `render_mode` says."""
        return self._display.show(self.game, self._tables.seat)


class SubEnv(OneSeat):
    """It answers as a `SingleSeatEnv` would, but only the vector environment can step."""

    def __init__(self, vector: Any, index: int) -> None:
        self._vector, self._tables, self._display = vector, vector._tables, vector._display
        self._index = checks.integer("an index", index, -vector.num_envs, vector.num_envs - 1)
        self._index %= vector.num_envs
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def __getattr__(self, name: str) -> Any:
        """What all the games share, such as `render_mode` and `spec`."""
        if name == "step":
            raise BadAttribute("the games of a vector environment are stepped together")
        is_shared = name[:1] != "_" and hasattr(self._vector, name)
        if not is_shared or callable(getattr(self._vector, name)):
            raise BadAttribute(f"a game of a vector environment has no {checks.brief(name)}")
        return getattr(self._vector, name)

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Only methods are called: an opponent is callable too."""
        value = getattr(self, name)
        return value(*args, **kwargs) if name in _METHODS else value

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        count, index = self._vector.num_envs, self._index
        options = {**reset_options(options), "reset_mask": np.arange(count) == index}
        seen, infos = self._vector.reset(seed=[seed] * count, options=options)
        return seen[index], {key: rows[index] for key, rows in infos.items() if key[0] != "_"}

    def close(self) -> None:
        """A game holds nothing that needs closing."""

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any) -> bool:
        assign(self._vector, name, [value], [self._index])
        return True


def assign(vector: Any, name: str, values: Sequence[Any], games: Sequence[int]) -> None:
    """Set an attribute of these games, each to its value, or else change nothing."""
    if name != "opponents":
        raise _cannot_set(name)
    vector._tables.replace_opponents(values, [SubEnv(vector, game)._index for game in games])


class SingleSeatEnv(OneSeat, gymnasium.Env[Array, Any]):
    """Gymnasium's `Katan-v1`: the learner has one seat, and the environment plays the others.

    An observation is (1227,). The info has `action_mask`, `points`, `winner`, `illegal_action` and
    `is_success`, with `house` once a game has had house rules, and `events` on request.

    Args:
        opponents: An agent or function for all the other seats, or a list with one for each,
            clockwise from the learner. None plays random legal moves.
        seat: The learner's. The opening roll decides who starts, so no seat is better.
        **options: Those of `KatanEnv`, but `scaled` and `skip_forced` are true by default.
    """

    metadata = dict(RENDERING)  # noqa: RUF012

    def __init__(
        self,
        *,
        opponents: Any = None,
        seat: int = 0,
        scaled: bool = True,
        render_mode: str | None = None,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        check_keywords(options, SingleSeatEnv)
        self._tables = Tables(1, options, opponents, seat, scaled, on_illegal)
        self._display, self.render_mode = Display(render_mode), render_mode
        self.observation_space = self._tables.observation_space
        self.action_space = actions.space()

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Refuses any option but `opponents`, since a new value would have no effect."""
        if name in _FIXED and not hasattr(self, name):
            raise _cannot_set(name)
        return super().set_wrapper_attr(name, value, force=force)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game, from `options["position"]` if that is given."""
        position = reset_options(options).get("position")
        (game_seed,) = self._tables.start(_ONLY_GAME, [seed], [position])
        super().reset(seed=None if seed is None else game_seed)
        return self._look()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play an action id, and then the opponents' moves up to the learner's next decision.

        If an opponent fails, a `KatanError` names it, with its exception as the cause. Then reset.
        """
        if self._tables.is_over[0]:
            raise NotReset("the game is over: call reset()")
        try:
            outcome = self._tables.play(np.array([checked_action(action)], np.int64))
        except IllegalMove as error:
            raise IllegalMove(str(error).removeprefix("game 0: ")) from None
        (seen, info), reward = self._look(), outcome.rewards.item()
        return seen, reward, outcome.terminated.item(), outcome.truncated.item(), info

    def _look(self) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self._tables.look(0)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._display.close()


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
        self.single_action_space = actions.space()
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
        count = self.num_envs
        each = values if _is_list(values) else [values] * count
        if (got := len(each)) != count:
            raise KatanError(f"a list of {what} needs one for each of the {count} games, not {got}")
        return list(each)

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
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    return is_array or isinstance(value, list | tuple | range)
