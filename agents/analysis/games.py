"""A whole record: every seat's costliest decisions, and its luck."""

import copy
from collections.abc import Callable
from itertools import compress, pairwise
from typing import Any

import numpy as np

from katan_env import Game, Record
from katan_env.internal.games import game_from, has_memory, states_of
from katan_env.support.arrays import Array

from ..lookahead.playouts import joined
from ..players.text import actions_for
from .analyst import Analyst
from .decisions import Decision, scaled
from .results import GameAnalysis, Mistake, PositionAnalysis, SeatAnalysis, Swing
from .suspects import disputed, find_suspects, measure

_MOST_DECISIONS, _CHANCE_MOVES_AT_ONCE = 1500, 64
_LEAST_COST = 0.002
_HAGGLING = ("offer", "counter", "decline", "withdraw")
_SWINGS = 3
_LUCK_KINDS = {"roll": "rolls", "buy": "cards", "steal": "thefts"}


class Replay:
    """A record's positions, and its moves in our own spelling."""

    def __init__(self, record: Record) -> None:
        # Positions only: copies that also carried their moves would make a long record quadratic.
        self.games = [game_from(states_of(game)) for game in record.replay()]
        self.moves = [
            game.copy().play(move) for game, move in zip(self.games, record.moves, strict=False)
        ]
        self.names = record.names or [f"Seat {seat}" for seat in range(self.games[0].players)]

    def choice(self, index: int) -> str | None:
        """The move that was chosen after `index` moves, without its chance outcome."""
        return self.moves[index].partition(" = ")[0] if index < len(self.moves) else None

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
            if move := self.choice(index):
                game, seen = game.copy(), game.observe(seat)
                player.act(seen)
                for action in actions_for(game, move, seen["action_mask"])[:-1]:
                    game.step(action)  # an offer that is composed card by card
                    player.act(game.observe(seat))
        return judges

    def win_chances(self, analyst: Analyst) -> Array:
        """A seat's discards are judged at their start only. Each judgement plays out all that are
        left, so one for every card would take the square of their number.
        """
        steps = [(game.phase, game.actor) for game in self.games]
        is_new = [not (now == before and now[0] == "discard") for before, now in pairwise(steps)]
        judged = compress(self.games, [True, *is_new])
        return analyst.table_chances(joined([*map(states_of, judged)]))[np.cumsum([0, *is_new])]


def analyse_game(
    replay: Replay, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> tuple[GameAnalysis, dict[int, PositionAnalysis]]:
    """Also returns each decision that was weighed. `report` is told the share of work done."""
    chances = tuple(map(tuple, replay.win_chances(analyst).round(4).tolist()))
    luck, players = _luck(replay, analyst), replay.games[0].players
    seats: list[SeatAnalysis] = []
    weighed: dict[int, PositionAnalysis] = {}
    for seat, decisions in enumerate(decisions_by_seat(replay, analyst, effort)):
        mistakes, results = find_mistakes(
            replay, decisions, analyst, effort, lambda share: report((len(seats) + share) / players)
        )
        seats.append(_seat_analysis(replay, seat, mistakes, luck))
        weighed |= results
    report(1)
    return GameAnalysis(replay.games[-1].winner, tuple(seats), chances), weighed


def decisions_by_seat(replay: Replay, analyst: Analyst, effort: float) -> list[dict[int, Any]]:
    """For each seat, its decisions by index, each with the network that is to judge it."""
    judges = replay.judges(analyst.network)
    free = _free_choices(replay, scaled(_MOST_DECISIONS, max(effort, 1)))
    return [
        {index: judges[index] for index in free if replay.games[index].actor == seat}
        for seat in range(replay.games[0].players)
    ]


def find_mistakes(
    replay: Replay,
    judges: dict[int, Any],
    analyst: Analyst,
    effort: float,
    report: Callable[[float], Any] = lambda share: None,
) -> tuple[list[Mistake], dict[int, PositionAnalysis]]:
    """One seat's, costliest first; and each of its decisions that was weighed."""
    indices = {
        Decision(replay.games[index], analyst, replay.choice(index), judge): index
        for index, judge in judges.items()
    }
    choices = disputed(indices)
    suspects = find_suspects(choices, analyst, effort, lambda share: report(share / 2))
    measure(suspects, analyst, effort)
    mistakes = []
    for decision, (played, better) in suspects.items():
        cost, margin = (round(each, 4) for each in decision.gain(better, played))
        if cost > max(margin, _LEAST_COST):
            index = indices[decision]
            mistakes.append(Mistake(index, replay.turn(index), played, better, cost, margin))
    mistakes.sort(key=lambda mistake: -mistake.cost)
    return mistakes, {indices[decision]: decision.result() for decision in choices}


def _free_choices(replay: Replay, most: int) -> list[int]:
    """The moves that were not forced. Of too many, haggling goes first, then the early turns."""
    free = [
        index
        for index, game in enumerate(replay.games[:-1])
        if game.observe(game.actor or 0)["action_mask"].sum() > 1
    ]
    by_need = sorted(
        free, key=lambda i: (replay.moves[i].startswith(_HAGGLING), replay.turn(i) > 0, -i)
    )
    return sorted(by_need[:most])


def _luck(replay: Replay, analyst: Analyst) -> dict[int, Array]:
    """By chance move and seat: the chance after its outcome, less the mean over all outcomes."""
    luck, indices = {}, [index for index, move in enumerate(replay.moves) if " = " in move]
    for first in range(0, len(indices), _CHANCE_MOVES_AT_ONCE):
        some = indices[first : first + _CHANCE_MOVES_AT_ONCE]
        odds = {index: replay.games[index].outcomes(replay.choice(index) or "") for index in some}
        ends = [_after(replay.games[index], move) for index in some for move in odds[index]]
        rows = iter(analyst.table_chances(joined(ends)))
        for index in some:
            chances = {move: next(rows) for move in odds[index]}
            expected = sum(share * chances[move] for move, share in odds[index].items())
            luck[index] = chances[replay.moves[index]] - expected
    return luck


def _after(game: Game, move: str) -> Array:
    game = game.copy()
    game.play(move)
    return states_of(game)


def _seat_analysis(
    replay: Replay, seat: int, mistakes: list[Mistake], luck: dict[int, Array]
) -> SeatAnalysis:
    sums = dict.fromkeys(_LUCK_KINDS.values(), 0.0)
    for index, gains in luck.items():
        sums[_LUCK_KINDS[replay.moves[index].partition(" ")[0]]] += float(gains[seat])
    largest = sorted(luck, key=lambda index: -abs(luck[index][seat]))[:_SWINGS]
    return SeatAnalysis(
        seat=seat,
        name=replay.names[seat],
        mistakes=tuple(mistakes),
        luck={kind: round(total, 4) for kind, total in sums.items()},
        swings=tuple(
            Swing(i, replay.turn(i), replay.moves[i], round(float(luck[i][seat]), 4))
            for i in largest
        ),
    )
