"""What a table needs to know of an agent in order to seat it."""

import hashlib

from katan_env.errors import WrongType

from ..agent import Agent, BatchAgent
from .outside import as_agent
from .simple import WithoutOffers


def unwrapped(agent: Agent) -> Agent:
    """The agent that decides, behind any `no-offers:`."""
    return unwrapped(agent.inner) if isinstance(agent, WithoutOffers) else agent


def is_built_in(agent: object) -> bool:
    """Whether it runs only our own compiled code."""
    core = unwrapped(agent) if isinstance(agent, Agent) else None
    return isinstance(core, BatchAgent) and type(core).__module__.startswith("katan_agents.")


def one_way_seed(*parts: int) -> int:
    """Seeds that `derive_seeds` made can be traced back to the boards and dice. These cannot."""
    digest = hashlib.sha256(" ".join(map(str, ("agent", *parts))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def seed_for(agent: Agent, seed: int) -> int:
    return seed if is_built_in(agent) else one_way_seed(seed)


def has_memory(agent: Agent) -> bool:
    return getattr(agent, "new_game", None) is not None


def seat_player(agent: Agent, seed: int) -> Agent:
    """The player for one seat of one game, reseeded: from `new_game`, or else the agent itself."""
    if has_memory(agent):
        player = agent.new_game()  # type: ignore[attr-defined]
        if player is None:
            raise WrongType("new_game must return the player for that seat, and it returned None")
        agent = as_agent(player)
    agent.reseed(seed_for(agent, seed))
    return agent
