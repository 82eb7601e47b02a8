"""Moves as text, to and from action ids."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine import action_ids
from ..engine.action_ids import ARGUMENT_OF, FIRST_ID, KIND_OF, PLENTY_CARDS, SWAPS, Kind, compose
from ..engine.chance import DRAW
from ..engine.components import BANK_SUPPLY, RESOURCES
from ..engine.topology import CORNERS, HEXES
from ..support import Array, IllegalMove, KatanError
from ..support.checks import brief
from . import vocabulary
from .vocabulary import CARD_NAMES, KIND_NAMES, RESOURCE_NAMES, lookup, read_number, write_counts

_VERBS = (*KIND_NAMES, "counter")
_OF_A_RESOURCE = (Kind.MONOPOLY, Kind.DISCARD, Kind.GIVE, Kind.ASK)
OF_A_RIVAL = (Kind.STEAL, Kind.TRADE)


class Move(NamedTuple):
    """A move as it was said. An offer or counter takes several action ids."""

    verb: str
    actions: list[int]
    outcome: int = DRAW
    terms: tuple[Array, Array] | None = None


def write_bundle(counts: Array) -> str:
    return " + ".join(f"{n} {name}" for name, n in write_counts(counts, RESOURCE_NAMES).items())


def write_terms(gives: Array, asks: Array, is_counter: bool) -> str:
    return f"{'counter' if is_counter else 'offer'} {write_bundle(gives)} for {write_bundle(asks)}"


def write_outcome(action: int, outcome: int) -> str:
    if outcome == DRAW:
        return ""
    kind = KIND_OF.item(action)
    names = CARD_NAMES if kind == Kind.BUY else RESOURCE_NAMES
    return f" = {outcome if kind == Kind.ROLL else names[outcome]}"


def write_action(action: int, rivals: Sequence[object], is_counter: bool = False) -> str:
    """`rivals` names the seats that follow the actor's."""
    kind, argument = Kind(KIND_OF.item(action)), ARGUMENT_OF.item(action)
    verb = KIND_NAMES[kind]
    if kind in (Kind.SETTLEMENT, Kind.CITY, Kind.ROBBER):
        return f"{verb} {argument}"
    if kind == Kind.ROAD:
        return f"{verb} {vocabulary.EDGE_NAMES[argument]}"
    if kind in _OF_A_RESOURCE:
        return f"{verb} {RESOURCE_NAMES[argument]}"
    if kind in OF_A_RIVAL:
        return f"{verb} {rivals[argument]}"
    if kind == Kind.BANK:
        return " ".join([verb, *(RESOURCE_NAMES[resource] for resource in SWAPS[argument])])
    if kind == Kind.PLENTY:
        return " ".join([verb, *np.repeat(RESOURCE_NAMES, PLENTY_CARDS[argument])])
    if kind == Kind.OFFER:
        gives, asks = action_ids.OFFER_GIVES[argument], action_ids.OFFER_ASKS[argument]
        return write_terms(gives, asks, is_counter)
    return verb


def read_move(text: str, actor: int, players: int) -> Move:
    verb, kind, argument, outcome, terms = read_words(text, players)
    if terms is not None:
        return Move(verb, compose(*terms), terms=terms)
    if kind in OF_A_RIVAL:
        if argument == actor:
            raise IllegalMove(f"seat {actor} is the player's own")
        argument = (argument - actor) % players - 1
    return Move(verb, [int(FIRST_ID[kind]) + argument], outcome)


def read_words(text: str, players: int) -> tuple[str, Kind, int, int, tuple[Array, Array] | None]:
    """A move's verb, kind, argument, outcome and terms, which need no game. A rival is a seat."""
    said, equals, result = (part.strip() for part in vocabulary.tidy(text).partition("="))
    verb, _, rest = said.partition(" ")
    lookup("move", verb, _VERBS)
    kind = Kind.OFFER if verb == "counter" else Kind(KIND_NAMES.index(verb))
    outcome = _read_outcome(kind, result) if equals else DRAW
    if kind == Kind.OFFER:
        return verb, kind, 0, DRAW, _read_terms(rest)
    return verb, kind, _read_argument(kind, rest, players), outcome, None


def _read_resource(text: str) -> int:
    return lookup("resource", text, RESOURCE_NAMES)


def _read_outcome(kind: Kind, text: str) -> int:
    if kind == Kind.ROLL:
        return read_number("a roll", text, 2, 12)
    if kind == Kind.BUY:
        return lookup("development card", text, CARD_NAMES)
    if kind == Kind.STEAL:
        return _read_resource(text)
    raise KatanError("only roll, buy and steal have a chance outcome")


def _read_argument(kind: Kind, text: str, players: int) -> int:
    if kind in (Kind.SETTLEMENT, Kind.CITY):
        return read_number("a corner", text, 0, CORNERS - 1)
    if kind == Kind.ROAD:
        return vocabulary.read_edge(text)
    if kind == Kind.ROBBER:
        return read_number("a hex", text, 0, HEXES - 1)
    if kind in _OF_A_RESOURCE:
        return _read_resource(text)
    if kind in OF_A_RIVAL:
        return read_number("a seat", text, 0, players - 1)
    if kind in (Kind.BANK, Kind.PLENTY):
        return _read_two_resources(kind, [_read_resource(word) for word in text.split()])
    if text:
        raise KatanError(f"nothing follows {KIND_NAMES[kind]}, but found {brief(text)}")
    return 0


def _read_two_resources(kind: Kind, resources: list[int]) -> int:
    if kind == Kind.PLENTY and len(resources) in (1, 2):
        cards = np.bincount(resources, minlength=RESOURCES)
        return int(PLENTY_CARDS.tolist().index(cards.tolist()))
    if len(resources) != 2:
        raise KatanError(f"{KIND_NAMES[kind]} takes two resources")
    if resources[0] == resources[1]:
        raise IllegalMove("the bank does not trade like for like")
    return int(SWAPS.tolist().index(resources))


def _read_terms(text: str) -> tuple[Array, Array]:
    if len(sides := text.split(" for ")) != 2:
        raise KatanError("an offer reads like: offer 1 brick + 2 wool for 1 ore")
    return _read_bundle(sides[0]), _read_bundle(sides[1])


def _read_bundle(text: str) -> Array:
    counts = np.zeros(RESOURCES, np.int64)
    for part in text.split("+"):
        if not (match := re.fullmatch(r" ?([0-9]+) ?(\D+)", part)):
            raise KatanError(f"expected a count and a resource, not {brief(part.strip())}")
        counts[_read_resource(match[2])] += read_number("a count", match[1], 1, BANK_SUPPLY)
    return counts
