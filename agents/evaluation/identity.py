"""What tells one contest from another, as far as a journal can check it."""

import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from katan_env.internal.games import is_compiled, is_ours, name_of, unwrapped

from ..agent import Agent
from ..players.maskable_ppo import MaskablePPOAgent
from ..players.outside import Adopted
from ..players.simple import WithoutOffers
from ..players.text import TextAgent
from .entrants import ALPHABETA, Entrant, make_player
from .fingerprint import fingerprint
from .matches import Block

_DIGITS = 16  # of a checksum in a journal
_NOT_THE_USERS = {"katan_agents", "torch", *sys.stdlib_module_names}
# For an agent's code as a contest in this process left it, the codes from which play led there.
_BEFORE_PLAY = defaultdict[str | None, set[str]](set)


def identity_of(
    names: Sequence[str],
    entrants: Sequence[Entrant],
    fields: Sequence[Sequence[int]],
    blocks: Sequence[Block],
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """As it comes back from JSON."""
    dealt = (part for block in blocks for part in (block.seeds, block.lineups, block.agent_seed))
    identity = {
        "agents": [{"name": n, **_described(it)} for n, it in zip(names, entrants, strict=True)],
        "fields": [list(field) for field in fields],
        **settings,
        "schedule": checksum(dealt),
    }
    return dict(json.loads(json.dumps(identity)))


def note_effects_of_play(entrants: Sequence[Entrant], contest: Mapping[str, Any]) -> None:
    for entrant, before in zip(entrants, contest["agents"], strict=True):
        if "code" in before:
            with suppress(Exception):  # the agent may be what has failed
                earlier = {before["code"], *_BEFORE_PLAY[before["code"]]}
                _BEFORE_PLAY[_described(entrant)["code"]] |= earlier


def has_changed(was: str | None, code: str | None) -> bool:
    """What play does to an agent's counters and caches is no change, so the same call goes on."""
    return was != code and was not in _BEFORE_PLAY[code]


def _described(entrant: Entrant) -> dict[str, Any]:
    """`code` covers all that is the user's own, and is absent if nothing is."""
    if entrant == ALPHABETA:
        return {"class": ALPHABETA}
    whole = make_player(entrant, 0) if isinstance(entrant, str) else entrant
    agent = unwrapped(whole)
    described = {"class": name_of(agent), "offers": agent is whole, **_traits(agent)}
    if (own := _users_part(agent)) is not None:
        package = str(getattr(own, "__module__", "")).partition(".")[0]
        package = "__main__" if package in _NOT_THE_USERS else package
        with_arguments = entrant if isinstance(entrant, str) else ""
        described["code"] = fingerprint((own, with_arguments), package, _stand_in)
    if "weights" in described:  # our classes may be renamed
        del described["class"]
    return described


def _is_our_class(thing: Any) -> bool:
    return type(thing).__module__.startswith("katan_agents.")


def _users_part(agent: Any) -> Any:
    if not _is_our_class(agent):
        return agent
    if isinstance(agent, Adopted):
        return agent._player
    if isinstance(agent, MaskablePPOAgent):
        return agent._statistics
    network = agent.network if is_ours(agent) and not is_compiled(agent) else None
    return None if _is_our_class(network) else network


def _stand_in(thing: Any) -> Any:
    """One of our agents within a user's counts as it would at the table."""
    if not (isinstance(thing, Agent) and _is_our_class(thing)):
        return thing
    if isinstance(thing, WithoutOffers):
        return [WithoutOffers, thing.inner]
    return [name_of(thing), _traits(thing), _users_part(thing)]


def _traits(agent: Any) -> dict[str, Any]:
    if isinstance(agent, TextAgent):
        return agent._manner()
    if not _is_our_class(agent):
        return {}
    settings = [key for key in ("temperature", "simulations") if hasattr(agent, key)]
    traits = {key: getattr(agent, key) for key in settings}
    if digest := weights_sha256(agent):
        traits["weights"] = digest[:_DIGITS]
    return traits


def weights_sha256(agent: Any) -> str | None:
    """Of the network with which one of our classes plays, as it is in memory."""
    if not _is_our_class(agent):
        return None
    agent = getattr(agent, "evaluator", agent)
    if hasattr(agent, "_trained") and agent._network is None:  # it plays without torch
        weights = agent._trained.tensors
    else:
        name = "_policy" if isinstance(agent, MaskablePPOAgent) else "network"
        tensors = getattr(agent, name).state_dict() if hasattr(agent, name) else {}
        weights = {name: tensor.cpu().float().numpy() for name, tensor in tensors.items()}
    return checksum((weights[name] for name in sorted(weights)), None) if weights else None


def checksum(arrays: Iterable[Any], digits: int | None = _DIGITS) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.asarray(array).tobytes())
    return total.hexdigest()[:digits]
