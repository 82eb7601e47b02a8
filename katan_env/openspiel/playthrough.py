"""A game in which chance moves like a player, and each seat remembers all that it has seen."""

import copy
import functools
from array import array
from typing import Any, NamedTuple, Self

import numpy as np

from ..encoding.replay import REFUSED, try_play
from ..engine.action_ids import ARGUMENT_OF, KIND_OF, Kind
from ..engine.chance import DRAW
from ..engine.components import CARD_KINDS, NOBODY, RESOURCES, SEATS
from ..engine.state import STATE, copy_states
from ..observation import deck_in
from ..options import deal_games
from ..support import Array, IllegalMove
from ..text.checked_play import chance_pool, legal_mask, refusal, write_move
from ..text.notation import write_outcome
from ..text.refusals import CARD_PLAYS
from ..text.transcript import OF_CHANCE

CHANCE = -2  # in place of a seat
# The boards are too many for one chance node, so several draw the bytes of the board's seed.
SEED_BYTES, BYTE_VALUES = 4, 256

KINDS = [Kind(kind) for kind in KIND_OF.tolist()]
DRAFTING = frozenset({Kind.GIVE, Kind.ASK})
MOVE = np.dtype([("seat", "i2"), ("action", "i2"), ("outcome", "i2")])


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
        self.mover = CHANCE  # a seat, CHANCE, or NOBODY once the game has ended
        self.seed_bytes = b""
        self.is_dealt = False
        self.states = np.zeros(1, STATE)
        self.moves = array("h")  # seat, action and outcome of each finished move, in a row
        self.pending: int | None = None  # the action whose outcome chance is about to decide
        self.seen = [[f"seat {seat}"] for seat in range(terms.players)]
        if terms.board_seed is not None:
            self._deal(terms.board_seed)

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy.copy(self)
        twin.moves, twin.seen = self.moves[:], [lines[:] for lines in self.seen]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"states": self.states.tobytes()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved, states=copy_states(saved["states"]))

    def chances(self) -> list[tuple[int, float]]:
        """A byte of the seed, the sum of the dice, or the kind of a card; each with its odds."""
        action = self.pending
        ways = [1] * BYTE_VALUES if action is None else chance_pool(self.states[0], action).tolist()
        total = sum(ways)
        return [(outcome, count / total) for outcome, count in enumerate(ways) if count]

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
            self.seen[seat].append(text)


class Theft(NamedTuple):
    """The ways in which one theft may have gone. A world is one possible set of hands."""

    move: int
    worlds_before: Array
    resources: Array
    worlds_after: Array
    weights: Array


def resampled(truth: Playthrough, seat: int, random: np.random.Generator) -> list[int]:
    """The actions and chance outcomes, from the start, of a game that looks the same to the seat.

    It misses thefts between two rivals, and the cards that rivals buy. Both are drawn again, to fit
    all that happened later. The rivals' choices stay as they were, and are no sign of their hands.
    """
    if not truth.is_dealt:
        return list(truth.seed_bytes)
    moves, seed = np.frombuffer(truth.moves.tobytes(), MOVE), int(truth.states[0]["seed"])
    while len(moves) and KINDS[moves[-1]["action"]] in DRAFTING and moves[-1]["seat"] != seat:
        moves = moves[:-1]  # the seat has seen nothing of an offer that a rival is composing
    thefts, moves = _possible_thefts(truth.terms, seed, moves.tobytes(), seat), moves.copy()
    while True:
        _draw_thefts(moves, thefts, random)
        _draw_cards(moves, deck_in(truth.terms.house), seat, random)
        if _ends_alike(moves, truth, seed):
            break
    steps = np.stack([moves["action"], moves["outcome"]], axis=1).ravel()
    pending = [] if truth.pending is None else [truth.pending]
    return [*truth.seed_bytes, *steps[steps != DRAW].tolist(), *pending]


def _ends_alike(moves: Array, truth: Playthrough, seed: int) -> bool:
    """The engine has the last word: other victory point cards may end the game at another time."""
    states = dealt(truth.terms, seed)
    for _, action, outcome in moves.tolist():
        if try_play(states, action, outcome) == REFUSED:
            return False
    is_pending_legal = truth.pending is None or legal_mask(states)[truth.pending]
    return bool(is_pending_legal and states[0]["winner"] == truth.states[0]["winner"])


def _draw_cards(moves: Array, deck: Array, seat: int, random: np.random.Generator) -> None:
    """A card that a rival played was one that it had bought in an earlier turn. Any others do."""
    kinds, unseen = KIND_OF[moves["action"]], deck.copy()
    turns, is_rivals = np.cumsum(kinds == Kind.END), moves["seat"] != seat
    np.subtract.at(unseen, moves["outcome"][(kinds == Kind.BUY) & ~is_rivals], 1)
    is_open = (kinds == Kind.BUY) & is_rivals
    for index in np.flatnonzero(np.isin(kinds, list(CARD_PLAYS)) & is_rivals):
        is_ready = is_open & (moves["seat"] == moves["seat"][index]) & (turns < turns[index])
        purchase, card = random.choice(np.flatnonzero(is_ready)), CARD_PLAYS[kinds[index]]
        moves["outcome"][purchase], is_open[purchase] = card, False
        unseen[card] -= 1
    shuffled = random.permutation(np.repeat(np.arange(CARD_KINDS), unseen))
    moves["outcome"][is_open] = shuffled[: is_open.sum()]


def _draw_thefts(moves: Array, thefts: list[Theft], random: np.random.Generator) -> None:
    """From the last theft back, each given the hands that it must have left."""
    world = None
    for theft in reversed(thefts):
        weights = theft.weights if world is None else theft.weights * (theft.worlds_after == world)
        way = random.choice(len(weights), p=weights / weights.sum())
        moves["outcome"][theft.move], world = theft.resources[way], theft.worlds_before[way]


@functools.lru_cache(maxsize=4)  # a search samples one state many times
def _possible_thefts(terms: Terms, seed: int, packed_moves: bytes, seat: int) -> list[Theft]:
    """Follows every world forward, with its odds, and drops those that later moves rule out."""
    moves = np.frombuffer(packed_moves, MOVE)
    hands, spare = _true_hands(terms, seed, moves)
    kinds, thefts = KIND_OF[moves["action"]], []
    # A world is kept as its difference from the true hands, which only a theft changes.
    worlds, odds = np.zeros((1, SEATS, RESOURCES), np.int8), np.ones(1)
    indices = np.flatnonzero(kinds == Kind.STEAL).tolist()
    for index, stop in zip(indices, [*indices[1:], len(moves)], strict=False):
        thief, action, stolen = moves[index].tolist()
        victim = victim_of(thief, action, terms.players)
        options = [stolen] if seat in (thief, victim) else range(RESOURCES)
        before = np.repeat(np.arange(len(worlds)), len(options))
        resources = np.tile(options, len(worlds))
        after, ways = worlds[before], np.arange(len(before))
        weights = odds[before] * (hands[index - 1, victim] + after[:, victim])[ways, resources]
        for holder, gain in ((thief, 1), (victim, -1)):
            after[ways, holder, resources] += gain
            after[:, holder, stolen] -= gain
        fits = (after + spare[index:stop].min(axis=0) >= 0).all(axis=(1, 2))
        # A monopoly shows how much of its resource each seat held.
        shown = ARGUMENT_OF[moves["action"][index:stop][kinds[index:stop] == Kind.MONOPOLY]]
        fits &= ~after[:, :, shown].any(axis=(1, 2))
        worlds, worlds_after = np.unique(after[fits], axis=0, return_inverse=True)
        thefts.append(Theft(index, before[fits], resources[fits], worlds_after, weights[fits]))
        odds = np.bincount(worlds_after, weights[fits]) / weights[fits].sum()
    return thefts


def _true_hands(terms: Terms, seed: int, moves: Array) -> tuple[Array, Array]:
    """The hands after each move, and what is left of them without the cards shown in an offer."""
    states = dealt(terms, seed)
    hands, shown = np.zeros((2, len(moves), SEATS, RESOURCES), np.int8)
    live_hands, live_shown = states["hands"][0], states["gives"][0]
    for index, (_, action, outcome) in enumerate(moves.tolist()):
        try_play(states, action, outcome)
        hands[index], shown[index] = live_hands, live_shown
    return hands, hands - shown
