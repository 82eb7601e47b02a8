"""Agents compose uncommon offers card by card, but people read them whole."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from katan_env import Game
from katan_env.internal.engine import KIND_OF, Kind, compose
from katan_env.internal.games import states_of
from katan_env.internal.text import checked_action, read_text
from katan_env.support.arrays import Array

Chooser = Callable[[Mapping[str, Array]], Any]


def whole_move(game: Game, action: int, choose: Chooser, events: int = 0) -> str:
    """The move that `action` begins, with `choose` asked for the rest of an offer."""
    while KIND_OF[checked_action(action)] in (Kind.GIVE, Kind.ASK):
        game = game.copy()
        game.step(action)
        action = choose(game.observe(game.actor or 0, events))
    return game.move_name(action)


def is_draft(move: str) -> bool:
    """Whether a move in our own spelling adds a card to an offer."""
    return move.startswith(("give ", "ask "))


def actions_left(game: Game, move: str) -> list[int]:
    """The action ids that make a whole move, without the cards that are already in its draft."""
    state = states_of(game)[0]
    drafted = state["draft_gives"], state["draft_asks"]
    (fresh := state.copy())["is_drafting"] = False
    read = read_text(fresh, move)
    return read.actions if read.terms is None else compose(*np.subtract(read.terms, drafted))
