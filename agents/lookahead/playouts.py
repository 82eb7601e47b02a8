"""Chances of winning, from a network that plays games forward and then judges them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.engine import NO_ACTION, NOBODY, SEATS, STATE, STATE_BYTES, Phase
from katan_env.internal.games import sample_worlds
from katan_env.support import Array

from ..networks.agent import Favourites, NetworkAgent, Seen, with_partners
from .kernels import QUIET, Playouts, advance, draw_rivals_plans, show_to
from .sure_wins import WinSearch, find_winning_actions

_MOVES_DRAWN_FROM = 4


class Trial(NamedTuple):
    """Moves to try for one decision."""

    seen: Seen  # of one row
    memory: Array  # the deciding seat's, once it has seen that view
    plans: Any  # by move, its action ids, which may be padded with NO_ACTION
    seeds: Array  # one for each world


class Results(NamedTuple):
    """By a trial's move and world."""

    chances: Array  # of each seat, clockwise from the one that decided
    moves: Array  # how many were played


def joined(states: Sequence[Array]) -> Array:
    """NumPy joins structured arrays field by field, and drops their alignment."""
    return np.frombuffer(bytearray(b"".join(each.tobytes() for each in states)), states[0].dtype)


@dataclass(frozen=True)
class Lookahead:
    evaluator: NetworkAgent
    finds_wins: bool = False  # a win that can be forced counts, even if the network would miss it
    draws: bool = True  # rivals draw their moves, so that no plan rests on a near tie of theirs
    trades_later: bool = True  # offers after a trial's first turn take most of its time
    threads: int = 1  # only a compiled network may have more

    def winning_actions(self, states: Array) -> Array:
        """The first move of the active seat's sure win in each state, or NO_ACTION."""
        actions = np.empty(len(states), np.int64)
        find_winning_actions(states, WinSearch.allocate(self.finds_wins), actions)
        return actions

    def try_plans(self, trials: Sequence[Trial], rounds: int = 1) -> list[Results]:
        """Play each move, and go on until the seat decides in its turn after so many `rounds`.

        If the network judges a seat that waits, that turn is played out. Then 0 rounds will do too,
        for the rest of this turn or of the set-up.

        Worlds are drawn from the seat's observation alone, and its rivals' memories start empty.
        The moves of a trial meet the same hidden cards and dice, so their difference is much surer
        than either chance.
        """
        counts = np.array([len(each.seeds) for each in trials])
        seeds = np.concatenate([each.seeds for each in trials])
        views, _, houses, events = zip(*(each.seen for each in trials), strict=True)
        worlds = sample_worlds(joined(views), np.concatenate(houses), seeds, counts)
        starts = [
            np.tile(np.arange(end - count, end), len(each.plans))
            for each, count, end in zip(trials, counts, np.cumsum(counts), strict=True)
        ]
        states = worlds.view(STATE_BYTES)[np.concatenate(starts)].view(STATE)
        sizes = [len(each) for each in starts]
        logs = np.repeat(np.concatenate(events), sizes, axis=0)  # in a world, the seat is seat 0
        may_wait = self.evaluator.judges_waiting
        horizons = np.maximum(rounds * _players(states) - states["active"], 0) + may_wait
        horizons[(states["phase"] < Phase.ROLL) & (rounds == 0)] = QUIET
        playouts = Playouts.of(states, logs, horizons)
        playouts.progress["may_wait"] = may_wait
        if not self.trades_later:
            playouts.progress["last_trade"] = states["turns"]
        memories = self._empty_memories(len(states))
        memories[:, 0] = np.repeat([each.memory for each in trials], sizes, axis=0)
        plans = _padded([plan for each in trials for plan in each.plans])
        plans = np.repeat(plans, np.repeat(counts, [len(each.plans) for each in trials]), axis=0)
        chances = with_partners(self._play_out(playouts, plans, memories), states["house"])
        moves, ends = states["moves"] + playouts.progress["moves_to_win"], np.cumsum(sizes)[:-1]
        return [
            Results(own.reshape(-1, count, SEATS), played.reshape(-1, count))
            for own, played, count in zip(
                np.split(chances, ends), np.split(moves, ends), counts, strict=True
            )
        ]

    def table_chances(self, states: Array, logs: Array, plays_round: Array) -> Array:
        """Every seat's chance after a playout of each state, with its own hidden cards and dice.

        It lasts a round, or else only until no placement or robbery is pending. Then each seat
        judges its own prospects, so no hand is overlooked and the viewpoint never changes. The
        judgements are scaled to add up to one, and partners then share theirs. All memories start
        empty.
        """
        horizons = np.where(plays_round, states["turns"] + _players(states), QUIET)
        playouts = Playouts.of(states, logs, horizons, is_for_all=True)
        memories = self._empty_memories(len(states))
        chances = self._play_out(playouts, np.full((len(states), 1), NO_ACTION), memories)
        chances = chances[:, : _players(states)[0]]
        if len(rows := np.flatnonzero(playouts.progress["winner"] == NOBODY)):
            for seat in range(chances.shape[1]):
                show_to(playouts, rows, seat, not self.evaluator.judges_waiting)
                empty = self._empty_memories(len(rows))[:, 0]
                chances[rows, seat] = self._ask(playouts, rows, empty, 0).win_chances[:, 0]
            chances[rows] += 1e-9
            chances /= chances.sum(axis=1, keepdims=True)
        return with_partners(chances, states["house"])

    def _empty_memories(self, games: int) -> Array:
        return np.zeros((games, SEATS, self.evaluator.memory_size), np.float32)

    def _ask(self, playouts: Playouts, rows: Array, memories: Array, count: int) -> Favourites:
        """Worlds look alike to a seat until chance parts them, and the network is asked once."""
        seen = Seen(playouts.views, playouts.masks, playouts.houses, playouts.events)
        parts = [each.reshape(len(each), -1).view(np.int8)[rows] for each in seen]
        shown = np.hstack([*parts, memories.view(np.int8)])
        _, firsts, copies = np.unique(shown.view(f"V{shown.shape[1]}")[:, 0], True, True)
        found = self.evaluator.favourites(seen, rows[firsts], memories[firsts], count)
        return Favourites(*(each[copies] for each in found))

    def _play_out(self, playouts: Playouts, plans: Array, memories: Array) -> Array:
        """The network plays every seat. Returns seat 0's forecast where each game stopped."""
        actors, progress = playouts.states["actor"], playouts.progress
        chances, share = np.zeros((len(actors), SEATS)), self.evaluator.rows_at_once
        count = _MOVES_DRAWN_FROM if self.draws and not progress["is_for_all"].any() else 1

        def play_share(first: int) -> None:
            own = rows = np.arange(first, min(first + share, len(actors)))
            actions, search = plans[rows], WinSearch.allocate(self.finds_wins)
            while True:
                advance(playouts, rows, actions, search)
                if not len(rows := rows[~progress["has_stopped"][rows]]):
                    break
                seats = rows, actors[rows]
                found = self._ask(playouts, rows, memories[seats], count)
                if count > 1:
                    draw_rivals_plans(playouts.states, rows, found.plans, found.logits)
                actions, memories[seats] = found.plans[:, 0].copy(), found.memories
            is_won = progress["winner"][own] != NOBODY
            chances[own[is_won], progress["winner"][own[is_won]]] = 1
            if len(rows := own[~is_won]):
                show_to(playouts, rows, 0, False)
                chances[rows] = self._ask(playouts, rows, memories[rows, 0], 0).win_chances

        with ThreadPoolExecutor(self.threads) as pool:
            each = pool.map if self.threads > 1 else map
            list(each(play_share, range(0, len(actors), share)))
        return chances


def _padded(plans: Sequence[Sequence[int]]) -> Array:
    padded = np.full((len(plans), max(map(len, plans))), NO_ACTION)
    for row, plan in zip(padded, plans, strict=True):
        row[: len(plan)] = plan
    return padded


def _players(states: Array) -> Array:
    return states["options"]["players"].astype(np.int64)
