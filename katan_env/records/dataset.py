"""Records as arrays, for imitation and offline reinforcement learning."""

import hashlib
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..encoding.decisions import fill_rows
from ..encoding.schema import ENCODING_VERSION, OBSERVATION, OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS
from ..engine.components import NOBODY, SEATS
from ..errors import WrongType
from ..position import read_position, write_position
from ..rewards import standings_of
from ..support import checks
from ..support.arrays import Array
from ..text.transcript import write_moves
from .record import Record
from .replaying import play_all

DATASET_VERSION = 1
_COLUMNS = {
    "observations": (np.int8, (OBSERVATION_SIZE,)),
    "action_masks": (np.int8, (ACTIONS,)),
    "actions": (np.int16, ()),
    "seats": (np.int8, ()),
    "games": (np.int32, ()),
    "outcomes": (np.int8, ()),
    "final_points": (np.int8, ()),
}


class _Decisions(NamedTuple):
    """One game in a small part of the room that its rows take."""

    start: Array
    steps: Array
    is_row: Array
    outcomes: Array  # by seat
    points: Array
    digest: bytes  # of the start and the moves, whatever the names and comments


def to_dataset(records: Iterable[Record], *, skip_forced: bool = True) -> dict[str, Array]:
    """A row for each decision, in order of play. docs/formats.md describes the arrays.

    Of records that hold the same game, only the first is kept, and a warning counts the others.
    """
    checks.flag("skip_forced", skip_forced)
    # The rows are counted first, so that each array is made once and never copied.
    games = _distinct(_decisions(record, skip_forced) for record in records)
    sizes = [int(game.is_row.sum()) for _, game in games]
    data = {name: np.empty((sum(sizes), *shape), kind) for name, (kind, shape) in _COLUMNS.items()}
    for (index, game), size, stop in zip(games, sizes, accumulate(sizes), strict=True):
        rows = {name: array[stop - size : stop] for name, array in data.items()}
        views = np.frombuffer(rows["observations"], OBSERVATION)
        fill_rows(game.start, game.steps, game.is_row, views, rows["action_masks"], rows["seats"])
        rows["actions"][:] = game.steps["action"][game.is_row]
        rows["games"][:] = index
        rows["outcomes"][:] = game.outcomes[rows["seats"]]
        rows["final_points"][:] = game.points[rows["seats"]]
    return data | {
        "version": np.array(DATASET_VERSION),
        "encoding_version": np.array(ENCODING_VERSION),
    }


def _distinct(games: Iterable[_Decisions]) -> list[tuple[int, _Decisions]]:
    """The first copy of each game, with its index."""
    firsts: dict[bytes, tuple[int, _Decisions]] = {}
    index = -1
    for index, game in enumerate(games):
        firsts.setdefault(game.digest, (index, game))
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
    winner = end.states[0]["winner"]
    return _Decisions(
        start,
        end.steps.copy(),
        ~(end.steps["is_forced"] & skip_forced),
        np.where(np.arange(SEATS) == winner, 1, -1) * (winner != NOBODY),
        standings_of(end.states, SEATS).points[0].copy(),
        hashlib.sha256(repr((write_position(start[0]), write_moves(end.told))).encode()).digest(),
    )
