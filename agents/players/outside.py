"""Agents that users write: named as `module:Class`, `file.py:Class` or `sb3:PATH`, or given."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from katan_env.errors import WrongType, refused_as
from katan_env.internal import games
from katan_env.internal.games import ask, ask_batch, calls_at_once, can_act, check_methods, name_of
from katan_env.observation import houses_for
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..agent import Agent
from ..user_code import CODE_NAME, import_named, read_arguments
from .maskable_ppo import MaskablePPOAgent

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
    make = partial(_make, name, found, arguments, keywords) if is_maker else lambda _: found

    def seeded(seed: int | None) -> Agent:
        agent = as_agent(make(seed))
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
