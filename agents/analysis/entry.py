"""`analyse`, which takes a position or a record in any of its forms."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from tqdm import tqdm

from katan_env import Game, Record, load_position
from katan_env.internal.games import game_from, history_of, name_of, states_of
from katan_env.support import KatanError, WrongType, as_path, checks

from ..networks.agent import NetworkAgent
from ..registry import load_network
from .chart import draw_chart
from .decisions import Analyst, analyse_position
from .games import analyse_game
from .replay import Replay
from .results import GameAnalysis, PositionAnalysis


def analyse(
    subject: Game | Record | Mapping[str, Any] | str | PathLike[str],
    agent: Any = "champion",
    *,
    move: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool = False,
) -> PositionAnalysis | GameAnalysis:
    """The best moves in a position, or the costliest decisions and the luck in a record.

    Args:
        subject: A `Game` as it stands, a position, a `Record`, or the path of a file of either.
        agent: A network that estimates win chances: its name or path, its agent or its module.
        move: Analyse only the position after this many of the record's moves.
        effort: Multiplies the number of playouts. Four times as many halve the margins.
        seed: Decides the hidden cards and dice that are tried.
        progress: Show a progress bar for a record.

    Raises:
        KatanError: The subject cannot be read, its game is over, or the agent has no win chances.
    """
    effort = checks.number("effort", effort, 0.01, 100)
    seed, progress = checks.seed_or_random(seed), checks.flag("progress", progress)
    replay = Replay(_as_record(subject))
    if isinstance(subject, Game):  # a network may read how it came to stand so
        replay.games[0] = game_from(states_of(replay.games[0]), history_of(subject).copy())
    index = checks.integer("move", 0 if move is None else move, 0, len(replay.moves))
    is_position = move is not None or not replay.moves
    if is_position and (winner := replay.games[index].winner) is not None:
        raise KatanError(f"the game is over, so there is no move to find: seat {winner} has won")
    network = _judging_network(agent)
    analyst = Analyst.on_all_cores(network, seed)
    if is_position:
        judge = replay.judges(network)[index]
        return analyse_position(replay.games[index], analyst, effort, replay.choice(index), judge)
    layout = "analysing {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=100, bar_format=layout, disable=not progress, leave=False) as bar:
        chart = draw_chart(replay, analyst, effort)
        return analyse_game(
            replay, chart, analyst, effort, lambda share: bar.update(round(100 * share) - bar.n)
        )[0]


def read_game_file(path: str | PathLike[str]) -> Record:
    """A record; or a position in a .json file, as a record with no moves."""
    is_position = as_path(path).suffix.lower() == ".json"
    return Record(load_position(path), ()) if is_position else Record.load(path)


def _as_record(subject: object) -> Record:
    if isinstance(subject, Record):
        return subject
    if isinstance(subject, Game):
        return Record(subject.position(), ())
    if isinstance(subject, Mapping):
        return Record(subject, ())
    if isinstance(subject, str | PathLike):
        return read_game_file(subject)
    raise WrongType(f"expected a game, a position, a record or a path, not {checks.brief(subject)}")


def _judging_network(agent: Any) -> NetworkAgent:
    name = str(agent) if isinstance(agent, str | PathLike) else name_of(agent)
    network = load_network(agent)
    if not network.has_win_chances:
        raise KatanError(
            f"{name} cannot analyse: it estimates its own reward, not each seat's chance of "
            "winning, as a network with win_logits does. Use champion; katan replay can still "
            "show this network's probabilities"
        )
    return network
