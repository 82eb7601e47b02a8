"""The agents of a contest: their names, and the copy of each that plays a block of games."""

import copy
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from katan_env.errors import IllegalMove, KatanError, WrongType
from katan_env.support import checks
from katan_env.support.extras import MissingExtra

from ..agent import Agent
from ..players.outside import Adopted, as_agent
from ..players.seating import is_built_in, one_way_seed, seed_for, unwrapped
from ..players.simple import WithoutOffers
from ..registry import load
from . import alphabeta

ALPHABETA = "alphabeta"

Entrant = Agent | str


def name_entrants(agents: Sequence[Any], names: Sequence[str] | None) -> list[str]:
    """A name for each. One that is taken gets a number."""
    if names is None:
        names = [_name_of(agent) for agent in agents]
    elif isinstance(names, str):
        raise WrongType(f"names must be a list, not {checks.brief(names)}")
    distinct: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for name in map(str, names):
        numbered = name
        while numbered in distinct:
            uses[name] += 1
            numbered = f"{name} ({uses[name] + 1})"
        distinct[numbered] = None
    if len(distinct) != len(agents):
        raise WrongType(f"expected {len(agents)} names, not {len(distinct)}")
    return list(distinct)


def _name_of(agent: Any) -> str:
    if isinstance(agent, str | PathLike):
        return str(agent)
    return str(getattr(agent, "__name__", type(agent).__name__))


def enter(agent: Any, name: str, options: Mapping[str, Any]) -> Entrant:
    """Files are read once, here, and travel whole. A user's class travels by its name."""
    if isinstance(agent, str) and agent == ALPHABETA:
        alphabeta.import_fastcatan()
        alphabeta.check_options(options)
        return agent
    if not isinstance(agent, str | PathLike):
        return as_agent(agent)
    try:
        loaded = load(agent, 0)
    except (KatanError, MissingExtra, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise blame(name, "as it was loaded", error) from error
    core = unwrapped(loaded)
    is_ours = type(core).__module__.startswith("katan_agents.") and not isinstance(core, Adopted)
    return loaded if is_ours else str(agent)


def make_player(entrant: Entrant, seed: int, may_share: bool) -> Agent:
    """The agent for one block, which must not depend on the blocks played before or beside it."""
    if isinstance(entrant, str):
        return load(entrant, one_way_seed(seed))
    agent = _copy_of(entrant, may_share)
    agent.reseed(seed_for(agent, seed))
    return agent


def _copy_of(agent: Agent, may_share: bool) -> Agent:
    if isinstance(agent, WithoutOffers):
        return WithoutOffers(_copy_of(agent.inner, may_share))
    if is_built_in(agent):
        return copy.copy(agent)
    return agent if may_share else copy.deepcopy(agent)


def blame(name: str, where: str, error: BaseException) -> KatanError:
    """An error that says whose code raised this one, and when."""
    if type(error) in (IllegalMove, WrongType):
        return type(error)(f"{name} failed {where}: {error}")  # type: ignore[return-value]
    what = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        what = f"it called sys.exit({error.code!r})"
    raised_at = traceback.extract_tb(error.__traceback__)[-1]
    return KatanError(
        f"{name} failed {where}: {what} ({raised_at.filename}, line {raised_at.lineno})"
    )
