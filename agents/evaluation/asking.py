"""Asking a user's agent for its moves. It may remember, be slow, fail or never answer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from katan_env import GameBatch
from katan_env.errors import IllegalMove, KatanError
from katan_env.internal.games import arrays_of
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.text.checked_play import checked_action, refusal

from ..agent import Agent
from ..players.seating import has_memory, one_way_seed, seat_player, unwrapped
from ..players.text import FALLBACKS, TextAgent, replies_at_once
from ..players.waiting import Overdue, side_by_side
from .entrants import blame

_GAMES_NAMED = 6


class Asker:
    """One agent's seats in the games of a batch. `first_game` numbers the games in errors."""

    def __init__(
        self, agent: Agent, name: str, batch: GameBatch, first_game: int, seconds: float | None
    ) -> None:
        self._agent, self._name, self._batch = agent, name, batch
        self._first_game, self._seconds = first_game, seconds
        self._players: dict[tuple[int, int], Agent] = {}
        self._at_once = 1
        self._takes_batches = False

    def take_seats(self, is_seated: Array, seed: int) -> None:
        """`is_seated` goes by game and seat."""
        if has_memory(self._agent):
            seats = [(game, seat) for game, seat in np.argwhere(is_seated).tolist()]
            calls = [partial(seat_player, self._agent, one_way_seed(seed, *at)) for at in seats]
            players = self._call(calls, [[game] for game, _ in seats], "as it took a seat")
            self._players = dict(zip(seats, players, strict=True))
        player = next(iter(self._players.values()), self._agent)
        if isinstance(core := unwrapped(player), TextAgent):
            self._at_once = replies_at_once(core)
        elif not self._players:
            self._takes_batches = type(player).act_batch is not Agent.act_batch

    @property
    def waits_side_by_side(self) -> bool:
        return self._at_once > 1

    def choose(self, rows: Array, actions: Array, fallbacks: Array) -> None:
        """Fill these rows of `actions`. `fallbacks` counts by game and seat."""
        batch, games = self._batch, rows.tolist()
        seen, masks, seats = batch.observations[rows], batch.action_masks[rows], batch.actors[rows]
        if self._takes_batches:
            (chosen,) = self._call([partial(_act_batch, self._agent, seen, masks)], [games])
        else:
            players = [
                self._players.get(at, self._agent) for at in zip(games, seats.tolist(), strict=True)
            ]
            calls = [partial(_act, *each) for each in zip(players, seen, masks, strict=True)]
            chosen, fell_back = np.array(self._call(calls, [[game] for game in games])).T
            fallbacks[rows, seats] += fell_back
        actions[rows] = chosen
        if not (is_legal := batch.action_masks[rows, chosen]).all():
            game = games[is_legal.argmin()]
            reason = refusal(arrays_of(batch).states[game], actions[game])
            raise IllegalMove(
                f"{self._name} chose an illegal move: {reason}; this was {self._place([game], '')}"
            )

    def _call(
        self, calls: Sequence[Callable[[], Any]], games: Sequence[list[int]], when: str = ""
    ) -> list[Any]:
        """`games` has those that each call concerns."""

        def blamed(index: int) -> Any:
            try:
                return calls[index]()
            except (Exception, SystemExit) as error:
                raise blame(self._name, self._place(games[index], when), error) from error

        try:
            guarded = [partial(blamed, index) for index in range(len(calls))]
            return side_by_side(guarded, self._at_once, self._seconds)
        except Overdue as late:
            raise KatanError(
                f"{self._name} gave no answer within the move timeout of {self._seconds:g} "
                f"seconds, {self._place(games[late.index], when)}"
            ) from None

    def _place(self, games: list[int], when: str) -> str:
        numbers = [str(self._first_game + game) for game in games]
        if len(games) > 1:
            more = f" and {len(games) - _GAMES_NAMED} more" * (len(games) > _GAMES_NAMED)
            return f"on the batch of games {', '.join(numbers[:_GAMES_NAMED])}{more}"
        state = arrays_of(self._batch).states[games[0]]
        when = when or f"in turn {state['turns']}, at seat {state['actor']}"
        return f"in game {numbers[0]} (seed {state['seed']}), {when}"


def _act(player: Agent, observation: Array, mask: Array) -> tuple[int, int]:
    """The action, and how many fallbacks it took."""
    before = FALLBACKS.count
    action: Any = player.act({"observation": observation, "action_mask": mask})
    is_wrapped = getattr(action, "ndim", None) == 0  # by NumPy or torch
    return checked_action(action.item() if is_wrapped else action), FALLBACKS.count - before


def _act_batch(player: Agent, observations: Array, masks: Array) -> Array:
    chosen = checks.integers("its actions", player.act_batch(observations, masks), len(masks))
    for extreme in (chosen.min(), chosen.max()):
        checked_action(extreme)
    return chosen
