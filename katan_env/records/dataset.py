"""Records as arrays, for imitation and offline reinforcement learning."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..encoding.decisions import fill_rows
from ..encoding.schema import ENCODING_VERSION, OBSERVATION, OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS
from ..engine.components import NOBODY, SEATS
from ..engine.house import HOUSE_SIZE
from ..errors import KatanError, WrongType
from ..position import read_position, write_position
from ..rewards import standings_of
from ..support import checks
from ..support.arrays import Array
from ..text.history import ENDS_A_MOVE
from ..text.transcript import write_moves
from .record import Record
from .replaying import play_all

DATASET_VERSION = 2
_COLUMNS = {
    "observations": (np.int8, (OBSERVATION_SIZE,)),
    "action_masks": (np.int8, (ACTIONS,)),
    "actions": (np.int16, ()),
    "seats": (np.int8, ()),
    "agents": (np.int32, ()),
    "games": (np.int32, ()),
    "outcomes": (np.int8, ()),
    "final_points": (np.int8, ()),
}


class _Decisions(NamedTuple):
    """One game in a small part of the room that its rows take."""

    start: Array
    steps: Array
    is_row: Array
    names: dict[int, str]  # of the seats whose decisions are kept
    outcomes: Array  # by seat
    points: Array
    digest: bytes  # of the start and the moves, whatever the names and comments


def to_dataset(
    records: Iterable[Record],
    *,
    skip_forced: bool = True,
    agent: str | Sequence[str] | None = None,
) -> dict[str, Array]:
    """A row for each decision, in order of play. docs/formats.md describes the arrays.

    `agent`, a name in the records or a list of them, keeps only the decisions made under that name.
    A language model's fallbacks are nobody's decisions, and get no rows.
    Of records that hold the same game, each decision is kept once, and a warning counts the copies.
    """
    checks.flag("skip_forced", skip_forced)
    # The rows are counted first, so that each array is made once and never copied.
    found = (_decisions(record, skip_forced) for record in records)
    games = _distinct(found if agent is None else _made_by(_as_names(agent), found))
    if agent is not None:
        games = [(index, _without_other_seats(game)) for index, game in games]
    names = list(dict.fromkeys(name for _, game in games for name in game.names.values()))
    places = {name: place for place, name in enumerate(names)}
    sizes = [int(game.is_row.sum()) for _, game in games]
    data = _empty_rows(sum(sizes))
    if any(game.start["house"].any() for _, game in games):
        data["house"] = np.empty((sum(sizes), HOUSE_SIZE), np.int8)
    for (index, game), size, stop in zip(games, sizes, accumulate(sizes), strict=True):
        rows = {name: array[stop - size : stop] for name, array in data.items()}
        _observe(game, rows)
        rows["actions"][:] = game.steps["action"][game.is_row]
        agents = np.zeros(SEATS, np.int32)
        agents[list(game.names)] = [places[name] for name in game.names.values()]
        rows["agents"][:] = agents[rows["seats"]]
        rows["games"][:] = index
        rows["outcomes"][:] = game.outcomes[rows["seats"]]
        rows["final_points"][:] = game.points[rows["seats"]]
    return data | {
        "agent_names": np.array(names, str),
        "version": np.array(DATASET_VERSION),
        "encoding_version": np.array(ENCODING_VERSION),
    }


def _empty_rows(count: int) -> dict[str, Array]:
    return {name: np.empty((count, *shape), kind) for name, (kind, shape) in _COLUMNS.items()}


def _observe(game: _Decisions, rows: dict[str, Array]) -> None:
    start, views = game.start.copy(), np.frombuffer(rows["observations"], OBSERVATION)
    houses = rows.get("house", np.empty((0, HOUSE_SIZE), np.int8))
    fill_rows(start, game.steps, game.is_row, views, rows["action_masks"], houses, rows["seats"])


def _without_other_seats(game: _Decisions) -> _Decisions:
    """Only a replay tells whose decision a step is."""
    _observe(game, rows := _empty_rows(int(game.is_row.sum())))
    is_row = game.is_row.copy()
    is_row[game.is_row] = np.isin(rows["seats"], list(game.names))
    return game._replace(is_row=is_row)


def _as_names(agent: Any) -> list[str]:
    names = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not (names and all(isinstance(name, str) for name in names)):
        raise WrongType(f"agent must be a name or a list of names, not {checks.brief(agent)}")
    return names


def _made_by(wanted: list[str], games: Iterable[_Decisions]) -> Iterable[_Decisions]:
    seen: dict[str, None] = {}
    for game in games:
        seen |= dict.fromkeys(game.names.values())
        yield game._replace(names={seat: n for seat, n in game.names.items() if n in wanted})
    for name in (name for name in wanted if name not in seen):
        if not any(seen):
            raise KatanError(f"these records name no agents, so none is {checks.brief(name)}")
        raise KatanError(f"in these records: {checks.unknown('agent', name, filter(None, seen))}")


def _distinct(games: Iterable[_Decisions]) -> list[tuple[int, _Decisions]]:
    """The first copy of each game, with its index. A later one may add seats to keep."""
    firsts: dict[bytes, tuple[int, _Decisions]] = {}
    index = -1
    for index, game in enumerate(games):
        _, first = firsts.setdefault(game.digest, (index, game))
        first.names.update(game.names | first.names)
        first.is_row[:] &= game.is_row  # a copy may have lost the marks of its fallbacks
    if copies := index + 1 - len(firsts):
        warnings.warn(
            f"dropped {copies} of {index + 1} records, as copies of other games", stacklevel=3
        )
    return list(firsts.values())


def _decisions(record: Record, skip_forced: bool) -> _Decisions:
    """A common offer is one decision, and any other is one for each card and one to propose it."""
    if not isinstance(record, Record):
        raise WrongType(f"expected records, not {checks.brief(record)}")
    start = read_position(record.position, 0, {})
    end = play_all(start, record.moves)
    players = int(start[0]["options"]["players"])
    if len(names := list(map(str, record.names)) or [""] * players) != players:
        raise KatanError(f"expected {players} names, not {len(names)}")
    winner, ends = end.states[0]["winner"], ENDS_A_MOVE[end.steps["action"]]
    is_fallback = np.isin(ends.cumsum() - ends, record.fallbacks)
    return _Decisions(
        start,
        end.steps.copy(),
        ~((end.steps["is_forced"] & skip_forced) | is_fallback),
        dict(enumerate(names)),
        np.where(np.arange(SEATS) == winner, 1, -1) * (winner != NOBODY),
        standings_of(end.states, SEATS).points[0].copy(),
        hashlib.sha256(repr((write_position(start[0]), write_moves(end.told))).encode()).digest(),
    )
