"""What tells one contest from another, as far as a journal can check it."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from katan_env import Game
from katan_env.internal.games import is_ours, unwrapped

from ..players.maskable_ppo import MaskablePPOAgent
from ..players.text import TextAgent
from .entrants import ALPHABETA, Entrant, make_player
from .matches import Block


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
        "agents": [{"name": n, **_traits(each)} for n, each in zip(names, entrants, strict=True)],
        "fields": [list(field) for field in fields],
        **settings,
        "schedule": _checksum(dealt),
    }
    return dict(json.loads(json.dumps(identity)))


def _traits(entrant: Entrant) -> dict[str, Any]:
    """A user's code is left out, since mending it is the usual way to go on after an error."""
    if entrant == ALPHABETA:
        return {}
    whole = make_player(entrant, 0, True) if isinstance(entrant, str) else entrant
    agent = unwrapped(whole)
    traits: dict[str, Any] = {"offers": agent is whole}
    if isinstance(agent, TextAgent):
        return traits | agent._manner()
    if is_ours(agent) or isinstance(agent, MaskablePPOAgent):
        settings = [key for key in ("temperature", "simulations") if hasattr(agent, key)]
        traits |= {key: getattr(agent, key) for key in settings}
        if weights := _weights(getattr(agent, "guide", agent)):
            traits["weights"] = _checksum(weights[name] for name in sorted(weights))
    return traits


def _weights(agent: Any) -> Mapping[str, Any]:
    if hasattr(agent, "_trained"):  # it plays without torch
        return dict(agent._trained.tensors)
    module = getattr(agent, "_policy" if isinstance(agent, MaskablePPOAgent) else "network", None)
    tensors = {} if module is None else module.state_dict()
    return {name: tensor.cpu().float().numpy() for name, tensor in tensors.items()}


def checksum_of(starts: Sequence[Game]) -> str:
    return _checksum(json.dumps(game.position()).encode() for game in starts)


def _checksum(arrays: Iterable[Any]) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.asarray(array).tobytes())
    return total.hexdigest()[:16]
