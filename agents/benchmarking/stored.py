"""Reading a saved result. Its win rates and intervals are for other readers: we use the wins."""

import json
import os
import re
from contextlib import suppress
from os import PathLike
from typing import Any

from katan_env.support import KatanError, as_path, checks, read_text_file, refused_as

from ..players.names import is_checkpoint
from . import suite

SIGNATURE = {"format": "katan-benchmark", "format_version": 1}
_WHOLE = {"suite": str, "quick": bool, "version": str, "agent": dict, "scenarios": list}
_AGENT: dict[str, Any] = {"name": str, "sha256": str | None, "sees_all_cards": bool}
_AGENT |= {"seeds": list, "unfinished": list}
_ROW: dict[str, Any] = {"name": str, "games": int, "wins": list, "truncated": int}
_ROW |= {"fallbacks": int, "failure": str | None}


def is_result_file(name: str) -> bool:
    """A checkpoint's JSON copy names an agent. Any other .json file can only be a result."""
    if not (name.lower().endswith(".json") and os.path.isfile(path := as_path(name))):
        return False
    return not is_checkpoint(name) or bool(_parsed(read_text_file(path)))


def read_result(path: str | PathLike[str]) -> dict[str, Any]:
    """The fields of a `BenchmarkResult`, checked, with those of its rows as dicts."""
    with refused_as(KatanError, f"{path}: "):
        if not (stored := _parsed(read_text_file(path))):
            raise KatanError("not a benchmark result, as `katan benchmark --json` prints")
        for key, ours in (SIGNATURE | {"suite": suite.SUITE}).items():
            if stored.get(key) != ours:
                theirs = checks.brief(stored.get(key))
                raise KatanError(f"its {key} is {theirs}, which this release cannot read")
        whole = _fields(stored, _WHOLE)
        agent = _fields(whole["agent"], _AGENT)
        rows = [_fields(row, _ROW) for row in whole["scenarios"]]
        if [row["name"] for row in rows] != list(suite.SCENARIOS):
            raise KatanError(f"it is damaged: its scenarios are not those of {suite.SUITE}")
        for row in rows:
            _check_wins(row, suite.games(whole["quick"]), len(agent["seeds"]) or 1)
    rows = [row | {"wins": tuple(row["wins"])} for row in rows]
    return whole | {"agent": agent, "scenarios": rows}


def _parsed(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError, AttributeError):
        if (stored := json.loads(text)).get("format") == SIGNATURE["format"]:
            return dict(stored)
    return {}


def _fields(stored: Any, kinds: dict[str, Any]) -> dict[str, Any]:
    for key, kind in kinds.items():
        if not (isinstance(stored, dict) and isinstance(stored.get(key, ...), kind)):
            raise KatanError(f"it is damaged: its {key} is missing, or of the wrong type")
    return {key: stored[key] for key in kinds}


def _check_wins(row: dict[str, Any], games: int, runs: int) -> None:
    players = suite.SCENARIOS[row["name"]].players
    digits = re.compile(f"[0-{players}]{{{games // players}}}")
    is_sound = all(isinstance(run, str) and digits.fullmatch(run) for run in row["wins"])
    expected = (games, runs) if row["failure"] is None else (0, 0)
    if not is_sound or (row["games"], len(row["wins"])) != expected:
        raise KatanError(f"it is damaged: the wins in {row['name']} do not fit its games")
