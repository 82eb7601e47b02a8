"""A board that a user names or gives."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from katan_env import Game, Record
from katan_env.errors import KatanError, refused_as
from katan_env.internal.text import BOARD_NAMES, SHUFFLED, as_key, parse_json
from katan_env.support.files import read_text_file

from ..evaluation.starts import board_of


def read_board(given: Any) -> dict[str, Any] | str:
    """From a name, a mapping, a JSON file with a board or a position, or a record."""
    if given is None:
        return SHUFFLED
    if not isinstance(given, str | PathLike):
        return _spelt_out(given)
    if isinstance(given, str) and given.strip().lower() in BOARD_NAMES:
        return given.strip().lower()
    if Path(given).suffix.lower() == ".katan":
        return _spelt_out(Record.load(given).position)
    with refused_as(KatanError, f"{given}: "):
        return _spelt_out(parse_json(read_text_file(given)))


def _spelt_out(board: Any) -> dict[str, Any]:
    if isinstance(board, Mapping) and "players" in map(as_key, board):
        return board_of(Game.from_position(board, seed=0))
    return board_of(Game(2, seed=0, board=board))
