"""A game in which chance moves like a player, and each seat remembers all that it has seen."""

import copy
from array import array
from typing import Any, NamedTuple, Self

import numpy as np

from ..encoding.replay import try_play
from ..engine.action_ids import ARGUMENT_OF, KIND_OF, Kind
from ..engine.chance import DRAW
from ..engine.components import NOBODY
from ..engine.state import STATE, copy_states
from ..errors import IllegalMove
from ..options import deal_games
from ..support.arrays import Array
from ..text.checked_play import chance_pool, legal_mask, refusal, write_move
from ..text.notation import write_outcome
from ..text.transcript import OF_CHANCE

CHANCE = -2  # in place of a seat
# The boards are too many for one chance node, so several draw the bytes of the board's seed.
SEED_BYTES, BYTE_VALUES = 4, 256

KINDS = [Kind(kind) for kind in KIND_OF.tolist()]
DRAFTING = frozenset({Kind.GIVE, Kind.ASK})


class Terms(NamedTuple):
    """What all the games of one OpenSpiel game share."""

    template: bytes
    players: int
    max_turns: int
    max_decisions: int
    board_seed: int | None

    @property
    def house(self) -> Array:
        return np.asarray(np.frombuffer(self.template, STATE)[0]["house"])


def dealt(terms: Terms, seed: int) -> Array:
    """The seed decides the board and the order of play. Its dice and cards are never drawn."""
    return deal_games(copy_states(terms.template), [seed])


def victim_of(thief: int, action: int, players: int) -> int:
    return (thief + 1 + int(ARGUMENT_OF[action])) % players


class Playthrough:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.mover = CHANCE
        """A seat, CHANCE, or NOBODY once the game has ended."""
        self.seed_bytes = b""
        self.is_dealt = False
        self.states = np.zeros(1, STATE)
        self.moves = array("h")  # seat, action and outcome of each finished move, in a row
        self.pending: int | None = None  # the action whose outcome chance is about to decide
        self._seen = [[f"seat {seat}"] for seat in range(terms.players)]
        if terms.board_seed is not None:
            self._deal(terms.board_seed)

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy.copy(self)
        twin.moves, twin._seen = self.moves[:], [lines[:] for lines in self._seen]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"states": self.states.tobytes()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved, states=copy_states(saved["states"]))

    def legal_actions(self) -> list[int]:
        return legal_mask(self.states).nonzero()[0].tolist()

    def chances(self) -> list[tuple[int, float]]:
        """A byte of the seed, the sum of the dice, or the kind of a card; each with its odds."""
        if self.pending is None:
            ways = [1] * BYTE_VALUES
        else:
            ways = chance_pool(self.states[0], self.pending).tolist()
        total = sum(ways)
        return [(outcome, count / total) for outcome, count in enumerate(ways) if count]

    def recall(self, seat: int) -> str:
        return "".join(self._seen[seat])

    def advance(self, choice: int) -> None:
        """Play an action id or a chance outcome, or raise `IllegalMove` and change nothing."""
        if self.mover == NOBODY:
            raise IllegalMove("the game is over")
        if self.mover != CHANCE:
            self._decide(choice)
        elif choice not in dict(self.chances()):
            raise IllegalMove(f"chance has no outcome {choice} here")
        elif self.pending is not None:
            self._resolve(self.pending, choice)
        else:
            self.seed_bytes += bytes([choice])
            self._tell(f"\nseed byte {choice}")
            if len(self.seed_bytes) == SEED_BYTES:
                self._deal(int.from_bytes(self.seed_bytes))

    def _deal(self, seed: int) -> None:
        self.states, self.is_dealt = dealt(self.terms, seed), True
        self._find_mover()

    def _decide(self, action: int) -> None:
        seat, state, kind = self.mover, self.states[0], KINDS[action]
        if not legal_mask(self.states)[action]:
            raise IllegalMove(refusal(state, action))
        self._tell(f"\n{seat}: {write_move(state, action)}", (seat,) if kind in DRAFTING else ())
        if kind in OF_CHANCE:
            self.pending, self.mover = action, CHANCE
            return
        self._play(seat, action, DRAW)
        if kind == Kind.MONOPOLY:
            self._tell(f", leaving hands of {state['hands'][: self.terms.players].sum(1).tolist()}")

    def _resolve(self, action: int, outcome: int) -> None:
        seat, kind = int(self.states[0]["actor"]), KINDS[action]
        witnesses: tuple[int, ...] = () if kind == Kind.ROLL else (seat,)
        if kind == Kind.STEAL:
            witnesses += (victim_of(seat, action, self.terms.players),)
        self._tell(write_outcome(action, outcome), witnesses)
        self.pending = None
        self._play(seat, action, outcome)

    def _play(self, seat: int, action: int, outcome: int) -> None:
        try_play(self.states, action, outcome)
        self.moves.extend((seat, action, outcome))
        self._find_mover()

    def _find_mover(self) -> None:
        state, terms = self.states[0], self.terms
        is_cut = state["turns"] >= terms.max_turns or state["moves"] >= terms.max_decisions
        self.mover = NOBODY if is_cut else int(state["actor"])

    def _tell(self, text: str, only: tuple[int, ...] = ()) -> None:
        for seat in only or range(self.terms.players):
            self._seen[seat].append(text)
