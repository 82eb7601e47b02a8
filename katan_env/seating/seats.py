"""Who plays which seat of which game."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..engine.components import NOBODY, SEATS
from ..jit.compiler import kernel
from ..support.arrays import Array


class Seated(Protocol):
    """One agent at the tables of a batch."""

    def sit_down(self, games: Array, seats: Array) -> None:
        """Take each of these seats with no memory of what happened there before."""
        return None  # most keep no memory

    def choose(self, games: Array, actions: Array) -> None:
        """Fill in `actions` for these games, in which one of its seats is to act."""


class Seating:
    def __init__(self, batch: GameBatch, players: Sequence[Seated]) -> None:
        self._batch, self.players = batch, list(players)
        self.lineups = np.full((len(batch), SEATS), NOBODY, np.int64)
        """By game and seat, an index into `players`, or NOBODY for a seat that is not ours."""
        self.is_due = np.zeros(len(batch), bool)
        """The games that `due` has last listed."""

    def sit_down(self, games: Array, lineups: Array, is_new: Array | bool = True) -> None:
        """`is_new` may pick seats out of `lineups`. The others keep their memories."""
        self.lineups[games, : lineups.shape[1]] = lineups
        for index, player in enumerate(self.players):
            rows, seats = ((lineups == index) & is_new).nonzero()
            if len(rows):
                player.sit_down(games[rows], seats)

    def due(self) -> list[tuple[int, Array]]:
        """Each player that is to act somewhere, with those games in rising order."""
        games, ends = np.empty(len(self.lineups), np.int64), np.zeros(len(self.players), np.int64)
        _sort_by_player(arrays_of(self._batch).actors, self.lineups, self.is_due, games, ends)
        due, start = [], 0
        for index, end in enumerate(ends.tolist()):
            if end > start:
                due.append((index, games[start:end]))
            start = end
        return due

    def choose(self, actions: Array) -> bool:
        """Returns whether any player was to act."""
        for index, games in (due := self.due()):
            self.players[index].choose(games, actions)
        return bool(due)


@kernel
def _sort_by_player(
    actors: Array, lineups: Array, is_due: Array, games: Array, ends: Array
) -> None:
    """A counting sort. `ends` starts as zeros, and gets the end of each player's part."""
    for game in range(len(actors)):
        is_due[game] = actors[game] != NOBODY and 0 <= lineups[game, actors[game]] < len(ends)
        if is_due[game]:
            ends[lineups[game, actors[game]]] += 1
    start = 0
    for player in range(len(ends)):
        ends[player], start = start, start + ends[player]
    for game in range(len(actors)):
        if is_due[game]:
            player = lineups[game, actors[game]]
            games[ends[player]] = game
            ends[player] += 1
