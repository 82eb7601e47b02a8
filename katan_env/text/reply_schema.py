"""A JSON schema within which a model can name only a legal move, and the replies that keep it."""

import json
import re
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from ..engine.action_ids import KIND_OF, Kind
from ..engine.components import BANK_SUPPLY, RESOURCES
from ..engine.state import Phase
from ..support import Array
from .checked_play import listed_moves
from .history import LONGEST_REMARK
from .replies import Reading
from .thoughts import without_thoughts
from .vocabulary import RESOURCE_NAMES


def reply_schema(states: Array, mask: Array, talk: bool, longest: int | None) -> dict[str, Any]:
    """A model writes the keys in this order. Some servers refuse lengths, so None sets none."""
    state, moves = states[0], [{"type": "string", "enum": listed_moves(states)}]
    if mask[KIND_OF == Kind.GIVE].any():
        verb = "counter" if state["phase"] == Phase.ANSWER else "offer"
        terms = _terms(state["hands"][state["actor"]])
        moves.append({"type": "string", "pattern": f"^{verb} ({terms})$"})
    thought, remark = (
        {"type": "string"} | ({} if longest is None else {"maxLength": length})
        for length in (longest, LONGEST_REMARK)
    )
    keys = {"thought": thought, "move": {"anyOf": moves}} | ({"say": remark} if talk else {})
    closed = {"required": [*keys], "additionalProperties": False}
    return {"type": "object", "properties": keys, **closed}


def _terms(hand: Array) -> str:
    """A pattern with one choice for each set of resources to give. Any others may be asked for."""
    choices, held = [], np.flatnonzero(hand).tolist()
    for size in range(1, RESOURCES):
        for given in combinations(held, size):
            gives = " [+] ".join(_up_to(hand[each], each) for each in given)
            asks = [_up_to(BANK_SUPPLY, each) for each in range(RESOURCES) if each not in given]
            choices.append(f"{gives} for {_some_of(*asks)}")
    return "|".join(choices)


def _up_to(most: int, resource: int) -> str:
    count = f"[1-{most}]" if most < 10 else f"([1-9]|1[0-{most - 10}])"
    return f"{count} {RESOURCE_NAMES[resource]}"


def _some_of(first: str, *rest: str) -> str:
    return f"({first}|({first} [+] )?{_some_of(*rest)})" if rest else first


def read_within(schema: dict[str, Any], reply: str, is_cut_off: bool = False) -> Reading | None:
    """None if the reply has left the schema."""
    text = reply if reply.lstrip().startswith("{") else without_thoughts(reply)
    if is_cut_off:
        return Reading(None, "") if text.lstrip()[:1] in "{" else None
    listed, *offers = schema["properties"]["move"]["anyOf"]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        found = json.loads(text, strict=False)
        move, words = found["move"], found.get("say", "")
        if move in listed["enum"] or any(re.fullmatch(each["pattern"], move) for each in offers):
            return Reading(move, words if isinstance(words, str) else "")
    return None
