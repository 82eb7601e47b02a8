"""Who plays which seat of which game. A user's agent may remember, be slow or be wrong."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..batch.batch import GameBatch, arrays_of, histories_of
from ..batch.kernels import derive_seeds
from ..engine.components import NOBODY, SEATS
from ..jit.compiler import kernel
from ..observation import HOUSE_MARK, as_seen
from ..support import Array
from . import players
from .players import Referee
from .table import Table

SeedOf = Callable[[int, int], int]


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
        self.is_due = np.zeros(len(batch), bool)  # the games that `due` has last listed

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
        _sort_games(arrays_of(self._batch).actors, self.lineups, self.is_due, games, ends)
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
def _sort_games(actors: Array, lineups: Array, is_due: Array, games: Array, ends: Array) -> None:
    """A counting sort by player. `ends` starts as zeros, and gets the end of each one's part."""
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


def seat(
    agent: Any,
    batch: GameBatch,
    name: str | None = None,
    first_game: int = 0,
    seconds: float | None = None,
    seed_of: SeedOf | None = None,
) -> Seated:
    """What it then chooses is legal, or else a `KatanError` names the agent and the game.

    Args:
        agent: Ours read the batch's own arrays. Any other is given copies, and is checked.
        batch: It must have observations.
        name: What errors call the agent, in place of its class or function.
        first_game: The number that errors and tables give to the batch's first game.
        seconds: How long one call of a user's code may take.
        seed_of: From a game and a seat, the seed for a player that `new_game` made for them.
            Otherwise it follows from the game's own.
    """
    if players.is_compiled(agent):
        return agent.seated(batch)  # type: ignore[no-any-return]
    players.check_methods(agent)
    referee = Referee(batch, name or players.name_of(players.unwrapped(agent)), first_game, seconds)
    if players.is_ours(agent):
        return _Watched(agent.seated(batch), referee)
    return Asked(agent, referee, seed_of)


class _Watched:
    """Our player of a user's network. It picks only legal actions, but the network may fail."""

    def __init__(self, seats: Seated, referee: Referee) -> None:
        self._seats, self._referee, self.sit_down = seats, referee, seats.sit_down

    def choose(self, games: Array, actions: Array) -> None:
        self._referee.call(lambda all_: self._seats.choose(all_, actions), [games])


class Asked:
    """An agent that is asked through its public methods."""

    def __init__(self, agent: Any, referee: Referee, seed_of: SeedOf | None) -> None:
        self._agent, self._referee, self._seed_of = agent, referee, seed_of
        self._own_players: dict[tuple[int, int], Any] = {}
        self.at_once = players.calls_at_once(agent)
        """How many answers are waited for side by side, or 0 if it is asked in batches."""
        self.tables: dict[tuple[int, int], Table] = {}  # by game and seat, unless asked in batches

    def sit_down(self, games: Array, seats: Array) -> None:
        if not (remembers := players.has_memory(self._agent)) and not self.at_once:
            return
        referee, arrays = self._referee, arrays_of(self._referee.batch)
        is_there = seats < arrays.states["options"]["players"][games]
        histories, max_turns = histories_of(referee.batch), int(arrays.settings[0]["max_turns"])
        seed_of = self._seed_of or self._seed_from_game

        def take(seat: int, game: int) -> Any:
            return players.new_player(self._agent, seed_of(game, seat), self.tables[game, seat])

        for game, seat in zip(games[is_there].tolist(), seats[is_there].tolist(), strict=True):
            followed = histories.follow(game)
            number = referee.first_game + followed.number
            self.tables[game, seat] = Table(followed, seat, number, max_turns)
            if remembers:
                (player,) = referee.call(partial(take, seat), [game], when="as it took a seat")
                self._own_players[game, seat] = player
                self.at_once = max(players.calls_at_once(player), 1)

    def _seed_from_game(self, game: int, seat: int) -> int:
        seed = int(arrays_of(self._referee.batch).states["seed"][game])
        return int(derive_seeds(seed, SEATS)[seat])

    def choose(self, games: Array, actions: Array) -> None:
        referee = self._referee
        if at_once := self.at_once:
            chosen = referee.call(self._ask_in, games.tolist(), at_once)
        else:
            (chosen,) = referee.call(self._ask_in_all, [games])
        actions[games] = chosen
        referee.check_legal(games, actions)

    def _ask_in(self, game: int) -> int:
        batch = self._referee.batch
        place = game, batch.actors.item(game)
        seen, mask = batch.observations[game].copy(), batch.action_masks[game].copy()
        house = batch.house[game] if seen.item(HOUSE_MARK) else None
        player = self._own_players.get(place, self._agent)
        return self.tables[place].ask(player, as_seen(seen, mask, house))

    def _ask_in_all(self, games: Array) -> Any:
        batch = self._referee.batch
        rows = batch.observations[games], batch.action_masks[games], batch.house[games]
        return players.ask_batch(self._agent, *rows).tolist()
