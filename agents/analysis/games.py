"""A whole record: every seat's costliest decisions, and its luck."""

from collections.abc import Callable
from heapq import nlargest
from itertools import islice
from typing import Any

from katan_env.support import Array

from .chart import Chart
from .decisions import MEASURING_ROUNDS, Analyst, Decision, scaled, try_moves
from .replay import Replay, is_draft
from .results import GameAnalysis, Mistake, PositionAnalysis, SeatAnalysis, Swing

_MOST_DECISIONS = 1500
_LEAST_COST = 0.002
_HAGGLING = ("offer", "counter", "decline", "withdraw", "give")
_SWINGS = 3
_LUCK_KINDS = {"roll": "rolls", "buy": "cards", "steal": "thefts"}
_RIVALS, _RIVAL_OFFERS = 5, 2
# Playouts are counted, not timed, so that a seed gives the same analysis on any machine.
_FIRST_WORLDS, _MOST_FIRST_PLAYOUTS, _DECISIONS_AT_ONCE = 4, 3_000, 24
_HEATS = ((64, 8), (32, 16), (16, 24))  # how many rivals stay in, and for how many more worlds
_SUSPECTS, _MEASURING_WORLDS, _WANTED_MARGIN = 8, (32, 48, 112), 0.01

Choices = dict[Decision, list[str]]  # the moves to try, the one played first


def analyse_game(
    replay: Replay, chart: Chart, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> tuple[GameAnalysis, dict[int, PositionAnalysis]]:
    """Also returns each decision that was measured. `report` is told the share of work done."""
    chances, players = tuple(map(tuple, chart.win_chances.tolist())), replay.games[0].players
    seats: list[SeatAnalysis] = []
    weighed: dict[int, PositionAnalysis] = {}
    for seat, decisions in enumerate(decisions_by_seat(replay, analyst, effort)):
        mistakes, results = find_mistakes(
            replay, decisions, analyst, effort, lambda share: report((len(seats) + share) / players)
        )
        seats.append(_seat_analysis(replay, seat, mistakes, chart.luck))
        weighed |= results
    report(1)
    end = replay.games[-1]
    return GameAnalysis(end.winner, tuple(seats), chances, end.winners), weighed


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
    """One seat's, costliest first; and each of its decisions that was measured."""
    indices = {
        Decision(replay.games[index], analyst, replay.choice(index), judge): index
        for index, judge in judges.items()
    }
    choices = {
        each: [each.played or "", *each.shortlist(_RIVALS, _RIVAL_OFFERS)] for each in indices
    }
    suspects = find_suspects(choices, analyst, effort, lambda share: report(share / 2))
    measure(suspects, analyst, effort)
    mistakes = []
    for decision, (played, *_) in suspects.items():
        index, better = indices[decision], decision.ranked()[0].move
        cost, margin = (round(each, 4) for each in decision.gain(better, played))
        if cost > max(margin, _LEAST_COST):
            mistakes.append(Mistake(index, replay.turn(index), played, better, cost, margin))
    mistakes.sort(key=lambda mistake: -mistake.cost)
    return mistakes, {indices[decision]: decision.result() for decision in suspects}


def _free_choices(replay: Replay, most: int) -> list[int]:
    """The moves that were not forced. Of too many, haggling goes first, then the early turns.

    An offer that was typed card by card is one choice, made at its first card.
    """
    free = [
        index
        for index, game in enumerate(replay.games[:-1])
        if game.observe(game.actor or 0)["action_mask"].sum() > 1
        and not (index and is_draft(replay.moves[index - 1]))
    ]
    by_need = sorted(
        free, key=lambda i: (replay.moves[i].startswith(_HAGGLING), replay.turn(i) > 0, -i)
    )
    return sorted(by_need[:most])


def _seat_analysis(
    replay: Replay, seat: int, mistakes: list[Mistake], luck: dict[int, Array]
) -> SeatAnalysis:
    sums = dict.fromkeys(_LUCK_KINDS.values(), 0.0)
    own = {index: float(gains[seat]) for index, gains in luck.items()}
    for index, gain in own.items():
        sums[_LUCK_KINDS[replay.moves[index].partition(" ")[0]]] += gain
    largest = sorted(own, key=lambda index: -abs(own[index]))[:_SWINGS]
    swings = (Swing(i, replay.turn(i), replay.moves[i], round(own[i], 4)) for i in largest)
    totals = {kind: round(total, 4) for kind, total in sums.items()}
    return SeatAnalysis(seat, replay.names[seat], tuple(mistakes), totals, tuple(swings))


def find_suspects(
    choices: Choices, analyst: Analyst, effort: float, report: Callable[[float], object]
) -> Choices:
    """The decisions that may be the costliest, each with its best rival and its musts.

    Every decision is tried, since the network may be as wrong as the player. A rival stays in for
    what it may gain, so one unlucky look does not clear a move.
    """
    affordable = _MOST_FIRST_PLAYOUTS / max(sum(map(len, choices.values())), 1)
    worlds, pairs = scaled(min(affordable, _FIRST_WORLDS), effort), list(choices.items())
    for first in range(0, len(pairs), _DECISIONS_AT_ONCE):
        report(first / len(pairs) / 2)
        try_moves(analyst, dict(pairs[first : first + _DECISIONS_AT_ONCE]), worlds)
    for heat, (rivals, worlds) in enumerate(_HEATS):
        report((1 + heat / len(_HEATS)) / 2)
        try_moves(analyst, choices := _best_rivals(choices, rivals, 2), scaled(worlds, effort))
    suspects = islice(_best_rivals(choices, None, 0).items(), _SUSPECTS)
    return {decision: [*moves[:2], *decision.musts] for decision, moves in suspects}


def _best_rivals(choices: Choices, count: int | None, deviations: float) -> Choices:
    """Over all decisions, best first. No decision takes more than a few of the places."""
    hopes = []
    for decision, (played, *rivals) in choices.items():
        own = [(decision.hope(move, played, deviations), move) for move in {*rivals} - {played}]
        # A win that was put off may still come in each of a few worlds.
        hopes += [(hope + decision.misses_win, move, decision) for hope, move in nlargest(3, own)]
    kept: Choices = {}
    for _, move, decision in sorted(hopes, key=lambda each: -each[0])[:count]:
        kept.setdefault(decision, choices[decision][:1]).append(move)
    return kept


def measure(suspects: Choices, analyst: Analyst, effort: float) -> None:
    """In fresh worlds: those that made a decision look worst would overstate its cost.

    Late decisions swing widely from world to world, so they need more worlds than early ones.
    """
    for decision in suspects:
        decision.forget_evidence()
    for worlds in _MEASURING_WORLDS:
        try_moves(analyst, suspects, scaled(worlds, effort), MEASURING_ROUNDS)
        suspects = {
            decision: suspects[decision]
            for decision, (played, *rivals) in suspects.items()
            for cost, margin in (decision.gain(move, played) for move in rivals)
            if cost + margin / 2 > 0 and margin > _WANTED_MARGIN / effort**0.5
        }
