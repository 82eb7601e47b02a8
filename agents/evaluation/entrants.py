"""The agents of a contest: their names, and the copy of each that plays a block of games."""

import copy
from collections.abc import Sequence
from itertools import chain, count
from os import PathLike, fspath
from typing import Any

from katan_env import Game
from katan_env.internal.games import blame, is_ours, name_of, one_way_seed, reseed, unwrapped
from katan_env.support import KatanError, MissingExtra, WrongType, as_path, checks

from ..agent import Agent
from ..players.chat import ChatModel
from ..players.names import ALPHABETA, NAMES, AgentName, is_checkpoint
from ..players.outside import MaskablePPOAgent, as_agent
from ..registry import is_network, is_untrained, load, pinned
from . import alphabeta
from .studies import Study, named_study, seed_folders, trained_runs

Entrant = Agent | str
_OUTSIDER = AgentName(ALPHABETA, builtin=True)


def name_entrants(agents: Sequence[Any], names: Sequence[str] | None) -> list[str]:
    """A name for each. One that is taken gets a number."""
    if isinstance(names, str):
        raise WrongType(f"names must be a list, not {checks.brief(names)}")
    distinct: dict[str, None] = {}
    for name in map(_own_name, agents) if names is None else map(str, names):
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        distinct[next(each for each in numbered if each not in distinct)] = None
    if len(distinct) != len(agents):
        raise WrongType(f"expected {len(agents)} names, not {len(distinct)}")
    return list(distinct)


def _own_name(agent: Any) -> str:
    if isinstance(agent, str):
        return pinned(agent)
    return str(agent) if isinstance(agent, PathLike) else name_of(agent)


def is_on_hub(agent: Any) -> bool:
    return isinstance(agent, str) and AgentName.parse(agent).is_on_hub


def at_commits(agents: Sequence[Any]) -> list[Any]:
    """A branch may move, so it is looked up once, for both the name and the weights."""
    return [pinned(each) if is_on_hub(each) else each for each in agents]


def runs_of(contender: Any, name: str) -> tuple[dict[str, Any], Study]:
    """By name, the agents that play for it: a study's runs, or else only itself."""
    if not (typed := named_study(contender)):
        return {name: contender}, Study({}, ())
    study = trained_runs(as_path(typed.core))
    runs = {run.name: typed._replace(core=str(run.absolute())) for run in study.runs.values()}
    return {f"{name.rstrip('/')}/{folder}": str(run) for folder, run in runs.items()}, study


def enter(agent: Any, name: str, samples: Sequence[Game]) -> Entrant:
    """Files are read once, here, and travel whole. A user's class travels by its name."""
    if study := named_study(agent):
        raise KatanError(
            f"{agent} is a study, which can be evaluated or compared, but cannot take a seat; "
            f"name one of its runs, such as {seed_folders(as_path(study.core))[0]}"
        )
    if isinstance(agent, str) and AgentName.parse(agent).unambiguous() == _OUTSIDER:
        alphabeta.import_fastcatan()
        for game in samples:
            alphabeta.check_game(game)
        return ALPHABETA
    if _is_bare_network(agent):
        return load(agent, 0)
    if not isinstance(agent, str | PathLike):
        return as_agent(agent)
    run = AgentName.parse(agent).core if isinstance(agent, str) else fspath(agent)
    is_run = run not in NAMES and is_checkpoint(run) and as_path(run).is_dir()
    if is_run and is_untrained(as_path(run)):
        raise KatanError(f"{run} has not trained; to play its starting weights, name {run}/latest")
    try:
        loaded = load(agent, 0)
    except (KatanError, MissingExtra, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise blame(name, "as it was loaded", error) from error
    is_from_file = is_ours(loaded) or isinstance(unwrapped(loaded), MaskablePPOAgent | ChatModel)
    return loaded if is_from_file else str(agent)


def _is_bare_network(agent: Any) -> bool:
    """Another torch module is a function of the observation, and one that can `act` is an agent."""
    if not is_network(agent) or hasattr(agent, "act") or hasattr(agent, "act_batch"):
        return False
    from ..nn import Network

    return isinstance(agent, Network)


def make_player(entrant: Entrant, seed: int) -> Agent:
    """The agent for one block, which must not depend on the blocks played before or beside it."""
    if isinstance(entrant, str):
        return load(entrant, one_way_seed(seed))
    reseed(agent := copy.copy(entrant) if is_ours(entrant) else entrant, seed)
    return agent
