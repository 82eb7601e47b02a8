"""Whole games as text and back. The engine plays them in one call, and each text is made once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..engine.action_ids import FIRST_ID, OFFER_ASKS, OFFER_GIVES, Kind
from ..engine.chance import DRAW
from ..engine.components import BANK_SUPPLY, NOBODY, SEATS
from ..engine.replay import SAID, STEP, UNCOMMON, play_said
from ..engine.state import copy_states
from ..errors import KatanError
from ..support.arrays import Array
from .notation import OF_A_RIVAL, read_words, write_action, write_outcome, write_terms

_OF_CHANCE = (Kind.ROLL, Kind.BUY, Kind.STEAL)
_REMEMBERED = 2**14  # texts; the games of our agents use a few thousand
_COMMON_OFFERS = {
    (*gives, *asks): index
    for index, (gives, asks) in enumerate(
        zip(OFFER_GIVES.tolist(), OFFER_ASKS.tolist(), strict=True)
    )
}


def seen_by(told: Array, seat: int) -> Array:
    """A bought card is seen by its buyer, and a stolen one by the thief and the victim."""
    is_secret = (told["kind"] == Kind.BUY) | (
        (told["kind"] == Kind.STEAL) & (told["argument"] != seat)
    )
    seen = told.copy()
    seen["outcome"][is_secret & (told["seat"] != seat)] = DRAW
    return seen


def counted_from(told: Array, seat: int, players: int) -> Array:
    """With the seats numbered as that one's observation has them."""
    turned = told.copy()
    turned["seat"] = (told["seat"] - seat) % players
    has_rival = np.isin(told["kind"], OF_A_RIVAL)
    turned["argument"][has_rival] = (told["argument"][has_rival] - seat) % players
    return turned


def write_moves(told: Array) -> list[str]:
    return list(map(_write_move, _packed(told)))


def write_lines(told: Array) -> list[str]:
    """Each move after its seat, as a record has it."""
    return list(map(_write_line, _packed(told)))


def _packed(told: Array) -> list[bytes]:
    return list(told.view(f"V{SAID.itemsize}").tolist())


@lru_cache(_REMEMBERED)
def _write_line(packed: bytes) -> str:
    return f"{np.frombuffer(packed, SAID)[0]['seat']}: {_write_move(packed)}"


@lru_cache(_REMEMBERED)
def _write_move(packed: bytes) -> str:
    said: Any = np.frombuffer(packed, SAID).item()
    _, kind, argument, outcome, is_counter, gives, asks = said
    if kind == Kind.OFFER:
        return write_terms(gives, asks, is_counter)
    action = FIRST_ID[kind] + (0 if kind in OF_A_RIVAL else argument)
    return write_action(action, [argument]) + write_outcome(action, outcome)


@lru_cache(_REMEMBERED)
def pack_move(text: str, seat: int = NOBODY) -> bytes:
    """A move that carries its chance outcome, as the bytes of a `SAID`."""
    verb, kind, argument, outcome, terms = read_words(text, SEATS)
    if kind in _OF_CHANCE and outcome == DRAW:
        raise KatanError(f"{verb} lacks its outcome")
    gives = asks = 0
    if terms is not None:
        gives, asks = np.minimum(terms, BANK_SUPPLY + 1).tolist()  # as illegal as any more
        argument = _COMMON_OFFERS.get((*gives, *asks), UNCOMMON)
    return np.array((seat, kind, argument, outcome, verb == "counter", gives, asks), SAID).tobytes()


@dataclass(frozen=True)
class Replayed:
    """How far some moves went. If one was refused, `states` is of no use."""

    states: Array
    told: Array
    steps: Array


def replay(start: Array, packed: Iterable[bytes]) -> Replayed:
    states, moves = copy_states(start), np.frombuffer(bytearray().join(packed), SAID)
    steps = np.empty(len(moves) + moves["gives"].sum() + moves["asks"].sum(), STEP)
    played, taken = play_said(states, moves, steps)
    return Replayed(states, moves[:played], steps[:taken])
