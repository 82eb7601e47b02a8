"""Games that start from a user's positions, in training or in a contest."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from katan_env import Game, InvalidPosition
from katan_env.internal.games import game_from, read_position, states_of, write_options
from katan_env.internal.text import BOARD_KEYS, as_key, parse_json
from katan_env.support import FilePath, KatanError, as_path, read_text_file, refused_as

Positions: TypeAlias = Mapping[str, Mapping[str, Any]]  # by file, as they were typed
Options: TypeAlias = Mapping[str, Any]


def read_positions(folder: FilePath) -> Positions:
    """One file, or all .json files in a folder and those within it. `start_from` checks them."""
    if not (path := as_path(folder)).exists():
        raise KatanError(f"there is no folder of positions at {path}")
    if not (files := _json_files(path) if path.is_dir() else [path]):
        raise KatanError(f"{path} holds no position: those are .json files")
    positions = {}
    for file in files:
        with refused_as(InvalidPosition, f"{file}: "):
            positions[str(file)] = parse_json(read_text_file(file))
    return positions


def _json_files(folder: Path) -> list[Path]:
    """All but hidden ones. Any other file, or a link to a folder, is named in a warning."""
    found = []
    for each in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        if each.is_dir() and not each.is_symlink():
            found += _json_files(each)
        elif each.suffix.lower() == ".json":
            found.append(each)
        else:
            warnings.warn(f"{each} is left out: a position is a .json file", stacklevel=2)
    return found


def start_from(
    positions: Positions, file: str, given: Options, defaults: Options, max_turns: int = 1000
) -> Game:
    """As an environment does it: a position may overrule a default, but not what is `given`."""
    with refused_as(InvalidPosition, f"{file}: ", InvalidPosition):
        game = game_from(read_position(positions[file], 0, given, defaults))
        if game.actor is None:
            raise InvalidPosition("the game is over already")
        if game.turns >= max_turns:
            raise InvalidPosition(f"it is at turn {game.turns}, and max_turns is {max_turns}")
        if _can_end_unasked(game, options_of(game)["points_to_win"]):
            raise InvalidPosition("forced moves alone can end it, before any player has a choice")
        if given.get("players", game.players) != game.players:
            raise InvalidPosition(f"it has {game.players} players, not {given['players']}")
    return game


def _can_end_unasked(game: Game, points_to_win: int) -> bool:
    if game.actor is None:
        return True
    if len(legal := np.flatnonzero(game.observe(game.actor)["action_mask"])) > 1:
        return False
    # After a roll, no forced move gains a point. But a seat that has enough wins in its turn.
    is_decided = any(game.points(seat) >= points_to_win for seat in range(game.players))
    if game.move_name(int(legal[0])) == "roll" and not is_decided:
        return False
    for move in game.outcomes(int(legal[0])):
        (after := game.copy()).play(move)
        if _can_end_unasked(after, points_to_win):
            return True
    return False


def table_size(position: Mapping[str, Any]) -> int:
    """Of a position that has been checked."""
    return next(len(value) for key, value in position.items() if as_key(key) == "players")


def contest_starts(
    positions: Positions, given: Options, defaults: Options, seed: int, games: int, max_turns: int
) -> list[Game]:
    """Shuffled, so that a contest with fewer deals than positions plays a fair sample of them."""
    starts = {file: start_from(positions, file, given, defaults, max_turns) for file in positions}
    sizes = {game.players: file for file, game in starts.items()}
    if len(sizes) > 1:
        unlike = " and ".join(f"{file} has {size}" for size, file in sizes.items())
        raise InvalidPosition(f"a contest has one number of players, but {unlike}")
    check_partners(starts.values())
    for size in sizes:
        if (deals := -(-games // size)) < len(starts):
            warnings.warn(
                f"{games} games start from only {deals} of the {len(starts)} positions, since each "
                f"is played once for each seat; all of them need {size * len(starts)} games",
                stacklevel=2,
            )
    found = list(starts.values())
    return [found[index] for index in np.random.default_rng(seed).permutation(len(found))]


def check_partners(starts: Iterable[Game]) -> None:
    """A win rate would mean nothing if half won some games, and a quarter the rest."""
    if len({"partners" in options_of(game) for game in starts}) > 1:
        raise InvalidPosition("only some of the positions have partners: all must, or none")


def options_of(game: Game) -> dict[str, Any]:
    """All but its board."""
    return {"players": game.players, **write_options(states_of(game)[0])}


def board_of(game: Game) -> dict[str, Any]:
    position = game.position()
    return {key: position[key] for key in BOARD_KEYS if key in position}
