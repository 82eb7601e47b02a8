"""The other seats of a single-seat environment."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..batch.batch import GameBatch
from ..batch.kernels import derive_seeds
from ..errors import IllegalMove, KatanError, WrongType
from ..support import checks
from ..support.arrays import Array
from ..text.checked_play import checked_action

_LEARNER = -1  # in place of an opponent's index


class Opponents:
    """Who plays the rivals' seats in each of several games.

    An opponent has `act_batch(observations, masks)` or `act(observation)`, or is such a function.
    `None` plays random legal moves. One with `new_game()` makes a player for each seat of a game.
    """

    def __init__(self, given: Any, players: int, seat: int, games: int = 1) -> None:
        self._seat = seat
        self._opponents: list[Any] = []
        self._indices = np.full((games, players), _LEARNER)  # into the above, by game and seat
        self._own_players: dict[tuple[int, int], Any] = {}  # by game and seat
        self.given: list[Any] = [None] * games
        self.replace([given] * games, range(games))

    def replace(self, lineups: Sequence[Any], games: Sequence[int]) -> None:
        """A lineup is one opponent for all rivals, or one for each, clockwise from the learner."""
        players = self._indices.shape[1]
        rival_seats = (self._seat + np.arange(1, players)) % players
        distinct = {id(given): given for given in lineups}
        rivals = {key: _read_lineup(given, players) for key, given in distinct.items()}
        newcomers = [rival for lineup in rivals.values() for rival in lineup]
        known = list({id(each): each for each in [*self._opponents, *newcomers]}.values())
        index_of = {id(each): index for index, each in enumerate(known)}
        rows = {key: [index_of[id(rival)] for rival in lineup] for key, lineup in rivals.items()}
        for game, given in zip(games, lineups, strict=True):
            self._indices[game, rival_seats], self.given[game] = rows[id(given)], given
        # Let go of those who no longer play: a long curriculum would pile up their networks.
        playing, self._indices[:, rival_seats] = np.unique(
            self._indices[:, rival_seats], return_inverse=True
        )
        self._opponents = [known[index] for index in playing]
        self._remembers = [getattr(each, "new_game", None) is not None for each in self._opponents]

    def reseed(self, seed: int, games: Sequence[int] | None = None) -> None:
        """Of all opponents, or of those in these games."""
        seeds = derive_seeds(seed, len(self._opponents)).tolist()
        for index, opponent in enumerate(self._opponents):
            if games is None or index in self._indices[games]:
                _reseed(opponent, seeds[index])

    def sit_down(self, games: Sequence[int], seeds: Sequence[int]) -> None:
        """Give each seat of these games, which have these seeds, a player with no memories."""
        if not any(self._remembers):
            self._own_players.clear()
            return
        for game, seed in zip(games, seeds, strict=True):
            seat_seeds = derive_seeds(seed, self._indices.shape[1]).tolist()
            for seat, index in enumerate(self._indices[game].tolist()):
                self._own_players.pop((game, seat), None)
                if index != _LEARNER and self._remembers[index]:
                    if not _can_act(player := self._opponents[index].new_game()):
                        raise WrongType(
                            f"new_game() must return a player, not {checks.brief(player)}"
                        )
                    _reseed(player, seat_seeds[seat])
                    self._own_players[game, seat] = player

    def play(self, batch: GameBatch, games: Array, at_random: Callable[[Array], Array]) -> None:
        """One decision in each of these games. `at_random` draws legal actions for some games."""
        actors, actions = batch.actors, np.zeros(len(batch), np.int64)
        is_shared = len(self._opponents) == 1
        indices = None if is_shared else self._indices[games, actors[games]]
        for index, opponent in enumerate(self._opponents):
            if not len(rows := games if is_shared else games[indices == index]):
                continue
            if opponent is None:
                actions[rows] = at_random(rows)
            elif self._remembers[index]:
                for game in rows.tolist():
                    player = self._own_players[game, int(actors[game])]
                    (actions[game],) = _ask(player, batch, np.array([game]))
            else:
                actions[rows] = _ask(opponent, batch, rows)
        chosen = np.zeros(len(batch), bool)
        chosen[games] = True
        try:
            batch.step(actions, chosen)
        except IllegalMove as error:
            raise IllegalMove(f"an opponent chose an illegal move in {error}") from None


def _read_lineup(given: Any, players: int) -> list[Any]:
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    rivals = list(given) if is_list else [given] * (players - 1)
    if len(rivals) != players - 1:
        raise KatanError(f"{players} players need {players - 1} opponents, not {len(rivals)}")
    for rival in rivals:
        if isinstance(rival, str):
            raise WrongType(f"opponents are agents, not names: use katan_agents.load({rival!r})")
        if not (rival is None or _can_act(rival) or callable(getattr(rival, "new_game", None))):
            raise WrongType(f"an opponent is an agent or a function, not {checks.brief(rival)}")
    return rivals


def _can_act(player: Any) -> bool:
    return callable(getattr(player, "act_batch", getattr(player, "act", player)))


def _reseed(player: Any, seed: int) -> None:
    """A derived seed can be worked back to the game's, and so to its dice. A hash cannot.

    The built-in agents do no such thing, and keep the seeds that decide their published results.
    """
    if not hasattr(player, "reseed"):
        return
    if not _is_built_in(player):
        seed = int.from_bytes(hashlib.sha256(f"agent {seed}".encode()).digest()[:8]) >> 1
    player.reseed(seed)


def _is_built_in(player: Any) -> bool:
    """Whether only our compiled agents decide for it, and no adapter around a user's code."""
    if not type(player).__module__.startswith("katan_agents."):
        return False
    return _is_built_in(player.inner) if hasattr(player, "inner") else hasattr(player, "choose")


def _ask(player: Any, batch: GameBatch, rows: Array) -> Any:
    seen, masks = batch.observations[rows], batch.action_masks[rows]
    if hasattr(player, "act_batch"):
        return checks.integers("an opponent's actions", player.act_batch(seen, masks), len(rows))
    act = getattr(player, "act", player)
    pairs = zip(seen, masks, strict=True)
    return [checked_action(act({"observation": o, "action_mask": m})) for o, m in pairs]
