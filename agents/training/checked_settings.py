"""Checks for the annotations of `TrainConfig`. Each tidies a value, or refuses it."""

from collections.abc import Callable, Collection, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

from katan_env import Game, Record
from katan_env.internal.text import BOARD_NAMES, SHUFFLED, as_key, parse_json, tidy
from katan_env.support import KatanError, WrongType, checks, read_text_file, refused_as

from ..evaluation.starts import board_of

Check: TypeAlias = Callable[[str, Any], Any]  # from a setting's name and what was given

_MOST_VALUES = 100


class Default(tuple[Any, ...]):
    """The values of a setting that nobody gave. It equals the same values, given."""


def whole(low: int, high: int = 2**62) -> Check:
    return lambda name, given: checks.integer(name, as_whole(given), low, high)


def as_whole(given: Any) -> Any:
    """TOML and Python read 1e6 as a float."""
    is_whole = isinstance(given, float) and given.is_integer() and abs(given) <= 2**53
    return int(given) if is_whole else given


def real(low: float, high: float = 2**62) -> Check:
    return lambda name, given: checks.number(name, given, low, high)


def one_of(known: Collection[str]) -> Check:
    return lambda name, given: checks.one_of(name, tidy(text(name, given)), known)


def several(check: Check, least: int = 0) -> Check:
    def check_each(name: str, given: Any) -> tuple[Any, ...]:
        is_many = isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1
        values = given if is_many else (given,)
        if not least <= len(values) <= _MOST_VALUES:
            raise KatanError(f"{name} must have from {least} to {_MOST_VALUES} values")
        kind = Default if isinstance(given, Default) else tuple
        return kind(check(name, each) for each in values)

    return check_each


def text(name: str, given: Any) -> str:
    """A class, a function or a path becomes the text that names it."""
    if callable(given) and hasattr(given, "__qualname__"):
        if not given.__qualname__.isidentifier():
            raise KatanError(
                f"{given.__qualname__} must be defined by name at the top of a module, "
                "so that a run can record it"
            )
        return f"{given.__module__}:{given.__qualname__}"
    if not isinstance(given := fspath(given) if isinstance(given, PathLike) else given, str):
        raise WrongType(f"{name} must be text, not {checks.brief(given)}")
    return given.strip()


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
