"""Agents by name."""

import copy
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from katan_env.internal.games import name_of
from katan_env.support import KatanError, WrongType, as_path, checks

from .agent import Agent, BatchAgent
from .networks.agent import Computing, NetworkAgent
from .networks.architecture import Architecture, Trained
from .networks.checkpoint import SUFFIX, InvalidCheckpoint, load_checkpoint, read_checkpoint
from .networks.scorer.agent import ScorerAgent
from .players import hub, names
from .players.chat import LLM, ChatModel, read_model_name
from .players.greedy import GreedyAgent
from .players.names import ALPHABETA, NAMES, NUMBERED_CHAMPIONS, OF_A_NETWORK, AgentName, is_path
from .players.outside import find_outside_agent
from .players.simple import HagglerAgent, RandomAgent, WithoutOffers
from .user_code import IMPORT_PATH, check_chosen_by_user, read_arguments

Recipe: TypeAlias = Callable[[int | None, Computing], Agent]
"""It makes an agent from a seed, in any process: its files are read and its code is imported."""

_CPU = Computing()
_SHIPPED = Path(__file__).parent / "champion"
CHAMPIONS = {name: _SHIPPED / f"{name}{SUFFIX}" for name in NUMBERED_CHAMPIONS}
CHAMPIONS["champion"] = CHAMPIONS[NUMBERED_CHAMPIONS[-1]]
BOTS: dict[str, Callable[[int | None], BatchAgent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "haggler": HagglerAgent,
}


def load(
    name: Any, seed: int | None = None, *, temperature: float = 0.0, simulations: int | None = None
) -> Agent:
    """Make an agent from its name, a checkpoint's or run's path, or a `Network` in memory.

    Args:
        name: `random`, `greedy`, `haggler`, `champion`, `search`, a path, or another of the names
            in docs/evaluation.md#agents-by-name. A `Network` is copied, and plays on the CPU.
        seed: For the agent's own randomness.
        temperature: Above 0, a network samples its action instead of taking the likeliest.
        simulations: For a search. A name can carry both, as in `search(simulations=50)`.

    Raises:
        InvalidCheckpoint: The name is unknown, or its file is missing, damaged or not ours.
    """
    temperature, seed = checks.number("temperature", temperature, 0), checks.seed_from_text(seed)
    given = {"temperature": temperature or None, "simulations": simulations}
    given = {key: value for key, value in given.items() if value is not None}
    if isinstance(name, str):
        recipe = recipe_for(unambiguous(name), lambda core: load_checkpoint(path_of(core)), given)
        return recipe(seed, _CPU)
    if not (isinstance(name, PathLike) or is_network(name)):
        raise WrongType(f"an agent is named by text or a path, not {checks.brief(name)}")
    _check_settings("a network", given, OF_A_NETWORK)
    if isinstance(name, PathLike):
        return agent_for(load_checkpoint(_trained_part(as_path(name))), seed, temperature)
    return _agent_of_module(name, seed, temperature)


def is_network(thing: Any) -> bool:
    """Without loading torch: whoever has made a module has loaded it."""
    return (torch := sys.modules.get("torch")) is not None and isinstance(thing, torch.nn.Module)


def unambiguous(name: str) -> str:
    """The name with `builtin:` before any of ours, so that no later file changes its meaning."""
    return str(AgentName.parse(name).unambiguous())


def pinned(name: str) -> str:
    """What to write down for a name: `champion-2` for `champion`, and a commit for a branch."""
    typed = AgentName.parse(name)
    typed.unambiguous()
    if typed.is_on_hub:
        return str(typed._replace(core=hub.at_commit(typed.core)))
    if (fixed := typed.pinned()) == typed:
        return name
    return str(fixed._replace(builtin=typed.builtin or names.is_checkpoint(fixed.core)))


def check_stored_agent(agent: str, flag: str) -> None:
    """Refuse a name from a file that would run code or spend money. `flag` is how to type it."""
    if not (name := AgentName.parse(agent)).is_code:
        return
    if name.core.startswith(LLM):
        raise KatanError(
            f"a language model may cost money, so a file cannot name it: pass {agent} as {flag}"
        )
    # Arguments, a pickle, or a path to any file would all be the file's own choice.
    if name.core.startswith("sb3:") or ".py:" in name.core or not IMPORT_PATH.fullmatch(name.core):
        raise KatanError(
            f"{agent} runs code, so a file cannot name it: if you trust it, pass it as {flag}"
        )
    check_chosen_by_user(name.core)


def recipe_for(
    text: str, find: Callable[[str], Trained], given: Mapping[str, Any], temperature: float = 0.0
) -> Recipe:
    """From an `unambiguous` name, with `find` to give the network that a part of it stands for.

    `given` are settings besides those that the name carries. `temperature` is only the default.
    """
    name = AgentName.parse(text).pinned()
    if name.no_offers:
        inner = recipe_for(str(name._replace(no_offers=False)), find, given, temperature)
        return lambda seed, computing: WithoutOffers(inner(seed, computing))
    core = name.core
    if name.is_code and core.startswith(LLM):
        _check_settings(core, {key: given[key] for key in given.keys() - OF_A_NETWORK}, ())
        model, carried = read_model_name(core)
        return lambda *_: ChatModel(model, {**given, **carried})
    if name.is_code:
        _check_settings(core, given, ())
        make = find_outside_agent(core)
        return lambda seed, _: make(seed)
    if core == ALPHABETA:
        raise KatanError("alphabeta needs all cards, so it plays only in evaluate and tournament")
    settings = read_arguments(core + name.settings, name.settings.strip() or "()")[1]
    for key in settings.keys() & given.keys():
        raise KatanError(f"{key} is given twice: in {core}{name.settings}, and as a keyword")
    settings |= given
    if core in BOTS and not name.search:
        _check_settings(core, settings, ())
        return lambda seed, _: BOTS[core](seed)
    _check_settings(core, settings, names.OF_A_SEARCH if name.search else OF_A_NETWORK)
    trained, settings = find(core), {"temperature": temperature, **settings}
    if name.search:
        return lambda seed, computing: _search(core, trained, seed, computing, **settings)
    return lambda seed, computing: agent_for(trained, seed, settings["temperature"], computing)


def _check_settings(name: str, settings: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in sorted(settings.keys() - known):
        if owner := {"temperature": "a network", "simulations": "a search"}.get(key):
            raise KatanError(f"only {owner} has the setting {key}, and {name} is not one")
        if not known:
            raise KatanError(f"{name} takes no settings, such as {key}")
        raise KatanError(f"{name}: {checks.unknown('setting', key, known)}")


def _search(
    core: str, trained: Trained, seed: int | None, computing: Computing, **settings: Any
) -> Agent:
    from .players.search import YARDSTICKS, SearchAgent

    if not (evaluator := agent_for(trained, 0, 0.0, computing)).has_win_chances:
        raise KatanError(
            f"search cannot use {trained.architecture.name}: it needs each seat's chance of "
            "winning, which a network gives as win_logits"
        )
    return SearchAgent(evaluator, YARDSTICKS.get(core), seed, **settings)


def agent_for(
    trained: Trained, seed: int | None = None, temperature: float = 0.0, computing: Computing = _CPU
) -> NetworkAgent:
    if not trained.architecture.scorer:
        from .networks.modules import has_compiled_twin, module_of
        from .networks.torch_agent import TorchAgent

        if not has_compiled_twin(network := module_of(trained)):
            return TorchAgent(network, seed, temperature, computing)
    return ScorerAgent(trained, seed, temperature)


def _agent_of_module(network: Any, seed: int | None, temperature: float) -> NetworkAgent:
    """It plays a copy, so that the caller's module keeps its mode and its device."""
    from .networks.contract import check_outputs
    from .networks.modules import has_compiled_twin, tensors_of
    from .networks.torch_agent import TorchAgent
    from .nn import Network, Scorer

    if not isinstance(network, Network):
        raise WrongType(f"{type(network).__name__} is not a subclass of katan_agents.nn.Network")
    if type(network) is Scorer and has_compiled_twin(network):
        trained = Trained(Architecture.of_scorer(network.shape), tensors_of(network))
        return ScorerAgent(trained, seed, temperature)
    network = copy.deepcopy(network).cpu().eval()
    check_outputs(network, type(network).__name__)
    return TorchAgent(network, seed, temperature, Computing())


def load_network(agent: Any) -> NetworkAgent:
    """As `load`, or from a loaded agent, for uses that need a network's own opinion."""
    if isinstance(agent, str):
        return agent_for(find_trained(agent))
    agent = load(agent) if isinstance(agent, PathLike) or is_network(agent) else agent
    if not isinstance(agent, NetworkAgent):
        raise WrongType(f"{name_of(agent)} cannot be used here: it is not a network")
    return getattr(agent, "evaluator", agent)


def find_trained(name: str) -> Trained:
    return load_checkpoint(path_of(unambiguous(name)))


def path_of(name: str) -> Path:
    """Where the network lies that an `unambiguous` name stands for."""
    parts = AgentName.parse(name)._replace(builtin=False)
    if str(parts) in CHAMPIONS:
        return CHAMPIONS[parts.core]
    if parts.core in NAMES:
        why = "it is for measuring only" if parts.core == ALPHABETA else "it is not a network"
        raise KatanError(f"{parts} cannot be used here: {why}")
    if name.startswith(hub.HUB):
        return hub.fetch(name)
    if is_path(name):
        return _trained_part(as_path(name))
    if re.search(r"[/\\.]", name):
        raise InvalidCheckpoint(f"{name} does not exist")
    raise InvalidCheckpoint(f"{checks.unknown('agent', name, NAMES)} (nor is it a path)")


def is_untrained(path: Path) -> bool:
    """Whether a run, or one of its checkpoints, has only the weights that it started from."""
    latest = path / f"latest{SUFFIX}"
    return read_checkpoint(latest if latest.is_file() else path).info.get("steps") == 0


def _trained_part(path: Path) -> Path:
    """A run's start stays its `best` until a checkpoint beats it, but is no result of the run."""
    if read_checkpoint(path).info.get("steps") != 0:
        return path
    if is_untrained(path):
        warnings.warn(f"{path} has not trained: these are its starting weights", stacklevel=2)
        return path
    warnings.warn(f"no checkpoint of {path} beat its start, so its latest is used", stacklevel=2)
    return path / "latest"
