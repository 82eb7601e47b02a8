"""Agents compose uncommon offers card by card, but people read them whole."""

from collections.abc import Callable, Mapping
from typing import Any

from katan_env import Game
from katan_env.internal.engine import KIND_OF, Kind
from katan_env.internal.text import checked_action
from katan_env.support.arrays import Array

Chooser = Callable[[Mapping[str, Array]], Any]


def whole_move(game: Game, action: int, choose: Chooser) -> str:
    """The move that `action` begins, with `choose` asked for the rest of an offer."""
    while KIND_OF[checked_action(action)] in (Kind.GIVE, Kind.ASK):
        game = game.copy()
        game.step(action)
        action = choose(game.observe(game.actor or 0))
    return game.move_name(action)
