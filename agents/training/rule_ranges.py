"""Prices and decks whose counts are drawn from ranges, with some kept out for testing."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.games import TABLES, checked_option, make_template, write_options
from katan_env.internal.text import as_text, table_from_text

_RANGE = re.compile(r"([0-9]{1,2})-([0-9]{1,2})")
_TRIES = 1000


def checked_table(name: str, given: Any) -> str:
    """Costs or a deck as text, in which a count may be a range, such as `1-3` or [1, 3]."""
    table = table_from_text(name, given) if isinstance(given, str) else given
    if isinstance(table, Mapping):
        table = _each_count(table, lambda it: "-".join(map(str, it)) if _is_pair(it) else it)
    if not (isinstance(table, Mapping) and _RANGE.search(repr(table))):
        checked_option(name, table)
    text = as_text(table_from_text(name, as_text(table or {})))
    for found in (found for found in _RANGE.finditer(text) if int(found[1]) > int(found[2])):
        raise KatanError(f"a range in {name} goes from low to high, not {found[0]}")
    return text


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _each_count(table: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        key: _each_count(each, change) if isinstance(each, Mapping) else change(each)
        for key, each in table.items()
    }


def ranges_in(options: Mapping[str, Any]) -> list[str]:
    return [name for name in TABLES if _RANGE.search(options.get(name, ""))]


def draw_rules(
    options: Mapping[str, Any], seed: int, held_out: float, is_for_testing: bool = False
) -> dict[str, Any]:
    """A game's options with every range drawn, again and again until they make a game.

    Which rules are kept out follows from the rules alone, so all seeds keep out the same ones.
    """
    random, drawn, reason = np.random.default_rng(seed), dict(options), ""

    def draw(found: re.Match[str]) -> str:
        return str(random.integers(int(found[1]), int(found[2]) + 1))

    for _ in range(_TRIES if (names := ranges_in(options)) else 1):
        drawn |= {name: _RANGE.sub(draw, options[name]) for name in names}
        try:
            found = write_options(make_template(drawn)[0])
        except KatanError as error:
            if not names:
                raise
            reason = reason or f": {error}"
            continue
        tables = {name: found[name] for name in TABLES if name in found}
        rank = int.from_bytes(hashlib.sha256(repr(tables).encode()).digest()[:4]) / 2**32
        if bool(names and tables and rank < held_out) == is_for_testing:
            return drawn | {name: tables.get(name, {}) for name in names}
        reason = f" that {'is' if is_for_testing else 'is not'} kept out by held_out={held_out}"
    raise KatanError(f"the ranges in {' and '.join(names)} give no game{reason}")
