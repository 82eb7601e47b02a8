"""Agents by name."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks
from katan_env.support.files import as_path

from .agent import Agent, BatchAgent
from .networks.architecture import Trained
from .networks.checkpoint import SUFFIX, InvalidCheckpoint, checkpoint_file, load_checkpoint
from .networks.policy import Computing
from .players.greedy import GreedyAgent
from .players.network import NetworkAgent, ScorerAgent
from .players.outside import load_outside_agent, names_outside_agent
from .players.simple import HagglerAgent, RandomAgent, WithoutOffers

_BUILT_IN = "builtin"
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
    `no-offers:` before any agent to keep it from making offers. Where a checkpoint here has one of
    our names, write `./champion` for that, and `builtin:champion` for ours.
    With a `temperature` above 0, a network draws its action instead of taking the likeliest.
    """
    temperature = checks.number("temperature", temperature, 0)
    seed = checks.seed_from_text(seed)
    if isinstance(name, PathLike):
        return agent_for(load_checkpoint(as_path(name)), seed, temperature)
    if not isinstance(name, str):
        raise WrongType(f"an agent is named by text or a path, not {checks.brief(name)}")
    return assemble(unambiguous(name), seed, temperature, _find_spelt_out)


def unambiguous(name: str) -> str:
    """The name with `builtin:` before any of ours, so that no later file changes its meaning."""
    prefix, _, rest = name.partition(":")
    if prefix == _BUILT_IN:
        return f"{_BUILT_IN}:{checks.one_of('built-in agent', rest, NAMES)}"
    is_wrapped = prefix in ("no-offers", "search") and rest
    if (name in NAMES or is_wrapped or names_outside_agent(name)) and _is_checkpoint(name):
        other = f"write {_BUILT_IN}:{name} for ours" if name in NAMES else "rename it for the agent"
        raise KatanError(
            f"{name} is both an agent's name and a checkpoint in this folder; "
            f"{other}, or write ./{name} for the checkpoint"
        )
    if is_wrapped:
        return f"{prefix}:{unambiguous(rest)}"
    return f"{_BUILT_IN}:{name}" if name in NAMES else name


def bare(name: str) -> str:
    return name.removeprefix(f"{_BUILT_IN}:")


def assemble(
    name: str,
    seed: int | None,
    temperature: float,
    find: Callable[[str], Trained],
    computing: Computing | None = None,
) -> Agent:
    """From an `unambiguous` name, with `find` to give the network that a part of it stands for."""
    name = bare(name)
    prefix, _, rest = name.partition(":")
    if name == "alphabeta":
        raise KatanError("alphabeta needs all cards, so it plays only in evaluate and tournament")
    if prefix == "no-offers" and rest:
        return WithoutOffers(assemble(rest, seed, temperature, find, computing))
    if name not in BOTS and prefix != "search" and not names_code(name):
        return agent_for(find(name), seed, temperature, computing)
    if temperature:
        raise KatanError(f"only a network has a temperature, and {name} is not one")
    if name in BOTS:
        return BOTS[name](seed)
    if prefix != "search":
        return load_outside_agent(name, seed)
    from .players.search import SearchAgent

    trained = find(bare(rest) or "champion")
    if not isinstance(agent_for(trained), ScorerAgent):
        raise KatanError(
            f"search cannot use {trained.architecture.name}: it plays ahead in compiled code, "
            "which can call only our scorer networks"
        )
    return SearchAgent(trained, seed)


def names_code(name: str) -> bool:
    """Whether loading this name would import a module or unpickle a file."""
    prefix, _, rest = name.partition(":")
    if prefix == "no-offers" and rest:
        return names_code(rest)
    return prefix not in ("search", _BUILT_IN) and names_outside_agent(name)


def agent_for(
    trained: Trained,
    seed: int | None = None,
    temperature: float = 0.0,
    computing: Computing | None = None,
) -> NetworkAgent:
    if not trained.architecture.scorer:
        from .networks.modules import has_compiled_twin, module_of
        from .players.torch_network import TorchAgent

        if not has_compiled_twin(network := module_of(trained)):
            return TorchAgent(network, seed, temperature, computing)
    return ScorerAgent(trained, seed, temperature)


def load_network(name: str) -> NetworkAgent:
    """As `load`, for uses that need a network's opinion."""
    return agent_for(find_trained(name))


def find_trained(name: str) -> Trained:
    return load_checkpoint(path_of(unambiguous(name)))


def _find_spelt_out(name: str) -> Trained:
    return load_checkpoint(path_of(name))


def path_of(name: str) -> Path:
    """Where the network lies that an `unambiguous` name stands for."""
    name = bare(name)
    if name in CHAMPIONS:
        return CHAMPIONS[name]
    if name in NAMES:
        why = "it is for measuring only" if name == "alphabeta" else "it is not a network"
        raise KatanError(f"{name} cannot be used here: {why}")
    if not _exists(name) and not _exists(f"{name}{SUFFIX}"):
        if re.search(r"[/\\.]", name):
            raise InvalidCheckpoint(f"{name} does not exist")
        raise InvalidCheckpoint(f"{checks.unknown('agent', name, NAMES)} (nor is it a path)")
    return as_path(name)


def _exists(name: str) -> bool:
    try:
        return bool(name) and as_path(name).exists()
    except (OSError, ValueError):
        return False


def _is_checkpoint(name: str) -> bool:
    try:
        file = checkpoint_file(as_path(name))
    except (OSError, ValueError):
        return False
    return file is not None and file.suffix == SUFFIX
