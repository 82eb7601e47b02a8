"""Checked moves on a one-game state array: all of a move is played, or none of it."""

import struct
from typing import Any

import numpy as np

from ..encoding.replay import REFUSED, try_play
from ..engine.action_ids import ACTIONS, ARGUMENT_OF, KIND_OF, Kind, compose
from ..engine.chance import DRAW
from ..engine.components import PIPS
from ..engine.house import House
from ..engine.legal import fill_mask
from ..engine.state import Phase, State, copy_states
from ..support import Array, IllegalMove, KatanError, WrongType, checks
from .notation import Move, read_move, write_action, write_terms
from .refusals import explain
from .vocabulary import CARD_NAMES, RESOURCE_NAMES

as_event = struct.Struct("=qq").pack  # the bytes of the two words that `try_play` gives
_USUAL_INTEGERS = frozenset({int, np.int64})
_IS_LISTED = ~np.isin(KIND_OF, (Kind.OFFER, Kind.GIVE, Kind.ASK, Kind.PROPOSE))


def checked_action(action: Any) -> int:
    if type(action) in _USUAL_INTEGERS and 0 <= (usual := int(action)) < ACTIONS:
        return usual
    try:
        return checks.integer("an action", action, 0, ACTIONS - 1)
    except WrongType:
        raise
    except KatanError as error:
        raise IllegalMove(str(error)) from None


def legal_mask(states: Array) -> Array:
    mask = np.empty(ACTIONS, np.int8)
    fill_mask(states, mask)
    return mask


def rivals_of(state: State) -> list[int]:
    """The seats that follow the actor's, as action ids count them."""
    actor, players = int(state["actor"]), int(state["options"]["players"])
    return [(actor + steps) % players for steps in (1, 2, 3)]


def write_move(state: State, action: int) -> str:
    is_counter = int(state["phase"]) == Phase.ANSWER  # NumPy is slow to compare with an enum
    if KIND_OF.item(action) == Kind.PROPOSE and state["draft_asks"].any():
        return write_terms(state["draft_gives"], state["draft_asks"], is_counter)
    return write_action(action, rivals_of(state), is_counter)


def listed_moves(states: Array) -> list[str]:
    """Every legal move but offers and counters."""
    legal = np.flatnonzero(legal_mask(states) & _IS_LISTED)
    return [write_move(states[0], action) for action in legal.tolist()]


def refusal(state: State, action: int) -> str:
    return f"action {action} ({write_move(state, action)}) is illegal: {explain(state, action)}"


def chance_pool(state: State, action: int) -> Array:
    """By outcome, the cards from which a buy or a steal draws, or the ways to roll."""
    if KIND_OF.item(action) == Kind.ROLL:
        house = state["house"]
        return np.append([0, 0], house[House.DICE_LEFT.span]) if house[House.DICE_DECK] else PIPS
    if KIND_OF.item(action) == Kind.BUY:
        return np.asarray(state["deck"])
    return np.asarray(state["hands"][rivals_of(state)[ARGUMENT_OF[action]]])


def read_text(state: State, text: str) -> Move:
    if not isinstance(text, str):
        raise WrongType(f"a move is text, not {type(text).__name__}; step() takes action ids")
    if (phase := int(state["phase"])) == Phase.OVER:
        raise IllegalMove("the game is over")
    try:
        move = read_move(text, int(state["actor"]), int(state["options"]["players"]))
    except KatanError as error:
        raise IllegalMove(str(error)) from None
    if move.terms is not None:
        if state["is_drafting"]:  # the move may finish a draft, as in a game that began in one
            rest = np.subtract(move.terms, (state["draft_gives"], state["draft_asks"]))
            if (rest < 0).any():
                raise IllegalMove("another offer is being composed card by card")
            move = move._replace(actions=compose(*rest))
        if move.verb == "counter" and phase != Phase.ANSWER:
            raise IllegalMove("there is no offer to counter")
        if move.verb == "offer" and phase == Phase.ANSWER:
            raise IllegalMove("only the active player offers; the others may counter")
    return move


def play_move(states: Array, move: Move) -> tuple[Array, bytes]:
    """The states after the move, and its event. The argument is left as it was."""
    after, words = copy_states(states), REFUSED
    for action in move.actions:
        if move.outcome != DRAW and legal_mask(after)[action]:
            _check_outcome(after[0], action, move.outcome)
        if (words := try_play(after, action, move.outcome)) == REFUSED:
            raise IllegalMove(explain(after[0], action))
    return after, as_event(*words)


def _check_outcome(state: State, action: int, outcome: int) -> None:
    if chance_pool(state, action)[outcome]:
        return
    if KIND_OF.item(action) == Kind.ROLL:
        raise IllegalMove(f"the dice deck has no {outcome} left")
    if KIND_OF.item(action) == Kind.BUY:
        raise IllegalMove(f"the deck has no {CARD_NAMES[outcome]} card")
    victim = rivals_of(state)[ARGUMENT_OF[action]]
    raise IllegalMove(f"seat {victim} holds no {RESOURCE_NAMES[outcome]}")
