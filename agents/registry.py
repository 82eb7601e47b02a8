"""Agents by name."""

import copy
import re
import sys
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from katan_env.errors import KatanError, WrongType
from katan_env.internal.games import name_of
from katan_env.support import checks
from katan_env.support.files import as_path

from .agent import Agent, BatchAgent
from .networks.architecture import Architecture, Trained
from .networks.checkpoint import SUFFIX, InvalidCheckpoint, checkpoint_file, load_checkpoint
from .networks.policy import Computing
from .players.chat import LLM, ChatModel, read_model_name
from .players.greedy import GreedyAgent
from .players.network import NetworkAgent, ScorerAgent
from .players.outside import find_outside_agent, names_outside_agent
from .players.simple import HagglerAgent, RandomAgent, WithoutOffers
from .user_code import read_arguments

Recipe: TypeAlias = Callable[[int | None, Computing], Agent]
"""It makes an agent from a seed, in any process: its files are read and its code is imported."""

_SETTINGS = re.compile(r"(.+?)\s*(\(\s*(\w+)\s*=.*)", re.DOTALL)
_OF_A_NETWORK, _OF_A_SEARCH = ("temperature",), ("temperature", "simulations")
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


def load(
    name: Any, seed: int | None = None, *, temperature: float = 0.0, simulations: int | None = None
) -> Agent:
    """An agent by its name, the path of a checkpoint or run, `module:Class`, or from a `Network`.

    The names are `random`, `greedy`, `haggler`, `champion-1`, `champion-2`, `champion` (the newest)
    and `search`. Put `search:` before a champion or a checkpoint to search with it, and
    `no-offers:` before any agent to keep it from making offers. Where a checkpoint here has one of
    our names, write `./champion` for that, and `builtin:champion` for ours.
    `llm:MODEL` is a language model behind an OpenAI-compatible endpoint.
    With a `temperature` above 0, a network draws its action instead of taking the likeliest.
    `simulations` is for a search. A name can carry both, as in `search(simulations=50)`.
    """
    temperature, seed = checks.number("temperature", temperature, 0), checks.seed_from_text(seed)
    given = {"temperature": temperature or None, "simulations": simulations}
    given = {key: value for key, value in given.items() if value is not None}
    if isinstance(name, str):
        return recipe_for(unambiguous(name), _find_spelt_out, given)(seed, Computing())
    if not (isinstance(name, PathLike) or is_network(name)):
        raise WrongType(f"an agent is named by text or a path, not {checks.brief(name)}")
    _check_settings("a network", given, _OF_A_NETWORK)
    if isinstance(name, PathLike):
        return agent_for(load_checkpoint(as_path(name)), seed, temperature)
    return _agent_of_module(name, seed, temperature)


def is_network(thing: Any) -> bool:
    """Without loading torch: whoever has made a module has loaded it."""
    return (torch := sys.modules.get("torch")) is not None and isinstance(thing, torch.nn.Module)


def unambiguous(name: str) -> str:
    """The name with `builtin:` before any of ours, so that no later file changes its meaning."""
    prefix, _, rest = name.partition(":")
    is_wrapped = prefix in ("no-offers", "search") and rest
    core = name if is_wrapped or names_code(name) else _without_settings(name)
    if prefix == _BUILT_IN:
        known = checks.one_of("built-in agent", bare(core), NAMES)
        return f"{_BUILT_IN}:{known}{name[len(core) :]}"
    if (core in NAMES or is_wrapped or names_code(name)) and _is_checkpoint(core):
        other = f"write {_BUILT_IN}:{name} for ours" if core in NAMES else "rename it for the agent"
        raise KatanError(
            f"{core} is both an agent's name and a checkpoint in this folder; "
            f"{other}, or write ./{name} for the checkpoint"
        )
    if is_wrapped:
        return f"{prefix}:{unambiguous(rest)}"
    return f"{_BUILT_IN}:{name}" if core in NAMES else name


def bare(name: str) -> str:
    return name.removeprefix(f"{_BUILT_IN}:")


def _without_settings(name: str) -> str:
    """Brackets may also be part of a path, as in `runs/a(rate=1)`."""
    if not (match := _SETTINGS.fullmatch(name)) or _is_checkpoint(name):
        return name
    is_agent = bare(match[1]) in NAMES or _is_checkpoint(match[1])
    return match[1] if is_agent or match[3] in _OF_A_SEARCH else name


def recipe_for(
    name: str,
    find: Callable[[str], Trained],
    given: Mapping[str, Any],
    usual_temperature: float = 0.0,
) -> Recipe:
    """From an `unambiguous` name, with `find` to give the network that a part of it stands for.

    `given` are settings besides those that the name carries.
    """
    prefix, _, rest = name.partition(":")
    if prefix == "no-offers" and rest:
        inner = recipe_for(rest, find, given, usual_temperature)
        return lambda seed, computing: WithoutOffers(inner(seed, computing))
    if name.startswith(LLM):
        _check_settings(name, {key: given[key] for key in given.keys() - _OF_A_NETWORK}, ())
        model, carried = read_model_name(name)
        return lambda *_: ChatModel(model, {**given, **carried})
    if names_code(name):
        _check_settings(name, given, ())
        make = find_outside_agent(name)
        return lambda seed, _: make(seed)
    core, settings = _split_settings(rest or "search" if prefix == "search" else name, given)
    if core == "alphabeta":
        raise KatanError("alphabeta needs all cards, so it plays only in evaluate and tournament")
    searches = prefix == "search" or core == "search"
    if core in BOTS and not searches:
        _check_settings(core, settings, ())
        return lambda seed, _: BOTS[core](seed)
    _check_settings(core, settings, _OF_A_SEARCH if searches else _OF_A_NETWORK)
    trained = find("champion" if core == "search" else core)
    settings = {"temperature": usual_temperature, **settings}
    if searches:
        return lambda seed, computing: _search(trained, seed, computing, **settings)
    return lambda seed, computing: agent_for(trained, seed, settings["temperature"], computing)


def _split_settings(name: str, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    core = _without_settings(name)
    carried = read_arguments(name, name[len(core) :].strip() or "()")[1]
    for key in carried.keys() & given.keys():
        raise KatanError(f"{key} is given twice: in {checks.brief(name)}, and as a keyword")
    return bare(core), {**given, **carried}


def _check_settings(name: str, settings: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in sorted(settings.keys() - known):
        if key == "temperature":
            raise KatanError(f"only a network has a temperature, and {name} is not one")
        if key == "simulations":
            raise KatanError(f"only a search has simulations, and {name} is not one")
        if not known:
            raise KatanError(f"{name} takes no settings, such as {key}")
        raise KatanError(f"{name}: {checks.unknown('setting', key, known)}")


def _search(trained: Trained, seed: int | None, computing: Computing, **settings: Any) -> Agent:
    from .players.search import SearchAgent

    if not (guide := agent_for(trained, 0, 0.0, computing)).has_win_chances:
        raise KatanError(
            f"search cannot use {trained.architecture.name}: it needs each seat's chance of "
            "winning, which a network gives as win_logits"
        )
    return SearchAgent(guide, seed, **settings)


def names_code(name: str) -> bool:
    """Whether loading this name would import a module, unpickle a file or call an endpoint."""
    prefix, _, rest = name.partition(":")
    if prefix == "no-offers" and rest:
        return names_code(rest)
    is_ours = prefix in ("search", _BUILT_IN)
    return name.startswith(LLM) or (not is_ours and names_outside_agent(name))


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


def _agent_of_module(network: Any, seed: int | None, temperature: float) -> NetworkAgent:
    """It plays a copy, so that the caller's module keeps its mode and its device."""
    from .networks.contract import check_outputs
    from .networks.modules import has_compiled_twin, tensors_of
    from .nn import Network, Scorer
    from .players.torch_network import TorchAgent

    if not isinstance(network, Network):
        raise WrongType(f"{type(network).__name__} is not a subclass of katan_agents.nn.Network")
    if type(network) is Scorer and has_compiled_twin(network):
        trained = Trained(Architecture.of_scorer(network.shape), tensors_of(network))
        return ScorerAgent(trained, seed, temperature)
    network = copy.deepcopy(network).cpu().eval()
    check_outputs(network, type(network).__name__)
    return TorchAgent(network, seed, temperature)


def load_network(agent: Any) -> NetworkAgent:
    """As `load`, or from a loaded agent, for uses that need a network's own opinion."""
    if isinstance(agent, str):
        return agent_for(find_trained(agent))
    agent = load(agent) if isinstance(agent, PathLike) or is_network(agent) else agent
    if not isinstance(agent, NetworkAgent):
        raise WrongType(f"{name_of(agent)} cannot be used here: it is not a network")
    return getattr(agent, "guide", agent)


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
