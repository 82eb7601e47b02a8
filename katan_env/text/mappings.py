"""Reading the parts of a hand-written mapping."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import KatanError, WrongType
from ..support import checks
from ..support.arrays import Array
from .vocabulary import as_key, tidy


def unique(what: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise KatanError(f"{what} gives {key} twice")
        found[key] = value
    return found


def read_mapping(what: str, value: object, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise WrongType(f"{what} must be a mapping, not {checks.brief(value)}")
    names = (checks.one_of(f"key of {what}", as_key(typed), keys) for typed in value)
    return unique(what, zip(names, value.values(), strict=True))


def read_list(what: str, value: object, fewest: int, most: int) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise WrongType(f"{what} must be a list, not {checks.brief(value)}")
    if not fewest <= len(value) <= most:
        wanted = most if fewest == most else f"{fewest} to {most}" if fewest else f"at most {most}"
        raise KatanError(f"{what} must have {wanted} entries, not {len(value)}")
    return value


def read_counts(what: str, value: object, names: Sequence[str], most: int) -> Array:
    """A mapping such as {"ore": 2} as a count for each name."""
    if not isinstance(value, Mapping):
        raise WrongType(f"{what} must map names to counts, not {checks.brief(value)}")
    counts = np.zeros(len(names), np.int8)
    named = (checks.one_of(f"name in {what}", tidy(typed), names) for typed in value)
    for name, count in unique(what, zip(named, value.values(), strict=True)).items():
        counts[names.index(name)] = checks.integer(f"{name} in {what}", count, 0, most)
    return counts


def write_counts(counts: Array, names: Sequence[str]) -> dict[str, int]:
    return {name: count for name, count in zip(names, counts.tolist(), strict=True) if count}
