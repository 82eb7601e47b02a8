"""All that a decision gives a network, as one row of bytes, so that one copy moves it.

A row is a `ROW`, and then any events that the network reads.
"""

import numpy as np
import torch
from torch import Tensor

from katan_env import Event, Truth, observation
from katan_env.internal import engine
from katan_env.internal.compiler import kernel, overwrite
from katan_env.internal.engine import ACTIONS, HOUSE_SIZE, OBSERVATION, Kind, Player
from katan_env.internal.games import TRUTH_SHAPE
from katan_env.support import Array

from ..features.candidates import stop_endless_offers

MASK_WORDS = -(-ACTIONS // 8)
ROW = np.dtype(
    [
        ("mask", "i1", 8 * MASK_WORDS),  # first and padded, so that it can be read by the word
        ("place", "i8"),  # which seat of which game, for a memory
        ("draw", "f4"),  # from 0 to 1: it decides the action, on any device alike
        ("is_new", "?"),  # whether this is the seat's first decision in the game
        ("is_forced", "?"),  # then there is no choice, and it leaves the memory alone
        ("truth", "i1", TRUTH_SHAPE),
        ("house", "i1", HOUSE_SIZE),
        ("observation", OBSERVATION),
    ],
    align=True,
)
_FIELDS = dict(ROW.fields or {})
_SPANS = {name: slice(start, start + kind.itemsize) for name, (kind, start, *_) in _FIELDS.items()}
OBSERVATION_SPAN = _SPANS["observation"]
_PLAYERS = observation.tensors(np.arange(observation.SIZE)).players
_PRESENT = (OBSERVATION_SPAN.start + _PLAYERS[:, Player.PRESENT]).tolist()
SEATED = slice(_PRESENT[0], _PRESENT[-1] + 1, _PRESENT[1] - _PRESENT[0])  # a column for each seat
OWN_POINTS = int(_PLAYERS[0, Player.PUBLIC_POINTS])  # a column of an observation
_FRESH = torch.contiguous_format


def as_records(rows: Tensor) -> Array:
    return rows.numpy()[:, : ROW.itemsize].view(ROW)[:, 0]


@kernel
def pack(
    views: Array, masks: Array, houses: Array, games: Array, stream: Array, rows: Array
) -> None:
    for index in range(len(games)):
        view, mask, row = views[games[index]], masks[games[index]], rows[index]
        overwrite(row.observation, view)
        for column in range(HOUSE_SIZE):
            row.house[column] = houses[games[index], column]
        row.draw = engine.fraction(stream, 0)
        legal = 0
        for action in range(ACTIONS):
            row.mask[action] = mask[action]
            legal += mask[action]
        row.is_forced = legal <= 1
        row.mask[engine.FIRST_ID[Kind.END]] |= legal == 0  # a seat that waits
        stop_endless_offers(view, row.mask)


def observations_in(rows: Tensor) -> Tensor:
    """A copy, as the masks are: a network may well change its inputs in place."""
    return rows[:, OBSERVATION_SPAN].clone(memory_format=_FRESH)


def masks_in(rows: Tensor) -> Tensor:
    return rows[:, :ACTIONS].clone(memory_format=_FRESH).view(torch.bool)


def houses_in(rows: Tensor) -> Tensor:
    return rows[:, _SPANS["house"]].clone(memory_format=_FRESH)


def events_in(rows: Tensor) -> Tensor:
    return rows[:, ROW.itemsize :].clone(memory_format=_FRESH).unflatten(1, (-1, Event.SIZE))


def field_in(rows: Tensor, name: str) -> Tensor:
    """A view of one of the single numbers of `ROW`, of shape (B, 1)."""
    return rows[:, _SPANS[name]].view(getattr(torch, ROW[name].name))


def truth_in(rows: Tensor) -> Truth:
    return Truth(*rows[:, _SPANS["truth"]].float().unflatten(1, TRUTH_SHAPE).unbind(1))
