"""Records as arrays, for imitation and offline reinforcement learning."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..encoding.schema import ENCODING_VERSION, OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS, FIRST_ID, OFFER_ASKS, OFFER_GIVES, Kind
from ..errors import WrongType
from ..game import Game, states_of
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import read_text
from .record import Record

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
_COMMON_OFFERS = {
    (*gives, *asks): int(FIRST_ID[Kind.OFFER]) + index
    for index, (gives, asks) in enumerate(
        zip(OFFER_GIVES.tolist(), OFFER_ASKS.tolist(), strict=True)
    )
}


def to_dataset(records: Iterable[Record], *, skip_forced: bool = True) -> dict[str, Array]:
    """A row for each decision, in order of play. docs/formats.md describes the arrays."""
    checks.flag("skip_forced", skip_forced)
    parts = {name: [np.zeros((0, *shape), kind)] for name, (kind, shape) in _COLUMNS.items()}
    for index, record in enumerate(records):
        if not isinstance(record, Record):
            raise WrongType(f"expected records, not {checks.brief(record)}")
        end = record.game(seed=0)
        rows = [
            (seen["observation"], seen["action_mask"], action, seat, index, *_result(end, seat))
            for seat, seen, action in _decisions(record)
            if not skip_forced or seen["action_mask"].sum() > 1
        ]
        for name, values in zip(_COLUMNS, zip(*rows, strict=True), strict=False):
            parts[name].append(np.array(values, _COLUMNS[name][0]))
    versions = {
        "version": np.array(DATASET_VERSION),
        "encoding_version": np.array(ENCODING_VERSION),
    }
    return {name: np.concatenate(arrays) for name, arrays in parts.items()} | versions


def _result(end: Game, seat: int) -> tuple[int, int]:
    return 0 if end.winner is None else 1 if end.winner == seat else -1, end.points(seat)


def _decisions(record: Record) -> Iterator[tuple[int, dict[str, Any], int]]:
    """A common offer is one decision, and any other is one for each card and one to propose it."""
    for game, text in zip(record.replay(), record.moves, strict=False):
        move = read_text(states_of(game)[0], text)
        seat, actions = int(states_of(game)[0]["actor"]), move.actions
        if move.terms and len(actions) > 1:
            common = _COMMON_OFFERS.get(tuple(np.concatenate(move.terms).tolist()))
            actions = actions if common is None else [common]
        for action in actions:
            yield seat, game.observe(seat), action
            game.step(action)
