"""The game's vocabulary, and the other ways in which people type it, in text or in mappings."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..engine.action_ids import Kind
from ..engine.components import Card, Item, Resource
from ..engine.state import Phase
from ..engine.topology import CORNERS, EDGE_CORNERS
from ..support import Array, KatanError, WrongType, checks
from ..support.checks import brief, one_of


def _names(members: type[Resource | Card | Item | Phase | Kind]) -> tuple[str, ...]:
    return tuple(member.name.lower().replace("_", "-") for member in members)


RESOURCE_NAMES = _names(Resource)
CARD_NAMES = _names(Card)
ITEM_NAMES = _names(Item)
PHASE_NAMES = _names(Phase)
KIND_NAMES = _names(Kind)
TERRAIN_NAMES = (*RESOURCE_NAMES, "desert")
HARBOUR_NAMES = (*RESOURCE_NAMES, "any")
EDGE_NAMES = tuple(f"{low}-{high}" for low, high in EDGE_CORNERS)

_EDGE_IDS = {name: edge for edge, name in enumerate(EDGE_NAMES)}
_SYNONYMS = {
    "wood": "lumber",
    "sheep": "wool",
    "wheat": "grain",
    "clay": "brick",
    "bricks": "brick",
    "stone": "ore",
    "3:1": "any",
    "harbors": "harbours",
    "year-of-plenty": "plenty",
    "year of plenty": "plenty",
    "road building": "road-building",
    "victory point": "victory-point",
}
_SYNONYM = re.compile(rf"\b({'|'.join(_SYNONYMS)})\b")
_LONGEST_TEXT = 1000


def tidy(text: object) -> str:
    """Typed text in our own spelling: lower case, single spaces, plain hyphens, usual names."""
    if not isinstance(text, str):
        raise WrongType(f"expected text, not {brief(text)}")
    if len(text) > _LONGEST_TEXT:
        raise KatanError(f"{brief(text)} is longer than {_LONGEST_TEXT} characters")
    return _respell(text)


@lru_cache(maxsize=4096)
def _respell(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    plain = re.sub(r" ?[-_\u2010-\u2015\u2212] ?", "-", plain)
    return _SYNONYM.sub(lambda match: _SYNONYMS[match[0]], plain)


def as_key(text: object) -> str:
    """A typed key as a Python name: `Points to win` is `points_to_win`."""
    return re.sub("[- ]", "_", tidy(text))


def lookup(what: str, text: object, names: Sequence[str]) -> int:
    return names.index(one_of(what, tidy(text), names))


def read_number(what: str, text: str, low: int, high: int) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or not low <= int(text) <= high:
        raise KatanError(f"{what} must be a number from {low} to {high}, not {brief(text)}")
    return int(text)


def read_edge(text: object) -> int:
    ends = re.split("[- ]", tidy(text))
    if len(ends) != 2:
        raise KatanError(f"an edge is two corners, such as 12-17, not {brief(text)}")
    low, high = sorted(read_number("a corner", end, 0, CORNERS - 1) for end in ends)
    if f"{low}-{high}" not in _EDGE_IDS:
        raise KatanError(f"no edge joins corners {low} and {high}")
    return _EDGE_IDS[f"{low}-{high}"]


def unique(what: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise KatanError(f"{what} gives {key} twice")
        found[key] = value
    return found


def read_mapping(what: str, value: object, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise WrongType(f"{what} must be a mapping, not {brief(value)}")
    names = (one_of(f"key of {what}", as_key(typed), keys) for typed in value)
    return unique(what, zip(names, value.values(), strict=True))


def read_list(what: str, value: object, fewest: int, most: int) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise WrongType(f"{what} must be a list, not {brief(value)}")
    if not fewest <= len(value) <= most:
        wanted = most if fewest == most else f"{fewest} to {most}" if fewest else f"at most {most}"
        raise KatanError(f"{what} must have {wanted} entries, not {len(value)}")
    return value


def read_counts(what: str, value: object, names: Sequence[str], most: int) -> Array:
    """A mapping such as {"ore": 2} as a count for each name."""
    if not isinstance(value, Mapping):
        raise WrongType(f"{what} must map names to counts, not {brief(value)}")
    counts = np.zeros(len(names), np.int8)
    named = (one_of(f"name in {what}", tidy(typed), names) for typed in value)
    for name, count in unique(what, zip(named, value.values(), strict=True)).items():
        counts[names.index(name)] = checks.integer(f"{name} in {what}", count, 0, most)
    return counts


def write_counts(counts: Array, names: Sequence[str]) -> dict[str, int]:
    return {name: count for name, count in zip(names, counts.tolist(), strict=True) if count}
