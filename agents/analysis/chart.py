"""Every seat's chance of winning over a record, and the luck in its rolls, cards and thefts.

A network's forecasts serve while the end is far off. They tell less well who will get there first,
so once a win may come within a round, that round is played out.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game
from katan_env.internal.engine import NO_ACTION
from katan_env.internal.games import history_of, states_of
from katan_env.support import Array

from ..lookahead.playouts import joined
from .decisions import Analyst, favourite_move
from .replay import Replay

_PROBES = 8  # playouts that look for a win from the start of each turn
_ENDINGS = 8  # ways in which a pending robbery is played out, since the card stolen is random
_ROBBERY = ("discard", "robber", "steal")
_PLAYOUTS_IN_ALL, _FEWEST_PLAYOUTS, _MOST_PLAYOUTS, _MOST_AT_LOW_EFFORT = 6_000, 8, 1024, 64
_LAST_ROUNDS, _WEIGHT_OF_LAST_ROUNDS = 2, 4
_PLAYOUTS_AT_ONCE = 4096


class Chart(NamedTuple):
    win_chances: Array  # by position and seat
    luck: dict[int, Array]  # by chance move and seat


class _Start(NamedTuple):
    """A position to play out, with the dice of so many `worlds`, from the `first` seed on."""

    game: Game
    plays_round: bool
    first: int
    worlds: int


def draw_chart(replay: Replay, analyst: Analyst, effort: float) -> Chart:
    """Luck is the chance after an outcome, less the mean over all that could have come."""
    games, moves, end = replay.games, replay.moves, len(replay.moves)
    is_close = _is_close(replay, analyst)
    own = _needing_own_playouts(replay, analyst, is_close)
    odds = {i: games[i].outcomes(replay.choice(i) or "") for i in range(end) if " = " in moves[i]}
    playouts = _share_playouts(replay, [i for i in (*own, *odds) if is_close[i]], effort)
    starts = [each for i in own for each in _starts(games[i], {None: 1}, playouts.get(i))]
    starts += [each for i in odds for each in _starts(games[i], odds[i], playouts.get(i))]
    found = iter(_mean_chances(starts, analyst))
    chances = {index: next(found) for index in own}
    outcomes = {index: {move: next(found) for move in odds[index]} for index in odds}
    luck = {}
    for index in reversed(range(end)):
        expected = chances[index + 1]
        if after := outcomes.get(index):
            if is_close[index] and index + 1 < end:  # that figure rests on more playouts
                after[moves[index]] = chances[index + 1]
            expected = sum(share * after[move] for move, share in odds[index].items())
            luck[index] = after[moves[index]] - expected
        chances.setdefault(index, expected)
    rows = np.array([chances[index] for index in range(end + 1)])
    return Chart(rows.round(4), dict(sorted(luck.items())))


def _is_close(replay: Replay, analyst: Analyst) -> Array:
    """By position, whether a playout from the start of any turn up to the next ends in a win.

    It never goes back to the forecast, since the gap between the two would pass for luck.
    """
    by_move = [replay.turn(index) for index in range(len(replay.games))]
    _, firsts, turns = np.unique(by_move, return_index=True, return_inverse=True)
    games = [replay.games[index] for index in (*firsts, -1)]
    probes = [_Start(game, True, seed, 1) for game in games for seed in range(_PROBES)]
    is_won = (_mean_chances(probes, analyst) == 1).reshape(len(games), -1).any(axis=1)
    return np.asarray(np.logical_or.accumulate(is_won)[turns + 1])


def _needing_own_playouts(replay: Replay, analyst: Analyst, is_close: Array) -> list[int]:
    """The others take their figure from what their move leads to, as a playout would make it too.

    So do a seat's discards but its last, or their cost would grow as the square of their number.
    """
    games, judges, own = replay.games, replay.judges(analyst.network), []
    has_sure_win = analyst.lookahead.winning_actions(joined([*map(states_of, games)])) != NO_ACTION
    for index, (game, after) in enumerate(pairwise(games)):
        if is_close[index]:
            follows = replay.choice(index) == favourite_move(judges[index], game)
        else:
            follows = game.phase == after.phase == "discard" and game.actor == after.actor
        if has_sure_win[index] or not follows:
            own.append(index)
    return [*own, len(replay.moves)]


def _share_playouts(replay: Replay, indices: list[int], effort: float) -> dict[int, int]:
    last_rounds = replay.games[-1].turns - _LAST_ROUNDS * replay.games[0].players
    weights = [
        _WEIGHT_OF_LAST_ROUNDS if replay.games[i].turns > last_rounds else 1 for i in indices
    ]
    counts = np.multiply(weights, _PLAYOUTS_IN_ALL * effort / max(sum(weights), 1))
    counts = counts.clip(_FEWEST_PLAYOUTS, max(_MOST_PLAYOUTS * effort, _MOST_AT_LOW_EFFORT))
    return dict(zip(indices, counts.astype(int).tolist(), strict=True))


def _starts(game: Game, odds: Mapping[Any, float], playouts: int | None) -> Iterator[_Start]:
    """One after each move, where None is no move. The moves share the playouts by their odds."""
    first = 0
    for move, share in odds.items():
        after = game.copy()
        if move:
            after.play(move)
        if playouts:
            yield _Start(after, True, first, count := math.ceil(share * playouts))
            first += count
        else:
            yield _Start(after, False, 0, _ENDINGS if after.phase in _ROBBERY else 1)


def _mean_chances(starts: list[_Start], analyst: Analyst) -> Array:
    """All draw on the same seeds, so that like positions get like figures."""
    counts = np.array([start.worlds for start in starts])
    rows = np.repeat(np.arange(len(starts)), counts)
    seeds = np.concatenate([start.first + np.arange(start.worlds) for start in starts])
    streams = analyst.draw_seeds((seeds.max() + 1, *states_of(starts[0].game)["streams"][0].shape))
    logs = np.array([history_of(it.game).window(analyst.network.events_length) for it in starts])
    plays_round, chances = np.array([start.plays_round for start in starts])[rows], []
    for first in range(0, len(rows), _PLAYOUTS_AT_ONCE):
        some = slice(first, first + _PLAYOUTS_AT_ONCE)
        states = joined([states_of(starts[row].game) for row in rows[some]])
        states["streams"] = streams[seeds[some]]
        chances.append(analyst.lookahead.table_chances(states, logs[rows[some]], plays_round[some]))
    sums = np.add.reduceat(np.concatenate(chances), np.cumsum(counts) - counts)
    return np.asarray(sums / counts[:, None])
