"""Agents by name."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks
from katan_env.support.arrays import Array

from .agent import Agent, BatchAgent
from .networks.checkpoint import InvalidCheckpoint, load_checkpoint
from .players.greedy import GreedyAgent
from .players.network import NetworkAgent
from .players.outside import load_outside_agent, names_outside_agent
from .players.simple import HagglerAgent, RandomAgent, WithoutOffers

CHAMPION = Path(__file__).parent / "champion" / "champion.safetensors"
BOTS: dict[str, Callable[[int | None], BatchAgent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "haggler": HagglerAgent,
}
NAMES = (*BOTS, "champion", "champion-1", "search", "alphabeta")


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
        from .players.search import SearchAgent

        return SearchAgent(load_tensors(rest or "champion"), seed)
    if names_outside_agent(name) and not _exists(name):
        return load_outside_agent(name, seed)
    return NetworkAgent(load_tensors(name), seed)


def load_network(name: str) -> NetworkAgent:
    """As `load`, for uses that need a network's opinion."""
    return NetworkAgent(load_tensors(name))


def load_tensors(name: str) -> dict[str, Array]:
    if name in ("champion", "champion-1"):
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
