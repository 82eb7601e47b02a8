"""A record, position by position, with any offer that was composed card by card as one move."""

import copy
from collections.abc import Callable, Mapping
from itertools import filterfalse
from typing import Any

import numpy as np

from katan_env import Game, Record
from katan_env.internal.engine import KIND_OF, Kind, compose
from katan_env.internal.games import has_memory, states_of
from katan_env.internal.text import checked_action, read_text
from katan_env.support import Array

from ..players.text import actions_for

Chooser = Callable[[Mapping[str, Array]], Any]


class Replay:
    """A record's positions, and its moves in our own spelling."""

    def __init__(self, record: Record) -> None:
        self.games = list(record.replay())
        self.moves = [
            game.copy().play(move) for game, move in zip(self.games, record.moves, strict=False)
        ]
        self.names = record.names or [f"Seat {seat}" for seat in range(self.games[0].players)]

    def choice(self, index: int) -> str | None:
        """The move that was chosen after `index` moves, without its chance outcome.

        For a card of an offer, it is the whole offer, unless the record ends before that is made.
        """
        if index == len(self.moves):
            return None
        later = (self.moves[each] for each in range(index, len(self.moves)))
        return next(filterfalse(is_draft, later), self.moves[index]).partition(" = ")[0]

    def turn(self, index: int) -> int:
        game = self.games[index]
        return 0 if game.phase.startswith("setup") else game.turns + 1

    def judges(self, network: Any) -> list[Any]:
        """For each position, the network with the deciding seat's memory of the record so far."""
        if not has_memory(network):
            return [network] * len(self.games)
        players, judges = [network.new_game() for _ in range(self.games[0].players)], []
        for index, game in enumerate(self.games):
            judges.append(copy.copy(player := players[seat := game.actor or 0]))
            if index < len(self.moves):
                game, move = game.copy(), self.moves[index]
                player.act(seen := game.observe(seat, network.events_length))
                for action in actions_for(game, move, seen["action_mask"])[:-1]:
                    game.step(action)  # an offer that is composed card by card
                    player.act(game.observe(seat, network.events_length))
        return judges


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
