"""Chances of winning, from a network that plays games forward and then judges them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game
from katan_env.errors import KatanError
from katan_env.internal.engine import ACTIONS, NOBODY, OBSERVATION, STATE, Phase
from katan_env.support.arrays import Array

from .kernels import (
    NO_ACTION,
    PLAYOUT,
    QUIET,
    Playouts,
    advance,
    sample_worlds,
    show_as_if_on_turn,
)
from .sure_wins import WinSearch

_ENDINGS = 8  # ways in which a pending robbery is played out, since the card stolen is random
_NOT_QUIET = (Phase.DISCARD, Phase.ROBBER, Phase.STEAL)
_BATCH = 4096
_SHARE = 192  # playouts that a thread takes at once; fixed, so that any threads find the same


class Trial(NamedTuple):
    game: Game
    plans: list[list[int]]
    """The action ids of each move to try: several, for an offer that is composed card by card."""


def joined(states: list[Array]) -> Array:
    """NumPy joins structured arrays field by field, and drops their alignment."""
    return np.frombuffer(bytearray(b"".join(each.tobytes() for each in states)), STATE)


def _repeated(states: Array, counts: Any) -> Array:
    rows = states.view(np.uint8).reshape(len(states), -1)
    return np.repeat(rows, counts, axis=0).reshape(-1).view(STATE)


class Lookahead:
    """For any network whose `analyse_batch` gives win chances. One thread may use it at a time."""

    def __init__(self, network: Any, seed: int, threads: int = 1) -> None:
        self.network, self._threads = network, threads
        self._random = np.random.default_rng(seed)
        self._search = WinSearch.allocate()

    def _opinion(self, views: Array, masks: Array) -> Any:
        return self.network.analyse_batch(views.view(np.int8).reshape(len(views), -1), masks)

    def winning_action(self, states: Array) -> int | None:
        """The first move of a sure win for the actor of a one-game array, if there is one."""
        playouts = self._begin(joined([states]), QUIET)
        _advance(playouts, np.zeros(1, np.int64), np.full((1, 1), NO_ACTION), self._search)
        progress = playouts.progress[0]
        is_found = progress["moves_to_win"] and playouts.states["moves"] == states["moves"]
        return int(progress["winning_action"]) if is_found else None

    def try_plans(
        self, trials: Sequence[Trial], worlds: int, turns: int = 1
    ) -> tuple[Array, Array]:
        """The actor's chance, and the moves that were played: a row a plan, and a column a world.

        Worlds are drawn from the actor's observation alone. The plans of a trial meet the same
        hidden cards and dice, so their difference is much surer than either chance. Play stops
        in the actor's first turn after `turns` have ended.
        """
        plans = [plan for trial in trials for plan in trial.plans]
        actions = np.full((len(plans), max(map(len, plans))), NO_ACTION)
        for row, plan in zip(actions, plans, strict=True):
            row[: len(plan)] = plan
        starts = [joined([self._worlds(game, worlds)] * len(own)) for game, own in trials]
        states = joined(starts)
        playouts = self._begin(states, turns - (states["phase"] <= Phase.SETUP_ROAD))
        chances = self._play_out(playouts, np.repeat(actions, worlds, axis=0))
        winners = playouts.progress["winner"]
        chances = np.where(winners == NOBODY, chances, winners == 0)
        moves = states["moves"] + playouts.progress["moves_to_win"]
        return chances.reshape(-1, worlds), moves.reshape(-1, worlds)

    def _worlds(self, game: Game, count: int) -> Array:
        view = np.frombuffer(bytearray(game.observe(game.actor or 0)["observation"]), OBSERVATION)
        worlds = np.zeros(count, STATE)
        if not sample_worlds(view, self._random.integers(2**63, size=count), worlds):
            raise KatanError("no hidden cards fit what the deciding seat knows")
        return worlds

    def table_chances(self, states: Array) -> Array:
        """Every seat's chance in each state, whoever is to move.

        Each seat judges its own prospects, so no hand is overlooked and the viewpoint never
        changes. The judgements are then scaled to add up to one.
        """
        counts = np.where(np.isin(states["phase"], _NOT_QUIET), _ENDINGS, 1)
        playouts = self._begin(_repeated(states, counts), QUIET)
        ends = playouts.states
        ends["streams"] = self._random.integers(2**63, size=ends["streams"].shape)
        self._play_out(playouts, np.full((len(ends), 1), NO_ACTION))
        winners, players = playouts.progress["winner"], int(states[0]["options"]["players"])
        chances = np.eye(players)[winners]
        if (is_open := winners == NOBODY).any():
            own = self._own_chances(_repeated(ends, is_open.astype(int)), players) + 1e-9
            chances[is_open] = own / own.sum(axis=1, keepdims=True)
        return np.add.reduceat(chances, np.cumsum(counts) - counts) / counts[:, None]

    def _own_chances(self, states: Array, players: int) -> Array:
        chances = np.zeros((len(states), players))
        for first in range(0, len(states), _BATCH):
            part = states[first : first + _BATCH]
            views, masks = _blank_rows(len(part))
            for seat in range(players):
                show_as_if_on_turn(part, seat, views, masks)
                opinion = self._opinion(views, masks)
                chances[first : first + _BATCH, seat] = opinion.win_chances[:, 0]
        return chances

    def _begin(self, states: Array, horizon: int | Array) -> Playouts:
        progress = np.zeros(len(states), PLAYOUT)
        progress["horizon"] = horizon
        return Playouts(states, progress)

    def _play_out(self, playouts: Playouts, first_actions: Array) -> Array:
        """The network plays every seat. Returns the actor's own chance where each game stopped."""
        chances = np.zeros(len(playouts.states))

        def play_share(first: int) -> None:
            rows = np.arange(first, min(first + _SHARE, len(chances)))
            actions, search = first_actions[rows], WinSearch.allocate()
            while len(rows):
                views, masks = _advance(playouts, rows, actions, search)
                is_open = playouts.progress["winner"][rows] == NOBODY
                if not len(rows := rows[is_open]):
                    break
                seen = views.view(np.int8).reshape(len(views), -1)
                opinion = self._opinion(seen[is_open], masks[is_open])
                chances[rows] = opinion.win_chances[:, 0]
                goes_on = ~playouts.progress["has_stopped"][rows]
                rows, actions = rows[goes_on], opinion.probabilities.argmax(axis=1)[goes_on, None]

        with ThreadPoolExecutor(self._threads) as pool:
            each = pool.map if self._threads > 1 else map
            list(each(play_share, range(0, len(chances), _SHARE)))
        return chances


def _advance(
    playouts: Playouts, rows: Array, actions: Array, search: WinSearch
) -> tuple[Array, Array]:
    views, masks = _blank_rows(len(rows))
    advance(playouts, rows, actions, search, views, masks)
    return views, masks


def _blank_rows(count: int) -> tuple[Array, Array]:
    return np.empty(count, OBSERVATION), np.empty((count, ACTIONS), np.int8)
