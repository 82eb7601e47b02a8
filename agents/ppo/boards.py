"""A board that a user gives in place of shuffled ones."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from katan_env import Game, Record
from katan_env.errors import KatanError
from katan_env.internal.text import as_key, parse_json
from katan_env.support.files import read_text_file

_KEYS = ("hexes", "harbours")


def read_board(given: Any) -> dict[str, Any] | None:
    """From a mapping, a JSON file with a board or a position, or a record; in our own spelling."""
    if given is None:
        return None
    if not isinstance(given, str | PathLike):
        return _spelt_out(given)
    if Path(given).suffix.lower() == ".katan":
        return _spelt_out(Record.load(given).position)
    try:
        return _spelt_out(parse_json(read_text_file(given)))
    except KatanError as error:
        raise KatanError(f"{given}: {error}") from None


def _spelt_out(board: Any) -> dict[str, Any]:
    if isinstance(board, Mapping) and "players" in map(as_key, board):
        position = Game.from_position(board, seed=0).position()
    else:
        position = Game(seed=0, board=board).position()
    return {key: position[key] for key in _KEYS}
