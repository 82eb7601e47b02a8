"""Agents that users write: named as `module:Class`, `file.py:Class` or `sb3:PATH`, or given."""

import inspect
import pickle
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from katan_env import actions, observation
from katan_env.internal import games
from katan_env.internal.games import ask, ask_batch, calls_at_once, can_act, check_methods, name_of
from katan_env.observation import houses_for
from katan_env.support import Array, KatanError, WrongType, checks, refused_as, require

from ..agent import Agent, as_batch, checked_batch
from ..user_code import CODE_NAME, import_named, read_arguments

_SB3 = "sb3:"
_STATISTICS = re.compile(r"\(\s*vecnormalize\s*=")  # any other bracket is part of the path
_IMPORT_PATH = re.compile(rf"({CODE_NAME.pattern})\s*(\(.*)?", re.DOTALL)


def names_outside_agent(name: str) -> bool:
    return name.startswith(_SB3) or bool(_IMPORT_PATH.fullmatch(name))


def find_outside_agent(name: str) -> Callable[[int | None], Agent]:
    """What makes the agent from a seed.

    Both kinds of name run code, so they must come from the user, and never from a file.
    """
    if name.startswith(_SB3) or not (match := _IMPORT_PATH.fullmatch(name)):
        return lambda _: _load_sb3(name)
    arguments, keywords = read_arguments(name, match[2] or "()")
    found = import_named(match[1])
    is_maker = match[2] or isinstance(found, type)

    def seeded(seed: int | None) -> Agent:
        agent = as_agent(_make(name, found, arguments, keywords, seed) if is_maker else found)
        if seed is not None:
            agent.reseed(seed)
        return agent

    return seeded


def _load_sb3(name: str) -> Agent:
    if not (bracket := _STATISTICS.search(name)):
        return MaskablePPOAgent(Path(name.removeprefix(_SB3)).expanduser())
    _, keywords = read_arguments(name, name[bracket.start() :])
    if len(keywords) > 1 or not isinstance(statistics := keywords["vecnormalize"], str):
        raise WrongType(f"cannot load {name}: its one argument is vecnormalize, a path in quotes")
    model = name[len(_SB3) : bracket.start()].rstrip()
    return MaskablePPOAgent(Path(model).expanduser(), Path(statistics).expanduser())


def _make(
    name: str, maker: Any, arguments: list[Any], keywords: dict[str, Any], seed: int | None
) -> Any:
    with refused_as(WrongType, f"cannot load {name}: ", TypeError, ValueError):
        signature = inspect.signature(maker)
        given = signature.bind_partial(*arguments, **keywords).arguments
        if "seed" in signature.parameters and "seed" not in given:
            keywords = {**keywords, "seed": seed}
        signature.bind(*arguments, **keywords)
    return maker(*arguments, **keywords)


def as_agent(player: Any) -> Agent:
    """An `Agent` from an object with some of its methods, or from a function of the observation."""
    if not (can_act(player) or games.has_memory(player)):
        raise WrongType(f"an agent has an act method or is a function, not {checks.brief(player)}")
    check_methods(player)
    return player if isinstance(player, Agent) else Adopted(player)


class Adopted(Agent):
    def __init__(self, player: Any) -> None:
        self._player, self.__name__ = player, name_of(player)

    def act(self, observation: Mapping[str, Array]) -> int:
        return ask(self._player, observation)

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        if hasattr(self._player, "act_batch"):
            houses = houses_for(observations, house)
            return ask_batch(self._player, observations, action_masks, houses)
        return super().act_batch(observations, action_masks, house)

    def _calls_at_once(self) -> int:
        return calls_at_once(self._player)

    def reseed(self, seed: int) -> None:
        if hasattr(self._player, "reseed"):
            self._player.reseed(seed)

    @property
    def new_game(self) -> Any:
        """Present only if the player has one: otherwise this raises AttributeError."""
        return self._player.new_game


class _Statistics(NamedTuple):
    """Kept apart from their `VecNormalize`, which cannot be pickled again without its games."""

    mean: Array
    deviation: Array
    limit: float

    def normalised(self, seen: Array) -> Array:
        return np.clip((seen - self.mean) / self.deviation, -self.limit, self.limit)


class MaskablePPOAgent(Agent):
    """Plays the model's likeliest legal action. Both files are pickles: opening them runs code."""

    def __init__(self, path: Path, vecnormalize: Path | None = None) -> None:
        model = _load_model(path)
        self._policy, seen, moves = model.policy, model.observation_space, model.action_space
        self._is_scaled = seen.dtype == np.float32
        ours = (observation.space(scaled=self._is_scaled, large_deck=it) for it in (False, True))
        if moves != actions.space() or seen not in ours:
            raise KatanError(
                f"{path} was not trained on the observations and actions of a Katan environment: "
                f"it takes {type(seen).__name__} {seen.dtype} {seen.shape}, and gives {moves}"
            )
        self._statistics = _statistics_for(model, path, vecnormalize, self._is_scaled)

    def act(self, observation: Mapping[str, Array]) -> int:
        return int(self.act_batch(*as_batch(observation))[0])

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        views, masks, _ = checked_batch(observations, action_masks, house)
        seen = views.view(np.int8).reshape(len(views), -1)
        seen = observation.scaled(seen) if self._is_scaled else seen
        if self._statistics is not None:
            seen = self._statistics.normalised(seen).astype(np.float32)
        chosen, _ = self._policy.predict(seen, action_masks=masks != 0, deterministic=True)
        return np.asarray(chosen)


def _load_model(path: Path) -> Any:
    found = path if path.is_file() else Path(f"{path}.zip")  # `save` adds this ending
    if not found.is_file():
        raise KatanError(
            f"{path} is not a file. Name a saved MaskablePPO as sb3:MODEL, "
            "or as sb3:MODEL(vecnormalize='FILE')"
        )
    algorithm, torch = require("sb3_contrib", "train").MaskablePPO, require("torch", "train")
    try:
        # With its saved seed, `load` would reseed the user's global generators; with its saved
        # number of environments, it would allocate a whole rollout buffer.
        with found.open("rb") as file, torch.random.fork_rng(devices=[]):
            return algorithm.load(file, device="cpu", seed=None, n_envs=1)
    except Exception as error:  # a pickle can fail in any way
        raise KatanError(f"{found} cannot be opened as a MaskablePPO: {error}") from error


def _statistics_for(
    model: Any, path: Path, named: Path | None, is_scaled: bool
) -> _Statistics | None:
    """A saved model holds the last observations that it was shown, which tell how it learned.

    Where those were cleared, another field still tells that it had a `VecNormalize` of some kind.
    """
    last = model._last_obs
    was_changed = None if last is None else not _is_as_we_give_it(last, is_scaled)
    if named is None:
        if was_changed or (last is None and model._last_original_obs is not None):
            raise KatanError(
                f"{path} learned from observations that were changed, as by VecNormalize. "
                f"Name the saved statistics too: sb3:{path}(vecnormalize='vecnormalize.pkl')"
            )
        return None
    wrapper = _load_wrapper(named)
    if wrapper.observation_space != model.observation_space:
        raise KatanError(f"{named} was made for other observations than {path}")
    if was_changed is not None and was_changed != wrapper.norm_obs:
        raise KatanError(
            f"{named} does not belong to {path}, which learned from observations that were "
            + ("normalised" if was_changed else "not normalised")
        )
    if not wrapper.norm_obs:
        return None
    moments = wrapper.obs_rms
    deviation = np.sqrt(moments.var + wrapper.epsilon)
    if not moments.mean[observation.HOUSE_MARK]:  # a mark that it never saw would look enormous
        deviation[observation.HOUSE_MARK] = np.inf
    return _Statistics(moments.mean, deviation, wrapper.clip_obs)


def _is_as_we_give_it(seen: Array, is_scaled: bool) -> bool:
    counts = seen * observation.HIGH if is_scaled else seen
    return bool((counts >= 0).all() and np.allclose(counts, np.round(counts), rtol=0, atol=1e-4))


def _load_wrapper(path: Path) -> Any:
    try:
        wrapper = pickle.loads(path.read_bytes())  # `VecNormalize.load` would need games to wrap
    except Exception as error:  # a pickle can fail in any way
        raise KatanError(f"{path} cannot be opened as a VecNormalize: {error}") from error
    if not isinstance(wrapper, require("stable_baselines3.common.vec_env", "train").VecNormalize):
        raise KatanError(f"{path} holds a {type(wrapper).__name__}, and not a VecNormalize")
    return wrapper
