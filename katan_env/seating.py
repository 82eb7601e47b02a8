"""Who plays which seat of which game. Environments, contests, the page and the pool share this."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from .batch.batch import GameBatch
from .engine.components import NOBODY, SEATS
from .support.arrays import Array


class Seated(Protocol):
    """One agent at the tables of a batch."""

    def sit_down(self, games: Array, seats: Array) -> None:
        """Take each of these seats in a game that is new, and forget the game before."""

    def choose(self, games: Array, actions: Array) -> None:
        """Fill in `actions` for these games, in which one of its seats is to act."""


class Seating:
    def __init__(self, batch: GameBatch, players: Sequence[Seated]) -> None:
        self._batch, self.players = batch, list(players)
        self.lineups = np.full((len(batch), SEATS), NOBODY)
        """By game and seat, an index into `players`."""
        self._games = np.arange(len(batch))

    def sit_down(self, games: Array, lineups: Array) -> None:
        self.lineups[games, : lineups.shape[1]] = lineups
        for index, player in enumerate(self.players):
            rows, seats = (lineups == index).nonzero()
            if len(rows):
                player.sit_down(games[rows], seats)

    def due(self) -> Iterator[tuple[int, Array]]:
        """Each player that is to act somewhere, with those games."""
        actors = self._batch.actors
        deciders = np.where(actors == NOBODY, NOBODY, self.lineups[self._games, actors])
        for index in range(len(self.players)):
            if len(games := (deciders == index).nonzero()[0]):
                yield index, games

    def choose(self, actions: Array) -> None:
        for index, games in self.due():
            self.players[index].choose(games, actions)


def seat(agent: Any, batch: GameBatch) -> Seated:
    """Our own agents seat themselves. Any other is asked through its public methods."""
    return agent.seated(batch) if hasattr(agent, "seated") else _Asked(agent, batch)


class _Asked:
    def __init__(self, agent: Any, batch: GameBatch) -> None:
        self._agent, self._batch = agent, batch
        self._own_players: dict[tuple[int, int], Any] = {}

    def sit_down(self, games: Array, seats: Array) -> None:
        if getattr(self._agent, "new_game", None):
            for place in zip(games.tolist(), seats.tolist(), strict=True):
                self._own_players[place] = self._agent.new_game()

    def choose(self, games: Array, actions: Array) -> None:
        seen, masks = self._batch.observations[games], self._batch.action_masks[games]
        if not self._own_players:
            actions[games] = self._agent.act_batch(seen, masks)
            return
        for game, row, mask in zip(games.tolist(), seen, masks, strict=True):
            player = self._own_players[game, int(self._batch.actors[game])]
            actions[game] = getattr(player, "act", player)(
                {"observation": row, "action_mask": mask}
            )
