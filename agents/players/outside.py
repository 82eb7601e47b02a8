"""Agents that users write: named as `module:Class`, or given as an object or a function."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from katan_env.errors import WrongType
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.text.checked_play import checked_action

from ..agent import Agent
from ..user_code import import_named

_IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)")


def names_outside_agent(name: str) -> bool:
    return bool(_IMPORT_PATH.fullmatch(name))


def load_outside_agent(name: str, seed: int | None) -> Agent:
    found = import_named(name)
    if isinstance(found, type):
        found = found(seed=seed) if "seed" in inspect.signature(found).parameters else found()
    agent = as_agent(found)
    if seed is not None:
        agent.reseed(seed)
    return agent


def as_agent(player: Any) -> Agent:
    """An `Agent` from any object with an `act` method, or from a function of the observation."""
    if isinstance(player, Agent):
        return player
    if not callable(getattr(player, "act", player)):
        raise WrongType(f"an agent has an act method or is a function, not {checks.brief(player)}")
    return _Adopted(player)


class _Adopted(Agent):
    def __init__(self, player: Any) -> None:
        self._player = player

    def act(self, observation: Mapping[str, Array]) -> int:
        return checked_action(getattr(self._player, "act", self._player)(observation))

    def reseed(self, seed: int) -> None:
        if hasattr(self._player, "reseed"):
            self._player.reseed(seed)
