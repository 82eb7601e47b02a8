"""Whole histories that one seat cannot tell from the true one.

A seat misses two kinds of chance outcome: thefts between two rivals, and the development cards that
rivals buy. Both are drawn again, to fit all that happened later. The rivals' choices are taken as
they were, and not as signs of what they hold.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..encoding.replay import REFUSED, try_play
from ..engine.action_ids import ARGUMENT_OF, KIND_OF, Kind
from ..engine.chance import DRAW
from ..engine.components import CARD_KINDS, RESOURCES, SEATS
from ..observation import deck_in
from ..support.arrays import Array
from ..text.checked_play import legal_mask
from ..text.refusals import CARD_PLAYS
from .playthrough import DRAFTING, KINDS, Playthrough, Terms, dealt, victim_of

MOVE = np.dtype([("seat", "i2"), ("action", "i2"), ("outcome", "i2")])


class Theft(NamedTuple):
    """The ways in which one theft may have gone. A world is one possible set of hands."""

    move: int
    worlds_before: Array
    resources: Array
    worlds_after: Array
    weights: Array


def resampled(truth: Playthrough, seat: int, random: np.random.Generator) -> list[int]:
    """The actions and chance outcomes of such a history, from the very start."""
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
    """Follows every world forward, with its odds, and drops those that later moves rule out.

    A world is kept as its difference from the true hands, which only a theft changes.
    """
    moves = np.frombuffer(packed_moves, MOVE)
    hands, spare = _true_hands(terms, seed, moves)
    kinds, thefts = KIND_OF[moves["action"]], []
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
