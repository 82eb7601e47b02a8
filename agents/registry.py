"""Agents by name."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks

from .agent import Agent, BatchAgent
from .networks.architecture import Trained
from .networks.checkpoint import SUFFIX, InvalidCheckpoint, load_checkpoint
from .players.greedy import GreedyAgent
from .players.network import NetworkAgent, ScorerAgent
from .players.outside import load_outside_agent, names_outside_agent
from .players.simple import HagglerAgent, RandomAgent, WithoutOffers

_SHIPPED = Path(__file__).parent / "champion"
CHAMPIONS = {name: _SHIPPED / f"{name}{SUFFIX}" for name in ("champion-1", "champion-2")}
CHAMPIONS["champion"] = CHAMPIONS["champion-2"]
BOTS: dict[str, Callable[[int | None], BatchAgent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "haggler": HagglerAgent,
}
NAMES = (*BOTS, *CHAMPIONS, "search", "alphabeta")


def load(name: str | PathLike[str], seed: int | None = None, *, temperature: float = 0.0) -> Agent:
    """An agent by its name, the path of a checkpoint or run, or `module:Class`.

    The names are `random`, `greedy`, `haggler`, `champion-1`, `champion-2`, `champion` (the newest)
    and `search`. Put `search:` before a champion or a checkpoint to search with it, and
    `no-offers:` before any agent to keep it from making offers.
    With a `temperature` above 0, a network draws its action instead of taking the likeliest.
    """
    temperature = checks.number("temperature", temperature, 0)
    if isinstance(name, PathLike):
        return agent_for(load_checkpoint(Path(name)), seed, temperature)
    if not isinstance(name, str):
        raise WrongType(f"an agent is named by text or a path, not {checks.brief(name)}")
    return assemble(name, seed, temperature, find_trained)


def assemble(
    name: str, seed: int | None, temperature: float, find: Callable[[str], Trained]
) -> Agent:
    """As `load`, with `find` to give the network that a part of the name stands for."""
    prefix, _, rest = name.partition(":")
    if name == "alphabeta":
        raise KatanError("alphabeta needs all cards, so it plays only in evaluate and tournament")
    if prefix == "no-offers" and rest:
        return WithoutOffers(assemble(rest, seed, temperature, find))
    if name not in BOTS and prefix != "search" and not names_code(name):
        return agent_for(find(name), seed, temperature)
    if temperature:
        raise KatanError(f"only a network has a temperature, and {name} is not one")
    if name in BOTS:
        return BOTS[name](seed)
    if prefix != "search":
        return load_outside_agent(name, seed)
    from .players.search import SearchAgent

    architecture, tensors = find(rest or "champion")
    if not architecture.scorer:
        raise KatanError(
            f"search cannot use {architecture.name}: it plays ahead in compiled code, "
            "which can call only our scorer networks"
        )
    return SearchAgent(tensors, seed)


def names_code(name: str) -> bool:
    """Whether loading this name would import a module or unpickle a file."""
    prefix, _, rest = name.partition(":")
    if prefix == "no-offers" and rest:
        return names_code(rest)
    return prefix != "search" and names_outside_agent(name) and not _exists(name)


def agent_for(trained: Trained, seed: int | None = None, temperature: float = 0.0) -> NetworkAgent:
    if trained.architecture.scorer:
        return ScorerAgent(trained.tensors, seed, temperature)
    from .players.torch_network import TorchAgent

    return TorchAgent(trained.module(), seed, temperature)


def load_network(name: str) -> NetworkAgent:
    """As `load`, for uses that need a network's opinion."""
    return agent_for(find_trained(name))


def find_trained(name: str) -> Trained:
    if name in CHAMPIONS:
        return load_checkpoint(CHAMPIONS[name])
    if name in NAMES and not _exists(name):
        why = "it is for measuring only" if name == "alphabeta" else "it is not a network"
        raise KatanError(f"{name} cannot be used here: {why}")
    if not _exists(name) and not _exists(f"{name}{SUFFIX}"):
        if re.search(r"[/\\.]", name):
            raise InvalidCheckpoint(f"{name} does not exist")
        raise InvalidCheckpoint(f"{checks.unknown('agent', name, NAMES)} (nor is it a path)")
    return load_checkpoint(Path(name))


def _exists(name: str) -> bool:
    try:
        return bool(name) and Path(name).exists()
    except (OSError, ValueError):
        return False
