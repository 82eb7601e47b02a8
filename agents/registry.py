"""Agents by name."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from katan_env import checks
from katan_env.engine.topology import Array
from katan_env.errors import KatanError, WrongType

from .agent import Agent, BatchAgent
from .bots import HagglerAgent, RandomAgent, WithoutOffers
from .greedy import GreedyAgent
from .network.checkpoint import InvalidCheckpoint, load_checkpoint
from .network.player import NetworkAgent

CHAMPION = Path(__file__).parent / "champion" / "champion.safetensors"
BOTS: dict[str, Callable[[int | None], BatchAgent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "haggler": HagglerAgent,
}
NAMES = (*BOTS, "champion", "search", "alphabeta")
_IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)")


def load(name: str | PathLike[str], seed: int | None = None) -> Agent:
    """An agent by its name, the path of a checkpoint or run, or `module:Class`.

    The names are `random`, `greedy`, `haggler`, `champion` and `search`. Put `search:` before a
    checkpoint to search with it, and `no-offers:` before any agent to keep it from making offers.
    """
    if isinstance(name, PathLike):
        return NetworkAgent(load_checkpoint(Path(name)).tensors, seed)
    if not isinstance(name, str):
        raise WrongType(f"an agent is named by text or a path, not {checks.brief(name)}")
    prefix, _, rest = name.partition(":")
    if name in BOTS:
        return BOTS[name](seed)
    if name == "alphabeta":
        raise KatanError("alphabeta needs all cards, so it plays only in evaluate and tournament")
    if prefix == "no-offers" and rest:
        return WithoutOffers(load(rest, seed))
    if prefix == "search":
        from .search import SearchAgent

        return SearchAgent(load_tensors(rest or "champion"), seed)
    if (match := _IMPORT_PATH.fullmatch(name)) and not _exists(name):
        return _import_agent(match[1], match[2], seed)
    return NetworkAgent(load_tensors(name), seed)


def load_tensors(name: str) -> dict[str, Array]:
    if name == "champion":
        return load_checkpoint(CHAMPION).tensors
    if name in NAMES and not _exists(name):
        why = "it is for measuring only" if name == "alphabeta" else "it is not a network"
        raise KatanError(f"{name} cannot be used here: {why}")
    if not _exists(name) and not _exists(f"{name}.safetensors"):
        if re.search(r"[/\\.]", name):
            raise InvalidCheckpoint(f"{name} does not exist")
        raise InvalidCheckpoint(f"{checks.unknown('agent', name, NAMES)} (nor is it a path)")
    return load_checkpoint(Path(name)).tensors


def _exists(name: str) -> bool:
    try:
        return bool(name) and Path(name).exists()
    except OSError:
        return False


def _import_agent(module_name: str, attribute: str, seed: int | None) -> Agent:
    if "" not in sys.path:
        sys.path.append(
            ""
        )  # a console script, unlike `python`, does not look in the current folder
    try:
        found: Any = getattr(importlib.import_module(module_name), attribute)
    except (ImportError, AttributeError) as error:
        raise KatanError(f"cannot load {module_name}:{attribute}: {error}") from None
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
        return checks.action_id(getattr(self._player, "act", self._player)(observation))

    def reseed(self, seed: int) -> None:
        if hasattr(self._player, "reseed"):
            self._player.reseed(seed)
