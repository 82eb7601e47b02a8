"""What a table knows of any agent, and how it speaks to one.

An agent has `act(observation)` or `act_batch(observations, masks)`, or is a function like the
first. An `act_batch` that has a parameter `house` is given it. An agent may have `reseed(seed)`.
One with `new_game()` or `new_game(table)` makes a player for each seat of a game.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import WrongType
from ..observation import house_of
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import checked_action


def can_act(player: Any) -> bool:
    return callable(getattr(player, "act_batch", getattr(player, "act", player)))


def has_memory(agent: Any) -> bool:
    return callable(getattr(agent, "new_game", None))


def name_of(agent: Any) -> str:
    return str(getattr(agent, "__name__", type(agent).__name__))


def _has_ours(agent: Any, attribute: str) -> bool:
    """A user's class may have an attribute of any name, or inherit one and change the rest."""
    return type(agent).__module__.startswith("katan_agents.") and hasattr(agent, attribute)


def unwrapped(agent: Any) -> Any:
    """The agent that decides, behind any `no-offers:`."""
    return unwrapped(agent.inner) if _has_ours(agent, "inner") else agent


def is_ours(agent: Any) -> bool:
    """Whether it is a built-in agent, or our player of a network. These seat themselves."""
    return _has_ours(unwrapped(agent), "seated")


def is_compiled(agent: Any) -> bool:
    """Whether it runs no user's code, not even a torch module, and so neither fails nor hangs."""
    return is_ours(agent) and unwrapped(agent).is_compiled


def one_way_seed(*parts: int) -> int:
    """Seeds that `derive_seeds` made can be traced back to the boards and dice. These cannot."""
    digest = hashlib.sha256(" ".join(map(str, ("agent", *parts))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def reseed(agent: Any, seed: int) -> None:
    """Ours trace nothing back, and keep the seeds that decide their published results."""
    if hasattr(agent, "reseed"):
        agent.reseed(seed if is_ours(agent) else one_way_seed(seed))


def call_new_game(new_game: Callable[..., Any], table: Any) -> Any:
    """It gets the table if it has a parameter of that name, or else one with no default."""
    try:
        parameters = inspect.signature(new_game).parameters.values()
    except ValueError:  # compiled code need not have a signature
        return new_game()
    for each in parameters:
        is_plain = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        if each.name == "table" and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            return new_game(table=table)
        if is_plain and (each.default is each.empty or each.name == "table"):
            return new_game(table)
    return new_game()


def new_player(agent: Any, seed: int, table: Any) -> Any:
    """The player for one seat of one game, reseeded: from `new_game`, or else the agent itself."""
    if has_memory(agent) and not can_act(agent := call_new_game(agent.new_game, table)):
        raise WrongType(f"new_game() must return a player, not {checks.brief(agent)}")
    reseed(agent, seed)
    return agent


def calls_at_once(player: Any) -> int:
    """How many calls of `ask` to wait for side by side, or 0 if it is better to `ask_batch`."""
    own_answer = getattr(player, "_calls_at_once", None)
    return int(own_answer() if own_answer else not hasattr(player, "act_batch"))


def ask(player: Any, seen: Mapping[str, Array]) -> int:
    """An action id, which may yet be illegal."""
    if hasattr(player, "act_batch") and not hasattr(player, "act"):
        row = seen["observation"], seen["action_mask"], house_of(seen)
        return int(ask_batch(player, *(np.asarray(each)[None] for each in row))[0])
    action = getattr(player, "act", player)(seen)
    is_wrapped = getattr(action, "ndim", None) == 0  # by NumPy or torch
    return checked_action(action.item() if is_wrapped else action)


@functools.lru_cache(256)
def _names_house(function: Callable[..., Any]) -> bool:
    try:
        return "house" in inspect.signature(function).parameters
    except ValueError:  # compiled code need not have a signature
        return False


def call_with_house(method: Any, observations: Array, masks: Array, houses: Array) -> Any:
    """A user's method gets the houses only if it has a parameter of that name."""
    function = getattr(method, "__func__", None)
    if _names_house(function) if function else _names_house.__wrapped__(method):
        return method(observations, masks, house=houses)
    return method(observations, masks)


def ask_batch(player: Any, observations: Array, masks: Array, houses: Array) -> Array:
    """An action id for each row."""
    answer = call_with_house(player.act_batch, observations, masks, houses)
    chosen = checks.integers("its actions", answer, len(masks))
    for extreme in (chosen.min(initial=0), chosen.max(initial=0)):
        checked_action(extreme)
    return chosen
