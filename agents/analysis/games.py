"""A whole record: every seat's costliest decisions, and its luck."""

from collections.abc import Callable, Iterable
from typing import Any

from katan_env.support import Array

from .chart import Chart
from .decisions import Analyst, Decision, scaled, try_moves
from .replay import Replay, is_draft
from .results import GameAnalysis, Mistake, PositionAnalysis, SeatAnalysis, Swing

_MOST_DECISIONS = 1500
_LEAST_COST = 0.002
_HAGGLING = ("offer", "counter", "decline", "withdraw", "give")
_SWINGS = 3
_LUCK_KINDS = {"roll": "rolls", "buy": "cards", "steal": "thefts"}
_LEAST_PROBABILITY, _LIKELY_RIVALS, _RIVALS_OF_THE_UNLIKELY = 0.03, 3, 6
# Playouts are counted, not timed, so that a seed gives the same analysis on any machine.
_FIRST_WORLDS, _MOST_FIRST_PLAYOUTS, _DECISIONS_AT_ONCE = 8, 2_000, 24
_SECOND_DECISIONS, _SECOND_WORLDS = 16, 16
_THIRD_DECISIONS, _THIRD_WORLDS = 10, 24
_SUSPECTS, _MEASURING_WORLDS, _WANTED_MARGIN = 6, (48, 48, 96), 0.01
# The largest of many gaps is often a quirk of the network's estimate, which further play undoes.
_MEASURING_ROUNDS = 2

Choices = dict[Decision, list[str]]  # the moves to try, the one played first


def analyse_game(
    replay: Replay, chart: Chart, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> tuple[GameAnalysis, dict[int, PositionAnalysis]]:
    """Also returns each decision that was weighed. `report` is told the share of work done."""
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


def disputed(decisions: Iterable[Decision]) -> Choices:
    """Those where the network, or a sure win, suggests another move."""
    choices = {}
    for each in decisions:
        likely = [move for move, share in each.probabilities.items() if share >= _LEAST_PROBABILITY]
        moves = list(dict.fromkeys([each.played or "", *each.musts, *likely[:_LIKELY_RIVALS]]))
        if len(moves) > 1:
            choices[each] = moves
    return choices


def find_suspects(
    choices: Choices, analyst: Analyst, effort: float, report: Callable[[float], object]
) -> Choices:
    """The decisions that may be the costliest, each with the played move and its best rival.

    A decision stays in for what it may have cost, so one unlucky look does not clear it.
    """
    affordable = _MOST_FIRST_PLAYOUTS / max(sum(map(len, choices.values())), 1)
    worlds, pairs = scaled(min(affordable, _FIRST_WORLDS), effort), list(choices.items())
    for first in range(0, len(pairs), _DECISIONS_AT_ONCE):
        report(first / len(pairs) / 2)
        try_moves(analyst, dict(pairs[first : first + _DECISIONS_AT_ONCE]), worlds)
    report(1 / 2)
    doubtful = _most_doubtful(choices, _SECOND_DECISIONS)
    choices = {each: _widened(each, choices[each]) for each in doubtful}
    for decision in choices:
        decision.forget_evidence()  # so that the new rivals meet the same worlds as the rest
    try_moves(analyst, choices, scaled(_SECOND_WORLDS, effort))
    choices = _most_doubtful(choices, _THIRD_DECISIONS)
    try_moves(analyst, choices, scaled(_THIRD_WORLDS, effort))
    report(1)
    return {
        decision: [played, next(found.move for found in decision.ranked() if found.move in rivals)]
        for decision, (played, *rivals) in _most_doubtful(choices, _SUSPECTS).items()
    }


def _widened(decision: Decision, moves: list[str]) -> list[str]:
    """A move that the network would not make is often beaten by more than its favourite."""
    if decision.probabilities.get(moves[0], 0) >= _LEAST_PROBABILITY:
        return moves
    return [*dict.fromkeys([*moves, *list(decision.probabilities)[:_RIVALS_OF_THE_UNLIKELY]])]


def _most_doubtful(choices: Choices, count: int) -> Choices:
    """By the most that they may have cost, and without the rivals that are clearly not the best."""
    kept, doubts = {}, {}
    for decision, (played, *rivals) in choices.items():
        gains = {move: decision.gain(move, played) for move in rivals}
        bar = max(gain - margin for gain, margin in gains.values())
        kept[decision] = [played, *(move for move in rivals if sum(gains[move]) >= bar)]
        # A win that was put off may still come in each of a few worlds.
        doubts[decision] = 1 if decision.misses_win else max(map(sum, gains.values()))
    return {each: kept[each] for each in sorted(kept, key=lambda each: -doubts[each])[:count]}


def measure(suspects: Choices, analyst: Analyst, effort: float) -> None:
    """In fresh worlds: those that made a decision look worst would overstate its cost.

    Late decisions swing widely from world to world, so they need more worlds than early ones.
    """
    for decision in suspects:
        decision.forget_evidence()
    for worlds in _MEASURING_WORLDS:
        try_moves(analyst, suspects, scaled(worlds, effort), _MEASURING_ROUNDS)
        costs = {each: each.gain(rival, played) for each, (played, rival) in suspects.items()}
        suspects = {
            each: suspects[each]
            for each, (cost, margin) in costs.items()
            if cost > 0 and margin > _WANTED_MARGIN / effort**0.5
        }
