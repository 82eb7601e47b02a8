"""Whole games as text and back. The engine plays them in one call, and each text is made once."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..engine.action_ids import FIRST_ID, OFFER_ASKS, OFFER_GIVES, Kind
from ..engine.chance import DRAW
from ..engine.components import BANK_SUPPLY, NOBODY, SEATS
from ..engine.replay import SAID, STEP, UNCOMMON, play_said, tell_actions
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


@dataclass(slots=True)
class History:
    """The action ids of a game so far, and what chance made of each."""

    actions: "array[int]" = field(default_factory=lambda: array("h"))
    outcomes: "array[int]" = field(default_factory=lambda: array("b"))

    def add(self, action: int, outcome: int) -> None:
        self.actions.append(action)
        self.outcomes.append(outcome)

    def copy(self) -> "History":
        return History(self.actions[:], self.outcomes[:])


def history_of(steps: Array) -> History:
    return History(array("h", steps["action"].tobytes()), array("b", steps["outcome"].tobytes()))


def tell(start: Array, history: History) -> Array:
    """A history as records of `SAID`. The cards of a draft are told only as its offer."""
    actions, outcomes = np.array(history.actions, np.int16), np.array(history.outcomes, np.int8)
    return _tell(start, actions, outcomes, False, len(actions))


def tell_decisions(start: Array, decisions: Array, skips_forced: bool, moves: int) -> Array:
    """The same for a game of so many moves whose chance came from its own random streams."""
    return _tell(start, decisions, np.full(len(decisions), DRAW, np.int8), skips_forced, moves)


def _tell(start: Array, actions: Array, outcomes: Array, skips_forced: bool, moves: int) -> Array:
    told = np.empty(moves, SAID)
    count = tell_actions(copy_states(start), actions, outcomes, skips_forced, moves, told)
    if count < 0:
        raise KatanError("the game's moves are not all known, because a step was interrupted")
    return told[:count]


def seen_by(told: Array, seat: int) -> Array:
    """A bought card is seen by its buyer, and a stolen one by the thief and the victim."""
    is_secret = (told["kind"] == Kind.BUY) | (
        (told["kind"] == Kind.STEAL) & (told["argument"] != seat)
    )
    seen = told.copy()
    seen["outcome"][is_secret & (told["seat"] != seat)] = DRAW
    return seen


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
