"""Games that start from a user's positions, in training or in a contest."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from katan_env import Game, InvalidPosition
from katan_env.errors import KatanError
from katan_env.internal.games import game_from, read_position, states_of, write_options
from katan_env.internal.text import BOARD_KEYS, as_key, parse_json
from katan_env.support.files import as_path, read_text_file

Positions: TypeAlias = Mapping[str, Mapping[str, Any]]  # by file, as they were typed


def read_positions(folder: str | PathLike[str]) -> Positions:
    """Every .json file of a folder that is not hidden, or one file. `start_from` checks them."""
    if (path := as_path(folder)).is_dir():
        files = [f for f in sorted(path.iterdir()) if f.suffix.lower() == ".json"]
        if not (files := [file for file in files if not file.name.startswith(".")]):
            raise KatanError(f"{path} holds no position: those are .json files")
    elif path.exists():
        files = [path]
    else:
        raise KatanError(f"there is no folder of positions at {path}")
    positions = {}
    for file in files:
        try:
            positions[str(file)] = parse_json(read_text_file(file))
        except KatanError as error:
            raise InvalidPosition(f"{file}: {error}") from None
    return positions


def start_from(
    positions: Positions, file: str, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Game:
    """As an environment does it: a position may overrule a default, but not what is `given`."""
    try:
        game = game_from(read_position(positions[file], 0, given, defaults))
        if game.actor is None:
            raise InvalidPosition("the game is over already")
        if given.get("players", game.players) != game.players:
            raise InvalidPosition(f"it has {game.players} players, not {given['players']}")
    except InvalidPosition as error:
        raise InvalidPosition(f"{file}: {error}") from None
    return game


def table_size(position: Mapping[str, Any]) -> int:
    """Of a position that has been checked."""
    return next(len(value) for key, value in position.items() if as_key(key) == "players")


def contest_starts(
    positions: Positions, given: Mapping[str, Any], defaults: Mapping[str, Any], seed: int
) -> list[Game]:
    """Shuffled, so that a contest with fewer deals than positions plays a fair sample of them."""
    starts = {file: start_from(positions, file, given, defaults) for file in positions}
    sizes = {game.players: file for file, game in starts.items()}
    if len(sizes) > 1:
        found = " and ".join(f"{file} has {size}" for size, file in sizes.items())
        raise InvalidPosition(f"a contest has one number of players, but {found}")
    games = list(starts.values())
    return [games[index] for index in np.random.default_rng(seed).permutation(len(games))]


def options_of(game: Game) -> dict[str, Any]:
    """All but its board."""
    return {"players": game.players, **write_options(states_of(game)[0])}


def board_of(game: Game) -> dict[str, Any]:
    position = game.position()
    return {key: position[key] for key in BOARD_KEYS if key in position}
